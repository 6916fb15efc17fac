#include "api/curve.h"
#include "foldwise/options.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "api/curve/diagnosis.h"
#include "api/curve/forecast.h"
#include "api/curve/scores.h"
#include "learners/registry.h"
#include "split/time_plan.h"
#include "support/datasets.h"

namespace foldwise {
namespace {

constexpr std::array fractions = {0.2, 0.5, 0.8};

// Sorted by class, with a fifth of the rows in the first.
FoldConstraints make_sorted_constraints(std::size_t row_count) {
  FoldConstraints constraints{.strata = {std::vector<std::uint32_t>(row_count, 1), 2}};
  std::fill_n(constraints.strata.by_row.begin(), row_count / 5, 0);
  return constraints;
}

// Two rows for each time, in no order.
std::vector<double> make_paired_times(std::size_t row_count) {
  std::vector<double> times(row_count);
  for (std::size_t row = 0; row < row_count; ++row) times[row] = row * 7 % (row_count / 2);
  return times;
}

std::set<Row> to_set(Rows rows) { return {rows.begin(), rows.end()}; }

TEST(TrainingSubsets, AreNestedFractionsOfTheTrainingRowsAndHoldOutTheSameRows) {
  const FoldConstraints constraints = make_sorted_constraints(203);
  for (const SplitPlan& plan : {make_kfold_plan(constraints, 5, 2), make_holdout_plan(constraints, 0.3, 1)}) {
    const auto [subset_plan, sources] = make_nested_subsets(plan, constraints, {}, fractions).plans.at(0);
    ASSERT_EQ(sources.size(), plan.get_split_count() * fractions.size());
    std::vector<std::vector<Row>> smaller(plan.get_split_count());
    for (std::size_t split = 0; split < sources.size(); ++split) {
      const auto [size_index, origin] = sources[split];
      const std::vector<Row> rows = subset_plan.get_training_rows(split);
      EXPECT_NEAR(rows.size(), fractions[size_index] * plan.get_training_size(origin), 0.5);
      EXPECT_TRUE(std::ranges::includes(plan.get_training_rows(origin), rows));
      EXPECT_TRUE(std::ranges::includes(rows, smaller[origin]));
      EXPECT_EQ(to_set(subset_plan.get_held_out_rows(split)), to_set(plan.get_held_out_rows(origin)));
      smaller[origin] = rows;
    }
  }
}

TEST(TrainingSubsets, OfAFileSortedByClassAreStratifiedAndFollowTheSeed) {
  FoldConstraints constraints = make_sorted_constraints(500);
  const SplitPlan plan = make_kfold_plan(constraints, 10, 1);
  const SplitPlan subset_plan = make_nested_subsets(plan, constraints, {}, fractions).plans.at(0).plan;
  for (std::size_t split = 0; split < subset_plan.get_split_count(); ++split) {
    const std::vector<Row> rows = subset_plan.get_training_rows(split);
    EXPECT_NEAR(std::ranges::count_if(rows, [](Row row) { return row < 100; }), rows.size() / 5.0, 1);
  }
  ++constraints.seed;
  EXPECT_NE(make_nested_subsets(plan, constraints, {}, fractions).plans.at(0).plan.get_training_rows(0),
            subset_plan.get_training_rows(0));
}

TEST(TrainingSubsets, KeepGroupsWholeAndAreNeverEmpty) {
  FoldConstraints constraints = make_sorted_constraints(60);
  constraints.groups = {make_indices(60), 4};
  for (std::uint32_t& group : constraints.groups.by_row) group %= 4;
  const SplitPlan subset_plan =
      make_nested_subsets(make_leave_one_out_plan(constraints), constraints, {}, std::vector{0.01, 0.6})
          .plans.at(0)
          .plan;
  for (std::size_t split = 0; split < subset_plan.get_split_count(); ++split) {
    const std::vector<Row> rows = subset_plan.get_training_rows(split);
    EXPECT_EQ(rows.size(), split < 4 ? 15U : 30U);
    EXPECT_EQ(to_set(gather_elements(constraints.groups.by_row, rows)).size() * 15, rows.size());
  }
}

TEST(TrainingSubsets, OfATimePlanAreTheLatestRowsAndNeverDivideATimestamp) {
  const std::vector<double> times = make_paired_times(200);
  const SplitPlan plan = make_time_plan(times, {.split_count = 3});
  const auto [subset_plan, sources] =
      make_nested_subsets(plan, make_sorted_constraints(200), times, fractions).plans.at(0);
  for (std::size_t split = 0; split < sources.size(); ++split) {
    const std::vector<Row> rows = subset_plan.get_training_rows(split);
    std::vector<Row> latest = plan.get_training_rows(sources[split].split);
    EXPECT_NEAR(rows.size(), fractions[sources[split].size_index] * latest.size(), 1);
    std::erase_if(latest, [&, start = std::ranges::min(gather_elements(times, rows))](Row row) {
      return times[row] < start;
    });
    EXPECT_EQ(rows, latest);
  }
}

TEST(TrainingSubsets, OfLeaveOneOutHoldOutEveryRowOnceAtEachSize) {
  const FoldConstraints constraints = make_sorted_constraints(41);
  std::vector<std::vector<int>> held_out(fractions.size(), std::vector(41, 0));
  for (const auto& [plan, sources] :
       make_nested_subsets(make_leave_one_out_plan(constraints), constraints, {}, fractions).plans) {
    for (std::size_t split = 0; split < sources.size(); ++split) {
      EXPECT_NEAR(plan.get_training_size(split), fractions[sources[split].size_index] * 40, 1);
      for (const Row row : plan.get_held_out_rows(split)) ++held_out[sources[split].size_index][row];
    }
  }
  EXPECT_THAT(held_out, ::testing::Each(::testing::Each(1)));
}

// Rows and their predictions, scored together.
struct PooledPredictions {
  std::vector<Row> rows;
  std::vector<double> predictions;

