// Ridge on tables with more columns than rows: each algorithm against separate refits.
#include <gtest/gtest.h>

#include "learners/prediction_store.h"
#include "linear_support.h"
#include "support/learner_checks.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

const char* const grid = "ridge:alpha=0.1,30,2000,1e6";
const char* const one_alpha = "ridge:alpha=1";
const char* const by_lanczos = "dual form, by Lanczos";

std::string get_algorithm_name(const LearnerTestCase& trial, const Dataset& data, const SplitPlan& plan) {
  PredictionStore sink(1);
  std::string algorithm;
  run_with_threads(0, [&] {
    const auto sweep = trial.learner->make_sweep(data, plan, trial.context);
    sweep->run({trial.candidates, make_indices<std::size_t>(plan.get_split_count()), &sink});
    algorithm = sweep->get_algorithm_name();
  });
  return algorithm;
}

void expect_algorithm_and_refits(const std::string& algorithm, const LearnerTestCase& trial,
                                 const Dataset& data, const SplitPlan& plan) {
  EXPECT_EQ(get_algorithm_name(trial, data, plan), algorithm);
  expect_sweep_matches_refits(trial, data, plan);
}

// No dimension is a multiple of the tile size. Very unequal weights would slow Lanczos until it was
// abandoned.
Dataset make_irregular_dataset() {
  Dataset data = make_random_dataset({.row_count = 201,
                                      .numeric_count = 2411,
                                      .level_counts = {3, 40},
                                      .missing_fraction = 0.01,
                                      .has_weights = true,
                                      .has_constant_columns = true});
  for (double& weight : data.weights) weight = 3 + weight / 4;
  return data;
}

TEST(WideRidge, LanczosFollowsEachSplitsScalingAndImputing) {
  const Dataset data = make_irregular_dataset();
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 19);
  expect_algorithm_and_refits(by_lanczos, LearnerTestCase(grid), data, plan);
  expect_algorithm_and_refits(
      by_lanczos, LearnerTestCase(one_alpha, Scaling::none),
      make_random_dataset({.row_count = 241, .numeric_count = 4000, .missing_fraction = 0.001}),
      make_modulo_folds_plan(241, 10));
  expect_no_leakage(LearnerTestCase(grid), data, plan);
  expect_thread_invariance(LearnerTestCase(grid), data, plan);
}

TEST(WideRidge, LanczosMatchesRefitsOnEveryVectorTarget) {
  const Dataset data = make_irregular_dataset();
  for_each_vector_target([&] {
    expect_algorithm_and_refits(by_lanczos, LearnerTestCase(one_alpha), data,
                                make_modulo_folds_plan(data.get_row_count(), 10));
  });
}

// Without missing values the last steps run in single precision, whose range these values exceed.
TEST(WideRidge, SinglePrecisionStepsMatchRefitsInAnyUnits) {
  Dataset data = make_random_dataset({.row_count = 81, .numeric_count = 3001});
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 10);
  for (Row row = 0; row < data.get_row_count(); ++row) {
    data.weights.push_back(row % 2 == 0 ? 1e-100 : 1.2e-100);
    for (std::size_t column = 0; column < 3001; ++column) get_numeric_value(data, row, column) *= 1e50;
  }
  const LearnerTestCase trial(one_alpha, Scaling::none);
  get_numeric_value(data, 5, 5) = missing;
  EXPECT_EQ(get_algorithm_name(trial, data, plan), by_lanczos);
  for_each_vector_target([&] { expect_sweep_matches_refits(trial, data, plan); });
}

TEST(WideRidge, LanczosServesLeaveOneOutInBatches) {
  const Dataset data = make_random_dataset({.row_count = 123, .numeric_count = 1700});
  expect_algorithm_and_refits(by_lanczos, LearnerTestCase(one_alpha), data,
                              make_loo_test_plan(data.get_row_count()));
}

TEST(WideRidge, AnOutlierCausesNoPrecisionLoss) {
  const Dataset data = make_irregular_dataset();
  // In the first split, whose centre the others share, row 0 is held out and row 1 is not.
  for (const Row row : {0, 1}) {
    get_numeric_value(data, row, 5 + row) = 1e9;
    expect_sweep_matches_refits(LearnerTestCase(one_alpha), data,
                                make_modulo_folds_plan(data.get_row_count(), 10));
  }
}

TEST(WideRidge, CorrelatedColumnsAreSolvedFromTheirProducts) {
  const Dataset data = make_random_dataset({.row_count = 150, .numeric_count = 1500});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    for (std::size_t column = 100; column < 1500; ++column)
      get_numeric_value(data, row, column) = get_numeric_value(data, row, column % (1 + column / 15)) +
                                             0.01 * get_numeric_value(data, row, column);
  }
  expect_algorithm_and_refits("dual form", LearnerTestCase(grid), data,
                              make_modulo_folds_plan(data.get_row_count(), 10));
}

TEST(WideRidge, ProductsMatchRefitsOnEveryPlan) {
  const Dataset data = make_random_dataset({.row_count = 30,
                                            .numeric_count = 150,
                                            .level_counts = {3, 20},
                                            .missing_fraction = 0.1,
                                            .has_weights = true,
                                            .has_constant_columns = true});
  for (const Scaling scaling : {Scaling::standard, Scaling::none})
    expect_sweep_matches_on_all_plans(LearnerTestCase("ridge:alpha=0,0.1,30,2000", scaling), data);
}

TEST(WideRidge, UnscaledSplitsShareOneProductOfTheRows) {
  const LearnerTestCase trial("ridge:alpha=0,0.1,30,2000", Scaling::none);
  for (const std::size_t rows : {24, 66}) {
    const Dataset data = make_random_dataset({.row_count = rows,
                                              .numeric_count = 200,
                                              .level_counts = {3, 20},
                                              .has_weights = true,
                                              .has_constant_columns = true});
    EXPECT_EQ(get_algorithm_name(trial, data, make_loo_test_plan(rows)),
              "one product of the rows, then leave-one-out from one fit");
    expect_sweep_matches_on_all_plans(trial, data);
    expect_no_leakage(trial, data, make_modulo_folds_plan(rows, 4));
  }
}

TEST(WideRidge, AMissingValueOrOutlierDisablesSharedCoordinates) {
  for (const Row row : {0, 7}) {
    for (const double value : {missing, 1e9}) {
      const Dataset data = make_random_dataset({.row_count = 24, .numeric_count = 200});
      get_numeric_value(data, row, 3) = value;
      expect_algorithm_and_refits("dual form", LearnerTestCase(grid, Scaling::none), data,
                                  make_modulo_folds_plan(data.get_row_count(), 4));
    }
  }
}

TEST(WideRidge, AConstantTargetAndRepeatedRowsMatchRefits) {
  std::vector<Row> rows = make_indices(201);
  rows.insert(rows.end(), {0, 1, 2});
  Dataset data = make_irregular_dataset().select_rows(rows);
  data.target.back() += 1;
  expect_sweep_matches_refits(LearnerTestCase("ridge:alpha=0.1,30"), data,
                              make_modulo_folds_plan(data.get_row_count(), 10));
  std::ranges::fill(data.target, 0.1);
  expect_sweep_matches_refits(LearnerTestCase(one_alpha), data,
                              make_modulo_folds_plan(data.get_row_count(), 10));
}

}  // namespace
}  // namespace foldwise::testing
