#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "foldwise/options.h"
#include "learners/neighbors/search.h"
#include "learners/neighbors/unique_points.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "support/learner_checks.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

using neighbors::Neighbor;

// Fits on all rows but the last, and predicts that.
std::vector<double> predict_last_row(std::string_view spec, const Dataset& data) {
  const LearnerTestCase trial{ModelSpec(spec)};
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const auto model = trial.learner->fit(data, Rows(rows).first(rows.size() - 1), trial.candidates[0], {});
  return predict_rows(*model, data.inputs, Rows(rows).last(1), data.schema.get_output_count());
}

// Uses the dense one-hot encoding.
std::vector<std::uint32_t> find_nearest_brute_force(const Matrix& dense, std::size_t points,
                                                    std::size_t query, neighbors::NeighborOptions options) {
  std::vector<double> distances(points, 0.0);
  for (std::size_t point = 0; point < points; ++point) {
    for (std::size_t column = 0; column < dense.get_column_count(); ++column)
      distances[point] += std::pow(dense(point, column) - dense(query, column), 2);
  }
  std::vector<double> sorted = distances;
  std::ranges::nth_element(sorted, sorted.begin() + options.neighbor_count - 1);
  std::vector<std::uint32_t> nearest = make_indices(points);
  std::erase_if(nearest, [&](Row point) {
    return distances[point] > options.ties.get_tie_limit(sorted[options.neighbor_count - 1]);
  });
  return nearest;
}

// The last 21 rows are the queries.
void expect_exact_searches(const Dataset& data, Scaling scaling, std::size_t count) {
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const Rows training = Rows(rows).first(rows.size() - 21);
  const Encoder encoder = Encoder::fit(data, training, scaling);
  const EncodedFeatures points = encoder.encode(data.inputs, training);
  const EncodedFeatures queries = encoder.encode(data.inputs, Rows(rows).last(21));
  Matrix dense(rows.size(), encoder.width);
  encoder.encode_dense(data.inputs, rows, dense);
  const neighbors::NeighborOptions options{count, neighbors::TieTolerance(encoder)};
  std::vector<std::vector<std::uint32_t>> expected;
  for (std::size_t query = training.size(); query < rows.size(); ++query)
    expected.push_back(find_nearest_brute_force(dense, training.size(), query, options));
  for_each_vector_target([&] {
    for (const auto make : {neighbors::make_byte_scan, neighbors::make_filtered_scan,
                            neighbors::make_product_scan, neighbors::make_kd_tree}) {
      std::size_t result_count = 0;
      make(points, options)
          ->find_neighbors(queries, [&](std::size_t query, std::span<const Neighbor> nearest) {
            EXPECT_TRUE(std::ranges::is_sorted(nearest, {}, &Neighbor::distance));
            std::vector<std::uint32_t> found;
            for (const Neighbor& neighbor : nearest) found.push_back(neighbor.point);
            std::ranges::sort(found);
            EXPECT_EQ(found, expected[query]);
            ++result_count;
          });
      EXPECT_EQ(result_count, 21U);
    }
  });
}

Dataset generate_dataset(std::size_t rows, auto generate_value) {
  Random random(1, "cells");
  std::vector<std::vector<double>> values;
  values.reserve(rows);
  for (std::size_t row = 0; row < rows; ++row)
    values.push_back({generate_value(row, random), generate_value(row, random), generate_value(row, random)});
  return make_numeric_dataset(values, std::vector<double>(rows, 0.0));
}

TEST(NeighborSearch, FindsExactlyTheNearestWithNumericAndCategoricalFeatures) {
  for (const std::size_t count : {1, 7, 90}) {
    expect_exact_searches(make_random_dataset({.row_count = 700, .numeric_count = 11}), Scaling::standard,
                          count);
    expect_exact_searches(
        make_random_dataset(
            {.row_count = 500, .numeric_count = 2, .level_counts = {3, 400}, .has_ties = true}),
        Scaling::standard, count);
    expect_exact_searches(make_random_dataset({.row_count = 300, .numeric_count = 0, .level_counts = {4, 5}}),
                          Scaling::none, count);
  }
}

