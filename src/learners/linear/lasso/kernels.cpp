#include "learners/linear/lasso/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/linear/lasso/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::linear::HWY_NAMESPACE::inline lasso_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Tag>;
constexpr std::size_t lanes = hn::MaxLanes(Tag());

// Rows are processed in groups of this size, which share each load and store of the other operand.
constexpr std::size_t group_size = 4;
using RowGroup = std::array<const double*, group_size>;

HWY_INLINE RowGroup get_row_group(ConstMatrixView matrix, const std::uint32_t* indices) {
  return {&matrix(indices[0], 0), &matrix(indices[1], 0), &matrix(indices[2], 0), &matrix(indices[3], 0)};
}

HWY_INLINE RowGroup get_row_group(ConstMatrixView matrix, std::size_t row, std::size_t column) {
  return {&matrix(row, column), &matrix(row + 1, column), &matrix(row + 2, column), &matrix(row + 3, column)};
}

template <std::size_t Count>
void dot_row_group(std::array<const double*, Count> rows, std::span<const double> vector, double* products) {
  const Tag tag;
  // Four independent sums hide the latency of the multiply-add.
  constexpr std::size_t steps = group_size / Count;
  Vector sums[group_size] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag), hn::Zero(tag)};
  std::size_t offset = 0;
  for (; offset + steps * lanes <= vector.size(); offset += steps * lanes) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < group_size; ++i) {
      const std::size_t index = offset + i / Count * lanes;
      sums[i] = hn::MulAdd(hn::LoadU(tag, rows[i % Count] + index), hn::LoadU(tag, &vector[index]), sums[i]);
    }
  }
  if constexpr (Count == 1) {
    sums[0] = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    for (; offset + lanes <= vector.size(); offset += lanes)
      sums[0] = hn::MulAdd(hn::LoadU(tag, rows[0] + offset), hn::LoadU(tag, &vector[offset]), sums[0]);
  }
  std::array<double, Count> totals;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < Count; ++i) totals[i] = hn::GetLane(hn::SumOfLanes(tag, sums[i]));
  for (std::size_t remaining = vector.size() % lanes; remaining > 0; --remaining, ++offset) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Count; ++i) totals[i] += rows[i][offset] * vector[offset];
  }
  std::ranges::copy(totals, products);
}

template <std::size_t Count>
void add_row_group(std::array<const double*, Count> rows, std::array<double, Count> multipliers,
                   std::span<double> sum) {
  const auto add_vector = [&](auto tag, std::size_t offset) HWY_ATTR {
    auto total = hn::LoadU(tag, &sum[offset]);
#pragma GCC unroll 4
    for (std::size_t i = 0; i < Count; ++i)
      total = hn::MulAdd(hn::LoadU(tag, rows[i] + offset), hn::Set(tag, multipliers[i]), total);
    hn::StoreU(total, tag, &sum[offset]);
  };
  std::size_t offset = 0;
  for (; offset + lanes <= sum.size(); offset += lanes) add_vector(Tag(), offset);
  for (std::size_t remaining = sum.size() % lanes; remaining > 0; --remaining)
    add_vector(hn::CappedTag<double, 1>(), offset++);
}

void dot_rows_simd(ConstMatrixView matrix, std::span<const std::uint32_t> row_indices,
                   ConstMatrixView vectors, MatrixView products) {
  std::size_t i = 0;
  for (; i + group_size <= row_indices.size(); i += group_size) {
    for (std::size_t k = 0; k < vectors.get_row_count(); ++k)
      dot_row_group(get_row_group(matrix, &row_indices[i]), vectors.get_row(k), &products(k, i));
  }
  for (; i < row_indices.size(); ++i) {
    for (std::size_t k = 0; k < vectors.get_row_count(); ++k)
      dot_row_group<1>({&matrix(row_indices[i], 0)}, vectors.get_row(k), &products(k, i));
  }
}

void add_rows_simd(ConstMatrixView matrix, std::span<const std::uint32_t> row_indices,
                   std::span<const double> multipliers, std::span<double> sum) {
  std::size_t i = 0;
  for (; i + group_size <= row_indices.size(); i += group_size) {
    add_row_group(get_row_group(matrix, &row_indices[i]),
                  {multipliers[i], multipliers[i + 1], multipliers[i + 2], multipliers[i + 3]}, sum);
  }
  for (; i < row_indices.size(); ++i) add_row_group<1>({&matrix(row_indices[i], 0)}, {multipliers[i]}, sum);
}

// Substitution is scalar within diagonal blocks of this size, and vectorized to their right.
constexpr std::size_t diagonal_block_size = 2 * group_size;

