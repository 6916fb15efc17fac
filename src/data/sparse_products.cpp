#include "data/sparse_products.h"

#include "data/sparse_block.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/sparse_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline sparse_products_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
// With one dense column, scalar loads and stores are faster than vector gathers and scatters.
using SingleTag = hn::CappedTag<double, 1>;
using LaneTag = hn::CappedTag<double, sparse_lane_count>;
using FullTag = hn::ScalableTag<double>;

// Two sums hide the latency of an addition.
template <class Tag>
HWY_INLINE hn::Vec<Tag> multiply_row(Tag tag, SparseRow row, const double* dense, std::size_t stride) {
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  std::size_t i = 0;
  for (; i + 2 <= row.size(); i += 2) {
    even = hn::MulAdd(hn::Set(tag, row.values[i]), hn::LoadU(tag, dense + row.columns[i] * stride), even);
    odd =
        hn::MulAdd(hn::Set(tag, row.values[i + 1]), hn::LoadU(tag, dense + row.columns[i + 1] * stride), odd);
  }
  if (i < row.size())
    even = hn::MulAdd(hn::Set(tag, row.values[i]), hn::LoadU(tag, dense + row.columns[i] * stride), even);
  return hn::Add(even, odd);
}

template <class Tag>
HWY_INLINE void add_row(Tag tag, SparseRow row, hn::Vec<Tag> factor, double* result, std::size_t stride) {
  for (std::size_t i = 0; i < row.size(); ++i) {
    double* const sum = result + row.columns[i] * stride;
    hn::StoreU(hn::MulAdd(hn::Set(tag, row.values[i]), factor, hn::LoadU(tag, sum)), tag, sum);
  }
}

// Calls visit(tag, row index, row, first dense column, stride) for each row and vector of dense columns.
template <class Visit>
HWY_INLINE void visit_row_vectors(const SparseMatrix& matrix, std::size_t width, Visit visit) {
  const std::size_t row_count = matrix.get_row_count();
  if (width == 1) {
    for (std::size_t row = 0; row < row_count; ++row)
      visit(SingleTag(), row, get_sparse_row(matrix, row), 0, 1);
    return;
  }
  for (std::size_t row = 0; row < row_count; ++row) {
    for (std::size_t lane = 0; lane < width; lane += hn::Lanes(LaneTag()))
      visit(LaneTag(), row, get_sparse_row(matrix, row), lane, width);
  }
}

void multiply_rows(const SparseMatrix& matrix, const double* dense, double* result, std::size_t width) {
  visit_row_vectors(
      matrix, width,
      [=](auto tag, std::size_t index, SparseRow row, std::size_t lane, std::size_t stride) HWY_ATTR {
        hn::StoreU(multiply_row(tag, row, dense + lane, stride), tag, result + index * stride + lane);
      });
}

void add_scaled_rows(const SparseMatrix& matrix, const double* dense, double* result, std::size_t width) {
  visit_row_vectors(matrix, width,
                    [=](auto tag, std::size_t index, SparseRow row, std::size_t lane, std::size_t stride)
                        HWY_ATTR {
                          const auto factor = hn::LoadU(tag, dense + index * stride + lane);
                          if (!hn::AllTrue(tag, hn::Eq(factor, hn::Zero(tag))))
                            add_row(tag, row, factor, result + lane, stride);
                        });
}

void add_normal_rows(const SparseMatrix& matrix, const double* weights, const double* dense, double* result,
                     std::size_t width) {
  visit_row_vectors(matrix, width,
                    [=](auto tag, std::size_t index, SparseRow row, std::size_t lane, std::size_t stride)
                        HWY_ATTR {
                          const auto weight = hn::LoadU(tag, weights + index * stride + lane);
                          if (hn::AllTrue(tag, hn::Eq(weight, hn::Zero(tag)))) return;
                          add_row(tag, row, hn::Mul(weight, multiply_row(tag, row, dense + lane, stride)),
                                  result + lane, stride);
                        });
}

double sum_element_products(const double* a, const double* b, std::size_t count) {
  const FullTag tag;
  const std::size_t lanes = hn::Lanes(tag);
  auto even = hn::Zero(tag);
  auto odd = hn::Zero(tag);
  std::size_t i = 0;
  for (; i + 2 * lanes <= count; i += 2 * lanes) {
    even = hn::MulAdd(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i), even);
    odd = hn::MulAdd(hn::LoadU(tag, a + i + lanes), hn::LoadU(tag, b + i + lanes), odd);
  }
  double sum = hn::GetLane(hn::SumOfLanes(tag, hn::Add(even, odd)));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void combine_elements(double a, const double* x, double b, double* result, std::size_t count) {
  const FullTag tag;
  std::size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag))
    hn::StoreU(hn::MulAdd(hn::Set(tag, a), hn::LoadU(tag, x + i),
                          hn::Mul(hn::Set(tag, b), hn::LoadU(tag, result + i))),
               tag, result + i);
  for (; i < count; ++i) result[i] = a * x[i] + b * result[i];
}

void write_element_products(const double* a, const double* b, double* result, std::size_t count) {
  const FullTag tag;
  std::size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag))
    hn::StoreU(hn::Mul(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i)), tag, result + i);
  for (; i < count; ++i) result[i] = a[i] * b[i];
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline sparse_products_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(multiply_rows);
HWY_EXPORT(add_scaled_rows);
HWY_EXPORT(add_normal_rows);
HWY_EXPORT(sum_element_products);
HWY_EXPORT(combine_elements);
HWY_EXPORT(write_element_products);

void multiply_sparse(const SparseMatrix& matrix, const Matrix& dense, Matrix& result) {
  HWY_DYNAMIC_DISPATCH(multiply_rows)(matrix, dense.data(), result.data(), dense.get_column_count());
}

void add_transposed_product(const SparseMatrix& matrix, const Matrix& dense, Matrix& result) {
  HWY_DYNAMIC_DISPATCH(add_scaled_rows)(matrix, dense.data(), result.data(), dense.get_column_count());
}

void add_normal_product(const SparseMatrix& matrix, const Matrix& weights, const Matrix& dense,
                        Matrix& result) {
  HWY_DYNAMIC_DISPATCH(add_normal_rows)(matrix, weights.data(), dense.data(), result.data(),
                                        dense.get_column_count());
}

double sum_products(const Matrix& a, const Matrix& b) {
  return HWY_DYNAMIC_DISPATCH(sum_element_products)(a.data(), b.data(), a.get_values().size());
}

void combine_matrices(double a, const Matrix& x, double b, Matrix& result) {
  HWY_DYNAMIC_DISPATCH(combine_elements)(a, x.data(), b, result.data(), result.get_values().size());
}

void multiply_elements(const Matrix& a, const Matrix& b, Matrix& result) {
  HWY_DYNAMIC_DISPATCH(write_element_products)(a.data(), b.data(), result.data(), result.get_values().size());
}

}  // namespace foldwise
#endif
