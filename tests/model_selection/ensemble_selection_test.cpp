#include "model_selection/ensemble_selection.h"

#include <gmock/gmock.h>

#include <array>
#include <functional>

#include "support/datasets.h"

namespace foldwise::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;

SplitPredictions make_predictions(const SplitPlan& plan, const std::function<double(Row)>& predict) {
  SplitPredictions predictions(plan.get_split_count());
  for (std::size_t split = 0; split < predictions.size(); ++split) {
    for (const Row row : plan.get_held_out_rows(split)) predictions[split].push_back(predict(row));
  }
  return predictions;
}

TEST(EnsembleSelection, WeightsCancelOppositeErrors) {
  const Dataset data = make_random_dataset({.row_count = 60});
  const SplitPlan plan = make_modulo_folds_plan(60, 5);
  const auto make_biased = [&](double bias) {
    return make_predictions(plan, [&](Row row) { return data.target[row] + bias; });
  };
  const SplitPredictions high = make_biased(1);
  const SplitPredictions low = make_biased(-3);
  const SplitPredictions far = make_biased(50);
  const EvaluationContext evaluation{data, plan, {{&find_metric("rmse")}}};
  // 0.75 × 1 + 0.25 × -3 = 0.
  EXPECT_THAT(EnsembleSelector({&high, &low, &far}, evaluation).select_weights(), ElementsAre(0.75, 0.25, 0));
}

TEST(EnsembleSelection, ClassWeightsMinimizeLogLoss) {
  // A quarter of 400 rows are positive, so the best constant probability is 0.25 = 0.75 × 0.1 + 0.25 × 0.7.
  std::vector<double> classes(400);
  for (std::size_t row = 0; row < classes.size(); row += 4) classes[row] = 1;
  const Dataset data = make_numeric_dataset(std::vector(400, std::vector{0.0}), classes, 2);
  const SplitPlan plan = make_modulo_folds_plan(400, 5);
  const SplitPredictions low = make_predictions(plan, [](Row) { return 0.1; });
  const SplitPredictions high = make_predictions(plan, [](Row) { return 0.7; });
  const EvaluationContext evaluation{data, plan, {{&find_metric("accuracy")}, {.class_count = 2}}};
  EXPECT_THAT(EnsembleSelector({&low, &high}, evaluation).select_weights(),
              ElementsAre(DoubleNear(0.75, 1e-12), DoubleNear(0.25, 1e-12)));
}

TEST(EnsembleSelection, ARowsTargetDoesNotChangeItsCrossFittedPrediction) {
  constexpr std::size_t row_count = 40;
  for (const auto& [name, plan] : std::vector<NamedPlan>{{"folds", make_modulo_folds_plan(row_count, 4)},
                                                         {"leave-one-out", make_loo_test_plan(row_count)}}) {
    Dataset data = make_random_dataset({.row_count = row_count});
    const std::vector<double> target = data.target;
    const SplitPredictions high = make_predictions(plan, [&](Row row) { return target[row] + 1; });
    const SplitPredictions low = make_predictions(plan, [&](Row row) { return target[row] - 1; });
    const EvaluationContext evaluation{data, plan, {{&find_metric("rmse")}}};
    const double before = EnsembleSelector({&high, &low}, evaluation).predict_cross_fitted()[0][0];

    data.target[plan.get_held_out_rows(0)[0]] += 1000;
    const EnsembleSelector changed({&high, &low}, evaluation);
    EXPECT_THAT(changed.select_weights(), ElementsAre(1, 0)) << name;
    EXPECT_EQ(changed.predict_cross_fitted()[0][0], before) << name;
  }
}

TEST(EnsembleSelection, AForecastsWeightsIgnoreLaterRows) {
  // Three periods of ten rows follow ten training rows.
  SplitPlan plan(PlanKind::time, {make_indices(40), 40});
  std::vector<std::uint32_t> periods(40);
  for (std::size_t row = 0; row < periods.size(); ++row) periods[row] = row / 10;
  plan.add_partition({periods, 4});
  for (std::uint32_t period = 1; period < 4; ++period)
    plan.add_split(std::array{BlockRange{0, period}}, {period, period + 1});
  Dataset data = make_random_dataset({.row_count = 40});
  const std::vector<double> target = data.target;
  const SplitPredictions high = make_predictions(plan, [&](Row row) { return target[row] + 1; });
  const SplitPredictions low = make_predictions(plan, [&](Row row) { return target[row] - 1; });
  for (Row row = 30; row < 40; ++row) data.target[row] += 1000;
  const EvaluationContext evaluation{data, plan, {{&find_metric("rmse")}}};
  // On the first period alone, equal weights are exact.
  EXPECT_NEAR(EnsembleSelector({&high, &low}, evaluation).predict_cross_fitted()[1][0], target[20], 1e-12);
}

}  // namespace
}  // namespace foldwise::testing
