#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "boosting_test_helpers.h"
#include "core/random.h"
#include "foldwise/options.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "learners/trees/boosting/leafwise_grower.h"

namespace foldwise::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pointwise;

Dataset make_mixed_dataset(std::size_t class_count, std::size_t row_count = 150) {
  return make_random_dataset({.row_count = row_count,
                              .numeric_count = 9,
                              .level_counts = {4, 12},
                              .class_count = class_count,
                              .missing_fraction = 0.05,
                              .has_weights = true});
}

struct BinBoundaries {
  std::vector<double> lowest;
  std::vector<double> highest;
};

BinBoundaries compute_bin_boundaries(const std::vector<double>& values, std::size_t max_bins) {
  std::vector<std::vector<double>> feature_values;
  feature_values.reserve(values.size());
  for (const double value : values) feature_values.push_back({value});
  const Dataset data = make_numeric_dataset(feature_values, values);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const trees::SortedColumns sorted(data.inputs, rows, {});
  const trees::BinnedColumns columns(data, sorted, rows, {.max_numeric_bins = max_bins}, {});
  BinBoundaries boundaries;
  for (const auto [lowest, highest] : columns.get_bins(0).boundary_rows) {
    boundaries.lowest.push_back(values[lowest]);
    boundaries.highest.push_back(values[highest]);
  }
  return boundaries;
}

// On every SIMD target, one round of `spec` predicts `expected` for its training rows.
void expect_first_round(const ModelSpec& spec, const Dataset& data, const std::vector<double>& expected) {
  fit_on_each_vector_target(
      parse_first_candidate(spec).with_value("max_iter", 1.0), data, [&](const Model& model) {
        EXPECT_THAT(predict_dataset(model, data), Pointwise(DoubleNear(1e-11), expected));
      });
}

TEST(Bins, HoldEqualNumbersOfRows) {
  const BinBoundaries bins = compute_bin_boundaries({9, 1, 8, 2, missing, 7, 3, 6, 4, 5}, 3);
  EXPECT_THAT(bins.lowest, ElementsAre(1, 4, 7));
  EXPECT_THAT(bins.highest, ElementsAre(3, 6, 9));
}

TEST(Bins, AFrequentValueOccupiesOneBin) {
  EXPECT_THAT(compute_bin_boundaries({0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6}, 4).highest,
              ElementsAre(0, 2, 4, 6));
  EXPECT_THAT(compute_bin_boundaries({1, 2, 3, 4, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9}, 3).lowest.back(), 9);
}

TEST(Boosting, OneFullStepOfSquaredErrorIsTheExactTree) {
  // The feature counts give one column group, two, enough that gradients are gathered, and so many that no
  // histogram is cached.
  for (const std::size_t numbers : {2, 11, 18, 50, 200}) {
    for (const bool ties : {false, true}) {
      const Dataset data = make_random_dataset({.row_count = 200,
                                                .numeric_count = numbers,
                                                .missing_fraction = 0.1,
                                                .has_weights = true,
                                                .has_ties = ties});
      const std::vector<double> expected =
          predict_dataset(*fit_on_all_rows("tree:max_leaf_nodes=12:min_samples_leaf=7", data), data);
      expect_first_round("boosting:learning_rate=1:max_leaf_nodes=12:min_samples_leaf=7", data, expected);
    }
  }
}

TEST(Boosting, TwoClassesTakeAPenalisedNewtonStepFromTheLogOdds) {
  // At p = 2/5, each row has a hessian of 0.24. The gradients sum to -1.2 on the left and 1.2 on the right.
  const Dataset data = make_numeric_dataset({{1}, {2}, {3}, {4}, {5}}, {0, 0, 0, 1, 1}, 2);
  const auto get_probability = [](double step) {
    return 1 / (1 + std::exp(-std::log(2.0 / 3) - 0.5 * step));
  };
  const double left = get_probability(-1.2 / 2.72);
  const double right = get_probability(1.2 / 2.48);
  expect_first_round("boosting:learning_rate=0.5:min_samples_leaf=1:l2_regularization=2", data,
                     {left, left, left, right, right});
}

