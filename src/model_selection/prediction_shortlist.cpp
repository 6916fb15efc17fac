#include "model_selection/prediction_shortlist.h"

#include <algorithm>
#include <cmath>

#include "model_selection/cross_validator.h"

namespace foldwise {
namespace {

// 32 MB, or else `min_candidate_count` candidates.
constexpr std::size_t max_value_count = 4'000'000;
constexpr std::size_t min_candidate_count = 4;
constexpr std::size_t max_candidates_per_request = 8;

}  // namespace

PredictionShortlist::PredictionShortlist(const SplitPlan& plan, std::size_t output_count) : plan_(plan) {
  std::size_t values_per_candidate = 0;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split)
    values_per_candidate += plan.get_held_out_rows(split).size() * output_count;
  max_candidate_count_ = std::max(min_candidate_count, max_value_count / values_per_candidate);
}

bool PredictionShortlist::has_capacity(std::size_t candidate_count,
                                       std::span<const std::size_t> splits) const {
  return candidate_count * splits.size() <= max_candidate_count_ * plan_.get_split_count();
}

void PredictionShortlist::update(const PredictionStore& store, std::span<const std::size_t> requested,
                                 std::span<const std::size_t> splits, std::span<const Candidate> candidates,
                                 const ConfiguredMetric& primary_metric) {
  const auto get_loss = [&](std::size_t index) {
    const Candidate& candidate = candidates[index];
    return candidate.is_selectable() ? primary_metric.metric->compute_gain(0, candidate.get_score())
                                     : INFINITY;
  };
  std::vector<std::size_t> best(std::from_range, requested);
  std::ranges::stable_sort(best, {}, get_loss);
  best.resize(std::min({best.size(), max_candidates_per_request, max_candidate_count_}));
  for (const std::size_t index : best) {
    SplitPredictions gathered = store.gather_predictions(index, plan_);
    SplitPredictions& retained = predictions_.try_emplace(index, gathered.size()).first->second;
    for (const std::size_t split : splits) {
      // A batch that was restored from a checkpoint has no predictions.
      if (!std::isnan(gathered[split].front())) retained[split] = std::move(gathered[split]);
    }
  }
  while (predictions_.size() > max_candidate_count_) {
    predictions_.erase(
        std::ranges::max_element(predictions_, {}, [&](const auto& entry) { return get_loss(entry.first); }));
  }
}

SplitPredictions PredictionShortlist::find_predictions(std::size_t candidate) const {
  const auto found = predictions_.find(candidate);
  return found != predictions_.end() ? found->second : SplitPredictions(plan_.get_split_count());
}

}  // namespace foldwise
