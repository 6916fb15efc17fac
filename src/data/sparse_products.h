// Products of a sparse matrix X with dense matrices of a few columns. Each runs on the calling thread.
//
// A dense matrix has one column, or a multiple of `sparse_lane_count`: one entry of X then serves a whole
// SIMD vector of them.
#pragma once

#include "core/matrix.h"
#include "core/rows.h"
#include "foldwise/table.h"

namespace foldwise {

inline constexpr std::size_t sparse_lane_count = 4;

// The number of dense columns that holds `count` of them.
[[nodiscard]] constexpr std::size_t round_up_to_lanes(std::size_t count) {
  return count <= 1 ? 1 : divide_round_up(count, sparse_lane_count) * sparse_lane_count;
}

// result = X * dense.
void multiply_sparse(const SparseMatrix& matrix, const Matrix& dense, Matrix& result);

// result += X' * dense.
void add_transposed_product(const SparseMatrix& matrix, const Matrix& dense, Matrix& result);

// result += X' * (weights .* (X * dense)), in one pass over X. `weights` has the shape of X * dense.
void add_normal_product(const SparseMatrix& matrix, const Matrix& weights, const Matrix& dense,
                        Matrix& result);

// The rest work element by element, on matrices of one shape.

[[nodiscard]] double sum_products(const Matrix& a, const Matrix& b);

// result = a * x + b * result.
void combine_matrices(double a, const Matrix& x, double b, Matrix& result);

// result = a .* b.
void multiply_elements(const Matrix& a, const Matrix& b, Matrix& result);

}  // namespace foldwise