TEST(Boosting, ManyClassesTakeOneStepEachFromTheSameProbabilities) {
  // At p = 1/3 the hessian is 2/9: a row's own class steps by 3, and the others by -1.5.
  const Dataset data = make_numeric_dataset({{0}, {1}, {2}}, {0, 1, 2}, 3);
  const double other = 1 / (2 + std::exp(4.5));
  const double own_class_probability = 1 - 2 * other;
  expect_first_round("boosting:learning_rate=1:min_samples_leaf=1", data,
                     {own_class_probability, other, other, other, own_class_probability, other, other, other,
                      own_class_probability});
}

TEST(Boosting, IsInvariantToTargetAndWeightScale) {
  Dataset data = make_mixed_dataset(0);
  const ModelSpec spec("boosting:max_iter=10:min_samples_leaf=5");
  const std::vector<double> expected = predict_dataset(*fit_on_all_rows(spec, data), data);
  for (double& value : data.target) value = std::ldexp(value, -60);
  for (double& weight : data.weights) weight = std::ldexp(weight, -40);
  std::vector<double> scaled = predict_dataset(*fit_on_all_rows(spec, data), data);
  for (double& value : scaled) value = std::ldexp(value, 60);
  EXPECT_EQ(scaled, expected);
}

TEST(Boosting, ProbabilitiesStayFiniteLongAfterTheClassesAreSeparated) {
  for (const std::size_t classes : {2, 5}) {
    const Dataset data =
        make_random_dataset({.row_count = 40, .class_count = classes, .has_rare_class = true});
    const auto model = fit_on_all_rows("boosting:max_iter=200:learning_rate=1:min_samples_leaf=1", data);
    EXPECT_THAT(predict_dataset(*model, data), Each(DoubleNear(0.5, 0.5)));
  }
}

TEST(Boosting, ATargetThatOverflowsFailsTheCandidate) {
  const Dataset data = make_numeric_dataset({{1}, {2}, {3}, {4}}, {1e308, -1e308, 1e308, -1e308});
  EXPECT_THROW((void)fit_on_all_rows("boosting", data), FitError);
}

TEST(Boosting, RebuiltHistogramsGiveTheSameTree) {
  const Dataset data = make_mixed_dataset(0, 400);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const trees::BinnedColumns columns(data, {data.inputs, rows, {}}, rows, {50, 50}, {});
  const auto compute_scores = [&](std::size_t bytes) {
    std::vector<double> scores(data.get_row_count(), 0.0);
    const auto objective = objectives::make_objective("auto", 0, data.schema);
    trees::TrainingLoss loss(*objective, {data.target, data.weights}, 1);
    const MatrixView score_view(scores.data(), 1, scores.size());
    loss.start_round(score_view);
    Random random(0, "round");
    trees::BoostedTrees round;
    trees::LeafwiseGrower(columns, {.max_leaves = 40, .min_leaf_rows = 3, .max_histogram_bytes = bytes}, {})
        .grow_round(loss, random, score_view, round);
    EXPECT_EQ(std::get<trees::Tree>(*round.front()).get_leaf_count(), 40);
    return scores;
  };
  EXPECT_EQ(compute_scores(0), compute_scores(no_limit));
}

TEST(Forest, LeavesHoldAtLeastMinSamplesLeafDistinctRows) {
  const Dataset data = make_mixed_dataset(3);
  const Record stored = fit_on_all_rows("forest:n_estimators=1:min_samples_leaf=6", data)->to_record();
  const trees::Tree tree = trees::Tree::load(stored.get_children("trees").front(), data.schema);
  std::size_t drawn = 0;
  for (trees::NodeIndex node = 0; node < tree.size(); ++node) {
    if (!tree.is_leaf(node)) continue;
    EXPECT_GE(tree.get_row_count(node), 6);
    drawn += tree.get_row_count(node);
  }
  EXPECT_GT(tree.get_leaf_count(), 5);
  // A bootstrap sample holds 1 - 1/e of the rows, with a standard deviation of sqrt(0.097 n).
  EXPECT_NEAR(drawn, 0.632 * data.get_row_count(), 12);
}

