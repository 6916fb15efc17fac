// A quick ridge regression of the target on sparse rows, fitted on each of four folds' complements at once.
// It summarizes a sparse feature for models that need few columns, and ranks a text's terms.
#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.h"
#include "foldwise/table.h"

namespace foldwise {

struct SparseResponse {
  // The class whose indicator it is. Unused for regression.
  std::size_t class_index = 0;
  // For each row, less the weighted mean.
  std::vector<double> values;
};

// The target, the second of two classes, or else the most frequent classes.
[[nodiscard]] std::size_t count_sparse_responses(const Schema& schema);
[[nodiscard]] std::vector<SparseResponse> make_sparse_responses(const Dataset& data, Rows rows);

struct CrossFittedRidge {
  // The mean of the folds' coefficients.
  std::vector<double> coefficients;
  // Each row's prediction by the fit that did not see it.
  std::vector<double> scores;
};

// `weights` and `response` have a value for each row of `encoded`.
[[nodiscard]] CrossFittedRidge fit_cross_fitted_ridge(const SparseMatrix& encoded,
                                                      std::span<const double> weights,
                                                      std::span<const double> response, std::uint64_t seed);

}  // namespace foldwise
