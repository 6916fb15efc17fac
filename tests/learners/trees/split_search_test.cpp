// The exact builder's sorted, coarse and random searches, on every SIMD target, against a plain scan.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "learners/trees/cart/node_splitter.h"
#include "support/vector_targets.h"
#include "tree_test_helpers.h"

namespace foldwise::testing {
namespace {

struct RootCase {
  std::size_t row_count;
  std::size_t class_count;
  trees::Criterion criterion;
  std::size_t min_leaf_rows = 1;
  // The weight of the features in the target.
  double signal = 1;
};

// Of its five features, one has ties and one has missing values. Its weights are integers.
Dataset make_root_dataset(const RootCase& root) {
  Random random(root.row_count, "root split");
  std::vector<std::vector<double>> feature_values(root.row_count);
  std::vector<double> target;
  std::vector<double> weights;
  for (std::vector<double>& values : feature_values) {
    for (int feature = 0; feature < 5; ++feature) values.push_back(random.draw_normal());
    const double response = root.signal * values[root.row_count % 5] + random.draw_normal();
    values[1] = std::round(100 * values[1]);
    if (random.draw_below(4) == 0 && (values[2] < 0) == (root.row_count % 2 == 0)) values[2] = missing;
    const double label =
        std::clamp(std::floor(response + root.class_count / 2.0), 0.0, std::max(root.class_count - 1.0, 0.0));
    // The first rows make each class present.
    target.push_back(root.class_count == 0              ? response
                     : target.size() < root.class_count ? target.size()
                                                        : label);
    weights.push_back(1 + random.draw_below(3));
  }
  Dataset data = make_numeric_dataset(feature_values, target, root.class_count);
  data.weights = weights;
  return data;
}

// Element i is the weighted impurity of the first i rows, less terms that no split changes.
std::vector<double> accumulate_impurities(const Dataset& data, trees::Criterion criterion, Rows rows) {
  std::vector<double> impurities = {0};
  std::vector<double> class_weights(data.schema.classes.size());
  double weight = 0;
  double sum = 0;
  for (const Row row : rows) {
    weight += data.weights[row];
    sum += data.weights[row] * data.target[row];
    if (data.is_classification()) class_weights[data.get_class(row)] += data.weights[row];
    double impurity = data.is_classification() ? 0 : -sum * sum / weight;
    for (const double class_weight : class_weights) {
      if (class_weight == 0) continue;
      const double fraction = class_weight / weight;
      impurity += class_weight * (criterion == trees::Criterion::gini ? 1 - fraction : -std::log2(fraction));
    }
    impurities.push_back(impurity);
  }
  return impurities;
}

// Element i is the impurity decrease if the first i rows go left.
std::vector<double> list_split_gains(const Dataset& data, trees::Criterion criterion, Rows rows) {
  std::vector<double> gains = accumulate_impurities(data, criterion, rows);
  const std::vector<double> right =
      accumulate_impurities(data, criterion, std::vector(rows.rbegin(), rows.rend()));
  for (std::size_t count = 0; count <= rows.size(); ++count)
    gains[count] = right.back() - gains[count] - right[rows.size() - count];
  return gains;
}

double find_max_gain(const Dataset& data, const RootCase& root) {
  double max_gain = 0;
  for (const auto& [feature, missing_value] :
       {std::pair(0, 0.0), {1, 0.0}, {2, -1e9}, {2, 1e9}, {3, 0.0}, {4, 0.0}}) {
    std::vector<double> values;
    for (Row row = 0; row < root.row_count; ++row) {
      const double value = data.inputs.numeric_values(row, feature);
      values.push_back(std::isnan(value) ? missing_value : value);
    }
    std::vector<Row> rows = make_indices(root.row_count);
    std::sort(rows.begin(), rows.end(),
              [value = values.data()](Row a, Row b) { return value[a] < value[b]; });
    const std::vector<double> gains = list_split_gains(data, root.criterion, rows);
    for (std::size_t count = root.min_leaf_rows; count + root.min_leaf_rows <= rows.size(); ++count) {
      if (values[rows[count - 1]] < values[rows[count]]) max_gain = std::max(max_gain, gains[count]);
    }
  }
  return max_gain;
}

// Checks that the rule, the partition and the reported gain agree. Returns the gain on each SIMD target.
std::vector<double> split_root_on_all_targets(const Dataset& data, const trees::SplitSettings& settings,
                                              std::uint64_t key) {
  const std::vector<Row> all_rows = make_indices(data.get_row_count());
  const trees::FeatureColumns columns(data.inputs, all_rows, {});
  const trees::TreeTrainingSet training(data, columns, all_rows, settings, {});
  const trees::TreeSample sample{training.rows, data.target, data.weights, trees::WeightKind::integers};
  std::vector<double> gains;
  for_each_vector_target([&] {
    trees::NodeSplitter splitter(training);
    std::vector<Row> rows = training.rows;
    splitter.get_node().set_sample(sample);
    splitter.get_node().summarize_rows(sample, rows);
    splitter.get_node().prepare_search(sample, splitter.get_node().weight);
    const auto [rule, left_count, gain] = splitter.split_node(key, rows);
    std::vector<Row> expected = training.rows;
    const auto right = std::ranges::stable_partition(expected, [&](Row row) {
      const double value = data.inputs.numeric_values(row, rule.feature);
      return std::isnan(value) ? rule.missing_left : value <= rule.threshold;
    });
    EXPECT_EQ(rows, expected);
    EXPECT_EQ(left_count, rows.size() - right.size());
    EXPECT_GE(std::min(left_count, right.size()), settings.min_leaf_rows);
    EXPECT_NEAR(gain, list_split_gains(data, settings.criterion, rows)[left_count], 1e-7);
    gains.push_back(gain);
  });
  EXPECT_FALSE(gains.empty());
  return gains;
}

void expect_optimal_root(const RootCase& root) {
  SCOPED_TRACE(::testing::Message() << root.row_count << " rows, " << root.class_count << " classes");
  const Dataset data = make_root_dataset(root);
  EXPECT_THAT(
      split_root_on_all_targets(data, {.criterion = root.criterion, .min_leaf_rows = root.min_leaf_rows}, 1),
      ::testing::Each(::testing::DoubleNear(find_max_gain(data, root), 1e-7)));
}

TEST(SortedSearch, FindsTheOptimalSplitForEveryShapeOfNetwork) {
  for (std::size_t row_count = 6; row_count < 400; row_count += 1 + row_count / 9) {
    const std::size_t min_leaf_rows = row_count % 3 == 0 ? row_count / 3 : 1;
    expect_optimal_root({row_count, 0, trees::Criterion::squared_error, min_leaf_rows});
    expect_optimal_root({row_count, 2, trees::Criterion::gini, min_leaf_rows});
    expect_optimal_root({row_count, 5, trees::Criterion::gini, min_leaf_rows});
    expect_optimal_root({row_count, 3, trees::Criterion::entropy, min_leaf_rows});
  }
}

TEST(SortedSearch, FindsTheOptimalSplitIfTheKeysExceedTheCache) {
  expect_optimal_root({6402, 3, trees::Criterion::gini});
}

TEST(CoarseSearch, FindsTheOptimalSplitOfSignalAndOfNoise) {
  for (const std::size_t row_count : {400, 451, 532, 637, 1003, 2504}) {
    for (const double signal : {0.0, 1.0}) {
      expect_optimal_root({row_count, 2, trees::Criterion::gini, 1, signal});
      expect_optimal_root({row_count, 2, trees::Criterion::gini, row_count * 2 / 5, signal});
    }
  }
}

TEST(RandomSearch, ALargeNodeGetsTheSameSplitFromRanksAsFromValues) {
  for (const std::size_t class_count : {0, 3}) {
    const auto criterion = class_count == 0 ? trees::Criterion::squared_error : trees::Criterion::gini;
    const Dataset data = make_root_dataset({307, class_count, criterion});
    // A node that draws all features reads values, and otherwise ranks. The thresholds depend on the key
    // alone.
    trees::SplitSettings settings{.criterion = criterion, .has_random_thresholds = true};
    std::size_t equal_count = 0;
    for (std::uint64_t key = 0; key < 12; ++key) {
      settings.max_features = 5;
      const double max_gain = split_root_on_all_targets(data, settings, key).front();
      settings.max_features = 4;
      const std::vector<double> gains = split_root_on_all_targets(data, settings, key);
      EXPECT_THAT(gains, ::testing::Each(::testing::Le(max_gain + 1e-9)));
      equal_count += static_cast<std::size_t>(gains.front() > max_gain - 1e-9);
    }
    // The best feature is drawn with probability 0.8.
    EXPECT_GE(equal_count, 6);
  }
}

}  // namespace
}  // namespace foldwise::testing