TEST(Forest, SamplesMoreFeaturesWhileAllAreConstant) {
  std::vector<std::vector<double>> feature_values(40, std::vector(10, 1.0));
  std::vector<double> target(feature_values.size());
  for (std::size_t row = 0; row < feature_values.size(); ++row)
    target[row] = feature_values[row][6] = row % 2;
  const Dataset data = make_numeric_dataset(feature_values, target, 2);
  EXPECT_EQ(predict_dataset(*fit_on_all_rows("forest:n_estimators=20:max_features=0.1", data), data), target);
}

TEST(Forest, MaxFeaturesAcceptsFractionsCountsAndTheTasksDefault) {
  const auto predicts_same = [](const Dataset& data, const std::string& a, const std::string& b) {
    const std::string spec = "forest:n_estimators=3:max_features=";
    return predict_dataset(*fit_on_all_rows(spec + a, data), data) ==
           predict_dataset(*fit_on_all_rows(spec + b, data), data);
  };
  const Dataset classes = make_random_dataset({.numeric_count = 25, .class_count = 2});
  EXPECT_TRUE(predicts_same(classes, "auto", "5"));
  EXPECT_TRUE(predicts_same(classes, "0.21", "sqrt"));
  EXPECT_TRUE(predicts_same(classes, "log2", "4"));
  EXPECT_FALSE(predicts_same(classes, "4", "5"));
  const Dataset numbers = make_random_dataset({.numeric_count = 25});
  EXPECT_TRUE(predicts_same(numbers, "auto", "25"));
  EXPECT_TRUE(predicts_same(numbers, "1", "99"));
}

TEST(Forest, IsDeterminedByTheSeed) {
  const Dataset data = make_mixed_dataset(2);
  const auto predict_with_seed = [&](std::uint64_t seed) {
    return predict_dataset(*fit_on_all_rows("forest:n_estimators=3", data, {.seed = seed}), data);
  };
  EXPECT_EQ(predict_with_seed(1), predict_with_seed(1));
  EXPECT_NE(predict_with_seed(1), predict_with_seed(2));
}

class Ensembles : public ::testing::TestWithParam<std::string> {
 protected:
  // `sizes` lists the tree or round counts.
  static ModelSpec make_spec_with_sizes(const std::string& sizes) { return GetParam() + sizes; }
};

TEST_P(Ensembles, EverySizeInAnyOrderMatchesRefits) {
  for (const std::size_t classes : {0, 3}) {
    const Dataset data = make_mixed_dataset(classes, 60);
    expect_sweep_matches_refits(LearnerTestCase(make_spec_with_sizes("17,1,35,16:max_depth=2,none")), data,
                                make_modulo_folds_plan(data.get_row_count(), 2));
  }
}

TEST_P(Ensembles, AWarmStartedFitMatchesOneFromScratch) {
  const Dataset data = make_mixed_dataset(2);
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
  const std::vector<std::size_t> splits = {1};
  const auto sweep = make_spec_with_sizes("1").learner->make_sweep(data, plan, {});
  for (const char* size : {"2", "3", "20", "20", "5"}) {
    const ModelSpec spec = make_spec_with_sizes(size);
    PredictionStore store(1);
    sweep->run({expand_candidates(spec), splits, &store});
    const auto model =
        spec.learner->fit(data, plan.get_training_rows(1), expand_candidates(spec).front(), {});
    EXPECT_TRUE(std::ranges::equal(store.gather_predictions(0, plan)[1],
                                   predict_rows(*model, data.inputs, plan.get_held_out_rows(1), 1)));
  }
}

