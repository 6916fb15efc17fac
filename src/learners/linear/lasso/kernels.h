// The vector kernels of the lasso's solvers.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix.h"

namespace foldwise::linear {

template <class T>
[[nodiscard]] View<T> as_single_row(std::span<T> values) {
  return {values.data(), 1, values.size()};
}

// products(k, i) = vectors.row(k) . matrix.row(row_indices[i]). Each row of `matrix` is read once.
void dot_rows(ConstMatrixView matrix, std::span<const std::uint32_t> row_indices, ConstMatrixView vectors,
              MatrixView products);

// sum += multipliers[i] * matrix.row(row_indices[i]), for each i.
void add_rows(ConstMatrixView matrix, std::span<const std::uint32_t> row_indices,
              std::span<const double> multipliers, std::span<double> sum);

// Replaces each row b of `vectors` with the z that solves U' z = b, where U is the upper triangle of `upper`.
void substitute_forward(ConstMatrixView upper, MatrixView vectors);
// Replaces z in `vector` with the x that solves U x = z.
void substitute_backward(ConstMatrixView upper, std::span<double> vector);

// Applies a Givens rotation to top[j] and bottom[j + 1], and stores the results in top[j] and bottom[j].
void rotate_and_shift(std::span<double> top, double* bottom, double cosine, double sine);

// A quantized vector is scaled to this Euclidean norm and rounded. By the Cauchy-Schwarz inequality, no entry
// then overflows 16 bits, and no dot product 32.
inline constexpr double quantized_norm = 32'000;
// Quantized vectors are padded with zeros to a multiple of this length.
inline constexpr std::size_t quantized_padding = 32;
// The column count of a block for quantize_columns.
inline constexpr std::size_t quantized_block_width = 64;

struct ColumnProducts {
  double norms[quantized_block_width];
  double target_products[quantized_block_width];
};

// Writes column j of `block`, times `row_factors`, to row j of `quantized`, and returns the norms of those
// columns and their dot products with `target`. `block`, `row_factors` and `target` have the padded length.
ColumnProducts quantize_columns(ConstMatrixView block, std::span<const double> row_factors,
                                std::span<const double> target, View<std::int16_t> quantized);

// products(k, i) = vectors.row(k) . quantized.row(row_indices[i]). Each row of `quantized` is read once.
void dot_quantized_rows(View<const std::int16_t> quantized, std::span<const std::uint32_t> row_indices,
                        View<const std::int16_t> vectors, View<std::int32_t> products);

}  // namespace foldwise::linear
