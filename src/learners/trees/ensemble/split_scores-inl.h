// The split score of node_split.h, vectorized. Highway includes this once for each target.
#if defined(FOLDWISE_SPLIT_SCORES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOLDWISE_SPLIT_SCORES_INL_H
#undef FOLDWISE_SPLIT_SCORES_INL_H
#else
#define FOLDWISE_SPLIT_SCORES_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE {

// The weights include the penalty. A common denominator saves a division.
template <class Vector>
HWY_INLINE Vector compute_split_scores(Vector left_sum, Vector left_weight, Vector right_sum,
                                       Vector right_weight) {
  namespace hn = hwy::HWY_NAMESPACE;
  const Vector numerator = hn::MulAdd(hn::Mul(left_sum, left_sum), right_weight,
                                      hn::Mul(hn::Mul(right_sum, right_sum), left_weight));
  return hn::Div(numerator, hn::Mul(left_weight, right_weight));
}

}  // namespace foldwise::trees::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
