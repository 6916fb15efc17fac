#include <gtest/gtest.h>

#include <atomic>
#include <cmath>

#include "core/random.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "support/learner_checks.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

std::unique_ptr<Model> fit_logistic(const Dataset& data, double c, Scaling scaling = Scaling::standard) {
  const auto learner = find_learner("logistic");
  const Params params = Params(learner->get_info().parameters).with_value("C", c);
  return learner->fit(data, make_indices(data.get_row_count()), params, {.scaling = scaling});
}

std::vector<double> predict_all_rows(const Model& model, const Dataset& data) {
  return predict_rows(model, data.inputs, make_indices(data.get_row_count()), data.schema.get_output_count());
}

LearnerTestCase make_strict_trial(const char* spec, Scaling scaling = Scaling::standard) {
  LearnerTestCase trial(spec, scaling);
  trial.tolerance = 1e-4;
  return trial;
}

// The objective's gradient is zero where each coefficient equals C * sum of weight * (outcome - probability)
// * feature, and the intercept's sum is zero. Unscaled, the table's units are those of the penalty.
void expect_stationary(const Dataset& data, double c) {
  const auto model = fit_logistic(data, c, Scaling::none);
  const std::vector<double> probabilities = predict_all_rows(*model, data);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const Encoder encoder = Encoder::fit(data, rows, Scaling::none);
  Matrix features(data.get_row_count(), 1 + encoder.width, 1.0);
  encoder.encode_dense(data.inputs, rows, features.as_view().slice_columns(1, encoder.width));

  const ModelDescription description = model->describe(data.schema);
  ASSERT_EQ(description.coefficients.size(), features.get_column_count());
  const std::size_t outputs = data.schema.get_output_count();
  for (std::size_t output = 0; output < outputs; ++output) {
    for (std::size_t column = 0; column < features.get_column_count(); ++column) {
      double correlation = 0;
      double size = 0;
      for (const Row row : rows) {
        const double outcome = data.get_class(row) == (outputs == 1 ? 1 : output) ? 1 : 0;
        const double term = c * data.get_weight(row) * features(row, column);
        correlation += term * (outcome - probabilities[row * outputs + output]);
        size += std::abs(term);
      }
      ASSERT_NEAR(column == 0 ? 0 : description.coefficients[column].values[output], correlation, 1e-5 * size)
          << description.coefficients[column].term;
    }
  }
}

TEST(Logistic, FitIsStationaryOnEveryVectorTarget) {
  for_each_vector_target([] {
    for (const std::size_t classes : {2, 3, 26}) {
      const DatasetShape shape{.row_count = 131,
                               .numeric_count = 3,
                               .level_counts = {4},
                               .class_count = classes,
                               .missing_fraction = 0.1,
                               .has_weights = true};
      expect_stationary(make_random_dataset(shape), 0.7);
    }
  });
}

TEST(Logistic, FitIsStationaryWithTooManyColumnsForAHessian) {
  expect_stationary(make_random_dataset({.row_count = 30, .numeric_count = 1600, .class_count = 2}), 0.1);
  expect_stationary(make_random_dataset(
                        {.row_count = 2000, .numeric_count = 2, .level_counts = {1500, 3}, .class_count = 3}),
                    3);
}

TEST(Logistic, FitIsStationaryOnManySmallCategories) {
  for_each_vector_target([] {
    for (const std::size_t classes : {2, 3, 11}) {
      const std::vector<std::size_t> levels(11, 3);
      expect_stationary(
          make_random_dataset(
              {.row_count = 150, .level_counts = levels, .class_count = classes, .missing_fraction = 0.05}),
          1);
    }
  });
}

