#pragma once

#include <memory>
#include <vector>

#include "data/encoder.h"
#include "learners/model.h"

namespace foldwise::logistic {

struct FittedParameters {
  Encoder encoder;
  // The classes in the training rows, ascending. Any other class gets probability zero.
  std::vector<int> classes;
  // For each output (see link.h): the intercept, then each encoded column's coefficient.
  Matrix coefficients;
};

[[nodiscard]] std::unique_ptr<Model> make_model(FittedParameters fit);
[[nodiscard]] std::unique_ptr<Model> load_model(const Record& record, const Schema& schema);

// Writes a row of `scores` for each row of `coefficients`, which is laid out as in FittedParameters.
void write_scores(const EncodedFeatures& encoded, ConstMatrixView coefficients, MatrixView scores);

// Converts padded `scores` to `predictions`, in the layout of Model::predict. Overwrites `scores`.
void write_predictions(MatrixView scores, std::span<const int> classes, std::span<double> predictions);

}  // namespace foldwise::logistic