TEST(NeighborSearch, IsExactWhereTheFirstPointsSeenAreAllTheNearest) {
  // The 640 points are visited in steps of 397, so the first panel holds every point near the queries.
  std::vector<double> centers(661, 50.0);
  for (std::size_t slot = 0; slot < 64; ++slot) centers[slot * 397 % 640] = 0;
  std::fill(centers.begin() + 640, centers.end(), 0.0);
  const auto generate_periodic = [&](std::size_t row, Random& random) {
    return centers[row] + random.draw_normal();
  };
  for (const std::size_t count : {40, 70})
    expect_exact_searches(generate_dataset(661, generate_periodic), Scaling::none, count);
}

TEST(NeighborSearch, IsExactOnASortedTable) {
  const auto generate_increasing = [](std::size_t row, Random& random) {
    return row % 3000 + random.draw_normal();
  };
  expect_exact_searches(generate_dataset(3021, generate_increasing), Scaling::standard, 30);
}

TEST(NeighborSearch, IsExactForQueriesOutsideTheRangeOfThePoints) {
  const auto generate_spreading = [](std::size_t row, Random& random) {
    return (row < 2500 ? 1 : row - 2499.0) * random.draw_normal();
  };
  expect_exact_searches(generate_dataset(2521, generate_spreading), Scaling::none, 10);
}

TEST(NeighborSearch, IsExactWhereMostPointsShareOneCellOfTheByteGrid) {
  const auto generate_concentrated = [](std::size_t row, Random& random) {
    return (row % 5 == 0 ? 1 : 1e-4) * random.draw_normal();
  };
  expect_exact_searches(generate_dataset(1021, generate_concentrated), Scaling::none, 3);
}

TEST(NeighborSearch, IsExactAtTheCornersOfTheByteGrid) {
  // Two columns at their extremes give the largest sum of two products.
  const auto generate_corners = [](std::size_t, Random& random) {
    return (random.draw_below(2) == 0 ? -1 : 1) + 0.02 * random.draw_normal();
  };
  expect_exact_searches(generate_dataset(621, generate_corners), Scaling::none, 5);
}

TEST(NeighborSearch, ProductScanIsExactOverSeveralBatchesAndColumnSlices) {
  const Dataset data = make_random_dataset({.row_count = 70, .numeric_count = 800});
  const Encoder encoder = Encoder::fit(data, make_indices(70), Scaling::standard);
  const EncodedFeatures points = encoder.encode(data.inputs, make_indices(70));
  const neighbors::NeighborOptions options{3, neighbors::TieTolerance(encoder)};
  std::size_t result_count = 0;
  neighbors::make_product_scan(points, options)
      ->find_neighbors(points, [&](std::size_t query, std::span<const Neighbor> nearest) {
        std::vector<Neighbor> expected(70);
        for (Row point = 0; point < 70; ++point) expected[point].point = point;
        neighbors::rerank_candidates(neighbors::get_point(points, query), points, options, expected);
        EXPECT_TRUE(std::ranges::equal(nearest, expected, {}, &Neighbor::point, &Neighbor::point));
        ++result_count;
      });
  EXPECT_EQ(result_count, 70U);
}

TEST(NeighborSearch, SortsListsOfAnyLengthAmongAnyNumberOfColumns) {
  for (const std::size_t numbers : {1, 7, 8, 9, 16}) {
    const Dataset data = make_random_dataset({.row_count = 321, .numeric_count = numbers, .has_ties = true});
    for (const std::size_t count : {64, 256, 300}) expect_exact_searches(data, Scaling::standard, count);
  }
}

TEST(NeighborSearch, SeparatesPointsThatSinglePrecisionCannot) {
  const auto generate_clustered = [](std::size_t row, Random& random) {
    return (row % 3) * 1e4 + 1e-4 * random.draw_normal();
  };
  expect_exact_searches(generate_dataset(400, generate_clustered), Scaling::none, 5);
}

TEST(NeighborSearch, SeparatesPointsThatSixteenBitsCannot) {
  // The points lie on a sphere round the queries, but for a part in a million.
  for (const std::size_t columns : {2, 5, 100}) {
    Random random(1, "sphere");
    std::vector<std::vector<double>> values(421, std::vector<double>(columns));
    for (std::size_t row = 0; row < values.size(); ++row) {
      double norm = 0;
      for (double& value : values[row]) norm += std::pow(value = random.draw_normal(), 2);
      const double radius = (row < 400 ? 1 : 0) + 1e-6 * random.draw_normal();
      for (double& value : values[row]) value *= radius / std::sqrt(norm);
    }
    for (const std::size_t count : {1, 20})
      expect_exact_searches(make_numeric_dataset(values, std::vector<double>(421, 0.0)), Scaling::none,
                            count);
  }
}

