// The two matrix products of KernelOperator, on a slice of columns that fits the cache.
//
// They are memory-bound, so unlike multiply_matrices they read their operands in place, and they prefetch the
// next slice. T is double or float.
#pragma once

#include <span>

#include "core/matrix.h"

namespace foldwise::linear {

// Weights, slopes and sums are padded to a multiple of this many splits.
inline constexpr std::size_t tile_splits = 10;
// The row length of a slice is a multiple of `tile_bytes`, up to `max_slice_bytes`.
inline constexpr std::size_t tile_bytes = 128;
inline constexpr std::size_t max_slice_bytes = 1024;
template <class T>
inline constexpr std::size_t max_slice_columns = max_slice_bytes / sizeof(T);

template <class T>
struct TableSlice {
  View<const T> values;
  // Subtracted from each row of doubles. Floats are centred already.
  const double* centre = nullptr;
  // Of the same shape as `values`. Floats are contiguous.
  View<const T> next;
};

// slopes = weights' * slice, where `weights` has shape (rows, splits). `slopes` has shape (splits,
// max_slice_columns).
void sum_weighted_rows(ConstMatrixView weights, const TableSlice<double>& slice, MatrixView slopes);
void sum_weighted_rows(View<const float> weights, const TableSlice<float>& slice, View<float> slopes);

// sums += scale * slice * slopes'.
void add_scores(ConstMatrixView slopes, const TableSlice<double>& slice, double scale, MatrixView sums);
void add_scores(View<const float> slopes, const TableSlice<float>& slice, double scale, MatrixView sums);

// rounded(i, j) = (values(i, j) - centre[j]) * factors[j]. Returns the sum of their squares.
double round_to_float(ConstMatrixView values, const double* centre, std::span<const double> factors,
                      View<float> rounded);

}  // namespace foldwise::linear
