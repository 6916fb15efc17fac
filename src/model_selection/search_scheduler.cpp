#include "model_selection/search_scheduler.h"

#include <algorithm>

#include "core/parallel.h"
#include "model_selection/candidate_selection.h"
#include "model_selection/ensemble_selection.h"
#include "model_selection/model_search.h"

namespace foldwise {
namespace {

// In paired standard errors behind the leader. The best single model is then lost in about 1 race in 15
// against an equally good leader, and only if it adds nothing to that leader.
constexpr double family_elimination_z_score = 1.5;
// On larger tables one model's splits keep the threads busy, and running models side by side only costs
// memory.
constexpr std::size_t max_concurrent_values = 1'000'000;

// One configuration's best candidate after the first round.
struct FirstRoundResult {
  ModelSearch* search;
  std::size_t configuration;
  SplitPredictions predictions;
  Candidate scores;
};

}  // namespace

SearchScheduler::SearchScheduler(std::span<const ModelSearchSpec> specs, const SchedulerOptions& options,
                                 const EvaluationContext& evaluation)
    : options_(options), evaluation_(evaluation) {
  for (const ModelSearchSpec& spec : specs)
    searches_.push_back(std::make_unique<ModelSearch>(spec, options_, evaluation));
}

SearchScheduler::~SearchScheduler() = default;

void SearchScheduler::run() {
  const std::size_t split_count = count_first_round_splits(evaluation_.plan);
  // Grids and cheap portfolios finish here, so that an interrupted run has results.
  for (const auto& search : searches_) {
    if (!search->is_raced()) search->finish(split_count);
  }
  if (std::ranges::all_of(searches_, &ModelSearch::is_finished)) return;
  run_round([&](ModelSearch& search) { search.run_first_round(split_count); });
  eliminate_configurations(split_count);
  run_round([](ModelSearch& search) { search.finish(0); });
}

void SearchScheduler::run_round(FunctionRef<void(ModelSearch&)> step) {
  std::vector<ModelSearch*> pending;
  for (const auto& search : searches_) {
    if (!search->is_finished()) pending.push_back(search.get());
  }
  const Dataset& data = evaluation_.data;
  if (data.get_row_count() * data.schema.get_feature_count() > max_concurrent_values) {
    for (ModelSearch* search : pending) step(*search);
    return;
  }
  // The last are the slowest.
  parallel_for(pending.size(), [&](std::size_t i) { step(*pending[pending.size() - 1 - i]); });
}

void SearchScheduler::eliminate_configurations(std::size_t split_count) {
  const ConfiguredMetric primary_metric = evaluation_.scoring.get_primary_metric();
  const EvaluationContext primary_only{evaluation_.data,
                                       evaluation_.plan,
                                       {{primary_metric.metric}, primary_metric.context},
                                       evaluation_.context};
  std::vector<FirstRoundResult> results;
  for (const auto& search : searches_) {
    for (auto& [configuration, predictions] : search->get_first_round_predictions(split_count)) {
      Candidate scores = score_splits(predictions, primary_only);
      if (scores.failure.empty())
        results.push_back({search.get(), configuration, std::move(predictions), std::move(scores)});
    }
  }
  if (results.empty()) return;

  std::vector<double> scores;
  std::vector<const SplitPredictions*> members;
  for (const FirstRoundResult& result : results) {
    scores.push_back(result.scores.get_score());
    members.push_back(&result.predictions);
  }
  const Candidate& leader = results[*find_first_near_best(primary_metric, scores)].scores;
  const std::vector<double> weights = options_.builds_ensemble
                                          ? EnsembleSelector(members, evaluation_).select_weights()
                                          : std::vector(results.size(), 0.0);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (weights[i] == 0 &&
        is_significantly_worse(primary_metric, results[i].scores, leader, family_elimination_z_score))
      results[i].search->eliminate_configuration(results[i].configuration);
  }
}

std::vector<ModelSearchResult> SearchScheduler::release_results() {
  std::vector<ModelSearchResult> results;
  for (const auto& search : searches_) {
    if (search->is_finished()) results.push_back(search->release_result());
  }
  return results;
}

}  // namespace foldwise
