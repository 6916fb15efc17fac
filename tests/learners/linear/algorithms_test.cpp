// Compares the shared sweeps with separate refits, on datasets that are numerically difficult for each
// algorithm.
#include <gtest/gtest.h>

#include "foldwise/options.h"
#include "learners/linear/ridge/leave_one_out.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "linear_support.h"
#include "support/learner_checks.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

void expect_matches_refits(const ModelSpec& spec, const Dataset& data, bool leave_one_out = true) {
  for (const Scaling scaling : {Scaling::standard, Scaling::none}) {
    SCOPED_TRACE(spec.learner->get_info().name + (scaling == Scaling::none ? ", unscaled" : ", scaled"));
    expect_sweep_matches_refits(LearnerTestCase(spec, scaling), data,
                                make_modulo_folds_plan(data.get_row_count(), 4));
    if (leave_one_out)
      expect_sweep_matches_refits(LearnerTestCase(spec, scaling), data,
                                  make_loo_test_plan(data.get_row_count()));
  }
}

const char* const few_alphas = "ridge:alpha=0,0.01,3,1000";

// The number of rows for which closed-form leave-one-out falls back to a separate solve.
std::size_t count_fallback_rows(const ModelSpec& spec, const Dataset& data,
                                Scaling scaling = Scaling::standard) {
  const SplitPlan plan = make_loo_test_plan(data.get_row_count());
  const std::vector<Params> candidates = expand_candidates(spec);
  const std::vector<std::size_t> chosen = make_indices<std::size_t>(candidates.size());
  const std::vector<std::size_t> splits = make_indices<std::size_t>(data.get_row_count());
  PredictionStore store(1);
  const SweepRequest request{candidates, splits, &store};
  const linear::LeaveOneOut solver({data, plan, {.scaling = scaling}}, linear::Design(data.schema));
  return solver.predict_splits(request, chosen, linear::get_parameter_values(request, chosen, "alpha"))
      .size();
}

TEST(RidgeSweep, ManyAlphasFromOneDecompositionMatchRefits) {
  expect_matches_refits(
      "ridge:alpha=1e-4..1e4/30",
      make_random_dataset(
          {.row_count = 90, .level_counts = {2, 4}, .missing_fraction = 0.2, .has_weights = true}),
      false);
}

TEST(RidgeSweep, LeaveOneOutFollowsEachSplitsScalingAndImputing) {
  const Dataset data = make_random_dataset({.row_count = 130,
                                            .numeric_count = 6,
                                            .level_counts = {4},
                                            .missing_fraction = 0.15,
                                            .has_weights = true});
  for_each_vector_target([&] { expect_matches_refits(few_alphas, data); });
  // Only the row of the level that is seen once, and only without a penalty.
  EXPECT_LE(count_fallback_rows(few_alphas, data), 1);
  EXPECT_EQ(count_fallback_rows("ridge:alpha=0.01,3,1000", data), 0);
}

TEST(RidgeSweep, LevelsSeenOnceNeedNoRefit) {
  const Dataset data =
      make_random_dataset({.row_count = 70, .numeric_count = 2, .level_counts = {60}, .has_weights = true});
  expect_matches_refits(few_alphas, data);
  EXPECT_EQ(count_fallback_rows("ridge:alpha=0", data), 0);
}

TEST(RidgeSweep, DependentColumnsMatchRefits) {
  for (const double missing_fraction : {0.0, 0.1}) {
    const Dataset data = make_random_dataset(
        {.row_count = 50, .numeric_count = 5, .level_counts = {6, 3}, .missing_fraction = missing_fraction});
    for (Row row = 0; row < data.get_row_count(); ++row) {
      get_numeric_value(data, row, 1) = 3 * get_numeric_value(data, row, 0);
      get_numeric_value(data, row, 2) = get_level_code(data, row, 0) * get_level_code(data, row, 0);
      get_level_code(data, row, 1) = get_level_code(data, row, 0) / 2;
    }
    expect_matches_refits(few_alphas, data);
    expect_matches_refits("lasso:alpha=0.001,0.1", data);
  }
}

TEST(RidgeSweep, NearlyDependentColumnsMatchRefits) {
  const Dataset data = make_random_dataset({.row_count = 50});
  for (Row row = 0; row < data.get_row_count(); ++row)
    get_numeric_value(data, row, 1) =
        get_numeric_value(data, row, 0) + 1e-6 * get_numeric_value(data, row, 1);
  expect_matches_refits(few_alphas, data);
}

