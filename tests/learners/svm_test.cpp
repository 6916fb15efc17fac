#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "foldwise/options.h"
#include "learners/prediction_store.h"
#include "learners/registry.h"
#include "learners/svm/training.h"
#include "support/learner_checks.h"
#include "support/vector_targets.h"

namespace foldwise::testing {
namespace {

std::unique_ptr<Model> fit_model(std::string_view spec, const Dataset& data, Rows rows, Scaling scaling) {
  const LearnerTestCase trial(ModelSpec(spec), scaling);
  return trial.learner->fit(data, rows, trial.candidates[0], trial.context);
}

// Fits on `rows`, and predicts every row.
std::vector<double> fit_predict(std::string_view spec, const Dataset& data, Rows rows,
                                Scaling scaling = Scaling::standard) {
  return predict_rows(*fit_model(spec, data, rows, scaling), data.inputs, make_indices(data.get_row_count()),
                      data.schema.get_output_count());
}

void expect_near(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], tolerance) << "at " << i;
}

TEST(Svm, TwoPointsGiveTheMarginThatTheFormulaDoes) {
  const Dataset data = make_numeric_dataset({{0}, {2}, {1.5}, {-3}}, {0, 1, 0, 0}, 2);
  const auto compute_rbf_decision = [](double x) {
    return (std::exp(-0.5 * (x - 2) * (x - 2)) - std::exp(-0.5 * x * x)) / (1 - std::exp(-2.0));
  };
  for_each_vector_target([&] {
    expect_near(fit_predict("svm:kernel=linear:C=100", data, make_indices(2), Scaling::none),
                {-1, 1, 0.5, -4}, 1e-8);
    expect_near(fit_predict("svm:gamma=0.5:C=100", data, make_indices(2), Scaling::none),
                {-1, 1, compute_rbf_decision(1.5), compute_rbf_decision(-3)}, 1e-6);
  });
}

TEST(Svm, ABiasThatIsNotUniqueIsTheMiddleOfItsRange) {
  // Both coefficients are at C, so w = 0.2, and the loss is flat for a bias from -1 to 0.6.
  const Dataset data = make_numeric_dataset({{0}, {2}}, {0, 1}, 2);
  for (const char* spec : {"svm:kernel=linear:C=0.1", "svm:kernel=poly:degree=1:gamma=1:C=0.1"})
    expect_near(fit_predict(spec, data, make_indices(2), Scaling::none), {-0.2, 0.2}, 1e-7);
}

TEST(Svm, BothSolversOfTheLinearKernelAgree) {
  for (const std::size_t classes : {0, 2}) {
    const Dataset data = make_random_dataset({.row_count = 150,
                                              .level_counts = {3, 40},
                                              .class_count = classes,
                                              .missing_fraction = 0.05,
                                              .has_weights = true});
    expect_near(fit_predict("svm:kernel=linear:C=2", data, make_indices(100)),
                fit_predict("svm:kernel=poly:degree=1:gamma=1:C=2", data, make_indices(100)), 1e-4);
  }
  const Dataset wide = make_random_dataset({.row_count = 30, .numeric_count = 250, .level_counts = {3}});
  expect_near(fit_predict("svm:kernel=linear", wide, make_indices(20)),
              fit_predict("svm:kernel=poly:degree=1:gamma=1", wide, make_indices(20)), 1e-8);
}

TEST(Svm, TheLinearKernelConvergesAtAHugeCOnUnscaledColumns) {
  // With so little penalty the fit is least absolute deviations, which a few outliers do not move.
  std::vector<std::vector<double>> values;
  std::vector<double> line;
  for (int row = 0; row < 200; ++row) {
    values.push_back({1e6 + 1e4 * std::sin(row), 1e-2 * std::cos(3 * row)});
    line.push_back(5 + 1e-4 * values.back()[0] - 300 * values.back()[1]);
  }
  Dataset data = make_numeric_dataset(values, line);
  for (int row = 0; row < 200; row += 17) data.target[row] += 40;
  const char* const spec = "svm:kernel=linear:C=1e6:epsilon=0";
  expect_near(fit_predict(spec, data, make_indices(200), Scaling::none), line, 1e-6);
  const ModelDescription description =
      fit_model(spec, data, make_indices(200), Scaling::standard)->describe(data.schema);
  EXPECT_NEAR(description.coefficients[0].values[0], 5, 1e-5);
  EXPECT_NEAR(description.coefficients[2].values[0], -300, 1e-5);
}

TEST(Svm, WeightTwoEqualsADuplicatedRow) {
  for (const std::size_t classes : {0, 2}) {
    Dataset weighted = make_random_dataset(
        {.row_count = 50, .level_counts = {3}, .class_count = classes, .missing_fraction = 0.1});
    std::vector<Row> twice = make_indices(50);
    for (Row row = 0; row < 50; row += 3) twice.push_back(row);
    const Dataset duplicated = weighted.select_rows(twice);
    for (Row row = 0; row < 50; ++row) weighted.weights.push_back(row % 3 == 0 ? 2 : 1);
    for (const char* spec : {"svm:gamma=scale", "svm:kernel=poly", "svm:kernel=linear"}) {
      expect_near(
          gather_elements(fit_predict(spec, duplicated, make_indices(twice.size())), make_indices(50)),
          fit_predict(spec, weighted, make_indices(50)), 1e-4);
    }
  }
}