TEST(Logistic, WithoutPenaltyATwoByTwoTableGivesItsLogOddsRatio) {
  // At dose 10 the odds are 1 to 3, and at dose 12 they are 5 to 2.
  Dataset data = make_numeric_dataset({{10}, {10}, {12}, {12}}, {1, 0, 1, 0}, 2);
  data.weights = {1, 3, 5, 2};
  const ModelDescription description = fit_logistic(data, 1e12)->describe(data.schema);
  const double slope = std::log(2.5 * 3) / 2;
  EXPECT_EQ(description.coefficients[0].term, "(intercept)");
  EXPECT_NEAR(description.coefficients[0].values[0], std::log(1.0 / 3) - 10 * slope, 1e-4);
  EXPECT_NEAR(description.coefficients[1].values[0], slope, 1e-5);
}

TEST(Logistic, SeparableRowsGetTheSlopeThatBalancesThePenalty) {
  // The slope w solves w = 2 C / (1 + exp(w)), so any w names its C.
  const Dataset data = make_numeric_dataset({{-1}, {1}}, {0, 1}, 2);
  for (const double slope : {0.01, 3.0, 25.0}) {
    const double c = slope * (1 + std::exp(slope)) / 2;
    EXPECT_NEAR(fit_logistic(data, c)->describe(data.schema).coefficients[1].values[0], slope, 1e-4);
  }
}

TEST(Logistic, ManySeparableClassesConvergeWithAlmostNoPenalty) {
  const Dataset data =
      make_random_dataset({.row_count = 30, .numeric_count = 24, .level_counts = {20}, .class_count = 6});
  const std::vector<double> probabilities = predict_all_rows(*fit_logistic(data, 1e12, Scaling::none), data);
  for (Row row = 0; row < data.get_row_count(); ++row)
    EXPECT_NEAR(probabilities[6 * row + data.get_class(row)], 1, 1e-9);
}

TEST(Logistic, TheSmallestCPredictsTheClassPriors) {
  const Dataset data = make_numeric_dataset({{1}, {2}, {3}, {4}}, {0, 1, 1, 1}, 2);
  for (const double probability : predict_all_rows(*fit_logistic(data, 1e-320), data))
    EXPECT_NEAR(probability, 0.75, 1e-9);
}

TEST(Logistic, AbsentClassGetsZeroAndTheOtherTwoAreFittedAsTwoClasses) {
  const std::vector<std::vector<double>> rows = {{0.5}, {1}, {2}, {4}, {3}};
  const Dataset two = make_numeric_dataset(rows, {0, 1, 0, 1, 1}, 2);
  const Dataset three = make_numeric_dataset(rows, {0, 2, 0, 2, 2}, 3);
  const std::vector<double> second = predict_all_rows(*fit_logistic(two, 1), two);
  std::vector<double> expected;
  for (const double probability : second) expected.insert(expected.end(), {1 - probability, 0, probability});
  EXPECT_EQ(predict_all_rows(*fit_logistic(three, 1), three), expected);
}

TEST(Logistic, TrainingRowsOfOneClassPredictIt) {
  const Dataset two = make_numeric_dataset({{1}, {2}}, {1, 1}, 2);
  EXPECT_EQ(predict_all_rows(*fit_logistic(two, 1), two), std::vector<double>({1, 1}));
  const Dataset three = make_numeric_dataset({{1}, {2}}, {1, 1}, 3);
  EXPECT_EQ(predict_all_rows(*fit_logistic(three, 1), three), std::vector<double>({0, 1, 0, 0, 1, 0}));
}

TEST(Logistic, StoredModelWithItsClassesOutOfOrderIsRejected) {
  const Dataset data = make_random_dataset({.class_count = 3});
  const Record damaged = fit_logistic(data, 1)->to_record().set_numbers("classes", std::vector{0, 2, 1});
  EXPECT_THROW((void)find_learner("logistic")->load(damaged, data.schema), InputError);
}

TEST(LogisticSweep, MatchesRefitsWhenSomeSplitsHoldOneOrTwoOfTheClasses) {
  for (const std::size_t classes : {2, 3}) {
    const Dataset data = make_random_dataset(
        {.row_count = 36, .numeric_count = 2, .class_count = classes, .has_rare_class = true});
    expect_sweep_matches_on_all_plans(make_strict_trial("logistic:C=10,0.1"), data);
  }
}

