// The exact tree builder against a plain reference, and the learners that share it against refits.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "learners/trees/cart/bootstrap.h"
#include "learners/trees/cart/incremental_tree.h"
#include "support/vector_targets.h"
#include "tree_test_helpers.h"

namespace foldwise::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

// The weighted impurity of a set of rows, from the textbook formulas, less terms that no split changes.
class ImpurityReference {
 public:
  ImpurityReference(const Dataset& data, std::string_view criterion)
      : data_(data), criterion_(criterion), class_weights_(data.schema.classes.size()) {}

  void add_row(Row row) {
    weight_ += data_.get_weight(row);
    sum_ += data_.get_weight(row) * data_.target[row];
    if (data_.is_classification()) class_weights_[data_.get_class(row)] += data_.get_weight(row);
  }

  [[nodiscard]] double compute_impurity() const {
    if (criterion_ == "squared_error") return -sum_ * sum_ / weight_;
    if (criterion_ == "poisson") return -sum_ * std::log(sum_ / weight_);
    double impurity = 0;
    for (const double class_weight : class_weights_) {
      const double fraction = class_weight / weight_;
      if (fraction > 0)
        impurity += class_weight * (criterion_ == "gini" ? 1 - fraction : -std::log(fraction));
    }
    return impurity;
  }

 private:
  const Dataset& data_;
  std::string_view criterion_;
  std::vector<double> class_weights_;
  double weight_ = 0;
  double sum_ = 0;
};

// Element i is the impurity of the first i + 1 rows.
std::vector<double> list_prefix_impurities(const Dataset& data, std::string_view criterion, Rows rows) {
  ImpurityReference reference(data, criterion);
  std::vector<double> impurities;
  for (const Row row : rows) {
    reference.add_row(row);
    impurities.push_back(reference.compute_impurity());
  }
  return impurities;
}

double find_min_split_impurity(const Dataset& data, std::string_view criterion, std::vector<Row> rows,
                               std::size_t min_leaf_rows) {
  double min_impurity = INFINITY;
  for (std::size_t feature = 0; feature < data.schema.numeric_features.size(); ++feature) {
    for (const double missing_value : {-1e300, 1e300}) {
      std::vector<double> values(data.get_row_count());
      for (const Row row : rows) {
        const double value = data.inputs.numeric_values(row, feature);
        values[row] = std::isnan(value) ? missing_value : value;
      }
      std::sort(rows.begin(), rows.end(),
                [value = values.data()](Row a, Row b) { return value[a] < value[b]; });
      const std::vector<double> left = list_prefix_impurities(data, criterion, rows);
      const std::vector<double> right =
          list_prefix_impurities(data, criterion, std::vector(rows.rbegin(), rows.rend()));
      for (std::size_t count = min_leaf_rows; count + min_leaf_rows <= rows.size(); ++count) {
        if (values[rows[count - 1]] < values[rows[count]])
          min_impurity = std::min(min_impurity, left[count - 1] + right[rows.size() - count - 1]);
      }
    }
  }
  return min_impurity;
}

// Checks the nodes of at most `max_rows` rows down to `max_depth`, and that all SIMD targets agree.
void expect_optimal_splits(const Dataset& data, const std::string& criterion, std::size_t min_leaf_rows,
                           std::size_t max_depth, std::size_t max_rows = no_limit,
                           std::size_t max_checks = no_limit) {
  const ModelSpec spec("tree:criterion=" + criterion + ":min_samples_leaf=" + std::to_string(min_leaf_rows) +
                       ":max_depth=" + std::to_string(max_depth));
  const Record record = fit_on_all_rows(spec, data)->to_record();
  for_each_vector_target([&] {
    // argsort checks only once whether the processor has vectors.
    if ((hwy::SupportedTargets() & ~(HWY_SCALAR | HWY_EMU128)) == 0) return;
    EXPECT_EQ(fit_on_all_rows(spec, data)->to_record().get_numbers("threshold"),
              record.get_numbers("threshold"));
  });
  const trees::Tree tree = trees::Tree::load(record, data.schema);
  std::vector<std::vector<Row>> rows_by_node(tree.size());
  rows_by_node[0] = make_indices(data.get_row_count());
  std::vector<Row> scratch(data.get_row_count());
  std::size_t checked_count = 0;
  for (trees::NodeIndex node = 0; node < tree.size() && checked_count < max_checks; ++node) {
    if (tree.is_leaf(node)) continue;
    std::vector<Row>& rows = rows_by_node[node];
    const auto middle = rows.begin() + tree.partition_node_rows(node, data.inputs, rows, scratch.data());
    const auto& left = rows_by_node[tree.get_left_child(node)] = {rows.begin(), middle};
    const auto& right = rows_by_node[tree.get_left_child(node) + 1] = {middle, rows.end()};
    ASSERT_GE(std::min(left.size(), right.size()), min_leaf_rows);
    if (rows.size() > max_rows) continue;
    ++checked_count;
    ASSERT_NEAR(list_prefix_impurities(data, criterion, left).back() +
                    list_prefix_impurities(data, criterion, right).back(),
                find_min_split_impurity(data, criterion, rows, min_leaf_rows), 1e-7)
        << criterion << ", node " << node << " of " << rows.size() << " rows";
  }
  EXPECT_GT(checked_count, 5);
}