void substitute_forward_simd(ConstMatrixView upper, MatrixView vectors) {
  const std::size_t size = upper.get_row_count();
  for (std::size_t first = 0; first < size; first += diagonal_block_size) {
    const std::size_t end = std::min(size, first + diagonal_block_size);
    for (std::size_t row = first; row < end; ++row) {
      const double inverse_pivot = 1 / upper(row, row);
      for (std::size_t k = 0; k < vectors.get_row_count(); ++k) {
        double value = vectors(k, row);
        for (std::size_t j = first; j < row; ++j) value -= upper(j, row) * vectors(k, j);
        vectors(k, row) = value * inverse_pivot;
      }
    }
    for (std::size_t row = first; end < size && row < end; row += group_size) {
      for (std::size_t k = 0; k < vectors.get_row_count(); ++k) {
        const double* const z = &vectors(k, row);
        add_row_group(get_row_group(upper, row, end), {-z[0], -z[1], -z[2], -z[3]},
                      {&vectors(k, end), size - end});
      }
    }
  }
}

void substitute_backward_simd(ConstMatrixView upper, std::span<double> vector) {
  for (std::size_t end = vector.size(); end > 0;) {
    const std::size_t first = (end - 1) / diagonal_block_size * diagonal_block_size;
    std::array<double, diagonal_block_size> solved_products{};
    for (std::size_t row = first; end < vector.size() && row < end; row += group_size)
      dot_row_group(get_row_group(upper, row, end), vector.subspan(end), &solved_products[row - first]);
    for (std::size_t row = end; row-- > first;) {
      double value = vector[row] - solved_products[row - first];
      for (std::size_t j = end - 1; j > row; --j) value -= upper(row, j) * vector[j];
      vector[row] = value * (1 / upper(row, row));
    }
    end = first;
  }
}

void rotate_and_shift_simd(std::span<double> top, double* bottom, double cosine, double sine) {
  const auto rotate_vector = [&](auto tag, std::size_t offset) HWY_ATTR {
    const auto above = hn::LoadU(tag, &top[offset]);
    const auto below = hn::LoadU(tag, bottom + offset + 1);
    const auto cosines = hn::Set(tag, cosine);
    const auto sines = hn::Set(tag, sine);
    hn::StoreU(hn::MulAdd(sines, below, hn::Mul(cosines, above)), tag, &top[offset]);
    hn::StoreU(hn::NegMulAdd(sines, above, hn::Mul(cosines, below)), tag, bottom + offset);
  };
  std::size_t offset = 0;
  for (; offset + lanes <= top.size(); offset += lanes) rotate_vector(Tag(), offset);
  for (std::size_t remaining = top.size() % lanes; remaining > 0; --remaining)
    rotate_vector(hn::CappedTag<double, 1>(), offset++);
}

// Four consecutive rows of one vector of columns, rounded to 16 bits and packed into each column's lane.
HWY_INLINE auto quantize_four_rows(ConstMatrixView block, const double* row_factors, Vector scales) {
  const hn::RebindToUnsigned<Tag> bits;
  // Adding this rounds to an integer, and leaves its two's complement in the lowest bits.
  const Vector rounding_offset = hn::Set(Tag(), 0x1.8p52);
  auto packed = hn::Zero(bits);
#pragma GCC unroll 4
  for (std::size_t row = 0; row < 4; ++row) {
    const Vector value = hn::Mul(hn::LoadU(Tag(), &block(row, 0)), hn::Set(Tag(), row_factors[row]));
    packed = hn::Or(hn::ShiftRight<16>(packed),
                    hn::ShiftLeft<48>(hn::BitCast(bits, hn::MulAdd(value, scales, rounding_offset))));
  }
  return packed;
}

ColumnProducts quantize_columns_simd(ConstMatrixView block, std::span<const double> row_factors,
                                     std::span<const double> target, View<std::int16_t> quantized) {
  const Tag tag;
  ColumnProducts products{};
  for (std::size_t first = 0; first < quantized_block_width; first += lanes) {
    Vector squares = hn::Zero(tag);
    Vector target_products = hn::Zero(tag);
    for (std::size_t row = 0; row < target.size(); ++row) {
      const Vector value = hn::Mul(hn::LoadU(tag, &block(row, first)), hn::Set(tag, row_factors[row]));
      squares = hn::MulAdd(value, value, squares);
      target_products = hn::MulAdd(value, hn::Set(tag, target[row]), target_products);
    }
    const Vector norms = hn::Sqrt(squares);
    hn::StoreU(norms, tag, products.norms + first);
    hn::StoreU(target_products, tag, products.target_products + first);
    const Vector scales =
        hn::IfThenElseZero(hn::Gt(norms, hn::Zero(tag)), hn::Div(hn::Set(tag, quantized_norm), norms));
    for (std::size_t row = 0; row < target.size(); row += 4) {
      std::array<std::uint64_t, lanes> packed;
      hn::StoreU(
          quantize_four_rows(block.slice_rows(row, 4).slice_columns(first, lanes), &row_factors[row], scales),
          hn::RebindToUnsigned<Tag>(), packed.data());
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < lanes; ++lane)
        std::memcpy(&quantized(first + lane, row), &packed[lane], sizeof(std::uint64_t));
    }
  }
  return products;
}