  void add(const Model& model, const Dataset& data, Rows new_rows) {
    rows.insert(rows.end(), new_rows.begin(), new_rows.end());
    std::ranges::copy(predict_rows(model, data.inputs, new_rows, data.schema.get_output_count()),
                      std::back_inserter(predictions));
  }
  [[nodiscard]] double compute_score(const ConfiguredMetric& primary_metric, const Dataset& data) const {
    return compute_score_on_rows(primary_metric, {gather_elements(data.target, rows),
                                                  gather_elements(data.weights, rows), predictions.data()});
  }
};

void expect_matches_naive_refits(const ModelSpec& spec, const EvaluationContext& evaluation,
                                 const TrainingSubsets& subsets) {
  const Dataset& data = evaluation.data;
  const std::vector<Params> candidates = expand_candidates(spec);
  const auto scored = score_on_subsets(*spec.learner, candidates, subsets, evaluation);
  const std::size_t slot_count = evaluation.plan.is_leave_one_out() ? 1 : evaluation.plan.get_split_count();
  std::vector held_out(fractions.size(), std::vector<PooledPredictions>(slot_count));
  std::vector training = held_out;
  for (const auto& [plan, sources] : subsets.plans) {
    for (std::size_t split = 0; split < sources.size(); ++split) {
      const auto [size_index, slot] = sources[split];
      const auto model = spec.learner->fit(data, plan.get_training_rows(split), candidates.back(), {});
      held_out[size_index][slot].add(*model, data, plan.get_held_out_rows(split));
      if (!plan.is_leave_one_out())
        training[size_index][slot].add(*model, data, plan.get_training_rows(split));
    }
  }
  const double tolerance = spec.learner->get_info().is_iterative ? 1e-4 : 1e-8;
  const auto expect_same = [&](double actual, const PooledPredictions& pool) {
    const double expected = pool.compute_score(evaluation.scoring.get_primary_metric(), data);
    EXPECT_NEAR(actual, expected, tolerance * std::abs(expected) + 1e-12);
  };
  for (std::size_t size = 0; size < fractions.size(); ++size) {
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      expect_same(scored[size].back().held_out[0].by_split[slot], held_out[size][slot]);
      expect_same(scored[size].back().training[0].by_split[slot], training[size][slot]);
    }
  }
}

TEST(CurveScores, MatchNaiveRefitsUnderEveryKindOfPlan) {
  constexpr std::size_t rows = 120;
  const std::vector<double> times = make_paired_times(rows);
  const std::vector<std::tuple<ModelSpec, std::string, std::size_t>> runs = {
      {"ridge:alpha=0.1,3", "rmse", 0},
      {"tree:max_leaf_nodes=3,6", "mae", 0},
      {"logistic:C=0.1,1", "log_loss", 3},
      {"knn:n_neighbors=1,4", "brier", 2},
      {"naive_bayes:var_smoothing=0.01", "roc_auc", 2}};
  for (const auto& [spec, metric, classes] : runs) {
    const Dataset data = testing::make_random_dataset({.row_count = rows,
                                                       .level_counts = {3},
                                                       .class_count = classes,
                                                       .missing_fraction = 0.05,
                                                       .has_weights = true});
    FoldConstraints constraints = make_sorted_constraints(rows);
    if (classes > 0) constraints.strata = {{data.target.begin(), data.target.end()}, classes};
    for (const SplitPlan& plan :
         {make_kfold_plan(constraints, 3, 2), make_holdout_plan(constraints, 0.3, 1),
          make_leave_one_out_plan(constraints), make_time_plan(times, {.split_count = 2})}) {
      if (plan.is_leave_one_out() && metric == "roc_auc") continue;
      SCOPED_TRACE(spec.learner->get_info().name + " under " + std::string(to_string(plan.get_kind())));
      const bool by_time = plan.get_kind() == PlanKind::time;
      expect_matches_naive_refits(
          spec, {data, plan, {{&find_metric(metric)}, {.class_count = classes}}},
          make_nested_subsets(plan, constraints, by_time ? times : std::vector<double>(), fractions));
    }
  }
}

TEST(CurveScores, ACandidateFailsOnlyAtTheSizesThatAreTooSmallForIt) {
  const Dataset data = testing::make_random_dataset({.row_count = 100});
  const FoldConstraints constraints = make_sorted_constraints(100);
  const SplitPlan plan = make_kfold_plan(constraints, 5, 1);
  const TrainingSubsets subsets = make_nested_subsets(plan, constraints, {}, fractions);
  const EvaluationContext evaluation{data, plan, {{&find_metric("rmse")}}};
  const ModelSpec spec("knn:n_neighbors=3,30");
  const auto scored = score_on_subsets(*spec.learner, expand_candidates(spec), subsets, evaluation);
  EXPECT_TRUE(scored[0][0].is_selectable());
  EXPECT_FALSE(scored[0][1].is_selectable());

  const TrainingSubsets larger = make_nested_subsets(plan, constraints, {}, std::span(fractions).subspan(1));
  EXPECT_NEAR(scored[1][1].get_score(),
              score_on_subsets(*spec.learner, expand_candidates(spec), larger, evaluation)[0][1].get_score(),
              1e-12);
}

TEST(CurveScores, AGridScoredInGroupsSelectsTheSameCandidates) {
  const Dataset data = testing::make_random_dataset({.row_count = 40});
  const FoldConstraints constraints = make_sorted_constraints(40);
  const SplitPlan plan = make_holdout_plan(constraints, 0.5, 1);
  const TrainingSubsets subsets = make_nested_subsets(plan, constraints, {}, fractions);
  const EvaluationContext evaluation{data, plan, {{&find_metric("rmse")}}};
  const ModelSpec spec("ridge:alpha=0.01,0.1,1,10,100");
  const auto scored = score_on_subsets(*spec.learner, expand_candidates(spec), subsets, evaluation);
  const auto best_candidates =
      select_best_on_subsets(*spec.learner, expand_candidates(spec), subsets, evaluation, 2);
  for (std::size_t size = 0; size < fractions.size(); ++size)
    EXPECT_EQ(best_candidates[size].params,
              std::ranges::min_element(scored[size], {}, &Candidate::get_score)->params);
}

TEST(CurveDiagnosis, IsTheFirstThatApplies) {
  const auto diagnose = [](std::string_view metric, double training, double evaluation, double error,
                           double goal) {
    return diagnose_curve(
        {&find_metric(metric)},
        {.training_score = training, .validation_score = evaluation, .standard_error = error}, goal);
  };
  EXPECT_EQ(diagnose("rmse", 1, 2, 0.1, 2), CurveDiagnosis::good);
  EXPECT_EQ(diagnose("rmse", 1, 2, 0.1, 1.5), CurveDiagnosis::variance);
  EXPECT_EQ(diagnose("rmse", 1, 1.3, 0.1, 0.5), CurveDiagnosis::both);
  EXPECT_EQ(diagnose("rmse", 1, 1.3, 0.2, 0.5), CurveDiagnosis::bias);
  EXPECT_EQ(diagnose("rmse", 1, 1.09, 0.001, 0.5), CurveDiagnosis::bias);
  EXPECT_EQ(diagnose("accuracy", 0.96, 0.9, 0.01, 0.95), CurveDiagnosis::variance);
  // The error grows by 30%, though the score falls by 3%.
  EXPECT_EQ(diagnose("accuracy", 0.9, 0.87, 0.01, 0.95), CurveDiagnosis::both);
}

std::vector<ScoreForecast> compute_forecasts(std::string_view metric, const auto& compute_score) {
  std::vector<std::size_t> rows;
  std::vector<CurvePoint> points;
  for (std::size_t count = 100; count <= 1000; count += 100) {
    rows.push_back(count);
    points.push_back({.validation_score = compute_score(count), .standard_error = 0.001});
  }
  return forecast_scores(find_metric(metric), rows, points);
}

TEST(ScoreForecast, ContinuesAnExactPowerLaw) {
  const auto compute_accuracy = [](double rows) { return 0.9 - 2 / std::sqrt(rows); };
  const std::vector<ScoreForecast> forecasts = compute_forecasts("accuracy", compute_accuracy);
  ASSERT_EQ(forecasts.size(), 2U);
  EXPECT_NEAR(forecasts[0].score, compute_accuracy(2000), 1e-9);
  EXPECT_NEAR(forecasts[1].score, compute_accuracy(4000), 1e-9);
  EXPECT_NEAR(forecasts[1].range.low, compute_accuracy(4000) - 0.002, 1e-9);
  EXPECT_NEAR(forecasts[1].range.high, compute_accuracy(4000) + 0.002, 1e-9);
}

TEST(ScoreForecast, IsOmittedWhenAConstantPredictsTheLaterPointsBetter) {
  EXPECT_TRUE(
      compute_forecasts("rmse", [](double rows) { return 20 / std::sqrt(std::min(rows, 500.0)); }).empty());
}

}  // namespace
}  // namespace foldwise
