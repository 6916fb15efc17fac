#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/random.h"
#include "foldwise/options.h"
#include "learners/registry.h"
#include "tree_test_helpers.h"

namespace foldwise::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;
using ::testing::StartsWith;

double compute_baseline_error(const Dataset& data, Rows rows) {
  if (rows.empty()) return 0;
  const Dataset part = data.select_rows(rows);
  return compute_squared_error(*fit_on_all_rows("baseline", part), part);
}

double compute_split_error(const Dataset& data, const std::function<bool(Row)>& goes_left) {
  std::vector<Row> rows = make_indices(data.get_row_count());
  const auto right = std::ranges::partition(rows, goes_left);
  return compute_baseline_error(data, Rows(rows).first(rows.size() - right.size())) +
         compute_baseline_error(data, right);
}

std::vector<std::string> fit_tree_rules(const ModelSpec& spec, const Dataset& data) {
  return fit_on_all_rows(spec, data)->describe(data.schema).rules;
}

TEST(Tree, FirstSplitIsTheBestOfEveryThresholdAndMissingValueDirection) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const Dataset data = make_random_dataset({.row_count = 30,
                                              .numeric_count = 3,
                                              .class_count = seed % 3 * 2,
                                              .missing_fraction = 0.2,
                                              .has_weights = true,
                                              .has_ties = seed % 2 == 0,
                                              .seed = seed});
    const ConstMatrixView feature_values = data.inputs.numeric_values;
    double min_error = std::numeric_limits<double>::infinity();
    for (std::size_t value_index = 0; value_index < 90; ++value_index) {
      for (const bool missing_left : {false, true}) {
        min_error = std::min(min_error, compute_split_error(data, [&](Row row) {
                               const double value = feature_values(row, value_index % 3);
                               return std::isnan(value)
                                          ? missing_left
                                          : value <= feature_values(value_index / 3, value_index % 3);
                             }));
      }
    }
    EXPECT_NEAR(compute_squared_error(*fit_on_all_rows("tree:max_depth=1", data), data), min_error, 1e-9)
        << "seed " << seed;
  }
}

TEST(Tree, FirstSplitIsTheBestOfEverySubsetOfLevels) {
  for (const std::size_t classes : {0, 2}) {
    const Dataset data = make_random_dataset({.row_count = 80,
                                              .numeric_count = 0,
                                              .level_counts = {6},
                                              .class_count = classes,
                                              .missing_fraction = 0.1,
                                              .has_weights = true});
    double min_error = std::numeric_limits<double>::infinity();
    for (unsigned subset = 0; subset < 1U << 7; ++subset) {
      const auto is_in_subset = [&](Row row) { return (subset >> data.inputs.codes(row, 0) & 1) != 0; };
      min_error = std::min(min_error, compute_split_error(data, is_in_subset));
    }
    EXPECT_NEAR(compute_squared_error(*fit_on_all_rows("tree:max_depth=1", data), data), min_error, 1e-9);
  }
}

TEST(Tree, MulticlassSplitGroupsNonAdjacentLevels) {
  const Dataset data = make_categorical_dataset(6, {0, 1, 2, 3, 4, 5, 0, 3, 1, 2, 5, 4, 0},
                                                {0, 1, 2, 0, 1, 2, 0, 0, 1, 2, 2, 1, 0}, 3);
  EXPECT_THAT(fit_tree_rules("tree", data).front(), "c0 is l0 or l3: k0 (100%, 5 rows)");
  EXPECT_EQ(compute_squared_error(*fit_on_all_rows("tree:max_leaf_nodes=3", data), data), 0);
}

TEST(Tree, HighCardinalityFeatureIsSelectedForSignalButNotNoise) {
  for (const std::size_t classes : {0, 2, 4}) {
    Dataset data = make_random_dataset(
        {.row_count = 600, .numeric_count = 1, .level_counts = {200}, .class_count = classes});
    Random random(1, "noisy target");
    for (Row row = 0; row < data.get_row_count(); ++row) {
      const bool is_noise = random.draw_uniform() < 0.65;
      data.target[row] = is_noise ? random.draw_below(std::max<std::size_t>(classes, 2))
                                  : data.inputs.numeric_values(row, 0) > 0;
    }
    EXPECT_THAT(fit_tree_rules("tree:max_depth=1", data).front(), StartsWith("x0"));
    for (Row row = 0; row < data.get_row_count(); ++row) data.target[row] = data.inputs.codes(row, 0) % 2;
    EXPECT_THAT(fit_tree_rules("tree:max_depth=1", data).front(), StartsWith("c0"));
  }
}

