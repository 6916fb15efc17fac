#include "model_selection/cross_validator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "core/parallel.h"
#include "core/random.h"
#include "model_selection/batches.h"
#include "model_selection/checkpointed_sweep.h"
#include "model_selection/scorer.h"
#include "split/subsets.h"

namespace foldwise {
namespace {

// Leave-one-out's training sets differ by one row, so a few of them give the training score.
constexpr std::size_t sampled_training_splits = 8;

std::vector<ScoreAccumulator*> get_accumulators(std::deque<ScoreAccumulator>& accumulators,
                                                std::span<const std::size_t> candidates) {
  std::vector<ScoreAccumulator*> chosen;
  chosen.reserve(candidates.size());
  for (const std::size_t candidate : candidates) chosen.push_back(&accumulators[candidate]);
  return chosen;
}

std::vector<Params> collect_params(std::span<const Candidate> all, std::span<const std::size_t> candidates) {
  std::vector<Params> params;
  params.reserve(candidates.size());
  for (const std::size_t candidate : candidates) params.push_back(all[candidate].params);
  return params;
}

void set_candidate_scores(const ScoreAccumulator& held_out, const ScoreAccumulator& training,
                          const AccumulatorLayout& layout, const RankingCentering& centering,
                          const Scoring& scoring, Candidate& candidate) {
  candidate.held_out = held_out.compute_scores(layout, scoring);
  if (!training.by_split.empty()) candidate.training = training.compute_scores(layout, scoring);
  candidate.failure = held_out.failure;
  if (scoring.is_per_split) return;
  candidate.cluster_sums = held_out.get_cluster_sums(layout);
  centering.adjust_cluster_sums(candidate.held_out.front(), candidate.cluster_sums);
  candidate.confusion = held_out.compute_total(layout, MetricStatistic::confusion);
  if (candidate.failure.empty() && !std::isfinite(candidate.get_score())) {
    candidate.failure =
        fmt::format("{} is not defined on any split's held-out rows", scoring.metrics.front()->name);
  }
}

// The cost model's estimate for one candidate and one held-out row.
double estimate_prediction_seconds(const Learner& learner, const Dataset& data, const SplitPlan& plan,
                                   std::span<const Params> candidates) {
  double rows = 0;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split)
    rows += plan.get_held_out_rows(split).size();
  return learner.estimate_cost(data, plan, candidates).seconds / (rows * candidates.size());
}

}  // namespace

Scoring make_learner_scoring(const LearnerInfo& learner_info, Scoring scoring) {
  scoring.metric_context.has_probabilities =
      scoring.metric_context.class_count == 0 || learner_info.has_probabilities;
  return scoring;
}

std::vector<Params> collect_params(std::span<const Candidate> candidates) {
  return collect_params(candidates, make_indices<std::size_t>(candidates.size()));
}

struct CrossValidator::ScoreGroup {
  // Indices into `candidates_`, one for each candidate of the request.
  std::vector<std::size_t> candidates;
  // By the split of the sweep's plan: the split of the evaluation's plan that it is scored as.
  std::map<std::size_t, std::size_t> scored_splits;
};

// Passes each block of one side of the splits to the Scorer of its group.
class CrossValidator::Router final : public PredictionSink {
 public:
  Router(std::span<const ScoreGroup> groups, const Observer& observer, bool is_training)
      : groups_(groups), observer_(observer), is_training_(is_training) {}

  void consume(const PredictionBlock& block) override {
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      PredictionBlock routed = block;
      // A leave-one-out plan has one group.
      if (block.split != PredictionBlock::per_row_splits) {
        const auto found = groups_[group].scored_splits.find(block.split);
        if (found == groups_[group].scored_splits.end()) continue;
        routed.split = found->second;
      }
      scorers[group].consume(routed);
      std::vector<std::size_t> candidates(std::from_range, block.candidates);
      for (std::size_t& candidate : candidates) candidate = groups_[group].candidates[candidate];
      routed.candidates = candidates;
      return observer_(routed, is_training_);
    }
  }
  void report_failure(std::size_t candidate, std::string_view cause) override {
    for (Scorer& scorer : scorers) scorer.report_failure(candidate, cause);
  }

  // One for each group.
  std::deque<Scorer> scorers;

 private:
  std::span<const ScoreGroup> groups_;
  const Observer& observer_;
  bool is_training_;
};

CrossValidator::CrossValidator(const Learner& learner, const EvaluationContext& evaluation)
    : learner_(learner),
      evaluation_(evaluation),
      scoring_(make_learner_scoring(learner.get_info(), evaluation.scoring)),
      layout_(scoring_, evaluation.plan),
      centering_(evaluation),
      sweep_(std::make_unique<CheckpointedSweep>(learner, evaluation.plan, evaluation)),
      shortlist_(evaluation.plan, evaluation.data.schema.get_output_count()) {
  const Dataset& data = evaluation.data;
  if (scoring_.ignores_weights) unweighted_data_ = {data.schema, data.inputs, data.target};
}

CrossValidator::~CrossValidator() = default;

