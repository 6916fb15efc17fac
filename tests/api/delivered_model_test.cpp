// Identifiers, threshold goals and prediction intervals through the public API.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "foldwise/foldwise.h"

namespace foldwise {
namespace {

// y is x, plus 1 or minus 1. The class is whether x is at least 50.
Table make_coded_table(const Options& options) {
  std::string text = "code,x,y,class\n";
  for (int row = 0; row < 200; ++row) {
    const int x = row * 37 % 100;
    text += fmt::format("{}.0,{},{},{}\n", row, x, x + (row < 100 ? 1 : -1), x >= 50 ? "yes" : "no");
  }
  return parse_table(text, "coded.csv", make_read_options(options));
}

Options make_delivery_options(std::string target, const char* model) {
  return {.target = std::move(target),
          .models = {model},
          .columns = {.features = {"x"}, .identifiers = {"code"}},
          .splits = {.folds = 10, .repeats = 1},
          .extras = {.fitted_model = true},
          .checks = false};
}

TEST(DeliveredModel, PredictsIdentifiersAndAnIntervalOfTheNoise) {
  const Options options = make_delivery_options("y", "linear");
  const Table table = make_coded_table(options);
  const TrainedModel model(compare(table, options), table);
  const Table output =
      model.predict(parse_table("x,code\n40,007\n", "new.csv", model.get_read_options()), 0.9);
  EXPECT_EQ(output.get_column("code").format_field(0), "007");
  EXPECT_NEAR(output.get_column("lower").numbers[0], 39, 0.15);
  EXPECT_NEAR(output.get_column("upper").numbers[0], 41, 0.15);
  EXPECT_THROW((void)model.predict(table, 1.5), InputError);
}

TEST(DeliveredModel, ARecallGoalLeavesOutTheLeastCertainPositives) {
  Options options = make_delivery_options("class", "logistic:C=1");
  options.task.threshold_goal = {.kind = ThresholdGoal::Kind::recall, .value = 0.8};
  const Table table = make_coded_table(options);
  const Result result = compare(table, options);
  EXPECT_GT(result.winner->threshold.value(), 0.5);
  // The highest 80% of 50 ... 99 start at 60.
  const Table output = TrainedModel(result, table).predict(parse_table("x\n57\n62\n", "new.csv"));
  EXPECT_EQ(output.get_column("prediction").format_field(0), "no");
  EXPECT_EQ(output.get_column("prediction").format_field(1), "yes");

  options.task.threshold_goal->value = 80;
  EXPECT_THROW((void)compare(table, options), InputError);
}

}  // namespace
}  // namespace foldwise