TEST(LogisticSweep, MatchesRefitsOnSeparableRowsAtLargeC) {
  for (const std::size_t classes : {2, 3}) {
    const Dataset data = make_random_dataset(
        {.row_count = 30, .numeric_count = 12, .level_counts = {4}, .class_count = classes});
    expect_sweep_matches_on_all_plans(make_strict_trial("logistic:C=1e-2,1e4,1e8"), data);
  }
}

TEST(LogisticSweep, MatchesRefitsOnWideTablesAndManyLevels) {
  const Dataset wide = make_random_dataset(
      {.row_count = 30, .numeric_count = 1600, .class_count = 2, .missing_fraction = 0.01});
  const Dataset levels =
      make_random_dataset({.row_count = 2400, .numeric_count = 2, .level_counts = {2400}, .class_count = 2});
  expect_sweep_matches_refits(make_strict_trial("logistic:C=0.01,100"), wide,
                              make_modulo_folds_plan(wide.get_row_count(), 3));
  expect_sweep_matches_refits(make_strict_trial("logistic:C=0.01,100"), levels,
                              make_modulo_folds_plan(levels.get_row_count(), 3));
  expect_thread_invariance(make_strict_trial("logistic:C=1"), levels,
                           make_modulo_folds_plan(levels.get_row_count(), 3));
}

TEST(LogisticSweep, MatchesRefitsOnManySmallCategories) {
  const Dataset data = make_random_dataset({.row_count = 300,
                                            .level_counts = std::vector<std::size_t>(15, 4),
                                            .class_count = 2,
                                            .missing_fraction = 0.05});
  expect_sweep_matches_refits(make_strict_trial("logistic:C=0.01,1"), data,
                              make_modulo_folds_plan(data.get_row_count(), 10));
}

TEST(LogisticSweep, MatchesRefitsInTheSpanOfTheRows) {
  const LearnerTestCase trial = make_strict_trial("logistic:C=1e-3..1e3/4");
  for (const std::size_t classes : {2, 4}) {
    Dataset data = make_random_dataset({.row_count = 24,
                                        .numeric_count = 700,
                                        .level_counts = {3, 20},
                                        .class_count = classes,
                                        .missing_fraction = 0.05,
                                        .has_weights = true,
                                        .has_constant_columns = true,
                                        .has_rare_class = classes > 2});
    expect_sweep_matches_refits(trial, data, make_modulo_folds_plan(data.get_row_count(), 4));
    expect_no_leakage(trial, data, make_modulo_folds_plan(data.get_row_count(), 4));
    // Some rows come twice, one of them with another class.
    std::vector<Row> rows = make_indices(data.get_row_count());
    rows.insert(rows.end(), {0, 1, 2});
    data = data.select_rows(rows);
    data.target.back() = data.target.back() == 0 ? 1 : 0;
    const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 4);

    const auto sweep = trial.learner->make_sweep(data, plan, {});
    PredictionStore sink(data.schema.get_output_count());
    sweep->run({trial.candidates, make_indices<std::size_t>(1), &sink});
    EXPECT_NE(sweep->get_algorithm_name().find("span of its rows"), std::string::npos);
    expect_sweep_matches_refits(trial, data, plan);
    expect_thread_invariance(trial, data, plan);
  }
}

// Rows of two noisy classes, each made from two standard normal numbers.
Dataset make_binary_dataset(std::size_t count, auto make_row) {
  Random random(1, "logistic test");
  std::vector<std::vector<double>> rows;
  std::vector<double> target;
  for (std::size_t row = 0; row < count; ++row) {
    const double first = random.draw_normal();
    const double second = random.draw_normal();
    rows.push_back(make_row(row, first, second));
    target.push_back(first - second + random.draw_normal() > 0 ? 1 : 0);
  }
  return make_numeric_dataset(rows, target, 2);
}

