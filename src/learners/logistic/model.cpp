#include "learners/logistic/model.h"

#include <algorithm>

#include "core/products.h"
#include "core/string_format.h"
#include "data/centred_products.h"
#include "learners/logistic/link.h"

namespace foldwise::logistic {
namespace {

class LogisticModel final : public Model {
 public:
  explicit LogisticModel(FittedParameters fit) : fit_(std::move(fit)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    if (fit_.classes.size() == 2 && !rows.empty()) return predict_two_classes(inputs, rows, predictions);
    constexpr std::size_t cached_values = 1 << 14;
    const std::size_t block_rows =
        std::min(rows.size(), divide_round_up(cached_values, 1 + fit_.encoder.fill_values.size()));
    Matrix scratch(fit_.coefficients.get_row_count(), round_up_to_vector(block_rows), 0.0);
    for (std::size_t first = 0; first < rows.size(); first += block_rows) {
      const Rows block = rows.subspan(first, std::min(block_rows, rows.size() - first));
      const std::size_t outputs = predictions.size() / rows.size();
      const MatrixView scores = scratch.as_view().slice_columns(0, block.size());
      write_scores(fit_.encoder.encode(inputs, block), fit_.coefficients, scores);
      write_predictions(scores, fit_.classes, predictions.subspan(first * outputs, block.size() * outputs));
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    const std::string last_class = quote_text(schema.classes[fit_.classes.back()]);
    if (fit_.classes.size() == 1)
      return {.summary = "Always " + last_class + ", the only class it has seen."};
    ModelDescription description{.summary = fit_.classes.size() == 2
                                                ? "The log-odds of " + last_class +
                                                      " are a weighted sum of the features."
                                                : "Each class's score is a weighted sum of the features."};
    const Matrix coefficients = to_original_units();
    std::vector<std::string> terms = fit_.encoder.get_column_names(schema);
    terms.insert(terms.begin(), "(intercept)");
    for (std::size_t column = 0; column < terms.size(); ++column) {
      description.coefficients.push_back(
          {terms[column], get_output_coefficients(coefficients, column, schema.get_output_count())});
    }
    return description;
  }

  [[nodiscard]] Record to_record() const override {
    return Record()
        .set("encoder", fit_.encoder.to_record())
        .set_numbers("classes", fit_.classes)
        .set("coefficients", fit_.coefficients.as_view());
  }

 private:
  // One function of the raw features needs no encoded copy of them.
  void predict_two_classes(const Inputs& inputs, Rows rows, std::span<double> predictions) const {
    const Encoder& encoder = fit_.encoder;
    const std::span<const double> coefficients = fit_.coefficients.get_row(0).subspan(1);
    std::vector<double> slopes(encoder.fill_values.size());
    double intercept = fit_.coefficients(0, 0);
    for (std::size_t j = 0; j < slopes.size(); ++j) {
      slopes[j] = coefficients[j] * encoder.scale_factors[j];
      intercept += slopes[j] * (encoder.fill_values[j] - encoder.centre[j]);
    }
    Matrix scores(1, round_up_to_vector(rows.size()), intercept);
    add_centred_products(inputs.numeric_values, rows, encoder.fill_values, slopes, scores.get_row(0));
    for (std::size_t category = 0; category < encoder.level_columns.size(); ++category) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::int32_t column = encoder.level_columns[category][inputs.codes(rows[i], category)];
        if (column != unseen_level) scores(0, i) += coefficients[column];
      }
    }
    write_predictions(scores.as_view().slice_columns(0, rows.size()), fit_.classes, predictions);
  }

  [[nodiscard]] Matrix to_original_units() const {
    Matrix coefficients = fit_.coefficients;
    for (std::size_t output = 0; output < coefficients.get_row_count(); ++output) {
      for (std::size_t number = 0; number < fit_.encoder.scale_factors.size(); ++number) {
        coefficients(output, 1 + number) *= fit_.encoder.scale_factors[number];
        coefficients(output, 0) -= coefficients(output, 1 + number) * fit_.encoder.centre[number];
      }
    }
    return coefficients;
  }

  // A class that the training rows lacked has no coefficient.
  [[nodiscard]] std::vector<double> get_output_coefficients(ConstMatrixView coefficients, std::size_t column,
                                                            std::size_t outputs) const {
    if (outputs == 1) return {coefficients(0, column)};
    std::vector<double> values(outputs, missing);
    values[fit_.classes[0]] = 0;
    const std::span<const int> output_classes = std::span(fit_.classes).last(coefficients.get_row_count());
    for (std::size_t output = 0; output < output_classes.size(); ++output)
      values[output_classes[output]] = coefficients(output, column);
    return values;
  }

  FittedParameters fit_;
};

}  // namespace

void write_scores(const EncodedFeatures& encoded, ConstMatrixView coefficients, MatrixView scores) {
  if (scores.get_row_count() == 0) return;
  multiply_matrices(coefficients.slice_columns(1, encoded.numeric_values.get_column_count()),
                    encoded.numeric_values, scores, Transpose::right);
  for (std::size_t output = 0; output < scores.get_row_count(); ++output) {
    for (std::size_t i = 0; i < scores.get_column_count(); ++i) {
      double rest = coefficients(output, 0);
      for (const std::int32_t column : encoded.one_hot_indices.get_row(i)) {
        if (column != unseen_level) rest += coefficients(output, 1 + column);
      }
      scores(output, i) += rest;
    }
  }
}

void write_predictions(MatrixView scores, std::span<const int> classes, std::span<double> predictions) {
  const MatrixView outputs(predictions.data(), scores.get_column_count(),
                           predictions.size() / scores.get_column_count());
  if (classes.size() > 1) to_probabilities(scores);
  if (outputs.get_column_count() == 1) {
    if (classes.size() == 1) std::ranges::fill(predictions, classes[0]);
    if (classes.size() == 2) std::ranges::copy(scores.get_row(0), predictions.begin());
    return;
  }
  std::ranges::fill(predictions, 0.0);
  for (std::size_t i = 0; i < outputs.get_row_count(); ++i) {
    if (classes.size() > 2) {
      for (std::size_t output = 0; output < classes.size(); ++output)
        outputs(i, classes[output]) = scores(output, i);
    } else {
      const double second = classes.size() == 2 ? scores(0, i) : 0;
      outputs(i, classes.back()) = second;
      outputs(i, classes.front()) = 1 - second;
    }
  }
}

std::unique_ptr<Model> make_model(FittedParameters fit) {
  return std::make_unique<LogisticModel>(std::move(fit));
}

std::unique_ptr<Model> load_model(const Record& record, const Schema& schema) {
  FittedParameters fit{.encoder = Encoder::load(record.get_child("encoder"), schema),
                       .classes = record.get_integers("classes", 0, schema.classes.size())};
  const bool ascending = std::ranges::adjacent_find(fit.classes, std::greater_equal()) == fit.classes.end();
  Record::require_valid_field(!fit.classes.empty() && ascending, "classes");
  fit.coefficients =
      record.get_matrix("coefficients", count_outputs(fit.classes.size()), 1 + fit.encoder.width);
  return make_model(std::move(fit));
}

}  // namespace foldwise::logistic
