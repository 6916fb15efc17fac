// Helpers shared by the tests of the linear learners.
#pragma once

#include <vector>

#include "core/parallel.h"
#include "foldwise/options.h"
#include "learners/registry.h"
#include "support/datasets.h"

namespace foldwise::testing {

// The spec's first candidate, fitted on all rows.
inline std::unique_ptr<Model> fit_all(const ModelSpec& spec, const Dataset& data,
                                      Scaling scaling = Scaling::standard) {
  std::unique_ptr<Model> model;
  run_with_threads(0, [&] {
    model = spec.learner->fit(data, make_indices(data.get_row_count()), expand_candidates(spec)[0],
                              {.scaling = scaling});
  });
  return model;
}

inline std::vector<double> predict_all(const Model& model, const Dataset& data) {
  return predict_rows(model, data.inputs, make_indices(data.get_row_count()), data.schema.get_output_count());
}

// The intercept first.
inline std::vector<double> get_coefficients(const Model& model, const Dataset& data) {
  std::vector<double> values;
  const ModelDescription description = model.describe(data.schema);
  values.reserve(description.coefficients.size());
  for (const ModelDescription::Coefficient& line : description.coefficients) values.push_back(line.values[0]);
  return values;
}

// Random datasets own their values, so a test may change them.
inline double& get_numeric_value(const Dataset& data, Row row, std::size_t column) {
  return const_cast<double&>(data.inputs.numeric_values(row, column));
}
inline std::int32_t& get_level_code(const Dataset& data, Row row, std::size_t category) {
  return const_cast<std::int32_t&>(data.inputs.codes(row, category));
}

}  // namespace foldwise::testing
