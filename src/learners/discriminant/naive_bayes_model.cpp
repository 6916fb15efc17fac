#include "learners/discriminant/naive_bayes_model.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/eigen.h"
#include "learners/discriminant/posterior.h"
#include "learners/linear/moments.h"

namespace foldwise::linear {
namespace {

// The summary of one class's values after missing ones are imputed with `fill`, the mean of all classes.
NumericSummary impute_summary(NumericSummary number, double class_weight, double fill) {
  if (number.has_missing)
    number.merge(
        {.weight = class_weight - number.weight, .mean = fill, .min_value = fill, .max_value = fill});
  return number;
}

void fit_levels(const FeatureSummary& summary, std::size_t label, ClassGaussians& gaussians) {
  std::size_t slot = summary.numeric_features.size();
  for (const std::vector<double>& weights : summary.level_weights) {
    // Summed here, so that a class's only level has a fraction of exactly one.
    const double total = as_eigen_vector(weights).sum();
    for (const double weight : weights) {
      const double fraction = weight / total;
      gaussians.means(slot, label) = fraction;
      gaussians.variances(slot++, label) = fraction * (1 - fraction);
    }
  }
}

}  // namespace

ClassSummaries::ClassSummaries(const Dataset& data, Rows rows) {
  std::vector<std::vector<Row>> members(data.schema.classes.size());
  for (const Row row : rows) members[data.get_class(row)].push_back(row);
  classes.reserve(members.size());
  for (const std::vector<Row>& class_rows : members) classes.push_back(summarize_features(data, class_rows));
}

void ClassSummaries::merge(const ClassSummaries& other) {
  for (std::size_t label = 0; label < classes.size(); ++label) classes[label].merge(other.classes[label]);
}

ClassGaussians ClassGaussians::fit(const Schema& schema, const ClassSummaries& summaries, Scaling scaling) {
  FeatureSummary all(schema);
  for (const FeatureSummary& summary : summaries.classes) all.merge(summary);
  const Encoder encoder = Encoder::fit(all, scaling);
  const Design design(schema);
  const std::size_t classes = summaries.classes.size();
  ClassGaussians gaussians{.design = design,
                           .centre = encoder.fill_values,
                           .factor = encoder.scale_factors,
                           .means = {design.get_slot_count(), classes, 0.0},
                           .variances = {design.get_slot_count(), classes, 0.0}};
  const std::vector<double> means = compute_slot_means(all);
  for (std::size_t slot = 0; slot < design.get_slot_count(); ++slot) {
    const bool is_number = slot < design.get_numeric_count();
    // A column that is constant across all classes does not discriminate between them.
    if (is_number && all.numeric_features[slot].is_constant()) gaussians.factor[slot] = 0;
    const double variance =
        is_number ? all.numeric_features[slot].scatter / all.weight * std::pow(gaussians.factor[slot], 2)
                  : means[slot] * (1 - means[slot]);
    gaussians.largest_variance = std::max(gaussians.largest_variance, variance);
  }
  for (std::size_t label = 0; label < classes; ++label) {
    const FeatureSummary& summary = summaries.classes[label];
    gaussians.priors.push_back(summary.weight / all.weight);
    if (summary.weight == 0) continue;
    for (std::size_t slot = 0; slot < design.get_numeric_count(); ++slot) {
      const NumericSummary number =
          impute_summary(summary.numeric_features[slot], summary.weight, encoder.fill_values[slot]);
      const double factor = gaussians.factor[slot];
      gaussians.means(slot, label) =
          ((number.is_constant() ? number.min_value : number.mean) - encoder.fill_values[slot]) * factor;
      gaussians.variances(slot, label) =
          number.is_constant() ? 0 : number.scatter / summary.weight * factor * factor;
    }
    fit_levels(summary, label, gaussians);
  }
  return gaussians;
}

NaiveBayesModel::NaiveBayesModel(ClassGaussians gaussians, double var_smoothing)
    : gaussians_(std::move(gaussians)),
      var_smoothing_(var_smoothing),
      smoothing_(var_smoothing * (gaussians_.largest_variance > 0 ? gaussians_.largest_variance : 1)),
      terms_(gaussians_.design.get_slot_count(), 2 * gaussians_.priors.size(), 0.0),
      base_(terms_.get_column_count(), 0.0) {
  const std::size_t classes = gaussians_.priors.size();
  for (std::size_t slot = 0; slot < terms_.get_row_count(); ++slot) {
    const bool is_level = slot >= gaussians_.design.get_numeric_count();
    for (std::size_t label = 0; label < classes; ++label) {
      const double mean = gaussians_.means(slot, label);
      const double variance = gaussians_.variances(slot, label);
      const std::size_t part = variance > 0 ? label : classes + label;
      const double precision = variance > 0 ? 1 / (variance + smoothing_) : 1;
      // A level's squared distance is mean^2 when it is absent, and (1 - mean)^2 when it is present.
      terms_(slot, part) = is_level ? precision * (1 - 2 * mean) : precision;
      if (is_level) base_[part] += precision * mean * mean;
      if (variance > 0) base_[label] += std::log1p(variance / smoothing_);
    }
  }
  for (std::size_t label = 0; label < classes; ++label) {
    base_[label] -= 2 * std::log(gaussians_.priors[label]);
    if (gaussians_.priors[label] == 0) base_[classes + label] = std::numeric_limits<double>::infinity();
  }
}

void NaiveBayesModel::predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const {
  const Design& design = gaussians_.design;
  const std::size_t classes = gaussians_.priors.size();
  const std::size_t outputs = classes > 2 ? classes : 1;
  std::vector<double> scores(classes);
  for_each_block(rows, get_cache_block_rows(design.get_numeric_count()), [&](std::size_t first, Rows block) {
    Matrix centred(block.size(), design.get_numeric_count());
    design.write_centred(inputs, block, gaussians_.centre, centred);
    // Minus twice the log scores, with a column for each regular or degenerate part.
    Eigen::ArrayXXd sums = as_eigen_vector(base_).transpose().replicate(block.size(), 1);
    Eigen::ArrayXd column(block.size());
    for (std::size_t slot = 0; slot < design.get_numeric_count(); ++slot) {
      column = as_eigen(centred.as_view()).col(slot) * gaussians_.factor[slot];
      for (std::size_t part = 0; part < 2 * classes; ++part) {
        if (terms_(slot, part) != 0)
          sums.col(part) += terms_(slot, part) * (column - gaussians_.means(slot, part % classes)).square();
      }
    }
    for (std::size_t i = 0; i < block.size(); ++i) {
      auto row = sums.row(i);
      for (std::size_t category = 0; category < design.get_categorical_count(); ++category)
        row +=
            as_eigen_vector(terms_.get_row(design.get_slot(inputs, block[i], category))).transpose().array();
      const double min_degenerate_term = row.tail(classes).minCoeff();
      as_eigen_vector(scores) =
          -0.5 * (row.head(classes) + (row.tail(classes) - min_degenerate_term) / smoothing_).transpose();
      write_probabilities(scores, predictions.subspan((first + i) * outputs, outputs));
    }
  });
}

ModelDescription NaiveBayesModel::describe(const Schema& /*schema*/) const {
  return {
      .summary =
          "A mean and a variance for each feature in each class, with the features taken as independent."};
}

Record NaiveBayesModel::to_record() const {
  return Record()
      .set("centre", gaussians_.centre)
      .set("factor", gaussians_.factor)
      .set("shares", gaussians_.priors)
      .set("means", gaussians_.means.as_view())
      .set("variances", gaussians_.variances.as_view())
      .set("largest_variance", gaussians_.largest_variance)
      .set("var_smoothing", var_smoothing_);
}

NaiveBayesModel NaiveBayesModel::load(const Record& record, const Schema& schema) {
  const Design design(schema);
  const std::size_t classes = schema.classes.size();
  Record::require_valid_field(classes >= 2, "shares");
  return {{.design = design,
           .centre = record.get_numbers("centre", design.get_numeric_count()),
           .factor = record.get_numbers("factor", design.get_numeric_count()),
           .priors = record.get_numbers("shares", classes),
           .means = record.get_matrix("means", design.get_slot_count(), classes),
           .variances = record.get_matrix("variances", design.get_slot_count(), classes),
           .largest_variance = record.get_number("largest_variance")},
          record.get_number("var_smoothing")};
}

}  // namespace foldwise::linear
