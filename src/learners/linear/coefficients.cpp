#include "learners/linear/coefficients.h"

#include <algorithm>
#include <numeric>

#include "core/string_format.h"
#include "data/centred_products.h"
#include "learners/linear/slope_bands.h"

namespace foldwise::linear {
namespace {

// The intercept and then the slopes of one function, for numeric features that are not centred.
std::vector<double> to_original_units(const Coefficients& coefficients, std::size_t function) {
  const std::span<const double> slopes = coefficients.slopes.get_row(function);
  std::vector<double> values(1 + slopes.size());
  values[0] = coefficients.intercepts[function] -
              std::inner_product(slopes.begin(), slopes.end(), coefficients.centre.begin(), 0.0);
  std::ranges::copy(slopes, values.begin() + 1);
  const PolynomialTerms* const terms = coefficients.design.get_terms();
  return terms != nullptr ? terms->to_raw_coefficients(values) : values;
}

bool is_nonzero(double value) { return value != 0; }

class RegressionModel final : public Model {
 public:
  explicit RegressionModel(Coefficients coefficients) : coefficients_(std::move(coefficients)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    const Design& design = coefficients_.design;
    if (design.get_terms() != nullptr)
      return coefficients_.predict(inputs, rows, {predictions.data(), 1, rows.size()});
    // One function of the raw features needs no centred copy of them.
    std::fill_n(predictions.begin(), rows.size(), coefficients_.intercepts[0]);
    add_centred_products(inputs.numeric_values, rows, coefficients_.centre, coefficients_.slopes.get_row(0),
                         predictions);
    for (std::size_t category = 0; category < design.get_categorical_count(); ++category) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        predictions[i] +=
            coefficients_.effects(0, design.get_slot(inputs, rows[i], category) - design.get_numeric_count());
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    ModelDescription description{.coefficients = coefficients_.describe(schema)};
    const std::size_t used = std::ranges::count_if(coefficients_.slopes.get_values(), is_nonzero) +
                             std::ranges::count_if(coefficients_.effects.get_values(), is_nonzero);
    description.summary = "An intercept and " + format_count(used, "non-zero coefficient") + ".";
    return description;
  }

  [[nodiscard]] Record to_record() const override { return coefficients_.store(); }

 private:
  Coefficients coefficients_;
};

}  // namespace

void Coefficients::predict(const Inputs& inputs, Rows rows, MatrixView values) const {
  const std::size_t size = std::min(rows.size(), get_cache_block_rows(design.get_numeric_count()));
  Matrix buffer(size, design.get_numeric_count());
  const SlopeBands bands(slopes);
  for_each_block(rows, size, [&](std::size_t first, Rows block) {
    const MatrixView centred = buffer.as_view().slice_rows(0, block.size());
    const MatrixView part = values.slice_columns(first, block.size());
    for (std::size_t function = 0; function < intercepts.size(); ++function)
      std::ranges::fill(part.get_row(function), intercepts[function]);
    if (design.get_numeric_count() > 0) {
      design.write_centred(inputs, block, centre, centred);
      bands.add_products(centred, part);
    }
    std::vector<std::size_t> levels(design.get_categorical_count() > 0 ? block.size() : 0);
    for (std::size_t category = 0; category < design.get_categorical_count(); ++category) {
      for (std::size_t i = 0; i < block.size(); ++i)
        levels[i] = design.get_slot(inputs, block[i], category) - design.get_numeric_count();
      for (std::size_t function = 0; function < intercepts.size(); ++function) {
        for (std::size_t i = 0; i < block.size(); ++i) part(function, i) += effects(function, levels[i]);
      }
    }
  });
}

std::vector<ModelDescription::Coefficient> Coefficients::describe(const Schema& schema) const {
  std::vector<ModelDescription::Coefficient> lines = {{.term = "(intercept)"}};
  for (std::size_t number = 0; number < design.get_numeric_count(); ++number)
    lines.push_back({.term = design.get_terms() ? design.get_terms()->format_term_name(number, schema)
                                                : schema.numeric_features[number].name});
  for (std::size_t function = 0; function < intercepts.size(); ++function) {
    const std::vector<double> values = to_original_units(*this, function);
    for (std::size_t line = 0; line < values.size(); ++line) lines[line].values.push_back(values[line]);
  }
  std::size_t level = 0;
  for (const CategoricalFeature& category : schema.categorical_features) {
    for (std::int32_t code = 0; code <= category.get_unknown_level(); ++code, ++level) {
      ModelDescription::Coefficient line{.term = category.name + "=" + category.get_level_name(code)};
      for (std::size_t function = 0; function < intercepts.size(); ++function)
        line.values.push_back(effects(function, level));
      if (std::ranges::any_of(line.values, is_nonzero)) lines.push_back(std::move(line));
    }
  }
  return lines;
}

Record Coefficients::store() const {
  Record record;
  if (design.get_terms() != nullptr) record.set("terms", design.get_terms()->store());
  record.set("centre", centre).set("intercepts", intercepts);
  return record.set("slopes", slopes.as_view()).set("effects", effects.as_view());
}

Coefficients Coefficients::load(const Record& record, const Schema& schema, std::size_t functions) {
  const Design design(schema, record.has_field("terms")
                                  ? std::make_shared<PolynomialTerms>(
                                        PolynomialTerms::load(record.get_child("terms"), schema))
                                  : nullptr);
  return {.design = design,
          .centre = record.get_numbers("centre", design.get_numeric_count()),
          .intercepts = record.get_numbers("intercepts", functions),
          .slopes = record.get_matrix("slopes", functions, design.get_numeric_count()),
          .effects = record.get_matrix("effects", functions, design.get_level_count())};
}

std::unique_ptr<Model> make_regression_model(Coefficients coefficients) {
  return std::make_unique<RegressionModel>(std::move(coefficients));
}

}  // namespace foldwise::linear
