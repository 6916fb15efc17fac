#include "data/encoder.h"

#include <algorithm>
#include <cmath>

#include "data/number_encoding.h"

namespace foldwise {
namespace {

void add_one_hot_columns(Encoder& encoder, std::span<const double> level_weights) {
  std::vector<std::int32_t>& columns = encoder.level_columns.emplace_back();
  for (const double weight : level_weights) {
    columns.push_back(weight > 0 ? static_cast<std::int32_t>(encoder.width++) : unseen_level);
  }
}

}  // namespace

Encoder Encoder::fit(const FeatureSummary& training, Scaling scaling) {
  Encoder encoder{.width = training.numeric_features.size()};
  for (std::vector<double>* values : {&encoder.fill_values, &encoder.centre, &encoder.scale_factors})
    values->reserve(encoder.width);
  for (const NumericSummary& numeric_feature : training.numeric_features) {
    encoder.fill_values.push_back(numeric_feature.mean);
    if (scaling == Scaling::none) {
      encoder.centre.push_back(0);
      // A column with no training values has no mean to impute, so it is zeroed.
      encoder.scale_factors.push_back(numeric_feature.weight > 0 ? 1 : 0);
    } else {
      encoder.centre.push_back(numeric_feature.mean);
      // Imputed values equal the mean: they add weight and no scatter.
      const bool has_variance = !numeric_feature.is_constant() && numeric_feature.scatter > 0;
      encoder.scale_factors.push_back(has_variance ? std::sqrt(training.weight / numeric_feature.scatter)
                                                   : 0);
    }
  }
  for (const std::vector<double>& weights : training.level_weights) add_one_hot_columns(encoder, weights);
  return encoder;
}

Encoder Encoder::fit(const Dataset& data, Rows training, Scaling scaling) {
  return fit(summarize_features(data, training), scaling);
}

EncodedFeatures Encoder::encode(const Inputs& inputs, Rows rows) const {
  EncodedFeatures encoded{.numeric_values = {rows.size(), fill_values.size()},
                          .one_hot_indices = {rows.size(), level_columns.size()}};
  encode_numeric_features(*this, inputs, rows, 0, encoded.numeric_values);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t category = 0; category < level_columns.size(); ++category) {
      encoded.one_hot_indices(i, category) = level_columns[category][inputs.codes(rows[i], category)];
    }
  }
  return encoded;
}

void Encoder::encode_dense(const Inputs& inputs, Rows rows, MatrixView dense) const {
  encode_numeric_features(*this, inputs, rows, 0, dense.slice_columns(0, fill_values.size()));
  for (std::size_t i = 0; i < rows.size(); ++i) {
    double* const encoded = dense.get_row(i).data();
    std::fill(encoded + fill_values.size(), encoded + width, 0.0);
    for (std::size_t category = 0; category < level_columns.size(); ++category) {
      const std::int32_t column = level_columns[category][inputs.codes(rows[i], category)];
      if (column != unseen_level) encoded[column] = 1;
    }
  }
}

std::vector<std::string> Encoder::get_column_names(const Schema& schema) const {
  std::vector<std::string> names;
  names.reserve(width);
  for (const NumericFeature& numeric_feature : schema.numeric_features) names.push_back(numeric_feature.name);
  for (std::size_t category = 0; category < level_columns.size(); ++category) {
    const CategoricalFeature& feature = schema.categorical_features[category];
    for (std::int32_t code = 0; code < std::ssize(level_columns[category]); ++code) {
      if (level_columns[category][code] != unseen_level)
        names.push_back(feature.name + "=" + feature.get_level_name(code));
    }
  }
  return names;
}

Record Encoder::to_record() const {
  std::vector<double> seen;
  for (const std::vector<std::int32_t>& columns : level_columns) {
    for (const std::int32_t column : columns) seen.push_back(column != unseen_level ? 1 : 0);
  }
  return Record()
      .set("fill", fill_values)
      .set("centre", centre)
      .set("factor", scale_factors)
      .set("seen", seen);
}

Encoder Encoder::load(const Record& record, const Schema& schema) {
  const std::size_t numeric_count = schema.numeric_features.size();
  Encoder encoder{.fill_values = record.get_numbers("fill", numeric_count),
                  .centre = record.get_numbers("centre", numeric_count),
                  .scale_factors = record.get_numbers("factor", numeric_count),
                  .width = numeric_count};
  std::span<const double> seen = record.get_numbers("seen");
  for (const CategoricalFeature& category : schema.categorical_features) {
    Record::require_valid_field(seen.size() >= category.get_code_count(), "seen");
    add_one_hot_columns(encoder, seen.first(category.get_code_count()));
    seen = seen.subspan(category.get_code_count());
  }
  return encoder;
}

}  // namespace foldwise
