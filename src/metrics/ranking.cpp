#include "metrics/ranking.h"

#include <algorithm>
#include <cstdint>

#include "core/sorting.h"

namespace foldwise {
namespace {

// Rows with the same score.
struct TieGroup {
  double positive_weight = 0;
  double negative_weight = 0;
  // The derivative of the score with respect to the weight of a positive or a negative row of this group.
  double positive_slope = 0;
  double negative_slope = 0;
};

struct Ranking {
  // From the highest score down.
  std::vector<TieGroup> tie_groups;
  std::vector<std::uint32_t> group_by_row;
  double positive_weight = 0;
  double negative_weight = 0;
};

Ranking rank_predictions(const MetricContext& metric_context, const LabeledPredictions& rows,
                         std::size_t label) {
  const std::size_t count = rows.targets.size();
  // The first of two classes is the likelier as the prediction falls.
  const double direction = metric_context.class_count == 2 && label == 0 ? 1 : -1;
  const double* const first = rows.predictions + (metric_context.class_count > 2 ? label : 0);
  std::vector<double> keys(count);
  for (std::size_t i = 0; i < count; ++i) keys[i] = direction * first[i * metric_context.get_output_count()];
  const std::vector<Row> order = argsort(keys);

  Ranking ranking{.group_by_row = std::vector<std::uint32_t>(count)};
  ranking.tie_groups.reserve(count);
  for (std::size_t position = 0; position < count; ++position) {
    if (position == 0 || keys[order[position]] != keys[order[position - 1]])
      ranking.tie_groups.emplace_back();
    const std::size_t i = order[position];
    const double positive = rows.targets[i] == static_cast<double>(label) ? rows.weights[i] : 0;
    ranking.tie_groups.back().positive_weight += positive;
    ranking.tie_groups.back().negative_weight += rows.weights[i] - positive;
    ranking.positive_weight += positive;
    ranking.negative_weight += rows.weights[i] - positive;
    ranking.group_by_row[i] = ranking.tie_groups.size() - 1;
  }
  return ranking;
}

// Each of these returns the score and fills in the tie groups' slopes.
double compute_roc_auc(Ranking& ranking) {
  double positive_above = 0;
  double negative_above = 0;
  double concordant = 0;
  for (TieGroup& group : ranking.tie_groups) {
    group.positive_slope = 1 - (negative_above + group.negative_weight / 2) / ranking.negative_weight;
    group.negative_slope = (positive_above + group.positive_weight / 2) / ranking.positive_weight;
    concordant += group.positive_weight * group.positive_slope;
    positive_above += group.positive_weight;
    negative_above += group.negative_weight;
  }
  const double score = concordant / ranking.positive_weight;
  for (TieGroup& group : ranking.tie_groups) {
    group.positive_slope = (group.positive_slope - score) / ranking.positive_weight;
    group.negative_slope = (group.negative_slope - score) / ranking.negative_weight;
  }
  return score;
}

double compute_average_precision(Ranking& ranking) {
  std::vector<double> precision;
  std::vector<double> predicted_positives;
  double true_positives = 0;
  double score = 0;
  for (const TieGroup& group : ranking.tie_groups) {
    true_positives += group.positive_weight;
    predicted_positives.push_back((predicted_positives.empty() ? 0 : predicted_positives.back()) +
                                  group.positive_weight + group.negative_weight);
    precision.push_back(true_positives / predicted_positives.back());
    score += group.positive_weight * precision.back() / ranking.positive_weight;
  }
  // A row moves the precision of its own tie group and of every tie group below it.
  double positive_effect = 0;
  double negative_effect = 0;
  for (std::size_t index = ranking.tie_groups.size(); index-- > 0;) {
    TieGroup& group = ranking.tie_groups[index];
    positive_effect += group.positive_weight * (1 - precision[index]) / predicted_positives[index];
    negative_effect += group.positive_weight * precision[index] / predicted_positives[index];
    group.positive_slope = (precision[index] - score + positive_effect) / ranking.positive_weight;
    group.negative_slope = -negative_effect / ranking.positive_weight;
  }
  return score;
}

double compute_debiased_precision(const Ranking& ranking, const LabeledPredictions& rows, std::size_t label) {
  std::vector<TieGroup> cumulative = ranking.tie_groups;
  for (std::size_t index = 1; index < cumulative.size(); ++index) {
    cumulative[index].positive_weight += cumulative[index - 1].positive_weight;
    cumulative[index].negative_weight += cumulative[index - 1].negative_weight;
  }
  double score = 0;
  for (std::size_t i = 0; i < rows.targets.size(); ++i) {
    if (rows.targets[i] != static_cast<double>(label)) continue;
    const double weight = rows.weights[i];
    const TieGroup* above = &cumulative[ranking.group_by_row[i]];
    // No row is above the first, so the next tie group is used.
    if (above->positive_weight + above->negative_weight <= weight && above != &cumulative.back()) ++above;
    const double other_weight = ranking.positive_weight - weight;
    const double recall = other_weight > 0 ? (above->positive_weight - weight) / other_weight : 1;
    const double true_positives = recall * ranking.positive_weight;
    if (true_positives > 0) score += weight * true_positives / (true_positives + above->negative_weight);
  }
  return score / ranking.positive_weight;
}

// Calls visit(ranking, label) for each class that counts in the score, and returns how many there are.
std::size_t visit_rankings(const MetricContext& metric_context, const LabeledPredictions& rows,
                           const auto& visit) {
  std::size_t class_count = 0;
  for (std::size_t label = 0; label < metric_context.class_count; ++label) {
    if (metric_context.class_count == 2 && label != metric_context.positive_class) continue;
    Ranking ranking = rank_predictions(metric_context, rows, label);
    if (ranking.positive_weight == 0 || ranking.negative_weight == 0) continue;
    ++class_count;
    visit(ranking, label);
  }
  return class_count;
}

}  // namespace

std::vector<double> compute_pseudo_values(MetricStatistic statistic, const MetricContext& metric_context,
                                          const LabeledPredictions& rows) {
  std::vector<double> values(rows.targets.size(), 0.0);
  const std::size_t class_count =
      visit_rankings(metric_context, rows, [&](Ranking& ranking, std::size_t label) {
        const double score = statistic == MetricStatistic::roc_auc ? compute_roc_auc(ranking)
                                                                   : compute_average_precision(ranking);
        for (std::size_t i = 0; i < values.size(); ++i) {
          const TieGroup& group = ranking.tie_groups[ranking.group_by_row[i]];
          const double slope =
              rows.targets[i] == static_cast<double>(label) ? group.positive_slope : group.negative_slope;
          values[i] += score + (ranking.positive_weight + ranking.negative_weight) * slope;
        }
      });
  if (class_count == 0) return {};
  for (double& value : values) value /= static_cast<double>(class_count);
  return values;
}

double compute_debiased_average_precision(const MetricContext& metric_context,
                                          const LabeledPredictions& rows) {
  double total = 0;
  double class_count = 0;
  visit_rankings(metric_context, rows, [&](Ranking& ranking, std::size_t label) {
    // A single row cannot be left out, so among several classes its own does not count.
    if (metric_context.class_count > 2 && std::ranges::count(rows.targets, static_cast<double>(label)) == 1)
      return;
    total += compute_debiased_precision(ranking, rows, label);
    ++class_count;
  });
  return class_count > 0 ? total / class_count : missing;
}

}  // namespace foldwise
