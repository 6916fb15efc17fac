// SIMD loops over dense columns. Every length is a multiple of `column_padding`.
#pragma once

#include <cstddef>
#include <span>

namespace foldwise::linear {

inline constexpr std::size_t column_padding = 32;

// The sum of a[i] * b[i] * c[i].
[[nodiscard]] double sum_triple_products(std::span<const double> a, const double* b, const double* c);

// sums[i] += factor * a[i] * b[i].
void add_scaled_products(double factor, const double* a, const double* b, std::span<double> sums);

}  // namespace foldwise::linear
