// Several linear functions of one design, in the design's own units: a path of penalties, or LDA's classes.
#pragma once

#include <vector>

#include "learners/linear/design.h"
#include "learners/model.h"

namespace foldwise::linear {

// Function k of a row is intercepts[k] + slopes[k] . (numeric features - centre) + the effects of its levels.
// A missing value is imputed with `centre`, the training mean. A level not seen in training has no effect.
struct Coefficients {
  Design design;
  std::vector<double> centre;
  std::vector<double> intercepts;
  // Shape (functions, numeric slots).
  Matrix slopes;
  // Shape (functions, levels).
  Matrix effects;

  // `values` has a row for each function, and a column for each of `rows`.
  void predict(const Inputs& inputs, Rows rows, MatrixView values) const;
  // In the table's own units, intercept first. Levels without any effect are left out.
  [[nodiscard]] std::vector<ModelDescription::Coefficient> describe(const Schema& schema) const;

  [[nodiscard]] Record store() const;
  [[nodiscard]] static Coefficients load(const Record& record, const Schema& schema, std::size_t functions);
};

// The regression model that predicts the only function.
[[nodiscard]] std::unique_ptr<Model> make_regression_model(Coefficients coefficients);

}  // namespace foldwise::linear
