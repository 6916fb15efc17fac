#include "inference/selection_bias.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/parallel.h"
#include "core/products.h"
#include "core/random.h"
#include "inference/distributions.h"
#include "model_selection/candidate_selection.h"

namespace foldwise {
namespace {

constexpr std::size_t resample_count = 512;
constexpr std::size_t min_bootstrap_cluster_count = 3;

// Scores on the clusters that one resample left out.
struct OutOfBagScores {
  double resample_best = missing;
  double overall_best = missing;
};

// One row per cluster and one column per (candidate, sum). Clusters with no held-out row are omitted.
Matrix concatenate_cluster_sums(const Selection& selection) {
  const ConstMatrixView best_candidate = selection.candidate_sums[selection.best_index];
  Matrix sums(count_scored_clusters(best_candidate),
              selection.candidate_sums.size() * best_candidate.get_column_count());
  std::size_t row = 0;
  for (std::size_t cluster = 0; cluster < best_candidate.get_row_count(); ++cluster) {
    if (best_candidate(cluster, 0) <= 0) continue;
    double* destination = sums.get_row(row++).data();
    for (const ConstMatrixView candidate : selection.candidate_sums)
      destination = std::ranges::copy(candidate.get_row(cluster), destination).out;
  }
  return sums;
}

std::vector<OutOfBagScores> run_bootstrap(const ConfiguredMetric& configured_metric,
                                          const Selection& selection, const Matrix& sums,
                                          std::uint64_t seed) {
  const std::size_t cluster_count = sums.get_row_count();
  const std::size_t width = selection.candidate_sums.front().get_column_count();
  std::vector<OutOfBagScores> outcomes(resample_count);
  parallel_for_blocks(resample_count, 64, [&](std::size_t begin, std::size_t end) {
    Matrix draws(end - begin, cluster_count, 0.0);
    Random random(seed, "bootstrap of units", {begin});
    for (std::size_t draw = 0; draw < draws.get_row_count() * cluster_count; ++draw)
      ++draws(draw / cluster_count, random.draw_below(cluster_count));
    Matrix in_bag_sums(draws.get_row_count(), sums.get_column_count());
    multiply_matrices(draws, sums, in_bag_sums);

    std::vector<double> scores(selection.candidate_sums.size());
    std::vector<double> out_of_bag_sums(width);
    for (std::size_t resample = 0; resample < draws.get_row_count(); ++resample) {
      for (std::size_t candidate = 0; candidate < scores.size(); ++candidate) {
        scores[candidate] =
            configured_metric.compute_score(in_bag_sums.get_row(resample).subspan(candidate * width, width));
      }
      const auto score_out_of_bag = [&](std::size_t candidate) {
        std::ranges::fill(out_of_bag_sums, 0.0);
        for (std::size_t cluster = 0; cluster < cluster_count; ++cluster) {
          if (draws(resample, cluster) > 0) continue;
          std::ranges::transform(out_of_bag_sums, sums.get_row(cluster).subspan(candidate * width),
                                 out_of_bag_sums.begin(), std::plus());
        }
        return out_of_bag_sums[0] > 0 ? configured_metric.compute_score(out_of_bag_sums) : missing;
      };
      if (const auto selected_index = find_first_near_best(configured_metric, scores, selection.tolerance)) {
        outcomes[begin + resample] = {score_out_of_bag(*selected_index),
                                      score_out_of_bag(selection.best_index)};
      }
    }
  });
  std::erase_if(outcomes, [](const OutOfBagScores& out_of_bag) {
    return !std::isfinite(out_of_bag.resample_best + out_of_bag.overall_best);
  });
  return outcomes;
}

// A polynomial or a log model may be the best on all rows but one, with an unbounded error on that row.
// Resamples that lack the row select it, and its out-of-bag score then differs by more than selection bias
// can explain. Such a score is replaced with that of the overall best candidate, whose score is being
// estimated.
void replace_outlier_selections(const Metric& metric, std::vector<OutOfBagScores>& outcomes) {
  // The selection bias of the best of 1,000 independent candidates is about 2.5 of these standard deviations.
  constexpr double max_deviations = 4;
  std::vector<double> scores(outcomes.size());
  std::ranges::transform(outcomes, scores.begin(), &OutOfBagScores::overall_best);
  const double limit = max_deviations * compute_standard_deviation(scores);
  for (OutOfBagScores& out_of_bag : outcomes) {
    if (metric.compute_gain(out_of_bag.overall_best, out_of_bag.resample_best) > limit)
      out_of_bag.resample_best = out_of_bag.overall_best;
  }
}

}  // namespace

double estimate_optimism(const ConfiguredMetric& configured_metric, const Selection& selection,
                         std::uint64_t seed) {
  if (selection.candidate_sums.size() < 2) return 0;
  const Matrix sums = concatenate_cluster_sums(selection);
  if (sums.get_row_count() < min_bootstrap_cluster_count) return 0;
  std::vector<OutOfBagScores> outcomes = run_bootstrap(configured_metric, selection, sums, seed);
  if (outcomes.size() < resample_count / 8) return 0;
  if (configured_metric.context.class_count == 0)
    replace_outlier_selections(*configured_metric.metric, outcomes);
  double total = 0;
  for (const OutOfBagScores& out_of_bag : outcomes)
    total += configured_metric.metric->compute_gain(out_of_bag.overall_best, out_of_bag.resample_best);
  return std::max(0.0, total / static_cast<double>(outcomes.size()));
}

}  // namespace foldwise