std::string CrossValidator::get_algorithm() const { return sweep_->get_algorithm(); }

std::vector<std::size_t> CrossValidator::add_candidates(std::span<const Params> candidates) {
  std::vector<std::size_t> added;
  for (const Params& params : candidates) {
    added.push_back(candidates_.size());
    candidates_.push_back({.params = params});
  }
  held_out_.resize(candidates_.size());
  training_.resize(candidates_.size());
  return added;
}

std::vector<std::size_t> CrossValidator::evaluate_candidates(std::span<const Params> candidates) {
  std::vector<std::size_t> added = add_candidates(candidates);
  run_splits(added, make_indices<std::size_t>(evaluation_.plan.get_split_count()));
  return added;
}

void CrossValidator::run_splits(std::span<const std::size_t> candidates,
                                std::span<const std::size_t> splits) {
  if (candidates.empty() || splits.empty()) return;
  for (const std::size_t size :
       compute_group_sizes(learner_, collect_params(candidates_, candidates), layout_, evaluation_)) {
    run_group(candidates.first(size), splits);
    candidates = candidates.subspan(size);
  }
}

void CrossValidator::run_group(std::span<const std::size_t> candidates, std::span<const std::size_t> splits) {
  for (const std::size_t index : candidates) {
    if (candidates_[index].completed_split_count == 0) reset_accumulators(index);
  }
  if (evaluation_.keeps_predictions && shortlist_.has_capacity(candidates.size(), splits))
    request_predictions_.emplace(evaluation_.data.schema.get_output_count());
  std::vector<std::size_t> training_splits;
  if (evaluation_.training_scores) {
    const bool is_sampled = evaluation_.plan.is_leave_one_out() && !scoring_.is_per_split;
    training_splits = gather_elements(
        splits, Random(evaluation_.context.seed, "training splits")
                    .sample_indices(splits.size(), is_sampled ? sampled_training_splits : splits.size()));
  }
  for (const bool with_training : {false, true}) {
    ScoreGroup group{{std::from_range, candidates}};
    for (const std::size_t split : splits) {
      if (std::ranges::binary_search(training_splits, split) == with_training)
        group.scored_splits.emplace_hint(group.scored_splits.end(), split, split);
    }
    if (!group.scored_splits.empty())
      accumulate_scores(*sweep_, evaluation_.plan, {&group, 1}, with_training);
  }
  parallel_for(candidates.size(), [&](std::size_t i) {
    const std::size_t index = candidates[i];
    candidates_[index].completed_split_count += splits.size();
    update_scores(index);
    if (candidates_[index].completed_split_count < evaluation_.plan.get_split_count()) return;
    held_out_[index] = {};
    training_[index] = {};
  });
  if (request_predictions_)
    shortlist_.update(*request_predictions_, candidates, splits, candidates_, get_primary_metric());
  request_predictions_.reset();
}

void CrossValidator::eliminate_candidate(std::size_t candidate) {
  candidates_[candidate].is_eliminated = true;
  held_out_[candidate] = {};
  training_[candidate] = {};
  shortlist_.erase(candidate);
}

SplitPredictions CrossValidator::get_predictions(std::size_t candidate, std::size_t split_count) {
  SplitPredictions predictions = shortlist_.find_predictions(candidate);
  predictions.resize(split_count);
  sweep_->complete_predictions(candidates_[candidate].params, predictions);
  return predictions;
}

void CrossValidator::retain_predictions(std::size_t candidate) {
  const SplitPlan& plan = evaluation_.plan;
  Candidate& retained = candidates_[candidate];
  retained.predictions =
      std::make_shared<SplitPredictions>(get_predictions(candidate, plan.get_split_count()));
  if (!evaluation_.context.keeps_models) return;
  retained.split_models.resize(plan.get_split_count());
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    if (plan.get_split(split).partition + 1 == plan.get_partitions().size())
      retained.split_models[split] = sweep_->get_model(split, retained.params);
  }
}

std::vector<std::vector<Candidate>> CrossValidator::evaluate_on_subsets(std::span<const Params> candidates,
                                                                        std::span<const SubsetPlan> plans,
                                                                        std::size_t size_count) {
  std::vector<std::vector<std::size_t>> indices_by_size(size_count);
  for (std::vector<std::size_t>& indices : indices_by_size) {
    indices = add_candidates(candidates);
    for (const std::size_t index : indices) reset_accumulators(index);
  }
  for (const auto& [plan, sources] : plans) {
    std::vector<ScoreGroup> groups(
        std::from_range,
        indices_by_size | std::views::transform([](const auto& indices) { return ScoreGroup{indices}; }));
    for (std::size_t split = 0; split < sources.size(); ++split)
      groups[sources[split].size_index].scored_splits[split] = sources[split].split;
    std::erase_if(groups, [](const ScoreGroup& group) { return group.scored_splits.empty(); });
    CheckpointedSweep sweep(learner_, plan, evaluation_);
    // Under leave-one-out, the one fit to the whole subset gives its training score.
    accumulate_scores(sweep, plan, groups, !plan.is_leave_one_out());
    if (groups.size() == 1) continue;
    // A sweep does not report the split of a failure, and 50 neighbours fail only at sizes below 50 rows.
    for (ScoreGroup& group : groups) {
      std::erase_if(group.candidates, [&](std::size_t index) { return held_out_[index].failure.empty(); });
      for (const std::size_t index : group.candidates) reset_accumulators(index);
      if (!group.candidates.empty()) accumulate_scores(sweep, plan, {&group, 1}, true);
    }
  }
  std::vector<std::vector<Candidate>> scored(size_count);
  for (std::size_t size = 0; size < size_count; ++size) {
    for (const std::size_t index : indices_by_size[size]) {
      update_scores(index);
      scored[size].push_back(std::move(candidates_[index]));
    }
  }
  return scored;
}