TEST(LogisticSweep, LearnsNothingInADirectionThatOnlyHeldOutRowsHave) {
  // The columns are equal outside the first fold. Other splits learn their difference; the first must not.
  const Dataset data = make_binary_dataset(400, [](std::size_t row, double first, double second) {
    return std::vector{first, row % 40 == 0 ? second : first};
  });
  expect_sweep_matches_refits(make_strict_trial("logistic:C=1e5"), data,
                              make_modulo_folds_plan(data.get_row_count(), 40));
}

TEST(LogisticSweep, MatchesRefitsOnColumnsOfVeryDifferentSizes) {
  const Dataset data = make_binary_dataset(80, [](std::size_t row, double first, double second) {
    return std::vector{1.7e9 + 1e3 * first, 1e-4 * second, row == 9 ? 1e6 : first * second};
  });
  for (const Scaling scaling : {Scaling::standard, Scaling::none}) {
    expect_sweep_matches_refits(make_strict_trial("logistic:C=1e-3,1,1e4", scaling), data,
                                make_modulo_folds_plan(data.get_row_count(), 4));
  }
}

TEST(LogisticSweep, AHugeHeldOutValueCausesNoPrecisionLoss) {
  const Dataset data = make_binary_dataset(80, [](std::size_t row, double first, double second) {
    return std::vector{first, row == 9 ? 1e17 : second};
  });
  expect_sweep_matches_refits(make_strict_trial("logistic:C=1"), data,
                              make_modulo_folds_plan(data.get_row_count(), 4));
}

TEST(LogisticSweep, SampledTrainingRowsGetTheRefitsPredictions) {
  struct Checker final : PredictionSink {
    void consume(const PredictionBlock& block) override {
      for (std::size_t i = 0; i < block.rows.size(); ++i) {
        EXPECT_NEAR(block.values(0, i), expected[block.rows[i]], 1e-4);
      }
      rows += block.rows.size();
    }
    void report_failure(std::size_t /*candidate*/, std::string_view cause) override {
      ADD_FAILURE() << cause;
    }
    std::vector<double> expected;
    std::atomic<std::size_t> rows = 0;
  };
  const Dataset data =
      make_random_dataset({.row_count = 60, .level_counts = {3}, .class_count = 2, .missing_fraction = 0.1});
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 3);
  const LearnerTestCase trial("logistic:C=1");
  Checker checker;
  checker.expected =
      predict_all_rows(*trial.learner->fit(data, plan.get_training_rows(1), trial.candidates[0], {}), data);
  const std::vector<std::size_t> splits = {1};
  trial.learner->make_sweep(data, plan, {})->run({trial.candidates, splits, &checker, &checker, 7});
  EXPECT_EQ(checker.rows, 20 + 7);
}

TEST(LogisticSweep, MatchesRefitsWhenSmallCategoriesAreNestedInALargeOne) {
  for (const std::size_t classes : {2, 3}) {
    const Dataset data = make_random_dataset(
        {.row_count = 900, .numeric_count = 2, .level_counts = {200, 8}, .class_count = classes});
    for (Row row = 0; row < data.get_row_count(); ++row) {
      const_cast<std::int32_t&>(data.inputs.codes(row, 1)) = data.inputs.codes(row, 0) % 8;
    }
    expect_stationary(data, 100);
    expect_sweep_matches_refits(make_strict_trial("logistic:C=1,1000"), data,
                                make_modulo_folds_plan(data.get_row_count(), 3));
  }
}

TEST(LogisticSweep, ParallelPassesAreBitIdenticalForAnyThreadCount) {
  const Dataset data =
      make_random_dataset({.row_count = 5000, .numeric_count = 5, .level_counts = {3}, .class_count = 3});
  expect_thread_invariance(make_strict_trial("logistic:C=0.01,1"), data,
                           make_modulo_folds_plan(data.get_row_count(), 25));
}

}  // namespace
}  // namespace foldwise::testing