TEST(Svm, OnlyClassesInTrainingGetVotes) {
  const Dataset data = make_numeric_dataset({{0}, {1}, {5}, {6}}, {2, 2, 0, 1}, 3);
  EXPECT_EQ(fit_predict("svm:C=100", data, make_indices(3)),
            (std::vector<double>{0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0}));
  EXPECT_EQ(fit_predict("svm:C=100", data, make_indices(2)),
            (std::vector<double>{0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1}));
  const Dataset two = make_numeric_dataset({{0}, {1}}, {0, 1}, 2);
  EXPECT_EQ(fit_predict("svm:C=1", two, std::vector<Row>{0}), (std::vector<double>{-1, -1}));
  EXPECT_EQ(fit_predict("svm:kernel=linear", two, std::vector<Row>{1}), (std::vector<double>{1, 1}));
}

TEST(Svm, ATargetWithinEpsilonOfAConstantIsPredictedByItsMidrange) {
  const Dataset data = make_numeric_dataset({{0}, {1}, {2}}, {7, 7, 8});
  for (const char* spec : {"svm:epsilon=2", "svm:epsilon=2:kernel=linear"}) {
    expect_near(fit_predict(spec, data, make_indices(3)), {7.5, 7.5, 7.5}, 1e-6);
    expect_near(fit_predict(spec, data, make_indices(2)), {7, 7, 7}, 1e-6);
  }
}

TEST(Svm, SharedSweepMatchesRefitsForEveryKernel) {
  const ModelSpec spec("svm:kernel=rbf,linear,poly:C=10,0.1,1:gamma=scale,auto:epsilon=0.1,0.5:coef0=1");
  for (const std::size_t classes : {0, 2, 3}) {
    const Dataset data = make_random_dataset(
        {.row_count = 70, .level_counts = {4}, .class_count = classes, .has_weights = true});
    expect_sweep_matches_refits(spec, data, make_modulo_folds_plan(70, 3));
  }
}

TEST(Svm, SharedSweepMatchesRefitsWhereDistancesAreCachedInBatches) {
  const Dataset data = make_random_dataset({.row_count = 140, .numeric_count = 1030, .class_count = 2});
  expect_sweep_matches_refits(ModelSpec("svm:C=1,10:gamma=0.0003,0.001"), data,
                              make_modulo_folds_plan(140, 2));
}

TEST(Svm, AKernelThatOverflowsFailsItsOwnCandidatesAlone) {
  const Dataset data = make_random_dataset({.row_count = 30});
  const SplitPlan plan = make_modulo_folds_plan(30, 2);
  const LearnerTestCase trial{ModelSpec("svm:kernel=poly:gamma=1:degree=90,2")};
  PredictionStore store(1);
  trial.learner->make_sweep(data, plan, {})->run({trial.candidates, make_indices<std::size_t>(2), &store});
  EXPECT_TRUE(store.get_failures().at(0).starts_with("the kernel's values overflow"));
  EXPECT_FALSE(store.get_failures().contains(1));
  EXPECT_TRUE(std::isfinite(store.gather_predictions(1, plan)[0][0]));
}

TEST(Svm, TheDefaultGridFollowsTheTargetsScale) {
  Dataset data = make_random_dataset({.row_count = 100});
  const auto learner = find_learner("svm");
  const auto predict_middle_candidate = [&] {
    const auto candidates = expand_candidates(ModelSpec(learner, learner->make_default_grid(data, {})));
    const auto model = learner->fit(data, make_indices(70), candidates[candidates.size() / 2], {});
    return predict_rows(*model, data.inputs, make_indices(100), 1);
  };
  std::vector<double> expected = predict_middle_candidate();
  for (double& value : expected) value *= 1e5;
  for (double& target : data.target) target *= 1e5;
  expect_near(predict_middle_candidate(), expected, 10);
}

TEST(Svm, ADamagedModelIsRejected) {
  const Dataset data = make_random_dataset({.row_count = 20, .class_count = 3});
  const Record stored = fit_model("svm:C=1", data, make_indices(20), Scaling::standard)->to_record();
  const auto load_model = [&](const Record& record) {
    return find_learner("svm")->load(record, data.schema);
  };
  Record decision_function = stored.get_children("machines")[0];
  EXPECT_THROW(load_model(Record(stored).set("machines", Record(decision_function).set("above", 3.0))),
               InputError);
  decision_function.set("terms", 20.0).set("coefficients", 1.0);
  EXPECT_THROW(load_model(Record(stored).set("machines", decision_function)), InputError);
}

}  // namespace
}  // namespace foldwise::testing
