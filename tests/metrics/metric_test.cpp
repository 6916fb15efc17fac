// The literal scores are those of scikit-learn 1.9 with the same `sample_weight`.
#include "metrics/metric.h"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "foldwise/error.h"
#include "metrics/ranking.h"

namespace foldwise::testing {
namespace {

struct MetricInput {
  MetricContext context;
  std::vector<double> targets;
  std::vector<double> predictions;
  // More rows than the accumulator has lanes, and not a multiple of them.
  std::vector<double> weights = {1, 2, 0.5, 1, 3, 1, 1.5, 1, 2, 0.5, 1};

  [[nodiscard]] LabeledPredictions slice_rows(std::size_t begin, std::size_t end) const {
    return {std::span(targets).subspan(begin, end - begin), std::span(weights).subspan(begin, end - begin),
            predictions.data() + begin * context.get_output_count()};
  }
};

// Adds the sums of blocks of `block_size` rows, as a sweep's predictions arrive.
double compute_score(std::string_view name, const MetricInput& input, std::size_t block_size = 100) {
  const Metric& metric = find_metric(name);
  const std::size_t row_count = input.targets.size();
  std::vector<double> sums(get_statistic_width(metric.statistic, input.context));
  if (is_ranking(metric.statistic)) {
    const std::vector<double> values =
        compute_pseudo_values(metric.statistic, input.context, input.slice_rows(0, row_count));
    for (std::size_t row = 0; row < values.size(); ++row) {
      sums[0] += input.weights[row];
      sums[1] += input.weights[row] * values[row];
    }
  } else {
    for (std::size_t begin = 0; begin < row_count; begin += block_size) {
      std::vector<double> block_sums(sums.size());
      compute_statistic_sums(metric.statistic, input.context,
                             input.slice_rows(begin, std::min(row_count, begin + block_size)), block_sums);
      std::ranges::transform(sums, block_sums, sums.begin(), std::plus());
    }
  }
  return metric.compute_from_sums(sums, input.context);
}

void expect_scores(const MetricInput& input, const std::map<std::string, double>& expected_scores) {
  for (const auto& [name, expected] : expected_scores) {
    for (const std::size_t block_size : {1, 4, 100})
      EXPECT_NEAR(compute_score(name, input, block_size), expected, 1e-12)
          << name << ", blocks of " << block_size;
  }
}

MetricInput make_binary_input(std::size_t positive_class, double threshold) {
  return {.context = {.class_count = 2,
                      .positive_class = positive_class,
                      .threshold = threshold,
                      .costs = {.false_negative = 5, .false_positive = 2}},
          .targets = {0, 1, 1, 0, 1, 0, 0, 1, 0, 1, 0},
          // Two pairs tie across the classes, and one probability equals 0.5.
          .predictions = {0.1, 0.8, 0.4, 0.4, 0.9, 0.6, 0.2, 0.3, 0.5, 0.7, 0.7}};
}

TEST(Metrics, WeightedRegressionScoresMatchScikitLearn) {
  expect_scores({.targets = {3, 0.5, 2, 7, 4.5, 1, 10, 6, 2.5, 8, 5},
                 .predictions = {2.5, 0, 2, 8, 3, 1.5, 12, 6.5, 1, 7, 5.25}},
                {{"mse", 1.38362068965517},
                 {"rmse", 1.17627407080798},
                 {"rmsle", 0.310294843044267},
                 {"mae", 1.01724137931034},
                 {"mape", 0.379679802955665},
                 {"r2", 0.828386549664479}});
}

TEST(Metrics, WeightedBinaryScoresMatchScikitLearn) {
  expect_scores(make_binary_input(1, 0.5), {{"accuracy", 0.758620689655172},
                                            {"error_rate", 0.241379310344828},
                                            {"balanced_accuracy", 0.759523809523809},
                                            {"precision", 0.733333333333333},
                                            {"recall", 0.785714285714286},
                                            {"specificity", 0.733333333333333},
                                            {"f1", 0.758620689655172},
                                            {"mcc", 0.519047619047619},
                                            {"roc_auc", 0.857142857142857},
                                            {"average_precision", 0.897019647019647},
                                            {"log_loss", 0.48691611417582},
                                            {"brier", 0.165862068965517},
                                            {"cost", 0.793103448275862}});
}

TEST(Metrics, TheThresholdAppliesToThePositiveClassWhenItIsTheFirst) {
  expect_scores(make_binary_input(0, 0.35), {{"accuracy", 0.827586206896552},
                                             {"error_rate", 0.172413793103448},
                                             {"balanced_accuracy", 0.826190476190476},
                                             {"precision", 0.8125},
                                             {"recall", 0.866666666666667},
                                             {"specificity", 0.785714285714286},
                                             {"f1", 0.838709677419355},
                                             {"mcc", 0.655509895763003},
                                             {"roc_auc", 0.857142857142857},
                                             {"average_precision", 0.849786967418546},
                                             {"log_loss", 0.48691611417582},
                                             {"brier", 0.165862068965517},
                                             {"cost", 0.551724137931034}});
}

TEST(Metrics, MulticlassScoresAreMacroAverages) {
  expect_scores(
      {.context = {.class_count = 3},
       .targets = {0, 1, 2, 0, 1, 2, 0, 1, 2, 0, 0},
       .predictions = {0.7, 0.2, 0.1, 0.1, 0.6, 0.3, 0.2, 0.2, 0.6, 0.3, 0.5, 0.2, 0.5, 0.3, 0.2, 0.1, 0.5,
                       0.4, 0.6, 0.1, 0.3, 0.2, 0.7, 0.1, 0.3, 0.1, 0.6, 0.2, 0.3, 0.5, 0.8, 0.1, 0.1}},
      {{"accuracy", 0.620689655172414},
       {"balanced_accuracy", 0.638095238095238},
       {"precision", 0.657264957264957},
       {"recall", 0.638095238095238},
       {"specificity", 0.801153954404728},
       {"f1", 0.641126988953076},
       {"mcc", 0.424380247676715},
       {"roc_auc", 0.903307734577084},
       {"average_precision", 0.88514733124371},
       {"log_loss", 0.726782626702246},
       {"brier", 0.422068965517241}});
}

TEST(Metrics, MarginsAreThresholdedAtZeroAndHaveNoProbabilityLoss) {
  const MetricInput input{.context = {.class_count = 2, .threshold = 0.9, .has_probabilities = false},
                          .targets = {0, 0, 1, 1},
                          .predictions = {-3, 0.2, 0.1, 7},
                          .weights = {1, 1, 1, 1}};
  // Three of the four labels are right, and three of the four pairs are in order.
  expect_scores(input, {{"accuracy", 0.75}, {"recall", 1}, {"roc_auc", 0.75}});
  EXPECT_TRUE(find_metric("roc_auc").supports_output(input.context));
  EXPECT_FALSE(find_metric("log_loss").supports_output(input.context));
  EXPECT_FALSE(find_metric("brier").supports_output(input.context));
}

TEST(Metrics, RowsOfOneClassLeaveRecallAndRankingUndefined) {
  const MetricInput input{
      .context = {.class_count = 2}, .targets = {0, 0}, .predictions = {0.2, 0.3}, .weights = {1, 1}};
  for (const char* name : {"recall", "roc_auc", "average_precision"})
    EXPECT_TRUE(std::isnan(compute_score(name, input))) << name;
  expect_scores(input, {{"accuracy", 1}, {"specificity", 1}, {"precision", 0}, {"mcc", 0}});
}

TEST(Metrics, LogLossClipsAProbabilityOfZeroToMachineEpsilon) {
  expect_scores({.context = {.class_count = 2}, .targets = {1}, .predictions = {0}, .weights = {1}},
                {{"log_loss", 52 * std::log(2.0)}});
}

TEST(Metrics, R2KeepsItsDigitsFarFromZeroAndIsUndefinedForAConstantTarget) {
  constexpr double offset = 1e12;
  MetricInput input{.context = {.target_centre = offset},
                    .targets = {offset, offset + 2, offset + 4},
                    .predictions = {offset + 1, offset + 2, offset + 3},
                    .weights = {1, 1, 1}};
  expect_scores(input, {{"r2", 1 - 2.0 / 8}});
  input.targets.assign(3, offset + 2);
  EXPECT_TRUE(std::isnan(compute_score("r2", input)));
}

TEST(Metrics, NamesIgnoreCaseAndAnUnknownNameIsRejected) {
  EXPECT_EQ(find_metric("RMSE").name, "rmse");
  EXPECT_THROW((void)find_metric("acuracy"), InputError);
}

}  // namespace
}  // namespace foldwise::testing
