#include "model_selection/batches.h"

#include <algorithm>
#include <cmath>

namespace foldwise {
namespace {

// In the cost model's seconds, on one core.
constexpr double target_batch_seconds = 3;
// Some sweeps parallelize only over splits.
constexpr std::size_t min_splits_per_batch = 2;
// Per request. Each batch writes a sum for every candidate and cluster that it updated.
constexpr std::size_t max_batches = 64;
constexpr double max_accumulator_bytes = 128e6;

class CandidateGrouper {
 public:
  CandidateGrouper(const Learner& learner, const EvaluationContext& evaluation)
      : learner_(learner), evaluation_(evaluation) {}

  // Halves `candidates` while their shortest batch exceeds `max_batch_seconds` and the halves together cost
  // at most `max_cost_ratio` times the whole. Appends the group sizes to `sizes`.
  void split_recursively(std::span<const Params> candidates, std::vector<std::size_t>& sizes) const {
    constexpr double max_batch_seconds = 4 * target_batch_seconds;
    constexpr double max_cost_ratio = 1.1;
    if (evaluation_.checkpoint_store != nullptr && candidates.size() > 1) {
      const double total_seconds = estimate_seconds(candidates);
      const double min_batch_fraction =
          std::min(1.0, 1.0 * min_splits_per_batch / evaluation_.plan.get_split_count());
      const auto first = candidates.first(candidates.size() / 2);
      const auto second = candidates.subspan(first.size());
      if (total_seconds * min_batch_fraction > max_batch_seconds &&
          estimate_seconds(first) + estimate_seconds(second) <= max_cost_ratio * total_seconds) {
        split_recursively(first, sizes);
        split_recursively(second, sizes);
        return;
      }
    }
    sizes.push_back(candidates.size());
  }

 private:
  [[nodiscard]] double estimate_seconds(std::span<const Params> candidates) const {
    return learner_.estimate_cost(evaluation_.data, evaluation_.plan, candidates).seconds;
  }

  const Learner& learner_;
  const EvaluationContext& evaluation_;
};

}  // namespace

std::size_t compute_splits_per_batch(std::size_t split_count, double seconds_per_split) {
  if (seconds_per_split * split_count <= target_batch_seconds) return split_count;
  return std::max({min_splits_per_batch, divide_round_up(split_count, max_batches),
                   static_cast<std::size_t>(std::ceil(target_batch_seconds / seconds_per_split))});
}

double compute_accumulator_bytes(const AccumulatorLayout& layout, bool training_scores) {
  const double by_split = layout.get_slot_count() * layout.get_split_width() * (training_scores ? 2 : 1);
  return (by_split + layout.get_cluster_count() * layout.get_cluster_width()) * sizeof(ReproducibleSum);
}

std::size_t get_max_active_candidates(const AccumulatorLayout& layout, bool training_scores) {
  return static_cast<std::size_t>(
      std::ceil(max_accumulator_bytes / compute_accumulator_bytes(layout, training_scores)));
}

std::vector<std::size_t> compute_group_sizes(const Learner& learner, std::span<const Params> candidates,
                                             const AccumulatorLayout& layout,
                                             const EvaluationContext& evaluation) {
  const std::size_t max_group_size = get_max_active_candidates(layout, evaluation.training_scores);
  std::vector<std::size_t> sizes;
  for (std::size_t first = 0; first < candidates.size(); first += max_group_size)
    CandidateGrouper(learner, evaluation)
        .split_recursively(candidates.subspan(first, std::min(max_group_size, candidates.size() - first)),
                           sizes);
  return sizes;
}

}  // namespace foldwise