TEST(NeighborSearch, IsExactAmongPointsOfEveryLength) {
  const auto generate_wide_range = [](std::size_t, Random& random) {
    return std::exp(5 * random.draw_normal()) * random.draw_normal();
  };
  for (const std::size_t count : {1, 30})
    expect_exact_searches(generate_dataset(1000, generate_wide_range), Scaling::none, count);
}

TEST(NeighborSearch, IsExactBeyondTheRangeOfSinglePrecision) {
  for (const double size : {1e-60, 1e60}) {
    expect_exact_searches(
        generate_dataset(200, [&](std::size_t, Random& random) { return size * random.draw_normal(); }),
        Scaling::none, 5);
  }
  const auto generate_outliers = [](std::size_t row, Random& random) {
    return (row % 95 == 0 ? 1e30 : 1) * random.draw_normal();
  };
  expect_exact_searches(generate_dataset(200, generate_outliers), Scaling::none, 5);
  const auto generate_far_queries = [](std::size_t row, Random& random) {
    return (row > 190 ? 1e40 : 1) * random.draw_normal();
  };
  expect_exact_searches(generate_dataset(200, generate_far_queries), Scaling::none, 5);
}

TEST(NeighborSearch, IsExactWhereDifferencesOverflow) {
  const auto generate_extremes = [](std::size_t row, Random& random) {
    return (row % 7 == 0 ? 1e308 : -1e308) * (1 + 0.01 * random.draw_normal());
  };
  expect_exact_searches(generate_dataset(200, generate_extremes), Scaling::none, 5);
}

TEST(Knn, NeighboursTiedAtTheKthDistanceShareTheRemainingVotes) {
  const Dataset data =
      make_numeric_dataset({{0.21}, {0.1}, {0.3}, {0.3}, {0.9}, {0.2}}, {10, 1, 2, 6, 100, 0});
  EXPECT_NEAR(predict_last_row("knn:n_neighbors=2", data)[0], (10 + (1 + 2 + 6) / 3.0) / 2, 1e-12);
}

TEST(Knn, WeightsMultiplyVotesWhileKCountsRows) {
  Dataset data = make_numeric_dataset({{1}, {2}, {3}, {0}}, {10, 20, 90, 0});
  data.weights = {3, 1, 50, 1};
  EXPECT_NEAR(predict_last_row("knn:n_neighbors=2", data)[0], (3 * 10 + 20) / 4.0, 1e-12);
  EXPECT_NEAR(predict_last_row("knn:n_neighbors=2:weights=distance", data)[0], (3 * 10 + 20 / 2.0) / 3.5,
              1e-12);
}

TEST(Knn, ByDistanceOnlyEqualRowsVoteIfThereAreAny) {
  const Dataset data = make_numeric_dataset({{1}, {1}, {2}, {3}, {1}}, {0, 2, 1, 1, 0}, 3);
  EXPECT_EQ(predict_last_row("knn:n_neighbors=4:weights=distance", data), (std::vector{0.5, 0.0, 0.5}));
}

TEST(Knn, NoProbabilityDependsOnTheOrderOfRows) {
  for (const std::size_t classes : {2, 3}) {
    const Dataset data = make_random_dataset({.row_count = 150,
                                              .numeric_count = 3,
                                              .level_counts = {3},
                                              .class_count = classes,
                                              .has_ties = true});
    const std::vector<Row> rows = make_indices(data.get_row_count());
    std::vector<Row> order = make_indices(100);
    Random(1, "order").shuffle(order);
    const LearnerTestCase trial{ModelSpec("knn:n_neighbors=1..12")};
    for (const Params& params : trial.candidates) {
      const auto fit_and_predict = [&](const Dataset& training) {
        const auto model = trial.learner->fit(training, Rows(rows).first(100), params, {});
        return predict_rows(*model, data.inputs, rows, data.schema.get_output_count());
      };
      EXPECT_EQ(fit_and_predict(data), fit_and_predict(data.select_rows(order)));
    }
  }
}