void CrossValidator::reset_accumulators(std::size_t candidate) {
  held_out_[candidate] = scoring_.is_per_split ? ScoreAccumulator::make_for_training_rows(layout_)
                                               : ScoreAccumulator::make_for_held_out_rows(layout_);
  if (evaluation_.training_scores) training_[candidate] = ScoreAccumulator::make_for_training_rows(layout_);
}

void CrossValidator::update_scores(std::size_t candidate) {
  set_candidate_scores(held_out_[candidate], training_[candidate], layout_, centering_, scoring_,
                       candidates_[candidate]);
}

void CrossValidator::accumulate_scores(CheckpointedSweep& sweep, const SplitPlan& plan,
                                       std::span<const ScoreGroup> groups, bool with_training) {
  evaluation_.context.check_interrupt();
  const Dataset& data = unweighted_data_ ? *unweighted_data_ : evaluation_.data;
  const std::vector<Params> params = collect_params(candidates_, groups.front().candidates);
  const double seconds = estimate_prediction_seconds(learner_, evaluation_.data, plan, params);

  const Observer observe = [&](const PredictionBlock& block, bool is_training) {
    if (request_predictions_ && !is_training) request_predictions_->consume(block);
    if (observer_) observer_(block, is_training);
  };
  Router held_out(groups, observe, false);
  Router training(groups, observe, true);
  std::vector<std::size_t> splits;
  std::vector<ScoreAccumulator*> accumulators;
  for (const ScoreGroup& group : groups) {
    // The inverse of `scored_splits`.
    std::vector<std::size_t> swept(evaluation_.plan.get_split_count());
    for (const auto& [split, scored] : group.scored_splits) splits.push_back(swept[scored] = split);
    held_out.scorers.emplace_back(Scorer::Config{data, plan, scoring_.metric_context, layout_,
                                                 [&plan, swept](std::size_t split) {
                                                   return plan.get_held_out_rows(swept[split]).size();
                                                 },
                                                 evaluation_.context.progress, seconds},
                                  get_accumulators(held_out_, group.candidates));
    training.scorers.emplace_back(
        Scorer::Config{data, plan, scoring_.metric_context, layout_,
                       [&plan, swept](std::size_t split) { return plan.get_training_size(swept[split]); }},
        get_accumulators(training_, group.candidates));
    accumulators.append_range(get_accumulators(held_out_, group.candidates));
    // A learning curve's checkpoints always hold both sides.
    if (with_training || &sweep != sweep_.get())
      accumulators.append_range(get_accumulators(training_, group.candidates));
  }
  std::ranges::sort(splits);
  sweep.run_request({params, splits, &held_out, with_training ? &training : nullptr}, accumulators);
}

SplitPredictions predict_splits(const Learner& learner, const Params& params,
                                const EvaluationContext& evaluation) {
  const SplitPlan& plan = evaluation.plan;
  PredictionStore store(evaluation.data.schema.get_output_count());
  learner.make_sweep(evaluation.data, plan, evaluation.context)
      ->run({{&params, 1}, make_indices<std::size_t>(plan.get_split_count()), &store});
  return store.gather_predictions(0, plan);
}

Candidate score_splits(const SplitPredictions& predictions, const EvaluationContext& evaluation) {
  const SplitPlan& plan = evaluation.plan;
  const Scoring& scoring = evaluation.scoring;
  const AccumulatorLayout layout(scoring, plan);
  ScoreAccumulator accumulator = ScoreAccumulator::make_for_held_out_rows(layout);
  Scorer scorer({evaluation.data, plan, scoring.metric_context, layout,
                 [&](std::size_t split) { return plan.get_held_out_rows(split).size(); }},
                {&accumulator});
  constexpr std::size_t only_candidate = 0;
  for (std::size_t split = 0; split < predictions.size(); ++split) {
    const std::vector<double>& values = predictions[split];
    scorer.consume(
        {split, {&only_candidate, 1}, plan.get_held_out_rows(split), {values.data(), 1, values.size()}});
  }
  Candidate candidate{.completed_split_count = predictions.size()};
  set_candidate_scores(accumulator, {}, layout, RankingCentering(evaluation), scoring, candidate);
  return candidate;
}

}  // namespace foldwise