// Its features are: continuous, continuous with missing values, of few values, and sparse with both signs.
Dataset make_varied_dataset(std::size_t class_count, bool has_weights) {
  Random random(class_count, "varied features");
  std::vector<std::vector<double>> feature_values;
  std::vector<double> target;
  std::vector<double> weights;
  for (int row = 0; row < 260; ++row) {
    const double z = random.draw_normal();
    const double sparse = random.draw_below(10) == 0 ? std::round(4 * random.draw_normal()) : 0;
    const double level = random.draw_below(5);
    feature_values.push_back({random.draw_normal(), random.draw_below(6) == 0 ? missing : z, level, sparse});
    const double signal = std::exp(0.3 * (z + sparse + level + random.draw_normal()));
    target.push_back(class_count == 0 ? signal
                                      : std::fmod(std::floor(signal * class_count / 4), class_count));
    weights.push_back(0.2 + random.draw_uniform());
  }
  Dataset data = make_numeric_dataset(feature_values, target, class_count);
  if (has_weights) data.weights = weights;
  return data;
}

TEST(ExactBuilder, EverySplitMinimizesTheCriterion) {
  for (const std::size_t class_count : {0, 2, 5, 60}) {
    for (const bool has_weights : {false, true}) {
      const Dataset data = make_varied_dataset(class_count, has_weights);
      for (const std::size_t min_leaf_rows : {1, 4}) {
        SCOPED_TRACE(::testing::Message() << class_count << " classes, weights " << has_weights);
        expect_optimal_splits(data, class_count == 0 ? "squared_error" : "gini", min_leaf_rows, 6);
        expect_optimal_splits(data, class_count == 0 ? "poisson" : "entropy", min_leaf_rows, 6);
      }
    }
  }
}

