#include "report/html/score_groups.h"

#include "core/sorting.h"

namespace foldwise::html {
namespace {

// Groups out-of-fold rows by `get_score`, ascending. A row is positive if its class equals `get_label`.
std::vector<ScoreGroup> compute_score_groups(const StudyResult& result, const auto& get_score,
                                             const auto& get_label) {
  const OutOfFoldPredictions& held_out = *result.out_of_fold;
  const Dataset& data = result.problem->dataset.data;
  const auto get_prediction_row = [&](std::size_t i) {
    return &held_out.values[i * held_out.metric_context.get_output_count()];
  };
  std::vector<double> scores(held_out.rows.size());
  for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = get_score(get_prediction_row(i));
  std::vector<ScoreGroup> groups;
  for (const Row i : argsort(scores)) {
    if (groups.empty() || groups.back().score != scores[i]) groups.push_back({scores[i]});
    const Row row = held_out.rows[i];
    groups.back().weight += data.get_weight(row);
    if (data.get_class(row) == get_label(get_prediction_row(i)))
      groups.back().positive_weight += data.get_weight(row);
  }
  return groups;
}

}  // namespace

std::vector<ScoreGroup> group_by_class_score(const StudyResult& result, std::size_t label) {
  const MetricContext& metric_context = result.out_of_fold->metric_context;
  const auto get_class_score = [&](const double* prediction) {
    if (metric_context.has_probabilities) return metric_context.get_probability(prediction, label);
    return label == 1 ? *prediction : -*prediction;
  };
  return compute_score_groups(result, get_class_score, [&](const double* /*prediction*/) { return label; });
}

std::vector<ScoreGroup> group_by_confidence(const StudyResult& result) {
  const MetricContext& metric_context = result.out_of_fold->metric_context;
  return compute_score_groups(
      result, [&](const double* prediction) { return prediction[metric_context.predict_label(prediction)]; },
      [&](const double* prediction) { return metric_context.predict_label(prediction); });
}

ScoreGroup sum_score_groups(std::span<const ScoreGroup> groups) {
  ScoreGroup sum;
  for (const ScoreGroup& group : groups)
    sum = {0, sum.positive_weight + group.positive_weight, sum.weight + group.weight};
  return sum;
}

}  // namespace foldwise::html
