#include "learners/trees/ensemble/threshold_candidates.h"

#include <algorithm>
#include <memory>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/ensemble/threshold_candidates.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

#include "learners/trees/ensemble/split_scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline threshold_candidates_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, ThresholdCandidates::max_lanes>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles doubles;

constexpr double invalid_score = -2;
// A split's tie-breaking rank encodes its bin, its missing-value direction and its index in the list.
constexpr std::uint32_t rank_stride = ThresholdCandidates::max_bins;
constexpr double no_rank = 2.0 * rank_stride * rank_stride;

HWY_INLINE Vector broadcast(double value) { return hn::Set(doubles, value); }
HWY_INLINE Vector load_vector(const ThresholdCandidates::AlignedArray& values, std::size_t offset) {
  return hn::Load(doubles, &values[offset]);
}
HWY_INLINE double reduce_min(Vector lanes) { return hn::GetLane(hn::MinOfLanes(doubles, lanes)); }
HWY_INLINE auto make_in_range_mask(const ThresholdCandidates& candidates, std::size_t offset) {
  return hn::Lt(hn::Iota(doubles, 0), broadcast(static_cast<int>(candidates.count - offset)));
}

template <bool MissingLeft>
HWY_INLINE Vector write_scores(ThresholdCandidates& candidates, const NodeStatistics node,
                               const SplitConstraints constraints) {
  Vector max_score = broadcast(invalid_score);
  for (std::size_t offset = 0; offset < candidates.count; offset += hn::Lanes(doubles)) {
    Vector row_counts = load_vector(candidates.row_counts, offset);
    Vector left_weight = load_vector(candidates.weights, offset);
    Vector left_sum = load_vector(candidates.sums, offset);
    auto is_valid = make_in_range_mask(candidates, offset);
    if constexpr (MissingLeft) {
      is_valid = hn::And(is_valid, hn::Gt(row_counts, broadcast(0)));
      row_counts = hn::Add(row_counts, broadcast(candidates.missing.row_count));
      left_weight = hn::Add(left_weight, broadcast(candidates.missing.weight));
      left_sum = hn::Add(left_sum, broadcast(candidates.missing.sum));
    }
    const Vector right_weight = hn::Sub(broadcast(node.weight), left_weight);
    const Vector right_sum = hn::Sub(broadcast(node.sum), left_sum);
    is_valid = hn::And(is_valid, hn::Ge(hn::Min(row_counts, hn::Sub(broadcast(node.row_count), row_counts)),
                                        broadcast(constraints.min_rows)));
    is_valid =
        hn::And(is_valid, hn::Ge(hn::Min(left_weight, right_weight), broadcast(constraints.min_weight)));

    const Vector left = hn::Add(left_weight, broadcast(constraints.l2));
    const Vector right = hn::Add(right_weight, broadcast(constraints.l2));
    const Vector score = hn::IfThenElse(is_valid, compute_split_scores(left_sum, left, right_sum, right),
                                        broadcast(invalid_score));
    hn::Store(score, doubles, &candidates.scores[MissingLeft ? 1 : 0][offset]);
    max_score = hn::Max(max_score, score);
  }
  return max_score;
}

// The minimum rank among the splits that score at least `min_score`.
HWY_INLINE double find_min_rank(const ThresholdCandidates& candidates, int missing_left, double min_score) {
  Vector first = broadcast(no_rank);
  Vector index = hn::Iota(doubles, missing_left * rank_stride);
  for (std::size_t offset = 0; offset < candidates.count; offset += hn::Lanes(doubles)) {
    const Vector rank = hn::MulAdd(load_vector(candidates.bins, offset), broadcast(2 * rank_stride), index);
    const auto is_tied = hn::Ge(load_vector(candidates.scores[missing_left], offset), broadcast(min_score));
    first = hn::Min(first, hn::IfThenElse(is_tied, rank, broadcast(no_rank)));
    index = hn::Add(index, broadcast(hn::Lanes(doubles)));
  }
  return reduce_min(first);
}

HWY_INLINE std::uint32_t find_next_bin(const ThresholdCandidates& candidates, double bin,
                                       double missing_bin) {
  Vector next = broadcast(missing_bin);
  for (std::size_t offset = 0; offset < candidates.count; offset += hn::Lanes(doubles)) {
    const Vector bins = load_vector(candidates.bins, offset);
    next = hn::Min(
        next, hn::IfThenElse(hn::And(make_in_range_mask(candidates, offset), hn::Gt(bins, broadcast(bin))),
                             bins, broadcast(missing_bin)));
  }
  return static_cast<std::uint32_t>(reduce_min(next));
}

}  // namespace

HWY_INLINE double score_thresholds(ThresholdCandidates& candidates, const SplitEvaluator& evaluator) {
  Vector max_score =
      write_scores<false>(candidates, evaluator.get_node_statistics(), evaluator.get_constraints());
  if (candidates.missing.row_count > 0)
    max_score = hn::Max(max_score, write_scores<true>(candidates, evaluator.get_node_statistics(),
                                                      evaluator.get_constraints()));
  return hn::GetLane(hn::MaxOfLanes(doubles, max_score));
}

void search_binned_thresholds(ThresholdCandidates& candidates, std::uint32_t missing_bin,
                              std::uint32_t feature, SplitEvaluator& evaluator, NodeSplit& best) {
  const double max_score = score_thresholds(candidates, evaluator);
  if (!evaluator.is_improved_by_score(max_score)) return;
  const bool has_missing = candidates.missing.row_count > 0;
  const double min_tied_score =
      std::max(0.0, std::min(max_score, max_score - evaluator.get_tie_tolerance(max_score)));
  double first = find_min_rank(candidates, 0, min_tied_score);
  if (has_missing) first = std::min(first, find_min_rank(candidates, 1, min_tied_score));

  const auto rank = static_cast<std::uint32_t>(first);
  const std::uint32_t index = rank % rank_stride;
  const std::uint32_t lower = rank / (2 * rank_stride);
  const bool missing_left = rank / rank_stride % 2 == 1;
  best.rule.levels.clear();
  best.rule.has_missing = has_missing;
  best.rule.missing_left = has_missing
                               ? missing_left
                               : 2 * candidates.row_counts[index] > evaluator.get_node_statistics().row_count;
  best.gain = evaluator.accept_score(candidates.scores[missing_left ? 1 : 0][index]);
  best.penalty = 0;
  best.set_bin_boundary(feature, lower, find_next_bin(candidates, lower, missing_bin));
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline threshold_candidates_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(search_binned_thresholds);

ThresholdCandidates& ThresholdCandidates::get_thread_local() {
  thread_local const auto candidates = std::make_unique<ThresholdCandidates>();
  return *candidates;
}

void search_binned_thresholds(ThresholdCandidates& candidates, std::uint32_t missing_bin,
                              std::uint32_t feature, SplitEvaluator& evaluator, NodeSplit& best) {
  HWY_DYNAMIC_DISPATCH(search_binned_thresholds)(candidates, missing_bin, feature, evaluator, best);
}

}  // namespace foldwise::trees
#endif