TEST(ExactBuilder, SmallNodesOfALargeTableAreSplitOptimally) {
  const Dataset data = make_random_dataset({.row_count = 33'000, .numeric_count = 4, .has_weights = true});
  expect_optimal_splits(data, "squared_error", 2, 12, 50, 40);
}

TEST(ExactBuilder, SparseAndDenseColumnsGiveTheSameTrees) {
  Random random(1, "sparse features");
  std::vector<std::vector<double>> sparse(200, std::vector(30, 0.0));
  std::vector<double> target;
  for (std::vector<double>& values : sparse) {
    for (double& value : values) value = random.draw_below(12) == 0 ? random.draw_below(7) - 3.0 : 0;
    target.push_back(std::accumulate(values.begin(), values.begin() + 10, random.draw_normal()) > 0 ? 1 : 0);
  }
  std::vector<std::vector<double>> shifted = sparse;
  for (std::vector<double>& values : shifted) {
    for (double& value : values) value += 8;
  }
  for (const std::size_t class_count : {0, 2}) {
    const Dataset sparse_data = make_numeric_dataset(sparse, target, class_count);
    const Dataset dense_data = make_numeric_dataset(shifted, target, class_count);
    for (const std::string model : {"forest", "extra_trees", "gradient_boosting:subsample=0.7", "adaboost"}) {
      const ModelSpec spec(model + ":n_estimators=5:max_features=3:min_samples_leaf=2:max_depth=12");
      EXPECT_THAT(
          predict_dataset(*fit_on_all_rows(spec, sparse_data), sparse_data),
          Pointwise(DoubleNear(1e-12), predict_dataset(*fit_on_all_rows(spec, dense_data), dense_data)))
          << model;
    }
  }
}

TEST(IncrementalTree, GrowsLazilyAndResumesAfterReleasingTheSplitter) {
  const Dataset data =
      make_random_dataset({.row_count = 200, .level_counts = {5}, .missing_fraction = 0.1, .has_ties = true});
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const trees::FeatureColumns columns(data.inputs, rows, {});
  const trees::TreeTrainingSet training(data, columns, rows, {.max_features = 2}, {});
  trees::IncrementalTree direct(training);
  trees::IncrementalTree incremental(training);
  direct.start_tree(training.get_full_sample(), 7);
  incremental.start_tree(training.get_full_sample(), 7);
  for (std::size_t leaf_count = 2; leaf_count <= 30; ++leaf_count) {
    EXPECT_EQ(incremental.select_split_nodes({.max_leaves = leaf_count}).size(), leaf_count - 1);
    EXPECT_LE(incremental.get_tree().get_leaf_count(), 2 * leaf_count);
    incremental.release_splitter();
  }
  // Growing in another order gives the same nodes.
  (void)direct.select_split_nodes({});
  EXPECT_EQ(direct.extract_tree({.max_leaves = 30}).tree.find_leaves(data.inputs, rows),
            incremental.extract_tree({.max_leaves = 30}).tree.find_leaves(data.inputs, rows));
}

TEST(BootstrapSampler, DrawsRowsInProportionToTheirWeights) {
  const std::vector<Row> rows = {0, 2, 3, 4};
  const std::vector<double> weights = {1, 50, 2, 3, 14};
  trees::BootstrapSample sample{.counts = std::vector<double>(5)};
  trees::BootstrapSampler(rows, weights).draw_sample(200'000, trees::KeyedRandom(1), sample);
  // No count has a standard deviation above 205.
  EXPECT_THAT(sample.counts, Pointwise(DoubleNear(800), {10'000, 0, 20'000, 30'000, 140'000}));
  EXPECT_EQ(sample.rows, rows);
}

TEST(ExtraTrees, ThresholdsAreUniformOverTheRange) {
  // Each tree predicts 1 at x if its threshold is below x, which has probability x / 10.
  const auto model =
      fit_on_all_rows("extra_trees:n_estimators=2000", make_numeric_dataset({{0}, {10}}, {0, 1}));
  EXPECT_THAT(predict_at_values(*model, {0, 1, 5, 8, 10}),
              Pointwise(DoubleNear(0.04), {0.0, 0.1, 0.5, 0.8, 1.0}));
}

TEST(ExtraTrees, SeparateEveryLevelOfACategory) {
  const Dataset data = make_categorical_dataset(6, {0, 1, 2, 3, 4, 5, 6, 0}, {3, 1, 4, 1, 5, 9, 2, 3});
  EXPECT_EQ(predict_dataset(*fit_on_all_rows("extra_trees:n_estimators=4", data), data), data.target);
}

TEST(ForestSweep, EveryMixOfLimitsAndTreeCountsMatchesRefits) {
  // There are more mixes of limits than one pass over the trees holds.
  const std::string limits =
      ":n_estimators=3,1:max_depth=2,4,none:min_samples_split=2,9,20:max_leaf_nodes=5,none:ccp_alpha=0,0.02"
      ":min_impurity_decrease=0,0.01";
  for (const std::size_t class_count : {0, 3}) {
    const Dataset data = make_random_dataset({.row_count = 60,
                                              .level_counts = {7},
                                              .class_count = class_count,
                                              .missing_fraction = 0.1,
                                              .has_weights = true});
    const std::string model = class_count == 0 ? "extra_trees" : "forest:class_weight=balanced_subsample";
    expect_sweep_matches_refits(LearnerTestCase(ModelSpec(model + limits)), data,
                                make_modulo_folds_plan(data.get_row_count(), 2));
  }
}

TEST(AdaBoost, StopsAtATreeWithoutErrors) {
  const Dataset data = make_numeric_dataset({{1}, {2}, {3}, {4}}, {0, 0, 1, 1}, 2);
  EXPECT_EQ(fit_on_all_rows("adaboost", data)->describe(data.schema).summary,
            "The weighted vote of 1 tree, with 2 leaves in all.");
}

TEST(AdaBoost, AFirstTreeNoBetterThanChanceFailsTheCandidate) {
  const Dataset data = make_numeric_dataset({{0, 0}, {0, 1}, {1, 0}, {1, 1}}, {0, 1, 1, 0}, 2);
  EXPECT_THROW((void)fit_on_all_rows("adaboost", data), FitError);
}

TEST(GradientBoosting, ADivergingFitFailsOnlyTheCandidatesThatReachIt) {
  const Dataset data = make_random_dataset({.row_count = 30});
  const ModelSpec spec("gradient_boosting:learning_rate=1e30:n_estimators=50,2");
  EXPECT_THROW((void)fit_on_all_rows(spec, data), FitError);
  expect_sweep_matches_refits(LearnerTestCase(spec), data, make_modulo_folds_plan(data.get_row_count(), 2));
}

TEST(TreeParameters, AValueThatDoesNotApplyIsRejectedByName) {
  const auto expect_rejected = [](const std::string& text, std::size_t class_count,
                                  const std::string& message) {
    const ModelSpec spec(text);
    const Dataset data = make_random_dataset({.class_count = class_count});
    EXPECT_THAT([&] { spec.learner->validate_params(data, expand_candidates(spec).front()); },
                ThrowsMessage<InputError>(HasSubstr(message)));
  };
  expect_rejected("tree:criterion=entropy", 0, "criterion=entropy applies only to classification");
  expect_rejected("forest:criterion=poisson", 2, "criterion=poisson applies only to regression");
  expect_rejected("extra_trees:class_weight=balanced", 0,
                  "class_weight=balanced applies only to classification");
  expect_rejected("extra_trees:max_samples=0.5", 0, "max_samples has no effect with bootstrap=false");
  expect_rejected("gradient_boosting:loss=exponential", 3, "needs 2 classes, but the target has 3");
  expect_rejected("adaboost:loss=square", 2, "loss=square applies only to regression");
  EXPECT_THROW((void)fit_on_all_rows("tree:criterion=poisson", make_numeric_dataset({{1}, {2}}, {-1, 3})),
               FitError);
}

}  // namespace
}  // namespace foldwise::testing
