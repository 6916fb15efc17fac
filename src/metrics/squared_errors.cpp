#include "metrics/squared_errors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "metrics/squared_errors.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline squared_errors_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// `rows` fill at least one vector, or none at all.
template <class Tag>
HWY_INLINE SquaredErrorSums sum_error_vectors(Tag tag, const LabeledPredictions& rows) {
  auto weights = hn::Zero(tag);
  auto squares = hn::Zero(tag);
  for (std::size_t done = 0; done < rows.weights.size(); done += hn::Lanes(tag)) {
    // The last vector ends with the rows, and masks the lanes that it shares with the one before.
    const std::size_t first = HWY_MIN(done, rows.weights.size() - hn::Lanes(tag));
    const auto weight =
        hn::IfThenZeroElse(hn::FirstN(tag, done - first), hn::LoadU(tag, &rows.weights[first]));
    const auto error =
        hn::Sub(hn::LoadU(tag, rows.predictions + first), hn::LoadU(tag, &rows.targets[first]));
    weights = hn::Add(weights, weight);
    squares = hn::MulAdd(weight, hn::Mul(error, error), squares);
  }
  return {hn::GetLane(hn::SumOfLanes(tag, weights)), hn::GetLane(hn::SumOfLanes(tag, squares))};
}

SquaredErrorSums sum_squared_errors_simd(const LabeledPredictions& rows) {
  const hn::ScalableTag<double> tag;
  if (rows.weights.size() >= hn::Lanes(tag)) return sum_error_vectors(tag, rows);
  return sum_error_vectors(hn::CappedTag<double, 1>(), rows);
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline squared_errors_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(sum_squared_errors_simd);

SquaredErrorSums sum_squared_errors(const LabeledPredictions& rows) {
  return HWY_DYNAMIC_DISPATCH(sum_squared_errors_simd)(rows);
}

}  // namespace foldwise
#endif