TEST_P(Ensembles, SingleAndBatchRoutingFollowTheSplitRules) {
  const Dataset data =
      make_random_dataset({.row_count = 600, .level_counts = {3, 20}, .missing_fraction = 0.1});
  const trees::Tree tree = trees::Tree::load(
      fit_on_all_rows(make_spec_with_sizes("1"), data)->to_record().get_children("trees").front(),
      data.schema);
  const std::vector<trees::NodeIndex> batch_leaves =
      tree.find_leaves(data.inputs, make_indices(data.get_row_count()));
  const std::size_t numbers = data.schema.numeric_features.size();
  for (Row row = 0; row < data.get_row_count(); ++row) {
    trees::NodeIndex node = 0;
    while (!tree.is_leaf(node)) {
      const trees::SplitRule rule = tree.get_rule(node);
      bool goes_left = rule.missing_left;
      if (rule.feature >= numbers) {
        goes_left = std::ranges::count(rule.levels, data.inputs.codes(row, rule.feature - numbers)) > 0;
      } else if (!std::isnan(data.inputs.numeric_values(row, rule.feature))) {
        goes_left = data.inputs.numeric_values(row, rule.feature) <= rule.threshold;
      }
      node = tree.get_left_child(node) + (goes_left ? 0 : 1);
    }
    ASSERT_EQ(batch_leaves[row], node);
    ASSERT_EQ(tree.find_leaves(data.inputs, {&row, 1}).front(), node);
  }
}

TEST_P(Ensembles, LearnFromMoreLevelsThanAColumnHasBins) {
  // Of 1,200 levels, 600 have a dozen rows each. Every third of those is of the second class.
  std::vector<std::int32_t> codes(1200);
  std::iota(codes.begin(), codes.end(), 0);
  for (int row = 0; row < 6600; ++row) codes.push_back(row % 600 * 2);
  std::vector<double> target;
  target.reserve(codes.size());
  for (const std::int32_t code : codes) target.push_back(code % 6 == 0 ? 1 : 0);
  const Dataset data = make_categorical_dataset(1200, codes, target, 2);
  EXPECT_THAT(predict_dataset(*fit_on_all_rows(make_spec_with_sizes("30"), data), data),
              Pointwise(DoubleNear(0.1), target));
}

TEST_P(Ensembles, DoNotOverfitHighCardinalityNoise) {
  Dataset data = make_random_dataset({.row_count = 3000, .numeric_count = 1, .level_counts = {200}});
  Random random(2, "noisy target");
  for (Row row = 0; row < data.get_row_count(); ++row)
    data.target[row] = 3 * data.inputs.numeric_values(row, 0) + random.draw_normal();
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const ModelSpec spec = make_spec_with_sizes("40:max_depth=6");
  const auto model = spec.learner->fit(data, Rows(rows).first(2000), expand_candidates(spec).front(), {});
  // The noise alone has a variance of 1.
  EXPECT_LT(compute_squared_error(*model, data.select_rows(Rows(rows).last(1000))) / 1000, 1.15);
}

TEST_P(Ensembles, PredictTheMeanWhenNoFeatureHasAValue) {
  const Dataset data = make_numeric_dataset({{missing}, {missing}, {missing}, {missing}}, {1, 2, 3, 6});
  EXPECT_THAT(predict_at_values(*fit_on_all_rows(make_spec_with_sizes("400"), data), {0, missing}),
              Each(DoubleNear(3, 0.15)));
}

TEST_P(Ensembles, ARecordWithoutTreesIsRejected) {
  const Dataset data = make_mixed_dataset(0);
  const Record empty =
      fit_on_all_rows(make_spec_with_sizes("2"), data)->to_record().set("trees", std::vector<Record>());
  EXPECT_THROW((void)make_spec_with_sizes("2").learner->load(empty, data.schema), InputError);
}

TEST_P(Ensembles, ThrowInterruptedAfterAStopRequest) {
  Progress progress;
  progress.request_stop();
  const Dataset data = make_random_dataset({.numeric_count = 0, .level_counts = {4}});
  EXPECT_THROW((void)fit_on_all_rows(make_spec_with_sizes("5"), data, {.progress = &progress}), Interrupted);
}

INSTANTIATE_TEST_SUITE_P(Trees, Ensembles,
                         ::testing::Values("forest:n_estimators=", "boosting:min_samples_leaf=4:max_iter="),
                         [](const auto& test_info) {
                           return test_info.param.substr(0, test_info.param.find(':'));
                         });

}  // namespace
}  // namespace foldwise::testing
