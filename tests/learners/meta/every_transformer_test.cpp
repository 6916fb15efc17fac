// The checks of every learner, behind feature selection and behind lag features.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "learners/meta/lags/lag_encoder.h"
#include "learners/meta/lags/lag_learner.h"
#include "learners/meta/subset/subset_learner.h"
#include "split/time_plan.h"
#include "support/learner_checks.h"
#include "support/sparse_datasets.h"

namespace foldwise::testing {
namespace {

struct WrappedCase {
  std::string learner;
  std::size_t class_count = 0;
};

void PrintTo(const WrappedCase& test_case, std::ostream* out) {
  *out << test_case.learner << "_" << test_case.class_count << "_classes";
}

std::vector<WrappedCase> list_wrapped_cases() {
  std::vector<WrappedCase> cases;
  for (const auto& learner : get_built_in_learners()) {
    const LearnerInfo& info = learner->get_info();
    if (info.is_baseline) continue;
    if (info.supports_regression) cases.push_back({info.name, 0});
    if (info.supports_classification) cases.push_back({info.name, 2 + cases.size() % 2});
  }
  return cases;
}

// Two interleaved series, with a trend. Times 7 and 8 are missing, and time 20 has twice the rows.
Dataset make_series_dataset(std::size_t class_count) {
  Dataset data = make_random_dataset({.row_count = 60,
                                      .numeric_count = 2,
                                      .level_counts = {3},
                                      .class_count = class_count,
                                      .missing_fraction = 0.05,
                                      .has_weights = true});
  std::vector<double> times;
  std::vector<std::int32_t> series;
  for (std::size_t row = 0; row < data.get_row_count(); ++row) {
    const std::size_t index = row / 2;
    times.push_back(index < 7 ? index : index < 19 ? index + 2 : index + 1);
    series.push_back(row % 2);
    if (class_count == 0) data.target[row] += times.back() + 5 * series.back();
  }
  const auto storage =
      std::make_shared<const std::tuple<Inputs, std::vector<double>, std::vector<std::int32_t>>>(
          data.inputs, std::move(times), std::move(series));
  data.inputs.times = std::get<1>(*storage);
  data.inputs.series = std::get<2>(*storage);
  data.inputs.owner = storage;
  data.schema.time = "time";
  data.schema.series = {.name = "series", .levels = {"a", "b"}};
  return data;
}

LagLayout make_test_layout(const Schema& schema, double min_lead = 1) {
  LagLayout layout{.step = 1, .min_lead = min_lead, .max_lead = min_lead + 2, .supported_lead = 10};
  layout.features = list_lag_features(layout, std::vector{4.0}, schema.get_output_count());
  return layout;
}

class EveryTransformer : public ::testing::TestWithParam<WrappedCase> {
 protected:
  // The first value of each default axis, and few rounds or trees.
  static ParameterGrid make_small_grid(const Learner& learner, const Dataset& data) {
    ParameterGrid grid = learner.make_default_grid(data, {});
    for (GridAxis& axis : grid) axis.values.resize(1);
    for (const Parameter& parameter : learner.get_info().parameters) {
      if (parameter.name != "n_estimators") continue;
      std::erase_if(grid, [&](const GridAxis& axis) { return axis.name == parameter.name; });
      grid.push_back({parameter.name, {3.0}});
    }
    return grid;
  }
};

TEST_P(EveryTransformer, FeatureSelectionMatchesRefitsAndDoesNotLeak) {
  const Dataset data = make_random_dataset({.row_count = 48,
                                            .numeric_count = 5,
                                            .level_counts = {3, 5},
                                            .class_count = GetParam().class_count,
                                            .missing_fraction = 0.08,
                                            .has_weights = true,
                                            .has_constant_columns = true});
  const auto learner = make_subset_learner(find_learner(GetParam().learner));
  ParameterGrid grid = make_small_grid(*learner, data);
  grid.push_back({"n_features", {2.0, 7.0, 9.0}});
  const LearnerTestCase test_case(ModelSpec(learner, grid));
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
  expect_sweep_matches_refits(test_case, data, plan);
  expect_no_leakage(test_case, data, plan);
  expect_thread_invariance(test_case, data, plan);
  expect_model_round_trip(test_case, data);
}

TEST_P(EveryTransformer, LagsMatchRefitsAndDoNotLeak) {
  const Dataset data = make_series_dataset(GetParam().class_count);
  const auto learner =
      make_lag_learner(find_learner(GetParam().learner), make_shared_lags(make_test_layout(data.schema)));
  const LearnerTestCase test_case(ModelSpec(learner, make_small_grid(*learner, data)));
  for (const double window : {0, 16}) {
    const SplitPlan plan =
        make_time_plan(data.inputs.times, {.split_count = 3, .horizon = {3}, .window = {window}});
    expect_sweep_matches_refits(test_case, data, plan);
    expect_no_leakage(test_case, data, plan);
    if (window == 0) expect_thread_invariance(test_case, data, plan);
  }
  expect_model_round_trip(test_case, data);
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, EveryTransformer, ::testing::ValuesIn(list_wrapped_cases()),
                         ::testing::PrintToStringParamName());

TEST(FeatureSelection, EachRankingMatchesRefitsAndDoesNotLeakOnEveryPlan) {
  // Narrow; wider than tall; and with a category that is ranked by its cross-fitted means.
  for (const DatasetShape& shape :
       {DatasetShape{.row_count = 30, .numeric_count = 4, .level_counts = {3}},
        DatasetShape{.row_count = 24, .numeric_count = 70, .has_weights = true},
        DatasetShape{.row_count = 24, .numeric_count = 3, .level_counts = {300}}}) {
    const Dataset data = make_random_dataset(shape);
    for (const char* spec : {"ridge:n_features=1,3", "knn:n_features=1,3:n_neighbors=2"}) {
      for (const auto& [name, plan] : make_all_plan_kinds(data.get_row_count())) {
        SCOPED_TRACE(name + " " + spec);
        expect_sweep_matches_refits(ModelSpec(spec), data, plan);
        expect_no_leakage(ModelSpec(spec), data, plan);
      }
    }
  }
}

TEST(LagFeatures, CarrySparseFeaturesToTheInnerLearner) {
  const Dataset data = add_sparse_features(make_series_dataset(0));
  const auto learner =
      make_lag_learner(find_learner("ridge"), make_shared_lags(make_test_layout(data.schema)));
  LearnerTestCase test_case(ModelSpec(learner, {}));
  // Ridge solves sparse features iteratively.
  test_case.tolerance = 1e-4;
  const SplitPlan plan = make_time_plan(data.inputs.times, {.split_count = 2, .horizon = {3}});
  expect_sweep_matches_refits(test_case, data, plan);
  expect_no_leakage(test_case, data, plan);
  expect_model_round_trip(test_case, data);
}

TEST(FeatureSelection, RanksSparseFeaturesWithoutTheHeldOutRows) {
  const Dataset data = add_sparse_features(make_random_dataset({.row_count = 48, .class_count = 2}));
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
  for (const char* spec : {"logistic:n_features=1,3", "tree:n_features=1,3"}) {
    expect_sweep_matches_refits(ModelSpec(spec), data, plan);
    expect_no_leakage(ModelSpec(spec), data, plan);
    expect_model_round_trip(ModelSpec(spec), data);
  }
}

TEST(LagFeatures, MatchRefitsOnPlansThatAreNotByTime) {
  const Dataset data = make_series_dataset(0);
  const auto learner =
      make_lag_learner(find_learner("ridge"), make_shared_lags(make_test_layout(data.schema)));
  const LearnerTestCase test_case(ModelSpec(learner, {}));
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 5);
  expect_sweep_matches_refits(test_case, data, plan);
  expect_no_leakage(test_case, data, plan);
}

TEST(LagFeatures, ATrainingRowReadsNothingWithinTheGapBeforeIt) {
  constexpr double min_lead = 3;
  constexpr double changed_time = 15;
  const Dataset data = make_series_dataset(0);
  Dataset changed = data;
  const std::vector<Row> rows = make_indices(data.get_row_count());
  for (const Row row : rows) changed.target[row] += data.inputs.times[row] >= changed_time ? 1000 : 0;
  const LagLayout layout = make_test_layout(data.schema, min_lead);
  const Matrix before = compute_lag_values(layout, TargetHistory(data, rows), data.inputs, rows);
  const Matrix after = compute_lag_values(layout, TargetHistory(changed, rows), data.inputs, rows);
  for (const Row row : rows) {
    const double time = data.inputs.times[row];
    if (time == 0) {
      EXPECT_TRUE(std::isnan(before(row, 0)));
    } else if (time < changed_time + min_lead) {
      EXPECT_TRUE(std::ranges::equal(before.get_row(row), after.get_row(row))) << time;
    } else if (time >= changed_time + layout.max_lead) {
      EXPECT_NEAR(after(row, 0), before(row, 0) + 1000, 1e-9) << time;
    }
  }
}

TEST(LagFeatures, AForecastRowHasTheValuesOfItsOwnSeries) {
  using enum LagFeature::Kind;
  Dataset data = make_series_dataset(0);
  for (Row row = 0; row < data.get_row_count(); ++row)
    data.target[row] = 100 * (1 + data.inputs.series[row]) + data.inputs.times[row];
  const LagLayout layout{
      .max_lead = 5,
      .features = {
          {lag, 1}, {lag, 2}, {mean, 3}, {seasonal, 1, 4}, {seasonal_mean, 2, 4}, {seasonal_growth, 2, 4}}};
  // Training ends at time 26, and row 57 is series b at time 29.
  const Matrix values =
      compute_lag_values(layout, TargetHistory(data, make_indices(52)), data.inputs, std::vector<Row>{57});
  const std::vector<double> expected = {226, 225, 225, 225, 223, 225 * 225.5 / 221.5, 3};
  for (std::size_t column = 0; column < expected.size(); ++column)
    EXPECT_NEAR(values(0, column), expected[column], 1e-9) << column;
}

}  // namespace
}  // namespace foldwise::testing
