// Helpers for the tests of the tree learners.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "foldwise/options.h"
#include "learners/registry.h"
#include "support/learner_checks.h"

namespace foldwise::testing {

// The first candidate of `spec`, fitted on every row.
inline std::unique_ptr<Model> fit_on_all_rows(const ModelSpec& spec, const Dataset& data,
                                              const FitContext& context = {}) {
  return spec.learner->fit(data, make_indices(data.get_row_count()), expand_candidates(spec).front(),
                           context);
}

inline std::vector<double> predict_dataset(const Model& model, const Dataset& data) {
  return predict_rows(model, data.inputs, make_indices(data.get_row_count()), data.schema.get_output_count());
}

// For a model with one numeric feature.
inline std::vector<double> predict_at_values(const Model& model, const std::vector<double>& values) {
  Matrix numbers(values.size(), 1);
  std::ranges::copy(values, numbers.data());
  return predict_rows(model, Inputs::from_matrices(std::move(numbers), {values.size(), 0}),
                      make_indices(values.size()), 1);
}

// A dataset with one categorical feature, whose level in row i is codes[i].
inline Dataset make_categorical_dataset(std::size_t level_count, const std::vector<std::int32_t>& codes,
                                        std::vector<double> target, std::size_t class_count = 0) {
  Dataset data = make_random_dataset({.row_count = codes.size(),
                                      .numeric_count = 0,
                                      .level_counts = {level_count},
                                      .class_count = class_count});
  BasicMatrix<std::int32_t> feature_values(codes.size(), 1);
  std::ranges::copy(codes, feature_values.data());
  data.inputs = Inputs::from_matrices({codes.size(), 0}, std::move(feature_values));
  data.target = std::move(target);
  return data;
}

// The weighted sum of squared errors on the rows that were learned from. For classes it is against 0/1
// indicators, which makes it weight times Gini impurity, or half of that for two classes.
inline double compute_squared_error(const Model& model, const Dataset& data) {
  const std::vector<double> predicted = predict_dataset(model, data);
  const std::size_t output_count = data.schema.get_output_count();
  double total = 0;
  for (Row row = 0; row < data.get_row_count(); ++row) {
    for (std::size_t output = 0; output < output_count; ++output) {
      const double target =
          output_count == 1 ? data.target[row] : static_cast<double>(data.get_class(row) == output);
      const double error = target - predicted[row * output_count + output];
      total += data.get_weight(row) * error * error;
    }
  }
  return total;
}

}  // namespace foldwise::testing
