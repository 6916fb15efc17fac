#include "model_selection/model_search.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "model_selection/candidate_selection.h"

namespace foldwise {
namespace {

// How many of a configuration's candidates run after the first round, unless more cost little more.
constexpr std::size_t max_survivors = 2;
constexpr std::size_t max_staged_survivors = 4;
constexpr double max_shared_cost_ratio = 1.3;

}  // namespace

std::size_t count_first_round_splits(const SplitPlan& plan) {
  if (plan.is_leave_one_out() || plan.get_kind() == PlanKind::time || plan.get_split_count() < 3) return 0;
  return std::max<std::size_t>(1, plan.get_split_count() / 5);
}

bool is_raced_model(const ModelSearchSpec& spec, const SchedulerOptions& options, const SplitPlan& plan) {
  return !spec.space.portfolio.empty() && spec.estimated_seconds >= options.min_raced_seconds &&
         count_first_round_splits(plan) > 0;
}

ModelSearch::ModelSearch(const ModelSearchSpec& spec, const SchedulerOptions& options,
                         const EvaluationContext& evaluation)
    : spec_(spec),
      options_(options),
      metric_count_(evaluation.scoring.metrics.size()),
      evaluation_(evaluation),
      expected_seconds_(spec.estimated_seconds),
      result_{.learner = spec.learner} {
  const LearnerInfo& info = spec.learner->get_info();
  const Scoring scoring = make_learner_scoring(info, evaluation.scoring);
  for (const Metric* metric : scoring.metrics) {
    if (metric->supports_output(scoring.metric_context)) continue;
    if (metric == scoring.metrics.front()) {
      result_.failure = fmt::format("{} needs probabilities, and it gives none", metric->name);
      return;
    }
    result_.notes.push_back(
        fmt::format("{} needs probabilities, and {} gives none.", metric->name, info.name));
  }

  for (const ParameterGrid& grid : spec.space.portfolio) {
    configurations_.push_back({expand_grid(info.parameters, grid)});
    for (const GridAxis& axis : grid) {
      if (!std::ranges::contains(result_.axes, axis.name)) result_.axes.push_back(axis.name);
    }
  }
  if (!configurations_.empty()) {
    evaluation_.keeps_predictions = true;
    evaluation_.context.keeps_models = info.is_staged && !evaluation.plan.is_leave_one_out();
    // The other metrics of classes move in steps, so they cannot show where a curve turns.
    if (info.is_staged && evaluation.data.is_classification()) {
      loss_metric_ = metric_count_;
      evaluation_.scoring.metrics.push_back(&find_metric("log_loss"));
    }
  }
  validator_.emplace(*spec.learner, evaluation_);
}

double ModelSearch::get_loss(std::size_t candidate, std::size_t metric) const {
  const Candidate& scored = validator_->get_candidates()[candidate];
  const double loss = evaluation_.scoring.metrics[metric]->compute_gain(0, scored.held_out[metric].mean);
  return scored.failure.empty() && !std::isnan(loss) ? loss : INFINITY;
}

bool ModelSearch::is_improving(std::span<const std::size_t> stages) const {
  if (stages.size() < 2) return true;
  const auto has_gained = [&](std::size_t metric) {
    const double previous = get_loss(stages[stages.size() - 2], metric);
    // The distance from a perfect score.
    const double error =
        std::abs(evaluation_.scoring.metrics[metric]->higher_is_better ? 1 + previous : previous);
    return previous - get_loss(stages.back(), metric) > options_.min_stage_gain * error;
  };
  // A ranking can go on improving after the probabilities have become overconfident.
  return has_gained(loss_metric_) ||
         (is_ranking(evaluation_.scoring.metrics.front()->statistic) && has_gained(0));
}

std::vector<std::size_t> ModelSearch::rank_candidates(const Configuration& configuration) const {
  std::vector<std::size_t> ranking = configuration.indices;
  std::erase_if(ranking,
                [&](std::size_t index) { return validator_->get_candidates()[index].is_eliminated; });
  std::ranges::stable_sort(ranking, {}, [&](std::size_t index) { return get_loss(index, loss_metric_); });
  return ranking;
}

double ModelSearch::estimate_seconds(std::span<const std::size_t> indices) const {
  std::vector<Params> params;
  for (const std::size_t index : indices) params.push_back(validator_->get_candidates()[index].params);
  return spec_.learner->estimate_cost(evaluation_.data, evaluation_.plan, params).seconds;
}

void ModelSearch::run_candidates(std::span<const std::size_t> indices, std::size_t first_split,
                                 std::size_t last_split) {
  if (indices.empty() || first_split == last_split) return;
  const double seconds =
      estimate_seconds(indices) * (last_split - first_split) / evaluation_.plan.get_split_count();
  if (Progress* progress = evaluation_.context.progress)
    progress->add_expected_work(std::max(0.0, seconds - expected_seconds_));
  expected_seconds_ = std::max(0.0, expected_seconds_ - seconds);
  validator_->run_splits(indices, std::vector(std::from_range, std::views::iota(first_split, last_split)));
}

void ModelSearch::extend_configuration(Configuration& configuration, std::size_t split_count) {
  std::vector<std::size_t>& indices = configuration.indices;
  while (indices.size() < configuration.candidates.size() && is_improving(indices)) {
    const std::size_t count = spec_.learner->get_info().is_staged ? 1 : configuration.candidates.size();
    const std::vector<std::size_t> added =
        validator_->add_candidates(std::span(configuration.candidates).subspan(indices.size(), count));
    indices.append_range(added);
    run_candidates(added, 0, split_count);
  }
}

void ModelSearch::run_first_round(std::size_t split_count) {
  first_round_split_count_ = split_count;
  for (Configuration& configuration : configurations_) extend_configuration(configuration, split_count);
}

std::map<std::size_t, SplitPredictions> ModelSearch::get_first_round_predictions(std::size_t split_count) {
  for (std::size_t index = 0; validator_ && index < configurations_.size(); ++index) {
    const std::vector<std::size_t> ranking = rank_candidates(configurations_[index]);
    if (!ranking.empty() && validator_->get_candidates()[ranking.front()].is_selectable())
      first_round_predictions_[index] = validator_->get_predictions(ranking.front(), split_count);
  }
  return std::exchange(first_round_predictions_, {});
}

void ModelSearch::eliminate_configuration(std::size_t configuration) {
  if (is_finished()) return;
  for (const std::size_t index : configurations_[configuration].indices)
    validator_->eliminate_candidate(index);
  configurations_[configuration] = {};
}

void ModelSearch::complete_configuration(Configuration& configuration) {
  const std::size_t split_count = evaluation_.plan.get_split_count();
  std::vector<std::size_t> survivors = rank_candidates(configuration);
  std::size_t count = survivors.size();
  if (spec_.learner->get_info().is_staged) {
    // The best stage is one of the last two, and the curve of all splits may turn earlier.
    std::ranges::sort(survivors, std::greater());
    count = std::min(count, max_staged_survivors);
  } else if (count > max_survivors &&
             estimate_seconds(survivors) >
                 max_shared_cost_ratio * estimate_seconds(std::span(survivors).first(max_survivors))) {
    // A first round that does not define the metric ranks nothing.
    if (std::isfinite(get_loss(survivors.front(), loss_metric_))) count = max_survivors;
  }
  for (const std::size_t index : survivors | std::views::drop(count)) validator_->eliminate_candidate(index);
  survivors.resize(count);
  std::ranges::sort(survivors);
  run_candidates(survivors, first_round_split_count_, split_count);
  extend_configuration(configuration, split_count);

  const std::vector<std::size_t> ranking = rank_candidates(configuration);
  if (!ranking.empty() && validator_->get_candidates()[ranking.front()].is_selectable())
    validator_->retain_predictions(ranking.front());
}

void ModelSearch::finish(std::size_t retained_split_count) {
  if (is_finished()) return;
  if (spec_.space.portfolio.empty()) {
    search_hyperparameters(*validator_, spec_.space, options_.search, result_);
  } else {
    for (Configuration& configuration : configurations_) complete_configuration(configuration);
    if (Progress* progress = evaluation_.context.progress) progress->add_expected_work(-expected_seconds_);
    if (retained_split_count > 0)
      first_round_predictions_ = get_first_round_predictions(retained_split_count);
  }
  collect_result();
}

void ModelSearch::collect_result() {
  result_.best_index = find_best_candidate(*validator_);
  if (result_.best_index && evaluation_.keeps_predictions &&
      !validator_->get_candidates()[*result_.best_index].predictions)
    validator_->retain_predictions(*result_.best_index);
  result_.algorithm = validator_->get_algorithm();
  result_.candidates = validator_->release_candidates();
  validator_.reset();
  for (Candidate& candidate : result_.candidates) {
    candidate.held_out.resize(metric_count_);
    if (!candidate.training.empty()) candidate.training.resize(metric_count_);
  }
  if (result_.best_index || std::ranges::any_of(result_.candidates, &Candidate::is_eliminated)) return;
  const auto failed = std::ranges::find_if(
      result_.candidates, [](const Candidate& candidate) { return !candidate.failure.empty(); });
  result_.failure = failed != result_.candidates.end() ? failed->failure : "no candidate suits this table";
}

}  // namespace foldwise
