#include <gtest/gtest.h>

#include <cmath>

#include "core/random.h"
#include "foldwise/options.h"
#include "learners/meta/sigmoid.h"
#include "learners/meta/variants.h"
#include "learners/registry.h"
#include "support/learner_checks.h"

namespace foldwise::testing {
namespace {

LearnerTestCase make_wrapped_trial(const ModelSpec& spec, std::string_view variant) {
  return ModelSpec(wrap_learner(spec.learner, variant), spec.grid);
}

void expect_learner_contract(const LearnerTestCase& trial, const Dataset& data) {
  expect_sweep_matches_on_all_plans(trial, data);
  expect_no_leakage(trial, data, make_modulo_folds_plan(data.get_row_count(), 4));
  expect_model_round_trip(trial, data);
}

TEST(LogTarget, MakesAnExponentialCurveExact) {
  const Dataset data = make_numeric_dataset({{0}, {1}, {2}, {3}, {10}}, {3, 6, 12, 24, 1});
  const LearnerTestCase trial = make_wrapped_trial("linear", log_variant);
  const auto model = trial.learner->fit(data, make_indices(4), trial.candidates[0], {});
  EXPECT_NEAR(predict_rows(*model, data.inputs, make_indices(5), 1).back(), 3 * 1024, 1e-7);
}

TEST(LogTarget, SatisfiesTheLearnerContract) {
  expect_learner_contract(make_wrapped_trial("ridge:alpha=0.1,10", log1p_variant),
                          make_random_dataset({.row_count = 40, .has_weights = true}));
}

TEST(Calibration, RecoversTheSigmoidThatMadeTheLabels) {
  Random random(1, "margins");
  std::vector<double> margins(20'000);
  std::vector<double> labels;
  for (double& margin : margins) {
    margin = random.draw_normal();
    labels.push_back(random.draw_uniform() < 1 / (1 + std::exp(1 - 2 * margin)) ? 1 : 0);
  }
  const Sigmoid sigmoid = Sigmoid::fit(margins, labels, std::vector(margins.size(), 1.0));
  EXPECT_NEAR(sigmoid.slope, 2, 0.1);
  EXPECT_NEAR(sigmoid.offset, -1, 0.1);
}

TEST(Calibration, GivesSeparatedClassesPlattsTargets) {
  std::vector<double> margins = {-1, -1, -1, 1, 1};
  Sigmoid::fit(margins, std::vector{0.0, 0.0, 0.0, 1.0, 1.0}, std::vector(5, 1.0)).transform(margins);
  EXPECT_NEAR(margins.front(), 1.0 / 5, 1e-6);
  EXPECT_NEAR(margins.back(), 3.0 / 4, 1e-6);
}

TEST(Calibration, SatisfiesTheLearnerContract) {
  expect_learner_contract(make_wrapped_trial("svm:C=1,3", calibrated_variant),
                          make_random_dataset({.row_count = 40, .class_count = 2, .has_weights = true}));
}

// Two series at times 0 to 11, whose value is 100 × series + time.
Dataset make_two_series_dataset() {
  Dataset data{.schema = {.time = "t", .series = {"s", {"a", "b"}}}};
  std::vector<double> times;
  std::vector<std::int32_t> series;
  for (int time = 0; time < 12; ++time) {
    for (int series_index = 0; series_index < 2; ++series_index) {
      times.push_back(time);
      series.push_back(series_index);
      data.target.push_back(100 * series_index + time);
    }
  }
  data.inputs = Inputs::from_matrices({24, 0}, {24, 0}, times, series);
  return data;
}

// Trained up to time 5; the predictions for series b at times 6 to 11.
std::vector<double> compute_forecast(const ModelSpec& spec) {
  const Dataset data = make_two_series_dataset();
  const auto model = spec.learner->fit(data, make_indices(12), expand_candidates(spec)[0], {});
  return predict_rows(*spec.learner->load(model->to_record(), data.schema), data.inputs,
                      std::vector<Row>{13, 15, 17, 19, 21, 23}, 1);
}

TEST(TimeBaselines, LastValueRepeatsItsOwnSeries) {
  EXPECT_EQ(compute_forecast("last_value"), std::vector(6, 105.0));
}

TEST(TimeBaselines, SameSeasonUsesTheLatestPeriodInTheTrainingRange) {
  EXPECT_EQ(compute_forecast("same_season:period=4"), (std::vector<double>{102, 103, 104, 105, 102, 103}));
}

TEST(TimeBaselines, SameSeasonFallsBackToTheLastValue) {
  EXPECT_EQ(compute_forecast("same_season:period=10")[0], 105);
}

}  // namespace
}  // namespace foldwise::testing
