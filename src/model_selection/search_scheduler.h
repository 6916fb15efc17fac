// Runs the searches of all models on the same splits.
//
// A model with a grid runs on its own, with the strategy that the options name. Models with portfolios race:
// every configuration first runs on a fifth of the splits, and only those that are close to the leader, or
// that improve an ensemble of the others, run on the rest. Every decision follows from scores and from the
// cost model, so that it is the same on any machine.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/function_ref.h"
#include "model_selection/search.h"

namespace foldwise {

class ModelSearch;

struct SchedulerOptions {
  SearchOptions search;
  // Whether a configuration's value to an ensemble keeps it in the race.
  bool builds_ensemble = false;
  // A model that costs less, in the cost model's seconds, runs on all splits at once.
  double min_raced_seconds = 0;
  // A staged configuration stops when one more step lowers its loss by less than this fraction.
  double min_stage_gain = 0;
};

class SearchScheduler {
 public:
  SearchScheduler(std::span<const ModelSearchSpec> specs, const SchedulerOptions& options,
                  const EvaluationContext& evaluation);
  ~SearchScheduler();

  void run();
  // In the order of the specs. After an interruption, only the models that had finished.
  [[nodiscard]] std::vector<ModelSearchResult> release_results();

 private:
  // Calls `step` on each unfinished search.
  void run_round(FunctionRef<void(ModelSearch&)> step);
  void eliminate_configurations(std::size_t split_count);

  SchedulerOptions options_;
  const EvaluationContext& evaluation_;
  std::vector<std::unique_ptr<ModelSearch>> searches_;
};

}  // namespace foldwise
