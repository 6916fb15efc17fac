// The held-out predictions of a learner's best candidates, within a fixed memory budget.
#pragma once

#include <map>
#include <span>

#include "learners/prediction_store.h"

namespace foldwise {

struct Candidate;
struct ConfiguredMetric;

class PredictionShortlist {
 public:
  PredictionShortlist(const SplitPlan& plan, std::size_t output_count);

  // Whether the predictions of `candidate_count` candidates on `splits` fit in the budget.
  [[nodiscard]] bool has_capacity(std::size_t candidate_count, std::span<const std::size_t> splits) const;
  // Takes the predictions on `splits` of the best of `requested` from `store`, and evicts the worst
  // candidates beyond the budget. `requested` and the store's candidates are indices into `candidates`.
  void update(const PredictionStore& store, std::span<const std::size_t> requested,
              std::span<const std::size_t> splits, std::span<const Candidate> candidates,
              const ConfiguredMetric& primary_metric);
  // One entry for each split of the plan. It is empty where nothing is retained.
  [[nodiscard]] SplitPredictions find_predictions(std::size_t candidate) const;
  void erase(std::size_t candidate) { predictions_.erase(candidate); }

 private:
  const SplitPlan& plan_;
  std::size_t max_candidate_count_;
  std::map<std::size_t, SplitPredictions> predictions_;
};

}  // namespace foldwise
