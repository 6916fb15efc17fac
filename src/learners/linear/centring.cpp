#include "learners/linear/centring.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/linear/centring.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::linear::HWY_NAMESPACE::inline centring_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

struct RowPointers {
  const double* values;
  // The row to prefetch. A fold's rows are scattered, so the hardware prefetcher cannot predict it.
  const double* prefetch_data;
  const double* origin;
  double* centred;
  double* lowest;
  double* highest;
};

// Centres whole vectors from `column` on, and moves it past them.
template <class Tag>
HWY_INLINE bool centre_vectors(Tag tag, const RowPointers row, std::size_t& column, std::size_t columns) {
  auto any_missing = hn::FirstN(tag, 0);
  for (; column + hn::Lanes(tag) <= columns; column += hn::Lanes(tag)) {
    hwy::Prefetch(row.prefetch_data + column);
    const auto value = hn::LoadU(tag, row.values + column);
    const auto is_missing = hn::IsNaN(value);
    any_missing = hn::Or(any_missing, is_missing);
    hn::StoreU(hn::IfThenZeroElse(is_missing, hn::Sub(value, hn::LoadU(tag, row.origin + column))), tag,
               row.centred + column);
    if (row.lowest == nullptr) continue;
    const auto lowest = hn::LoadU(tag, row.lowest + column);
    const auto highest = hn::LoadU(tag, row.highest + column);
    hn::StoreU(hn::IfThenElse(hn::Lt(value, lowest), value, lowest), tag, row.lowest + column);
    hn::StoreU(hn::IfThenElse(hn::Gt(value, highest), value, highest), tag, row.highest + column);
  }
  return !hn::AllFalse(tag, any_missing);
}

bool centre_block(ConstMatrixView values, Rows rows, std::span<const double> origin, MatrixView centred,
                  Extremes extremes) {
  const std::size_t columns = origin.size();
  const std::size_t rows_ahead = 2 + 256 / (columns + 8);
  bool any_missing = false;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const RowPointers row{values.get_row(rows[i]).data(),
                          values.get_row(rows[HWY_MIN(i + rows_ahead, rows.size() - 1)]).data(),
                          origin.data(),
                          centred.get_row(i).data(),
                          extremes.lowest.data(),
                          extremes.highest.data()};
    std::size_t column = 0;
    any_missing |= centre_vectors(hn::ScalableTag<double>(), row, column, columns);
    any_missing |= centre_vectors(hn::CappedTag<double, 1>(), row, column, columns);
  }
  return any_missing;
}

}  // namespace
}  // namespace foldwise::linear::HWY_NAMESPACE::inline centring_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::linear {

HWY_EXPORT(centre_block);

bool centre_rows(ConstMatrixView values, Rows rows, std::span<const double> origin, MatrixView centred,
                 Extremes extremes) {
  return HWY_DYNAMIC_DISPATCH(centre_block)(values, rows, origin, centred, extremes);
}

}  // namespace foldwise::linear
#endif
