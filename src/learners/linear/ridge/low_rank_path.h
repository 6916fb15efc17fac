// Predicts a ridge path from a basis of its solutions.
//
// The solution is a smooth function of alpha, so a hundred solutions span only about 15 dimensions, to within
// rounding. Each row is multiplied by a basis of that span, and those few products are combined for each
// alpha.
#pragma once

#include <optional>

#include "learners/linear/columns.h"

namespace foldwise::linear {

class LowRankPath {
 public:
  // `solutions` has a row for each alpha. nullopt if the basis would not speed up predicting `row_count`
  // rows.
  [[nodiscard]] static std::optional<LowRankPath> try_compress(const NormalEquations& equations,
                                                               ConstMatrixView solutions,
                                                               std::size_t row_count);

  // As Coefficients::predict.
  void predict(const Inputs& inputs, Rows rows, MatrixView values) const;

 private:
  LowRankPath(const Coefficients& basis, Matrix combinations);

  Design design_;
  std::vector<double> centre_;
  // The basis functions, one in each column, padded for add_block_product. Shape (slots, padded rank).
  Matrix slopes_;
  std::vector<double> intercepts_;
  // A row for each alpha. Its first columns hold the multipliers of the basis functions.
  Matrix combinations_;
};

}  // namespace foldwise::linear