TEST(RidgeSweep, ALevelSeenOnceAmongNearlyDependentColumnsMatchesRefits) {
  const Dataset data = make_random_dataset({.row_count = 22, .level_counts = {4, 6}});
  for (Row row = 0; row < data.get_row_count(); ++row)
    get_numeric_value(data, row, 2) =
        get_numeric_value(data, row, 0) + 1e-5 * get_numeric_value(data, row, 2);
  expect_matches_refits("linear", data);
}

TEST(Ridge, AnUnseenLevelAmongNearlyDependentColumnsGetsTheMeanEffect) {
  const Dataset data = make_random_dataset({.row_count = 35, .level_counts = {4}});
  for (Row row = 0; row < data.get_row_count(); ++row)
    get_numeric_value(data, row, 2) =
        get_numeric_value(data, row, 0) + 1e-10 * get_numeric_value(data, row, 2);
  // Row 3 alone has the last level.
  std::vector<Row> training = make_indices(data.get_row_count());
  std::erase(training, 3);
  const ModelSpec spec = "ridge:alpha=1e-10";
  const auto model = spec.learner->fit(data, training, expand_candidates(spec)[0], {});
  // A penalty makes the levels' effects sum to zero, because the intercept takes any common part for free.
  const double unseen = predict_all(*model, data)[3];
  double sum = 0;
  for (get_level_code(data, 3, 0) = 0; get_level_code(data, 3, 0) < 3; ++get_level_code(data, 3, 0))
    sum += predict_all(*model, data)[3];
  EXPECT_NEAR(unseen, sum / 3, 1e-10);
}

TEST(RidgeSweep, ColumnsOfVeryDifferentScalesMatchRefits) {
  const Dataset data = make_random_dataset({.row_count = 50, .numeric_count = 5});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    get_numeric_value(data, row, 1) *= 1e-7;
    get_numeric_value(data, row, 3) *= 1e12;
  }
  expect_matches_refits(few_alphas, data);
  expect_matches_refits("ridge:alpha=1e-16..1e26/15", data, false);
}

TEST(RidgeSweep, AnOutlierAndAHighWeightRowMatchRefits) {
  Dataset data = make_random_dataset({.row_count = 50, .has_weights = true});
  get_numeric_value(data, 9, 2) = 1e9;
  expect_matches_refits(few_alphas, data);
  get_numeric_value(data, 9, 2) = 1;
  data.weights[20] = 1e5;
  expect_matches_refits(few_alphas, data);
}

TEST(RidgeSweep, AColumnThatOneFoldAloneObservesMatchesRefits) {
  const Dataset data = make_random_dataset({.row_count = 64, .has_weights = true});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    get_numeric_value(data, row, 0) = row % 4 == 0 ? 1e4 + get_numeric_value(data, row, 0) : missing;
    get_numeric_value(data, row, 1) = row == 7 ? 5 : missing;
  }
  expect_matches_refits(few_alphas, data);
}

TEST(RidgeSweep, WideTablesMatchRefits) {
  for (const std::size_t numbers : {30, 80}) {
    const Dataset data = make_random_dataset(
        {.row_count = 20, .numeric_count = numbers, .level_counts = {3}, .has_weights = true});
    expect_matches_refits(few_alphas, data);
    EXPECT_EQ(count_fallback_rows(few_alphas, data, Scaling::none), 0);
    std::vector<Row> with_duplicate = make_indices(data.get_row_count());
    with_duplicate.push_back(4);
    expect_matches_refits(few_alphas, data.select_rows(with_duplicate));
  }
}

TEST(RidgeSweep, SparseLevelsAgreeWithTheDenseLeaveOneOut) {
  const Dataset data = make_random_dataset(
      {.row_count = 90, .numeric_count = 2, .level_counts = {520, 3}, .has_weights = true});
  for (Row row = 0; row < data.get_row_count(); ++row) get_level_code(data, row, 0) %= 30;
  expect_matches_refits(few_alphas, data);
}

