// One model's part in a SearchScheduler: its cross-validator, and how far each of its configurations has run.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model_selection/search_scheduler.h"

namespace foldwise {

// Zero if the plan's first splits cannot stand for the others: they are one row each under leave-one-out, and
// have the fewest training rows under a time plan.
[[nodiscard]] std::size_t count_first_round_splits(const SplitPlan& plan);

// Whether the plan has a first round, and `spec` a portfolio that costs enough to be worth eliminating. The
// sweeps of all raced models stay open from the first round on.
[[nodiscard]] bool is_raced_model(const ModelSearchSpec& spec, const SchedulerOptions& options,
                                  const SplitPlan& plan);

class ModelSearch {
 public:
  // The arguments outlive the search.
  ModelSearch(const ModelSearchSpec& spec, const SchedulerOptions& options,
              const EvaluationContext& evaluation);

  [[nodiscard]] bool is_raced() const { return is_raced_model(spec_, options_, evaluation_.plan); }
  [[nodiscard]] bool is_finished() const { return !validator_; }

  // Runs every configuration on the plan's first `split_count` splits.
  void run_first_round(std::size_t split_count);
  // By configuration, its best candidate's predictions on those splits. Call it once.
  [[nodiscard]] std::map<std::size_t, SplitPredictions> get_first_round_predictions(std::size_t split_count);
  void eliminate_configuration(std::size_t configuration);
  // Runs what remains, and closes the sweep. Retains predictions on the first `retained_split_count` splits
  // for get_first_round_predictions.
  void finish(std::size_t retained_split_count);

  [[nodiscard]] ModelSearchResult release_result() { return std::move(result_); }

 private:
  struct Configuration {
    // For a staged learner, in ascending order of stages.
    std::vector<Params> candidates;
    // The validator's indices for those of `candidates` that have run, which are a prefix.
    std::vector<std::size_t> indices;
  };

  void run_candidates(std::span<const std::size_t> indices, std::size_t first_split, std::size_t last_split);
  // Adds candidates on the first `split_count` splits: all of them, or stages while the loss falls.
  void extend_configuration(Configuration& configuration, std::size_t split_count);
  void complete_configuration(Configuration& configuration);
  // Those of its candidates that are selectable, best first.
  [[nodiscard]] std::vector<std::size_t> rank_candidates(const Configuration& configuration) const;
  [[nodiscard]] double get_loss(std::size_t candidate, std::size_t metric) const;
  // Whether the last of `stages` is better than the one before.
  [[nodiscard]] bool is_improving(std::span<const std::size_t> stages) const;
  [[nodiscard]] double estimate_seconds(std::span<const std::size_t> indices) const;
  void collect_result();

  const ModelSearchSpec& spec_;
  const SchedulerOptions& options_;
  // The number of the caller's metrics. `evaluation_` may have one more.
  std::size_t metric_count_;
  EvaluationContext evaluation_;
  // The index of the metric that stops stages and ranks a configuration's candidates.
  std::size_t loss_metric_ = 0;
  std::optional<CrossValidator> validator_;
  std::vector<Configuration> configurations_;
  std::size_t first_round_split_count_ = 0;
  std::map<std::size_t, SplitPredictions> first_round_predictions_;
  // What Progress still expects of this search.
  double expected_seconds_;
  ModelSearchResult result_;
};

}  // namespace foldwise
