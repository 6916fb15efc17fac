// The penalties, intercepts, class weights, kernels and metrics that no default grid reaches.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "foldwise/error.h"
#include "learners/prediction_store.h"
#include "support/learner_checks.h"

namespace foldwise::testing {
namespace {

LearnerTestCase make_case(std::string_view spec, Scaling scaling = Scaling::standard) {
  return {ModelSpec(spec), scaling};
}

std::vector<double> predict_training_rows(std::string_view spec, const Dataset& data,
                                          Scaling scaling = Scaling::none) {
  const LearnerTestCase test_case = make_case(spec, scaling);
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const auto model = test_case.learner->fit(data, rows, test_case.candidates[0], test_case.context);
  return predict_rows(*model, data.inputs, rows, data.schema.get_output_count());
}

class SolverOptions : public ::testing::TestWithParam<const char*> {};

TEST_P(SolverOptions, SweepMatchesRefitsWithoutLeakageAndModelsRoundTrip) {
  for (const std::size_t class_count : {2, 4}) {
    const Dataset data = make_random_dataset({.row_count = 48,
                                              .level_counts = {3, 4},
                                              .class_count = class_count,
                                              .missing_fraction = 0.08,
                                              .has_weights = true,
                                              .has_constant_columns = true,
                                              .has_rare_class = class_count > 2});
    const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 4);
    for (const Scaling scaling : {Scaling::standard, Scaling::none}) {
      const LearnerTestCase test_case = make_case(GetParam(), scaling);
      expect_sweep_matches_refits(test_case, data, plan);
      expect_no_leakage(test_case, data, plan);
    }
    expect_sweep_matches_refits(make_case(GetParam()), data, make_loo_test_plan(data.get_row_count()));
    expect_model_round_trip(make_case(GetParam()), data);
  }
}

TEST_P(SolverOptions, ResultsAreBitIdenticalForAnyThreadCount) {
  const Dataset data = make_random_dataset({.row_count = 300, .level_counts = {4}, .class_count = 3});
  expect_thread_invariance(make_case(GetParam()), data, make_modulo_folds_plan(data.get_row_count(), 3));
}

INSTANTIATE_TEST_SUITE_P(Classifiers, SolverOptions,
                         ::testing::Values("logistic:C=0.1,10:class_weight=none,balanced",
                                           "logistic:C=0.1,10:intercept_scaling=2:fit_intercept=true,false",
                                           "logistic:C=0.3,3:l1_ratio=0,0.5,1:class_weight=balanced",
                                           "linear_svm:C=0.1,3:penalty=l1,l2:class_weight=balanced",
                                           "linear_svm:loss=hinge,squared_error:intercept_scaling=1,none",
                                           "svm:C=0.3,3:kernel=rbf,sigmoid:class_weight=none,balanced",
                                           "knn:n_neighbors=1,6:p=1,2:weights=uniform,distance"));

TEST(ClassWeights, EqualTheSameFactorsAsRowWeights) {
  const Dataset data = make_random_dataset({.row_count = 90, .class_count = 2});
  const std::vector<double> totals = sum_class_weights(data, make_indices(data.get_row_count()));
  Dataset balanced = data;
  Dataset tripled = data;
  for (Row row = 0; row < data.get_row_count(); ++row) {
    balanced.weights.push_back(45 / totals[data.get_class(row)]);
    tripled.weights.push_back(data.get_class(row) == 1 ? 3 : 1);
  }
  for (const std::string spec : {"logistic", "logistic:l1_ratio=1", "linear_svm", "svm:gamma=0.01"}) {
    for (const auto& [value, weighted] : {std::pair("balanced", &balanced), std::pair("3", &tripled)}) {
      const std::vector<double> actual = predict_training_rows(spec + ":class_weight=" + value, data);
      const std::vector<double> expected = predict_training_rows(spec, *weighted);
      for (std::size_t row = 0; row < actual.size(); ++row)
        ASSERT_NEAR(actual[row], expected[row], 1e-4) << spec;
    }
  }
}

TEST(ClassWeights, AreRejectedWhereTheTargetDoesNotFit) {
  const auto validate_spec = [](std::string_view spec, std::size_t class_count) {
    const LearnerTestCase test_case = make_case(spec);
    test_case.learner->validate_params(make_random_dataset({.class_count = class_count}),
                                       test_case.candidates[0]);
  };
  EXPECT_THROW(validate_spec("svm:class_weight=balanced", 0), InputError);
  EXPECT_THROW(validate_spec("logistic:class_weight=2", 3), InputError);
  EXPECT_NO_THROW(validate_spec("logistic:class_weight=balanced", 3));
}

// With x = -1 for class 0 and x = 1 for class 1, the optimum has 2 C (1 - p) = 1, or else a coefficient of 0.
TEST(L1Logistic, TwoRowsHaveTheDerivedSolution) {
  const Dataset data = make_numeric_dataset({{-1}, {1}}, {0, 1}, 2);
  EXPECT_NEAR(predict_training_rows("logistic:l1_ratio=1:C=5", data)[1], 0.9, 1e-7);
  EXPECT_NEAR(predict_training_rows("logistic:l1_ratio=1:C=0.9", data)[1], 0.5, 1e-12);
}

// The same rows minimise w^2 / 2 + 2 C (1 - w)^2 at w = 4 C / (1 + 4 C), and the plain hinge at min(1, 2 C).
TEST(LinearSvm, TwoRowsHaveTheDerivedSolution) {
  const Dataset data = make_numeric_dataset({{-1}, {1}}, {0, 1}, 2);
  EXPECT_NEAR(predict_training_rows("linear_svm", data)[1], 0.8, 1e-8);
  EXPECT_NEAR(predict_training_rows("linear_svm:penalty=l1", data)[1], 0.75, 1e-8);
  EXPECT_NEAR(predict_training_rows("linear_svm:loss=hinge:C=0.2", data)[1], 0.4, 1e-8);
}

// So many levels are solved without a Hessian. A negligible L1 part selects the other solver of `logistic`.
TEST(L1Logistic, IterativeSubproblemsReachTheRidgeSolution) {
  for (const std::size_t class_count : {2, 3}) {
    const Dataset data =
        make_random_dataset({.row_count = 900, .level_counts = {300, 20}, .class_count = class_count});
    const std::vector<double> actual =
        predict_training_rows("logistic:l1_ratio=1e-8", data, Scaling::standard);
    const std::vector<double> expected = predict_training_rows("logistic", data, Scaling::standard);
    for (std::size_t i = 0; i < actual.size(); ++i) ASSERT_NEAR(actual[i], expected[i], 1e-4);
  }
}

TEST(ManhattanNeighbors, MatchAnExhaustiveSearch) {
  // The larger table is searched with a k-d tree.
  for (const std::size_t row_count : {150, 4100}) {
    const Dataset data = make_random_dataset({.row_count = row_count, .numeric_count = 2});
    const std::vector<double> actual = predict_training_rows("knn:n_neighbors=7:p=1", data);
    const ConstMatrixView values = data.inputs.numeric_values;
    for (Row query = 0; query < 150; ++query) {
      std::vector<Row> order = make_indices(row_count);
      std::ranges::partial_sort(order, order.begin() + 7, {}, [&](Row row) {
        return std::abs(values(row, 0) - values(query, 0)) + std::abs(values(row, 1) - values(query, 1));
      });
      double sum = 0;
      for (const Row row : std::span(order).first(7)) sum += data.target[row];
      ASSERT_NEAR(actual[query], sum / 7, 1e-9);
    }
  }
}

TEST(NeighborTies, FailOnlyTheCandidatesThatTheyCanChange) {
  // Row 0 is held out. Its neighbours are of class 1 at distances 1 and 2, and of both classes at distance 3.
  const Dataset data = make_numeric_dataset({{0}, {1}, {2}, {3}, {-3}}, {1, 1, 1, 1, 0}, 2);
  const SplitPlan plan = make_modulo_folds_plan(5, 5);
  const auto count_failures = [&](std::string_view spec) {
    const LearnerTestCase test_case = make_case(spec, Scaling::none);
    PredictionStore store(1);
    test_case.learner->make_sweep(data, plan, test_case.context)
        ->run({test_case.candidates, std::vector<std::size_t>{0}, &store});
    return store.get_failures().size();
  };
  EXPECT_EQ(count_failures("knn:n_neighbors=3:p=1,2:ties=fail_on_value"), 2U);
  EXPECT_EQ(count_failures("knn:n_neighbors=2,4:ties=fail_on_value"), 0U);
  EXPECT_EQ(count_failures("knn:n_neighbors=3:ties=share,fail_on_class"), 0U);
}

}  // namespace
}  // namespace foldwise::testing
