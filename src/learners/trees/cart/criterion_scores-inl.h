// Scores a vector of splits from their left children's sums. Highway includes this once for each target.
#if defined(FOLDWISE_CRITERION_SCORES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOLDWISE_CRITERION_SCORES_INL_H
#undef FOLDWISE_CRITERION_SCORES_INL_H
#else
#define FOLDWISE_CRITERION_SCORES_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "learners/trees/cart/split_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, block_width>;
using Vector = hn::Vec<Doubles>;
inline constexpr Doubles doubles;
inline constexpr hn::RebindToSigned<Doubles> integers;
inline constexpr std::size_t lane_count = hn::MaxLanes(doubles);

HWY_INLINE Vector broadcast(double value) { return hn::Set(doubles, value); }

HWY_INLINE Vector add_where(hn::Mask<Doubles> mask, Vector sum, Vector amount) {
  // Only AVX-512 has a masked addition.
  if constexpr (lane_count == 8) return hn::IfThenElse(mask, hn::Add(sum, amount), sum);
  return hn::Add(sum, hn::IfThenElseZero(mask, amount));
}

inline HWY_NOINLINE Vector compute_log(Vector values) {
  return hn::Log(doubles, hn::Max(values, broadcast(1e-300)));
}

// x log x.
HWY_INLINE Vector compute_entropy_term(const NodeSample& node, Vector weight) {
  if (node.entropy_terms == nullptr) return hn::Mul(weight, compute_log(weight));
  // Adding 2^52 leaves a small integer in the low bits.
  const Vector shift = broadcast(0x1p52);
  return hn::GatherIndex(doubles, node.entropy_terms,
                         hn::BitCast(integers, hn::Xor(hn::Add(weight, shift), shift)));
}

// The scores of the splits whose left child has the sum source.read_left_sums(channel) in each channel.
// `ClassCount` is the node's class count if that is known at compile time, else zero.
template <Criterion Kind, std::size_t ClassCount, class Source>
HWY_INLINE Vector compute_scores(const NodeSample& node, const Source& source) {
  Vector left_weight = hn::Zero(doubles);
  Vector left = hn::Zero(doubles);
  Vector right = hn::Zero(doubles);
  if constexpr (is_class_criterion(Kind)) {
    const std::size_t class_count = ClassCount > 0 ? ClassCount : node.value_channel_count;
    for (std::size_t channel = 0; channel < class_count; ++channel) {
      const Vector left_class = source.read_left_sums(channel);
      const Vector right_class = hn::Sub(broadcast(node.channels[channel].total), left_class);
      left_weight = hn::Add(left_weight, left_class);
      if constexpr (Kind == Criterion::gini) {
        left = hn::MulAdd(left_class, left_class, left);
        right = hn::MulAdd(right_class, right_class, right);
      } else {
        left = hn::Add(left, compute_entropy_term(node, left_class));
        right = hn::Add(right, compute_entropy_term(node, right_class));
      }
    }
  } else {
    left_weight = source.read_left_sums(0);
    left = source.read_left_sums(1);
  }
  const Vector right_weight = hn::Sub(broadcast(node.weight), left_weight);
  auto is_valid = hn::Ge(hn::Min(left_weight, right_weight), broadcast(node.min_weight));
  if (node.has_count_channel()) {
    const Vector left_rows = source.read_left_sums(node.value_channel_count);
    const Vector right_rows = hn::Sub(broadcast(node.channels.back().total), left_rows);
    is_valid = hn::And(is_valid, hn::Ge(hn::Min(left_rows, right_rows), broadcast(node.min_rows)));
  }

  Vector score;
  if constexpr (Kind == Criterion::squared_error) {
    // The targets are centred, so the right sum is minus the left one.
    score = hn::Div(hn::Mul(hn::Mul(left, left), broadcast(node.weight)), hn::Mul(left_weight, right_weight));
  } else if constexpr (Kind == Criterion::poisson) {
    right = hn::Sub(broadcast(node.channels[1].total), left);
    is_valid = hn::And(is_valid, hn::Gt(hn::Min(left, right), broadcast(1e-12 * node.channels[1].total)));
    score = hn::MulAdd(left, compute_log(hn::Div(left, left_weight)),
                       hn::Mul(right, compute_log(hn::Div(right, right_weight))));
  } else if constexpr (Kind == Criterion::gini) {
    score = hn::Div(hn::MulAdd(left, right_weight, hn::Mul(right, left_weight)),
                    hn::Mul(left_weight, right_weight));
  } else {
    score = hn::Sub(hn::Add(left, right), hn::Add(compute_entropy_term(node, left_weight),
                                                  compute_entropy_term(node, right_weight)));
  }
  return hn::IfThenElse(is_valid, score, broadcast(invalid_score));
}

// Writes the scores at offsets 0, step, 2 step ... below `end`, and returns their maximum in each lane.
template <Criterion Kind, std::size_t ClassCount = 0, class Source>
HWY_INLINE Vector write_criterion_scores(const NodeSample& node, Source source, std::size_t end,
                                         std::size_t step, double* scores) {
  Vector max_score = broadcast(invalid_score);
  for (source.offset = 0; source.offset < end; source.offset += step) {
    const Vector score = compute_scores<Kind, ClassCount>(node, source);
    hn::Store(score, doubles, scores + source.offset);
    max_score = hn::Max(max_score, score);
  }
  return max_score;
}

template <class Source>
HWY_INLINE Vector write_scores(const NodeSample& node, const Source& source, std::size_t end,
                               std::size_t step, double* scores) {
  if (node.criterion == Criterion::squared_error)
    return write_criterion_scores<Criterion::squared_error>(node, source, end, step, scores);
  if (node.criterion == Criterion::gini && node.value_channel_count == 2)
    return write_criterion_scores<Criterion::gini, 2>(node, source, end, step, scores);
  if (node.criterion == Criterion::gini)
    return write_criterion_scores<Criterion::gini>(node, source, end, step, scores);
  if (node.criterion == Criterion::entropy)
    return write_criterion_scores<Criterion::entropy>(node, source, end, step, scores);
  return write_criterion_scores<Criterion::poisson>(node, source, end, step, scores);
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels
HWY_AFTER_NAMESPACE();

#endif
