#include <gtest/gtest.h>

#include <boost/math/distributions/binomial.hpp>
#include <cmath>

#include "core/random.h"
#include "inference/comparison.h"
#include "inference/estimate.h"
#include "inference/selection_bias.h"
#include "metrics/ranking.h"
#include "model_selection/cross_validator.h"
#include "support/datasets.h"

namespace foldwise {
namespace {

// One cluster of weight 1 for each loss.
Matrix make_cluster_sums(const std::vector<double>& losses) {
  Matrix sums(losses.size(), 2, 1.0);
  for (std::size_t cluster = 0; cluster < losses.size(); ++cluster) sums(cluster, 1) = losses[cluster];
  return sums;
}

ConfiguredMetric make_configured_metric(std::string_view metric, std::size_t class_count = 0) {
  return {&find_metric(metric), {.class_count = class_count}};
}

TEST(Ranking, APseudoValueIsTheScorePlusTheRowsInfluence) {
  const std::vector<double> truth = {0, 1, 0, 1, 1, 0, 0};
  const std::vector<double> scores = {0.1, 0.4, 0.4, 0.8, 0.3, 0.6, 0.2};
  const std::vector<double> weights = {1, 2, 1, 1, 0.5, 1, 1.5};
  for (const char* name : {"roc_auc", "average_precision"}) {
    const ConfiguredMetric configured_metric = make_configured_metric(name, 2);
    const double score = compute_score_on_rows(configured_metric, {truth, weights, scores.data()});
    const std::vector<double> pseudo = compute_pseudo_values(
        configured_metric.metric->statistic, configured_metric.context, {truth, weights, scores.data()});
    for (std::size_t row = 0; row < truth.size(); ++row) {
      std::vector<double> perturbed = weights;
      perturbed[row] += 1e-7;
      const double slope =
          (compute_score_on_rows(configured_metric, {truth, perturbed, scores.data()}) - score) / 1e-7;
      EXPECT_NEAR(pseudo[row], score + 8 * slope, 1e-5) << name << ", row " << row;
    }
  }
}

TEST(StandardError, OfAMeanIsTheTextbookOne) {
  // The sample variance of 1, 2, 3, 6 is 14 / 3.
  EXPECT_DOUBLE_EQ(compute_standard_error(make_configured_metric("mse"), make_cluster_sums({1, 2, 3, 6})),
                   std::sqrt(14.0 / 3 / 4));
}

// Two classes of equal weight, and predictions that were not cross-validated.
SamplingDesign make_balanced_design(double row_count) {
  return {.classes = {{0.5, 1 / row_count}, {0.5, 1 / row_count}}};
}

TEST(SkewedQuantile, MatchesTheNormalAndTheExponentialDistribution) {
  EXPECT_NEAR(compute_skewed_quantile(0), 1.959964, 1e-6);
  EXPECT_NEAR(compute_skewed_quantile(2), -std::log(0.025) - 1, 0.03);
  EXPECT_NEAR(compute_skewed_quantile(-2), 1 + std::log(0.975), 0.03);
}

TEST(ReturnLevel, MatchesTheQuantilesOfKnownTails) {
  constexpr std::size_t count = 4000;
  std::vector<double> exponential;
  std::vector<double> pareto;
  for (std::size_t i = 0; i < count; ++i) {
    exponential.push_back(-std::log((i + 0.5) / count));
    pareto.push_back(std::pow((i + 0.5) / count, -0.25));
  }
  EXPECT_NEAR(compute_return_level(exponential, 10), std::log(10.0 * count), 0.2);
  EXPECT_NEAR(compute_return_level(pareto, 10), std::pow(10.0 * count, 0.25), 0.5);
}

TEST(ConfidenceInterval, OfAProportionIsCloseToClopperAndPearsons) {
  using Binomial = boost::math::binomial;
  constexpr double count = 200;
  for (const double error_count : {0, 1, 5, 30, 100}) {
    std::vector<double> errors(count, 0.0);
    std::fill_n(errors.begin(), error_count, 1.0);
    const Interval interval = *compute_confidence_interval(
        make_configured_metric("error_rate", 2), make_cluster_sums(errors), make_balanced_design(count));
    EXPECT_NEAR(interval.low, Binomial::find_lower_bound_on_p(count, error_count, 0.025), 0.002);
    EXPECT_NEAR(interval.high, Binomial::find_upper_bound_on_p(count, error_count, 0.025), 0.002);
  }
}

TEST(ConfidenceInterval, OfPrecisionRestsOnThePredictedPositives) {
  // Of 100 positive rows in 200, two are predicted, and no negative row is.
  Matrix sums(200, 7, 0.0);
  for (std::size_t row = 0; row < 200; ++row) {
    sums(row, 0) = 1;
    add_to_confusion(sums.get_row(row), row < 100 ? 1 : 0, row < 2 ? 1 : 0, 1);
  }
  const Interval interval =
      *compute_confidence_interval(make_configured_metric("precision", 2), sums, make_balanced_design(200));
  EXPECT_LE(interval.low, std::sqrt(0.025));
  EXPECT_EQ(interval.high, 1);
}

TEST(ConfidenceInterval, OfRmseIsTheRootOfThatOfMse) {
  const Matrix sums = make_cluster_sums({1, 2, 3, 6, 0.5, 4, 2, 1});
  const Interval squares = *compute_confidence_interval(make_configured_metric("mse"), sums, {});
  const Interval roots = *compute_confidence_interval(make_configured_metric("rmse"), sums, {});
  EXPECT_DOUBLE_EQ(roots.low, std::sqrt(squares.low));
  EXPECT_DOUBLE_EQ(roots.high, std::sqrt(squares.high));
}

TEST(Ranking, DebiasedAveragePrecisionOfRandomRankingsIsThePrevalence) {
  constexpr std::size_t replicates = 2000;
  std::vector<double> truth(40, 0.0);
  std::fill_n(truth.begin(), 4, 1.0);
  const std::vector<double> weights(40, 1.0);
  const ConfiguredMetric configured_metric = make_configured_metric("average_precision", 2);
  Random random(0, "rankings");
  std::vector<double> scores(40);
  double plain = 0;
  double debiased = 0;
  for (std::size_t replicate = 0; replicate < replicates; ++replicate) {
    for (double& score : scores) score = random.draw_normal();
    plain += compute_score_on_rows(configured_metric, {truth, weights, scores.data()}) / replicates;
    debiased +=
        compute_debiased_average_precision(configured_metric.context, {truth, weights, scores.data()}) /
        replicates;
  }
  EXPECT_GT(plain, 0.16);
  EXPECT_NEAR(debiased, 0.1, 0.015);
}

TEST(Ranking, SplitsOfOnePositiveRowKeepTheStandardErrorOfTheirScores) {
  // Each of four splits has one positive row, ranked above 0, 8, 16 or 24 of its 24 negative rows.
  std::vector<double> target(100, 0.0);
  std::fill_n(target.begin(), 4, 1.0);
  const Dataset data = testing::make_numeric_dataset({100, {0.0}}, target, 2);
  const SplitPlan plan = testing::make_modulo_folds_plan(100, 4);
  SplitPredictions predictions(4);
  for (std::size_t split = 0; split < 4; ++split) {
    for (const Row row : plan.get_held_out_rows(split))
      predictions[split].push_back(row < 4 ? 8.0 * split + 0.5 : std::floor(row / 4.0));
  }
  const ConfiguredMetric auc = make_configured_metric("roc_auc", 2);
  const Candidate candidate = score_splits(predictions, {data, plan, {{auc.metric}, auc.context}, {}});
  EXPECT_DOUBLE_EQ(candidate.get_score(), 0.5);
  // The scores 0, 1/3, 2/3 and 1 have a sample variance of 5/27.
  EXPECT_NEAR(compute_standard_error(auc, candidate.cluster_sums), std::sqrt(5.0 / 27 / 4), 0.04);
}

TEST(Estimate, RemovesSelectionBiasAmongRandomClassifiers) {
  constexpr int table_count = 20;
  double best_total = 0;
  double estimate_total = 0;
  for (std::uint64_t table = 0; table < table_count; ++table) {
    Random random(table, "coins");
    std::vector<Matrix> random_candidates;
    std::vector<double> errors(100);
    std::size_t best_candidate = 0;
    const ConfiguredMetric accuracy = make_configured_metric("accuracy", 2);
    for (std::size_t candidate_index = 0; candidate_index < 100; ++candidate_index) {
      for (double& is_error : errors) is_error = random.draw_below(2);
      random_candidates.push_back(make_cluster_sums(errors));
      if (compute_pooled_score(accuracy, random_candidates[candidate_index]) >
          compute_pooled_score(accuracy, random_candidates[best_candidate]))
        best_candidate = candidate_index;
    }
    const std::vector<ConstMatrixView> views(random_candidates.begin(), random_candidates.end());
    best_total += compute_pooled_score(accuracy, random_candidates[best_candidate]);
    estimate_total += compute_pooled_score(accuracy, random_candidates[best_candidate]) -
                      estimate_optimism(accuracy, {views, best_candidate}, table);
  }
  EXPECT_GT(best_total / table_count, 0.6);
  EXPECT_NEAR(estimate_total / table_count, 0.5, 0.02);
}

Candidate make_candidate(const std::vector<double>& losses) {
  Matrix sums = make_cluster_sums(losses);
  return {.held_out = {{.mean = compute_pooled_score(make_configured_metric("mse"), sums)}},
          .cluster_sums = std::move(sums)};
}

TEST(ScoreDifference, IsAPairedIntervalWidenedForOverlap) {
  const Candidate best_candidate = make_candidate({1, 2, 3, 6});
  const Candidate other = make_candidate({2, 4, 5, 9});
  // The differences 1, 2, 2, 3 have variance 2 / 3; Student's t with 3 degrees is 3.1824 at 0.975.
  const double error = std::sqrt(2.0 / 3 / 4);
  const ScoreDifference plain = compare_candidates(make_configured_metric("mse"), best_candidate, other, {});
  EXPECT_NEAR(plain.interval->low, 2 - 3.1824 * error, 1e-4);
  EXPECT_TRUE(plain.is_worse());
  const ScoreDifference widened =
      compare_candidates(make_configured_metric("mse"), best_candidate, other, {.overlap_factor = 4});
  EXPECT_NEAR(widened.interval->high, 2 + 3.1824 * 2 * error, 1e-4);
  EXPECT_FALSE(widened.is_worse());
  EXPECT_DOUBLE_EQ(compute_overlap_factor(testing::make_modulo_folds_plan(100, 10)), 1 + 100.0 / 90);
}

TEST(ScoreDifference, DistinguishesATieFromHighVariance) {
  const Candidate best_candidate = make_candidate({1, 2, 3, 6, 1, 2, 3, 6});
  const auto get_outcome = [&](const std::vector<double>& losses) {
    return compare_candidates(make_configured_metric("mse"), best_candidate, make_candidate(losses),
                              {.equivalence_margin = 1.5})
        .outcome;
  };
  EXPECT_EQ(get_outcome({2, 1, 4, 6, 1, 2, 3, 6}), ComparisonOutcome::tied);
  EXPECT_EQ(get_outcome({1, 2, 3, 6, 1, 2, 3, 90}), ComparisonOutcome::inconclusive);
}

}  // namespace
}  // namespace foldwise
