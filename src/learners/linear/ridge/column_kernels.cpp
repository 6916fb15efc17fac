#include "learners/linear/ridge/column_kernels.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/linear/ridge/column_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::linear::HWY_NAMESPACE::inline ridge_column_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Calls work(tag, first column) for whole vectors of columns, and then for each column that is left.
HWY_INLINE void for_each_vector(std::size_t columns, const auto& work) {
  const hn::ScalableTag<double> whole;
  std::size_t i = 0;
  for (; i + hn::Lanes(whole) <= columns; i += hn::Lanes(whole)) work(whole, i);
  for (; i < columns; ++i) work(hn::CappedTag<double, 1>(), i);
}

void dot_columns_simd(ConstMatrixView a, ConstMatrixView b, std::span<double> dots) {
  for_each_vector(a.get_column_count(), [=](auto tag, std::size_t i) HWY_ATTR {
    // Two accumulators, to hide the latency of the multiply-add.
    auto even = hn::Zero(tag);
    auto odd = hn::Zero(tag);
#pragma GCC unroll 4
    for (std::size_t j = 0; j < a.get_row_count(); ++j)
      even = std::exchange(odd, hn::MulAdd(hn::LoadU(tag, &a(j, i)), hn::LoadU(tag, &b(j, i)), even));
    hn::StoreU(hn::Add(even, odd), tag, &dots[i]);
  });
}

void multiply_elementwise_simd(double factor, ConstMatrixView a, ConstMatrixView b, MatrixView result) {
  for (std::size_t j = 0; j < a.get_row_count(); ++j) {
    for_each_vector(a.get_column_count(), [=](auto tag, std::size_t i) HWY_ATTR {
      const auto product = hn::Mul(hn::LoadU(tag, &a(j, i)), hn::LoadU(tag, &b(j, i)));
      hn::StoreU(hn::Mul(hn::Set(tag, factor), product), tag, &result(j, i));
    });
  }
}

void scale_rows_simd(std::span<const double> factors, ConstMatrixView a, MatrixView result) {
  for (std::size_t j = 0; j < a.get_row_count(); ++j) {
    for_each_vector(a.get_column_count(), [=, factor = factors[j]](auto tag, std::size_t i) HWY_ATTR {
      hn::StoreU(hn::Mul(hn::Set(tag, factor), hn::LoadU(tag, &a(j, i))), tag, &result(j, i));
    });
  }
}

void step_columns_simd(std::span<const double> start, std::span<const double> steps, ConstMatrixView a,
                       MatrixView result) {
  for (std::size_t j = 0; j < a.get_row_count(); ++j) {
    for_each_vector(a.get_column_count(), [=, from = start[j]](auto tag, std::size_t i) HWY_ATTR {
      const auto moved = hn::MulAdd(hn::LoadU(tag, &steps[i]), hn::LoadU(tag, &a(j, i)), hn::Set(tag, from));
      hn::StoreU(moved, tag, &result(j, i));
    });
  }
}

}  // namespace
}  // namespace foldwise::linear::HWY_NAMESPACE::inline ridge_column_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::linear {

HWY_EXPORT(dot_columns_simd);
HWY_EXPORT(multiply_elementwise_simd);
HWY_EXPORT(scale_rows_simd);
HWY_EXPORT(step_columns_simd);

void dot_columns(ConstMatrixView a, ConstMatrixView b, std::span<double> dots) {
  HWY_DYNAMIC_DISPATCH(dot_columns_simd)(a, b, dots);
}

void multiply_elementwise(double factor, ConstMatrixView a, ConstMatrixView b, MatrixView result) {
  HWY_DYNAMIC_DISPATCH(multiply_elementwise_simd)(factor, a, b, result);
}

void scale_rows(std::span<const double> factors, ConstMatrixView a, MatrixView result) {
  HWY_DYNAMIC_DISPATCH(scale_rows_simd)(factors, a, result);
}

void step_columns(std::span<const double> start, std::span<const double> steps, ConstMatrixView a,
                  MatrixView result) {
  HWY_DYNAMIC_DISPATCH(step_columns_simd)(start, steps, a, result);
}

}  // namespace foldwise::linear
#endif