void dot_quantized_rows_simd(View<const std::int16_t> quantized, std::span<const std::uint32_t> row_indices,
                             View<const std::int16_t> vectors, View<std::int32_t> products) {
  const hn::CappedTag<std::int16_t, quantized_padding> narrow;
  const hn::CappedTag<std::int32_t, quantized_padding / 2> wide;
  const auto get_row = [&](std::size_t i) {
    return &quantized(row_indices[std::min(i, row_indices.size() - 1)], 0);
  };
  for (std::size_t first = 0; first < row_indices.size(); first += group_size) {
    std::array<const std::int16_t*, 2 * group_size> rows;
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = get_row(first + i);
    for (std::size_t k = 0; k < vectors.get_row_count(); ++k) {
      hn::Vec<decltype(wide)> sums[2 * group_size];
#pragma GCC unroll 8
      for (auto& sum : sums) sum = hn::Zero(wide);
      for (std::size_t offset = 0; offset < vectors.get_column_count(); offset += hn::Lanes(narrow)) {
        const auto factors = hn::LoadU(narrow, &vectors(k, offset));
#pragma GCC unroll 4
        for (std::size_t i = 0; i < group_size; ++i) {
          __builtin_prefetch(rows[group_size + i] + offset, 0, 2);
          sums[i] = hn::ReorderWidenMulAccumulate(wide, hn::LoadU(narrow, rows[i] + offset), factors, sums[i],
                                                  sums[group_size + i]);
        }
      }
#pragma GCC unroll 4
      for (std::size_t i = 0; i < group_size; ++i) {
        if (first + i < row_indices.size())
          products(k, first + i) = hn::GetLane(hn::SumOfLanes(wide, hn::Add(sums[i], sums[group_size + i])));
      }
    }
  }
}

}  // namespace
}  // namespace foldwise::linear::HWY_NAMESPACE::inline lasso_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::linear {

HWY_EXPORT(dot_rows_simd);
HWY_EXPORT(add_rows_simd);
HWY_EXPORT(substitute_forward_simd);
HWY_EXPORT(substitute_backward_simd);
HWY_EXPORT(rotate_and_shift_simd);
HWY_EXPORT(quantize_columns_simd);
HWY_EXPORT(dot_quantized_rows_simd);

void dot_rows(ConstMatrixView matrix, std::span<const std::uint32_t> row_indices, ConstMatrixView vectors,
              MatrixView products) {
  HWY_DYNAMIC_DISPATCH(dot_rows_simd)(matrix, row_indices, vectors, products);
}

void add_rows(ConstMatrixView matrix, std::span<const std::uint32_t> row_indices,
              std::span<const double> multipliers, std::span<double> sum) {
  HWY_DYNAMIC_DISPATCH(add_rows_simd)(matrix, row_indices, multipliers, sum);
}

void substitute_forward(ConstMatrixView upper, MatrixView vectors) {
  HWY_DYNAMIC_DISPATCH(substitute_forward_simd)(upper, vectors);
}

void substitute_backward(ConstMatrixView upper, std::span<double> vector) {
  HWY_DYNAMIC_DISPATCH(substitute_backward_simd)(upper, vector);
}

void rotate_and_shift(std::span<double> top, double* bottom, double cosine, double sine) {
  HWY_DYNAMIC_DISPATCH(rotate_and_shift_simd)(top, bottom, cosine, sine);
}

ColumnProducts quantize_columns(ConstMatrixView block, std::span<const double> row_factors,
                                std::span<const double> target, View<std::int16_t> quantized) {
  return HWY_DYNAMIC_DISPATCH(quantize_columns_simd)(block, row_factors, target, quantized);
}

void dot_quantized_rows(View<const std::int16_t> quantized, std::span<const std::uint32_t> row_indices,
                        View<const std::int16_t> vectors, View<std::int32_t> products) {
  HWY_DYNAMIC_DISPATCH(dot_quantized_rows_simd)(quantized, row_indices, vectors, products);
}

}  // namespace foldwise::linear
#endif