TEST(Tree, UnseenLevelsFollowTheHeavierSide) {
  const Dataset unseen = make_categorical_dataset(3, {2, 3, 4}, {0, 0, 0});
  for (const double common : {-5.0, 5.0}) {
    const Dataset data = make_categorical_dataset(3, {0, 0, 0, 1}, {common, common, common, 0});
    EXPECT_THAT(predict_dataset(*fit_on_all_rows("tree", data), unseen), ElementsAre(common, common, common));
  }
}

TEST(Tree, MissingValuesFollowTheMajorityWhenTrainingHadNone) {
  const std::vector<std::vector<double>> feature_values = {{1}, {2}, {3}};
  EXPECT_THAT(
      predict_at_values(*fit_on_all_rows("tree", make_numeric_dataset(feature_values, {7, 7, 0})), {missing}),
      ElementsAre(7));
  EXPECT_THAT(
      predict_at_values(*fit_on_all_rows("tree", make_numeric_dataset(feature_values, {0, 7, 7})), {missing}),
      ElementsAre(7));
}

TEST(Tree, TiesGoToTheLowestColumnWhateverTheRounding) {
  // The second column gives the same partitions in reverse order, so its sums round differently.
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    Random random(seed, "tied columns");
    std::vector<std::vector<double>> feature_values;
    std::vector<double> target;
    std::vector<double> weights;
    for (int row = 0; row < 50; ++row) {
      feature_values.push_back({1.0 * row, -1.0 * row});
      target.push_back(1e6 + random.draw_normal());
      weights.push_back(0.1 + random.draw_uniform());
    }
    Dataset data = make_numeric_dataset(feature_values, target);
    data.weights = weights;
    for (const std::string& rule : fit_tree_rules("tree", data))
      EXPECT_EQ(rule.find("x1"), std::string::npos);
  }
}

TEST(Tree, TiesGoToTheLowestThreshold) {
  const Dataset data = make_numeric_dataset({{1}, {2}, {3}, {4}}, {0.1, 0.7, 0.7, 0.1});
  EXPECT_THAT(fit_tree_rules("tree:max_depth=1", data).front(), StartsWith("x0 <= 1.5"));
}

TEST(Tree, ZeroGainSplitsAllowLearningXor) {
  const Dataset data = make_numeric_dataset({{0, 0}, {0, 1}, {1, 0}, {1, 1}}, {0, 1, 1, 0}, 2);
  EXPECT_EQ(predict_dataset(*fit_on_all_rows("tree", data), data), data.target);
}

TEST(Tree, SeparatesAdjacentAndExtremeDoubles) {
  const double next = std::nextafter(1.0, 2.0);
  const Dataset data = make_numeric_dataset(
      {{-1.7e308}, {1}, {next}, {std::nextafter(next, 2.0)}, {1.6e308}, {1.7e308}, {missing}},
      {0, 1, 2, 3, 4, 5, 6});
  EXPECT_EQ(predict_dataset(*fit_on_all_rows("tree", data), data), data.target);
}

TEST(Tree, AHugeOffsetInTheTargetChangesNoSplit) {
  Dataset data = make_random_dataset({.row_count = 100});
  for (double& value : data.target) value = std::round(value * 1024) / 1024;
  const std::vector<double> expected =
      predict_dataset(*fit_on_all_rows("tree:max_leaf_nodes=20", data), data);
  for (double& value : data.target) value += 1e10;
  std::vector<double> shifted = predict_dataset(*fit_on_all_rows("tree:max_leaf_nodes=20", data), data);
  for (double& value : shifted) value -= 1e10;
  EXPECT_THAT(shifted, Pointwise(DoubleNear(1e-5), expected));
}

