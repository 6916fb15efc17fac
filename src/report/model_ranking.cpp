#include "report/model_ranking.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"

namespace foldwise {

const Candidate& get_reported_candidate(const StudyResult& result, const ModelResult& model_result) {
  return &model_result == &result.selection.get_selected_model() ? result.selection.get_selected_candidate()
                                                                 : model_result.get_best_candidate();
}

std::vector<const ModelResult*> rank_models(const StudyResult& result) {
  std::vector<const ModelResult*> ranking;
  ranking.reserve(result.selection.models.size() + result.selection.references.size());
  for (const ModelResult& model_result : result.selection.models) ranking.push_back(&model_result);
  for (const ModelResult& model_result : result.selection.references) ranking.push_back(&model_result);
  std::ranges::stable_sort(ranking, {}, [&](const ModelResult* model_result) {
    double shortfall = INFINITY;
    if (model_result->best_index) {
      const double selected_score = result.selection.get_selected_candidate().get_score();
      shortfall = result.get_primary_metric().compute_gain(
          selected_score, get_reported_candidate(result, *model_result).get_score());
      if (std::abs(shortfall) <=
          result.problem->scoring.get_primary_metric().get_tie_tolerance(selected_score))
        shortfall = 0;
    }
    return std::pair(shortfall, model_result != &result.selection.get_selected_model());
  });
  return ranking;
}

std::string format_unique_model_name(const StudyResult& result, const ModelResult& model_result) {
  std::string name = format_model_name(model_result.get_learner_info());
  const auto same_name_count = std::ranges::count(
      result.selection.models, name,
      [](const ModelResult& model) { return format_model_name(model.get_learner_info()); });
  if (same_name_count < 2 || !model_result.best_index) return name;
  return format_candidate_name(model_result.get_learner_info(),
                               get_reported_candidate(result, model_result).params, model_result.axes);
}

bool is_tied(const ModelResult& model_result) {
  return model_result.difference_from_selected && model_result.difference_from_selected->is_as_good();
}

std::vector<std::string> find_varying_parameters(const ModelResult& model_result) {
  std::vector<std::string> axes = model_result.axes;
  if (model_result.candidates.size() < 2) return axes;
  std::erase_if(axes, [&](const std::string& axis) {
    return std::ranges::all_of(model_result.candidates, [&](const Candidate& candidate) {
      return candidate.params.at(axis) == model_result.candidates.front().params.at(axis);
    });
  });
  return axes;
}

std::string format_comparison(const StudyResult& result, const ModelResult& model_result) {
  if (&model_result == &result.selection.get_selected_model()) return "winner";
  if (!model_result.difference_from_selected)
    return model_result.failure.empty() ? "dropped early" : "not scored";
  const ScoreDifference& difference = *model_result.difference_from_selected;
  if (difference.outcome == ComparisonOutcome::better) return "better";
  if (difference.outcome == ComparisonOutcome::inconclusive) return "too erratic to judge";
  if (difference.outcome == ComparisonOutcome::tied) {
    return difference.score_gap < -difference.tie_tolerance
               ? fmt::format("ahead by {}, but too close to call",
                             format_significant(-difference.score_gap, 2))
               : "too close to call";
  }
  const Interval interval = *difference.interval;
  return "worse by " + ScoreFormat(interval.high - interval.low, interval.low, 1)(interval);
}

ScoreFormat make_score_format(const StudyResult& result, std::size_t metric) {
  const double magnitude = std::abs(result.selection.get_selected_candidate().held_out[metric].mean);
  return {metric == 0 ? result.selection.standard_error : 0, magnitude, magnitude < 1 ? 3 : 4};
}

std::span<const FeatureImportance> get_top_importances(const StudyResult& result) {
  constexpr std::size_t max_columns = 12;
  constexpr double min_loss_fraction = 1e-3;
  if (!result.selection.selected_id || !has_signal(result.selection)) return {};
  const std::span<const FeatureImportance> all = result.importance;
  const std::size_t important_count = std::ranges::count_if(all, [&](const FeatureImportance& column) {
    return column.loss > std::max(0.0, min_loss_fraction * all.front().loss);
  });
  return all.first(std::min(important_count, max_columns));
}

}  // namespace foldwise
