// The steps after model selection: the refit and permutation importance.
#include <gmock/gmock.h>

#include <functional>

#include "api/study.h"
#include "core/parallel.h"
#include "learners/registry.h"

namespace foldwise {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr std::size_t row_count = 20;

Table make_small_table() {
  return {.columns = {Column::from_numbers("x", make_indices<double>(row_count)),
                      Column::from_numbers("y", make_indices<double>(row_count))}};
}

// Least squares, which calls `on_refit` when it is given every row.
class RefitCallbackLearner final : public Learner {
 public:
  explicit RefitCallbackLearner(std::function<void()> on_refit)
      : Learner({.name = "watched", .supports_regression = true}), on_refit_(std::move(on_refit)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& /*data*/, const SplitPlan& /*plan*/,
                                           std::span<const Params> /*candidates*/) const override {
    return {};
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows training_rows, const Params& params,
                                           const FitContext& /*context*/) const override {
    if (training_rows.size() == row_count) on_refit_();
    return find_learner("linear")->fit(data, training_rows, params, {});
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& /*record*/,
                                            const Schema& /*schema*/) const override {
    return nullptr;
  }

 private:
  std::function<void()> on_refit_;
};

StudyResult compare_and_refit(std::function<void()> on_refit, Progress* progress = nullptr) {
  Options options{.target = "y", .extras = {.fitted_model = true}, .checks = false};
  options.models.emplace_back(std::make_shared<RefitCallbackLearner>(std::move(on_refit)), ParameterGrid());
  return run_compare(make_small_table(), options, {progress});
}

TEST(Refit, StopsAtItsNextParallelLoopOnAStopRequest) {
  Progress progress;
  const StudyResult result = compare_and_refit(
      [&] {
        progress.request_stop();
        parallel_for(8, [](std::size_t) {});
      },
      &progress);
  EXPECT_TRUE(result.selection.interrupted);
  EXPECT_FALSE(result.fitted_model);
}

TEST(Refit, ThatFailsNamesTheSelectedModelAndTheCause) {
  EXPECT_THAT(
      [] { compare_and_refit([] { throw FitError("it is singular"); }); },
      ThrowsMessage<InputError>(HasSubstr("watched won, but cannot be refitted on 20 rows: it is singular")));
}

TEST(FeatureImportance, IsOmittedIfTheSelectedModelNeedsAllButOneRow) {
  const StudyResult result = run_compare(make_small_table(), {.target = "y",
                                                              .models = {"knn:n_neighbors=19"},
                                                              .splits = {.leave_one_out = true},
                                                              .extras = {.importance = true},
                                                              .checks = false});
  EXPECT_TRUE(result.selection.selected_id);
  EXPECT_TRUE(result.importance.empty());
}

}  // namespace
}  // namespace foldwise