TEST(Tree, PruningPenalisesEachLeafByCcpAlpha) {
  // Gini impurity falls from 3/8 to 0 with the one split.
  const Dataset data = make_numeric_dataset({{1}, {2}, {3}, {4}}, {0, 1, 1, 1}, 2);
  EXPECT_EQ(fit_tree_rules("tree:ccp_alpha=0.374", data).size(), 2);
  EXPECT_THAT(fit_tree_rules("tree:ccp_alpha=0.375", data), ElementsAre("every row: k1 (75%, 4 rows)"));
}

TEST(Tree, IsDescribedAsIndentedRules) {
  const Dataset data =
      make_numeric_dataset({{2, 10}, {missing, 10}, {2, 20}, {8, 10}, {9, 20}}, {3, 3, 4, 1500, 1500});
  const ModelDescription description = fit_on_all_rows("tree", data)->describe(data.schema);
  EXPECT_EQ(description.summary, "A tree of depth 2 with 3 leaves.");
  EXPECT_THAT(description.rules, ElementsAre("x0 <= 5 or missing", "  x1 <= 15: 3.000 (2 rows)",
                                             "  x1 > 15: 4.000 (1 row)", "x0 > 5: 1,500 (2 rows)"));
}

TEST(Tree, AChainAsDeepAsTheTableIsGrownStoredAndDescribed) {
  std::vector<std::vector<double>> feature_values;
  std::vector<double> target;
  for (int row = 0; row < 1500; ++row) {
    feature_values.push_back({1.0 * row});
    target.push_back(row % 2);
  }
  const Dataset data = make_numeric_dataset(feature_values, target, 2);
  const auto model = ModelSpec("tree").learner->load(fit_on_all_rows("tree", data)->to_record(), data.schema);
  EXPECT_EQ(predict_dataset(*model, data), target);
  EXPECT_EQ(model->describe(data.schema).summary, "A tree of depth 1499 with 1,500 leaves.");
}

TEST(TreeSweep, EveryMixOfLimitsMatchesRefits) {
  const LearnerTestCase trial(
      "tree:max_leaf_nodes=9,2,none,5:max_depth=3,none,1:min_samples_leaf=1,4:ccp_alpha=0,0.2,0.01");
  for (const std::size_t classes : {0, 5}) {
    const Dataset data = make_random_dataset({.row_count = 90,
                                              .level_counts = {70},
                                              .class_count = classes,
                                              .missing_fraction = 0.1,
                                              .has_weights = true});
    expect_sweep_matches_refits(trial, data, make_modulo_folds_plan(data.get_row_count(), 3));
  }
}

TEST(TreeSweep, ColumnsSearchedInParallelGiveTheSameTree) {
  const Dataset data = make_random_dataset({.row_count = 3000, .numeric_count = 200, .has_ties = true});
  expect_thread_invariance(LearnerTestCase("tree:max_leaf_nodes=4"), data,
                           make_all_plan_kinds(data.get_row_count())[3].plan);
}

TEST(StoredTree, AnyCorruptValueIsRejectedOrHarmless) {
  const Dataset data =
      make_random_dataset({.row_count = 40, .numeric_count = 1, .level_counts = {6}, .class_count = 3});
  const ModelSpec spec("tree:max_leaf_nodes=5");
  const Record stored = fit_on_all_rows(spec, data)->to_record();
  std::size_t rejected_count = 0;
  for (const auto& [name, field] : stored.get_fields()) {
    const auto& values = std::get<std::vector<double>>(field);
    EXPECT_THROW((void)spec.learner->load(Record(stored).set(name, std::vector<double>()), data.schema),
                 InputError);
    for (std::size_t index = 0; index < values.size(); ++index) {
      for (const double invalid_value : {-1.0, 0.0, 1.0, 2.0, 3.0, 8.0, 2e9, missing}) {
        std::vector<double> corrupted = values;
        corrupted[index] = invalid_value;
        try {
          const auto model = spec.learner->load(Record(stored).set(name, corrupted), data.schema);
          EXPECT_EQ(model->describe(data.schema).rules.size(), 8);
          for (const double value : predict_dataset(*model, data)) EXPECT_TRUE(std::isfinite(value));
        } catch (const InputError&) {
          ++rejected_count;
        }
      }
    }
  }
  EXPECT_GT(rejected_count, 200);
}

}  // namespace
}  // namespace foldwise::testing