TEST(Knn, MoreNeighboursThanRowsFailsThatCandidateAlone) {
  const Dataset data = make_random_dataset({.row_count = 12});
  const SplitPlan plan = make_modulo_folds_plan(12, 3);
  const LearnerTestCase trial{ModelSpec("knn:n_neighbors=8,9")};
  PredictionStore store(1);
  trial.learner->make_sweep(data, plan, {})->run({trial.candidates, make_indices<std::size_t>(3), &store});
  EXPECT_FALSE(store.get_failures().contains(0));
  EXPECT_NEAR(store.gather_predictions(0, plan)[0][0],
              compute_target_moments(data, plan.get_training_rows(0)).mean, 1e-12);
  EXPECT_EQ(store.get_failures().at(1), "n_neighbors is 9, but a training set has only 8 rows");
}

TEST(Knn, DuplicateRowsAreStoredOnce) {
  const Dataset data = make_random_dataset({.row_count = 20000, .numeric_count = 0, .level_counts = {3}});
  const LearnerTestCase trial{ModelSpec("knn:n_neighbors=5")};
  const auto model = trial.learner->fit(data, make_indices(data.get_row_count()), trial.candidates[0], {});
  EXPECT_EQ(model->to_record().get_child("points").get_number("count"), 3);
}

TEST(Knn, LongRowsAreDuplicatesOnlyIfEveryValueIsEqual) {
  std::vector<std::vector<double>> values(5, std::vector<double>(600, 1.0));
  values[1].back() = 2;
  values[2].front() = values[3].front() = 3;
  const Dataset data = make_numeric_dataset(values, std::vector<double>(5, 0.0));
  EXPECT_EQ(neighbors::find_unique_points(data, make_indices(5)).point_indices,
            (std::vector<std::uint32_t>{0, 1, 2, 2, 0}));
}

TEST(Knn, LeaveOneOutMatchesRefitsThatScaleAndImputeOnTheirOwn) {
  const LearnerTestCase trial{ModelSpec("knn:n_neighbors=1,4,9:weights=uniform,distance")};
  for (const DatasetShape& shape : std::vector<DatasetShape>{
           {.row_count = 120,
            .numeric_count = 6,
            .level_counts = {4, 90},
            .missing_fraction = 0.2,
            .has_weights = true},
           {.row_count = 120,
            .numeric_count = 4,
            .class_count = 3,
            .missing_fraction = 0.1,
            .has_ties = true,
            .has_constant_columns = true},
           {.row_count = 90, .numeric_count = 1, .class_count = 2, .has_weights = true, .has_ties = true},
           {.row_count = 40, .numeric_count = 60, .missing_fraction = 0.6}}) {
    expect_sweep_matches_refits(trial, make_random_dataset(shape), make_loo_test_plan(shape.row_count));
  }
}

TEST(Knn, LeaveOneOutMatchesRefitsWhenOneRowSetsTheScale) {
  const auto generate_heavy_tailed = [](std::size_t, Random& random) {
    return std::pow(random.draw_normal(), -3);
  };
  Dataset data = generate_dataset(80, generate_heavy_tailed);
  std::iota(data.target.begin(), data.target.end(), 0.0);
  data.weights.assign(80, 1.0);
  data.weights[3] = 1e9;
  expect_sweep_matches_refits(ModelSpec("knn:n_neighbors=1,3:weights=uniform,distance"), data,
                              make_loo_test_plan(80));
}

TEST(Knn, ADamagedModelIsRejected) {
  const Dataset data = make_random_dataset({.row_count = 20, .class_count = 3});
  const LearnerTestCase trial{ModelSpec("knn:n_neighbors=5")};
  const Record stored = trial.learner->fit(data, make_indices(20), trial.candidates[0], {})->to_record();
  const auto load_model = [&](const Record& record) { return trial.learner->load(record, data.schema); };
  EXPECT_THROW(load_model(Record(stored).set("n_neighbors", 21.0)), InputError);
  const Record votes = Record(stored.get_child("ballots")).set("outputs", std::vector<double>(20, 3.0));
  EXPECT_THROW(load_model(Record(stored).set("ballots", votes)), InputError);
}

}  // namespace
}  // namespace foldwise::testing
