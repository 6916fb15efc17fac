#include "data/centred_products.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/centred_products.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline centred_products_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The rows have at least one vector of columns. Two are summed at once, to share the loads of the slopes.
template <class Tag>
HWY_INLINE void add_row_pairs(Tag tag, ConstMatrixView values, Rows rows, const double* origin,
                              const double* slopes, double* sums) {
  const std::size_t lanes = hn::Lanes(tag);
  // The last vector ends with the row, and its lanes that repeat earlier columns have no slope.
  const std::size_t last = values.get_column_count() - lanes;
  const auto last_slopes =
      hn::IfThenZeroElse(hn::FirstN(tag, (lanes - last % lanes) % lanes), hn::LoadU(tag, slopes + last));
  const std::size_t prefetch_distance = 2 + 512 / (last + 16);
  for (std::size_t i = 0; i < rows.size(); i += 2) {
    const double* const first_row = &values(rows[i], 0);
    const double* const second_row = &values(rows[HWY_MIN(i + 1, rows.size() - 1)], 0);
    hwy::Prefetch(&values(rows[HWY_MIN(i + prefetch_distance, rows.size() - 1)], 0));
    auto first_sum = hn::Zero(tag);
    auto second_sum = hn::Zero(tag);
    const auto add_columns = [&](std::size_t column, auto factors) HWY_ATTR {
      const auto centre = hn::LoadU(tag, origin + column);
      const auto first = hn::Sub(hn::LoadU(tag, first_row + column), centre);
      const auto second = hn::Sub(hn::LoadU(tag, second_row + column), centre);
      first_sum = hn::MulAdd(hn::IfThenElseZero(hn::Eq(first, first), first), factors, first_sum);
      second_sum = hn::MulAdd(hn::IfThenElseZero(hn::Eq(second, second), second), factors, second_sum);
    };
    for (std::size_t column = 0; column < last; column += lanes)
      add_columns(column, hn::LoadU(tag, slopes + column));
    add_columns(last, last_slopes);
    sums[i] += hn::GetLane(hn::SumOfLanes(tag, first_sum));
    if (i + 1 < rows.size()) sums[i + 1] += hn::GetLane(hn::SumOfLanes(tag, second_sum));
  }
}

void add_row_products(ConstMatrixView values, Rows rows, const double* origin, const double* slopes,
                      double* sums) {
  const hn::CappedTag<double, 4> tag;
  if (values.get_column_count() >= hn::Lanes(tag)) {
    add_row_pairs(tag, values, rows, origin, slopes, sums);
  } else {
    add_row_pairs(hn::CappedTag<double, 1>(), values, rows, origin, slopes, sums);
  }
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline centred_products_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(add_row_products);

void add_centred_products(ConstMatrixView values, Rows rows, std::span<const double> origin,
                          std::span<const double> slopes, std::span<double> sums) {
  if (slopes.empty()) return;
  HWY_DYNAMIC_DISPATCH(add_row_products)
  (values.slice_columns(0, slopes.size()), rows, origin.data(), slopes.data(), sums.data());
}

}  // namespace foldwise
#endif