TEST(LinearFamily, TablesWithoutAVaryingNumericFeatureMatchRefits) {
  const Dataset only_categories =
      make_random_dataset({.row_count = 30, .numeric_count = 0, .level_counts = {4, 3}});
  const Dataset constant = make_numeric_dataset({{1}, {1}, {1}, {1}, {1}}, {1, 2, 4, 8, 16});
  for (const Dataset& data : {only_categories, constant}) {
    for (const char* const spec : {few_alphas, "elastic_net:alpha=0.01", "polynomial:degree=1,3"})
      expect_matches_refits(spec, data);
  }
  for (const char* const spec : {"lda", "naive_bayes"}) {
    expect_matches_refits(
        spec,
        make_random_dataset({.row_count = 30, .numeric_count = 0, .level_counts = {4}, .class_count = 3}));
    expect_matches_refits(spec, make_numeric_dataset({{1}, {1}, {1}, {1}, {1}}, {0, 1, 0, 0, 0}, 2));
  }
}

TEST(PolynomialSweep, OneBasisServesEveryDegreeAndPlan) {
  const Dataset data =
      make_random_dataset({.row_count = 70, .numeric_count = 2, .level_counts = {3}, .has_weights = true});
  expect_sweep_matches_on_all_plans(LearnerTestCase("polynomial:degree=1..4"), data);
  expect_no_leakage(LearnerTestCase("polynomial:degree=1..4"), data,
                    make_modulo_folds_plan(data.get_row_count(), 4));
  expect_matches_refits("polynomial:degree=2,3:alpha=0,0.5,20", data, false);
}

TEST(PolynomialSweep, APenaltyFollowsEachSplitsScaling) {
  const char* const spec = "polynomial:degree=1,3:alpha=0.01,0.5,3,20";
  const Dataset data =
      make_random_dataset({.row_count = 60, .numeric_count = 2, .level_counts = {3}, .has_weights = true});
  expect_sweep_matches_on_all_plans(LearnerTestCase(spec), data);
  expect_no_leakage(LearnerTestCase(spec), data, make_modulo_folds_plan(data.get_row_count(), 4));
  expect_matches_refits(spec, data);
  expect_matches_refits(spec,
                        make_random_dataset({.row_count = 50, .numeric_count = 2, .missing_fraction = 0.1}));
  expect_matches_refits("polynomial:degree=2:alpha=0.5",
                        make_random_dataset({.row_count = 50, .has_constant_columns = true}));
}

TEST(PolynomialSweep, ImputedRowsFollowEachSplitsMeans) {
  const Dataset data = make_random_dataset(
      {.row_count = 70, .numeric_count = 2, .missing_fraction = 0.1, .has_weights = true});
  expect_matches_refits("polynomial:degree=1..4", data);
  // The mean of all rows is one of the feature's three values, and a split's mean is a fourth.
  for (Row row = 0; row < data.get_row_count(); ++row)
    get_numeric_value(data, row, 0) = row < 60 ? row % 3 : missing;
  Dataset unweighted = data;
  unweighted.weights.clear();
  expect_matches_refits("polynomial:degree=3", unweighted);
}

TEST(PolynomialSweep, FeaturesOfFewValuesMatchRefits) {
  const Dataset data = make_random_dataset({.row_count = 60, .numeric_count = 3});
  for (Row row = 0; row < data.get_row_count(); ++row) {
    get_numeric_value(data, row, 0) = row % 3 == 0 ? 1 : 0;
    get_numeric_value(data, row, 1) = row == 11 ? 2 : static_cast<double>(row % 3 == 1);
  }
  expect_matches_refits("polynomial:degree=1..3:alpha=0,2", data);
}

TEST(PolynomialSweep, AHeldOutOutlierDoesNotDegradeTheBasis) {
  const Dataset data = make_random_dataset({.row_count = 60, .numeric_count = 1});
  get_numeric_value(data, 8, 0) = 300;
  expect_matches_refits("polynomial:degree=1..3:alpha=0,2", data);
}

TEST(LassoSweep, WidePathsMatchRefits) {
  const Dataset data = make_random_dataset(
      {.row_count = 40, .numeric_count = 200, .level_counts = {3}, .missing_fraction = 0.03});
  expect_matches_refits("elastic_net:alpha=0.003..1/6:l1_ratio=0.5,1", data, false);
  expect_thread_invariance(LearnerTestCase("lasso:alpha=0.003..1/6"), data,
                           make_modulo_folds_plan(data.get_row_count(), 4));
}

TEST(LassoSweep, PathsOverManyLevelsMatchRefits) {
  const Dataset data = make_random_dataset(
      {.row_count = 1200, .numeric_count = 2, .level_counts = {520, 5}, .has_weights = true});
  expect_matches_refits("elastic_net:alpha=1e-4..0.1/3:l1_ratio=0.5,1", data, false);
}

}  // namespace
}  // namespace foldwise::testing
