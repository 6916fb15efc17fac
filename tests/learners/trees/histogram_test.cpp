// Boosting's histogram kernels and pruning bounds, on every SIMD target, against scalar reference loops.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "learners/trees/boosting/gradient_kernels.h"
#include "learners/trees/boosting/histogram_splitter.h"
#include "learners/trees/splitting/categorical_search.h"
#include "support/threads.h"
#include "support/vector_targets.h"
#include "tree_test_helpers.h"

namespace foldwise::testing {
namespace {

using trees::NodeStatistics;
using trees::PackedGradient;
using Columns = trees::BinnedColumns;

constexpr trees::GradientQuantization quantization{
    .gradient_step = 0x1p-30, .hessian_step = 0x1p-28, .row_bits = 16, .null_gain = 0.2};

// A gradient within 1 of zero, and a hessian below 4 that is often zero.
PackedGradient make_random_gradient(Random& random) {
  const auto hessian = static_cast<std::int64_t>(random.draw_below(4) == 0 ? 0 : random.draw_below(1 << 30));
  return {static_cast<std::int64_t>(random.draw_below(1U << 31)) - (1 << 30),
          hessian << quantization.row_bits | 1};
}

std::vector<PackedGradient> make_random_gradients(std::size_t count, Random& random) {
  std::vector<PackedGradient> rows(count);
  std::ranges::generate(rows, [&] { return make_random_gradient(random); });
  return rows;
}

std::vector<PackedGradient> make_random_histogram(std::size_t bin_count, std::size_t row_count,
                                                  Random& random) {
  std::vector<PackedGradient> histogram(bin_count);
  for (const PackedGradient& row : make_random_gradients(row_count, random))
    histogram[random.draw_below(bin_count)] += row;
  return histogram;
}

PackedGradient sum_gradients(std::span<const PackedGradient> bins) {
  PackedGradient total{};
  for (const PackedGradient& bin : bins) total += bin;
  return total;
}

double compute_leaf_score(const PackedGradient& side, double l2 = 0) {
  const NodeStatistics statistics = quantization.unpack_statistics(side);
  return statistics.sum == 0 ? 0 : statistics.sum * statistics.sum / (statistics.weight + l2);
}

Columns make_binned_columns(const Dataset& data) {
  const std::vector<Row> rows = make_indices(data.get_row_count());
  return {data,
          {data.inputs, rows, {}},
          rows,
          {.max_numeric_bins = 255, .max_categorical_bins = 255, .max_categorical_columns = 3},
          {}};
}

std::vector<PackedGradient> build_reference_histogram(const Columns& columns, std::size_t column, Rows rows,
                                                      std::span<const PackedGradient> gradients) {
  std::vector<PackedGradient> bins(columns.get_bins(column).get_missing_bin() + 1);
  for (const Row row : rows) bins[columns.get_column(column)[row]] += gradients[row];
  return bins;
}

void expect_matching_histogram(const trees::Histogram& histogram, const trees::HistogramBuilder& builder,
                               const Columns& columns, Rows rows, std::span<const PackedGradient> gradients) {
  for (std::size_t column = 0; column < columns.get_column_count(); ++column) {
    std::vector<PackedGradient> expected = build_reference_histogram(columns, column, rows, gradients);
    if (columns.is_categorical(column)) expected.pop_back();
    for (std::size_t bin = 0; bin < expected.size(); ++bin) {
      ASSERT_EQ(histogram[builder.get_column_offset(column) + bin].gradient, expected[bin].gradient);
      ASSERT_EQ(histogram[builder.get_column_offset(column) + bin].hessian_and_rows,
                expected[bin].hessian_and_rows);
    }
  }
}

TEST(Histograms, HoldEachBinsRowsWhenACategoricalFeatureSpansColumns) {
  // The numeric features give one group, a panel of two beside a wide group, and several panels. The largest
  // categorical feature has rare levels.
  for (const std::size_t numbers : {0, 3, 14, 45}) {
    const Dataset data = make_random_dataset({.row_count = 3000,
                                              .numeric_count = numbers,
                                              .level_counts = {300, 5, 1000},
                                              .missing_fraction = 0.1});
    const Columns columns = make_binned_columns(data);
    ASSERT_EQ(columns.get_column_count(), numbers + 6);
    Random random(1, "gradients");
    const std::vector<PackedGradient> gradients = make_random_gradients(data.get_row_count(), random);
    const std::vector<Row> rows = make_indices(data.get_row_count());
    trees::HistogramBuilder builder(columns);
    for_each_vector_target([&] {
      trees::Histogram parent(builder.get_bin_count());
      trees::Histogram child(builder.get_bin_count());
      builder.build_histogram({nullptr, rows.size(), gradients.data()}, parent, nullptr);
      builder.build_histogram({&rows[900], 2100, gradients.data()}, child, &parent);
      expect_matching_histogram(child, builder, columns, Rows(rows).last(2100), gradients);
      expect_matching_histogram(parent, builder, columns, Rows(rows).first(900), gradients);
    });
  }
}

TEST(Histograms, AreTheSameWhenSeveralThreadsShareANodesRows) {
  const Dataset data = make_random_dataset({.row_count = 12'000, .numeric_count = 10, .has_ties = true});
  const Columns columns = make_binned_columns(data);
  Random random(1, "gradients");
  const std::vector<PackedGradient> gradients = make_random_gradients(data.get_row_count(), random);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  trees::HistogramBuilder builder(columns);
  trees::Histogram parent(builder.get_bin_count());
  trees::Histogram child(builder.get_bin_count());
  run_with_exact_threads(3, [&] {
    builder.build_histogram({nullptr, rows.size(), gradients.data()}, parent, nullptr);
    builder.build_histogram({&rows[1000], rows.size() - 1000, gradients.data()}, child, &parent);
  });
  expect_matching_histogram(child, builder, columns, Rows(rows).subspan(1000), gradients);
  expect_matching_histogram(parent, builder, columns, Rows(rows).first(1000), gradients);
}

double find_max_score_exhaustively(std::span<const PackedGradient> histogram,
                                   const trees::SplitConstraints& constraints) {
  const auto is_valid = [&](const PackedGradient& side) {
    return quantization.unpack_statistics(side).row_count >= constraints.min_rows &&
           quantization.unpack_statistics(side).weight >= constraints.min_weight;
  };
  double max_score = -1;
  for (std::size_t bins = 1; bins < histogram.size(); ++bins) {
    for (PackedGradient left : {PackedGradient{}, histogram.back()}) {
      left += sum_gradients(histogram.first(bins));
      const PackedGradient right = sum_gradients(histogram) - left;
      if (is_valid(left) && is_valid(right))
        max_score = std::max(
            max_score, compute_leaf_score(left, constraints.l2) + compute_leaf_score(right, constraints.l2));
    }
  }
  return max_score;
}

TEST(Histograms, GradientsAreRoundedToTheNearestQuantizationStep) {
  // One gradient is most of the total, and so takes all 52 bits. Others lie midway between two quantization
  // steps.
  for (const double sign : {-1, 1}) {
    const std::vector<double> targets = {sign * 0.875, 0x1.8p-52, -0x1.4p-51, 0,    0x1p-54, -0.01,
                                         0.03,         -1e-9,     1e-9,       0.02, -0.02};
    const objectives::DerivativeSums sums{.absolute_gradient = 0.955, .hessian = 11};
    for_each_vector_target([&] {
      std::vector<PackedGradient> gradients(targets.size());
      const trees::GradientQuantization scale = trees::choose_quantization(sums, targets.size());
      const PackedGradient total = trees::pack_gradients({targets, {}, sums}, scale, gradients);
      ASSERT_EQ(scale.gradient_step, 0x1p-52);
      for (std::size_t row = 0; row < targets.size(); ++row) {
        EXPECT_EQ(gradients[row].gradient, std::llrint(targets[row] * 0x1p52));
        EXPECT_EQ(scale.unpack_statistics(gradients[row]).weight, 1);
      }
      EXPECT_EQ(total.gradient, sum_gradients(gradients).gradient);
    });
  }
}

TEST(Histograms, MaxSplitScoreMatchesExhaustiveSearch) {
  Random random(1, "bins");
  for (const std::size_t bins : {1, 2, 3, 9, 10, 15, 20, 256}) {
    for (const std::size_t rows : {20, 21, 60, 3000}) {
      std::vector<PackedGradient> histogram = make_random_histogram(bins, rows, random);
      if (random.draw_below(2) == 0 && bins < 256) histogram.emplace_back();
      const NodeStatistics node = quantization.unpack_statistics(sum_gradients(histogram));
      for (const trees::SplitConstraints constraints :
           {trees::SplitConstraints{1, 1e-3, 0}, {10, 1e-3, 2}, {1, 0.45 * node.weight, 0}}) {
        const double expected = find_max_score_exhaustively(histogram, constraints);
        for_each_vector_target([&] {
          EXPECT_NEAR(trees::find_max_split_score(histogram, quantization,
                                                  {node, node.sum * node.sum, constraints, 0}),
                      expected, 1e-13 * std::abs(expected));
        });
      }
    }
  }
}

TEST(Histograms, CategoricalBoundScoresOneLeafPerLevelAndOneForOtherRows) {
  Random random(1, "levels");
  for (const std::size_t bins : {1, 2, 9, 12, 256}) {
    const std::vector<PackedGradient> histogram = make_random_histogram(bins, 10 * bins, random);
    const std::span levels = std::span(histogram).first(bins - 1);
    trees::CategoricalScoreBound expected;
    PackedGradient other_rows = sum_gradients(histogram);
    for (const PackedGradient& level : levels) {
      if (quantization.unpack_statistics(level).row_count < 10) continue;
      ++expected.level_count;
      expected.score += compute_leaf_score(level);
      other_rows = other_rows - level;
    }
    expected.score += compute_leaf_score(other_rows);
    for_each_vector_target([&] {
      const trees::CategoricalScoreBound bound = trees::compute_categorical_bound(
          levels, quantization, 10, quantization.unpack_statistics(sum_gradients(histogram)));
      EXPECT_EQ(bound.level_count, expected.level_count);
      EXPECT_NEAR(bound.score, expected.score, 1e-12 * expected.score);
    });
  }
}

trees::NodeSplit search_every_category(const Columns& columns, Rows rows,
                                       std::span<const PackedGradient> gradients,
                                       const trees::SplitConstraints& constraints) {
  const NodeStatistics node = quantization.unpack_statistics(sum_gradients(gradients));
  trees::SplitEvaluator evaluator(node, node.sum * node.sum, constraints, 0);
  evaluator.require_positive_gain();
  trees::NodeSplit best;
  trees::FeatureHistogram histogram;
  for (std::uint32_t column = 0; column < columns.get_column_count(); ++column) {
    const std::vector<PackedGradient> bins = build_reference_histogram(columns, column, rows, gradients);
    histogram.reset(bins.size());
    for (std::uint32_t bin = 0; bin + 1 < bins.size(); ++bin) {
      if (quantization.unpack_statistics(bins[bin]).row_count >= constraints.min_rows)
        histogram.append_bin(bin, quantization.unpack_statistics(bins[bin]));
    }
    trees::search_categorical_split(
        histogram,
        {column, histogram.get_occupied_bins(), trees::categorical_smoothing, quantization.null_gain},
        trees::ScalarAccumulator(node.sum), evaluator, best);
  }
  return best;
}

TEST(Histograms, PruningByTheCategoricalBoundKeepsTheBestSplit) {
  const Dataset data =
      make_random_dataset({.row_count = 3000, .numeric_count = 0, .level_counts = {6, 40, 600, 3, 12, 100}});
  const Columns columns = make_binned_columns(data);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  trees::HistogramBuilder builder(columns);
  Random random(1, "gradients");
  for (std::size_t trial = 0; trial < 80; ++trial) {
    // Each column in turn has a signal, whose strength increases from zero.
    std::vector<PackedGradient> gradients = make_random_gradients(data.get_row_count(), random);
    const std::uint8_t* const feature_values = columns.get_column(trial % columns.get_column_count());
    for (const Row row : rows)
      gradients[row].gradient += static_cast<std::int64_t>(feature_values[row] % 2 * trial << 23);
    const trees::SplitConstraints constraints{.min_rows = 4, .min_weight = 1e-3, .l2 = trial % 3 * 2.0};
    const trees::NodeSplit expected = search_every_category(columns, rows, gradients, constraints);
    for_each_vector_target([&] {
      const trees::NodeSplit node_split =
          trees::HistogramSplitter(columns, builder, {.min_leaf_rows = 4, .l2 = constraints.l2})
              .find_best_split({rows.data(), rows.size(), gradients.data()}, quantization,
                               quantization.unpack_statistics(sum_gradients(gradients)), random);
      EXPECT_EQ(node_split.rule.feature, expected.rule.feature);
      EXPECT_EQ(node_split.rule.levels, expected.rule.levels);
      EXPECT_EQ(node_split.gain, expected.gain);
    });
  }
}

}  // namespace
}  // namespace foldwise::testing
