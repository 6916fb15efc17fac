#include "model_selection/search_scheduler.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <mutex>
#include <set>

#include "split/folds.h"
#include "support/datasets.h"

namespace foldwise::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;

class OffsetModel final : public Model {
 public:
  OffsetModel(std::vector<double> target, double offset) : target_(std::move(target)), offset_(offset) {}
  void predict(const Inputs& /*inputs*/, Rows rows, std::span<double> predictions) const override {
    for (std::size_t i = 0; i < rows.size(); ++i) predictions[i] = target_[rows[i]] + offset_;
  }
  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override { return {}; }
  [[nodiscard]] Record to_record() const override { return {}; }

 private:
  std::vector<double> target_;
  double offset_;
};

// Every prediction is off by error(size), so its mean absolute error is known for every candidate.
class FakeLearner final : public Learner {
 public:
  explicit FakeLearner(std::function<double(double)> error, bool is_staged = false)
      : Learner({.name = "scripted",
                 .supports_regression = true,
                 .is_staged = is_staged,
                 .parameters = {{.name = "size",
                                 .default_value = 1.0,
                                 .number_kind = NumberKind::integer,
                                 .min_value = 1,
                                 .simpler_direction = SimplerDirection::lower}}}),
        error_(std::move(error)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {{"size", make_integer_range(1, 8)}};
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& /*data*/, const SplitPlan& /*plan*/,
                                           std::span<const Params> /*candidates*/) const override {
    return {};
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows /*rows*/, const Params& params,
                                           const FitContext& /*context*/) const override {
    const std::scoped_lock lock(mutex_);
    sizes_fitted.insert(params.get_number("size"));
    return std::make_unique<OffsetModel>(data.target, error_(params.get_number("size")));
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& /*record*/,
                                            const Schema& /*schema*/) const override {
    return nullptr;
  }

  mutable std::multiset<double> sizes_fitted;

 private:
  std::function<double(double)> error_;
  mutable std::mutex mutex_;
};

struct SearchOutcome {
  ModelSearchResult model;
  std::multiset<double> sizes_fitted;

  [[nodiscard]] double get_best_size() const { return model.get_best_candidate().params.get_number("size"); }
};

SearchOutcome run_fake_search(std::function<double(double)> error, const SearchOptions& options,
                              bool is_default = true) {
  const Dataset data = make_random_dataset({.row_count = 100});
  const SplitPlan plan = make_kfold_plan({.strata = {std::vector<std::uint32_t>(100, 0), 1}}, 10, 1);
  const auto learner = std::make_shared<FakeLearner>(std::move(error));
  const SearchSpace space{learner->make_default_grid(data, {}), {}, is_default, true};
  const ModelSearchSpec spec{learner, space};
  const EvaluationContext evaluation{data, plan, {{&find_metric("mae")}}};
  SearchScheduler scheduler({&spec, 1}, {options}, evaluation);
  scheduler.run();
  ModelSearchResult model = scheduler.release_results().front();
  return {std::move(model), learner->sizes_fitted};
}

std::function<double(double)> make_error_function(double optimal_size) {
  return [optimal_size](double size) { return 1 + std::abs(size - optimal_size); };
}

// Races each learner's sizes 1 to 8 on ten folds.
std::vector<ModelSearchResult> race_portfolios(const Learners& learners,
                                               const SchedulerOptions& options = {}) {
  const Dataset data = make_random_dataset({.row_count = 100});
  const SplitPlan plan = make_kfold_plan({.strata = {std::vector<std::uint32_t>(100, 0), 1}}, 10, 1);
  std::vector<ModelSearchSpec> specs;
  for (const auto& learner : learners)
    specs.push_back({learner, {.portfolio = {learner->make_default_grid(data, {})}}});
  const EvaluationContext evaluation{data, plan, {{&find_metric("mae")}}};
  SearchScheduler scheduler(specs, options, evaluation);
  scheduler.run();
  return scheduler.release_results();
}

TEST(Portfolios, AModelFarBehindTheLeaderRunsOnAFifthOfTheSplits) {
  const auto good = std::make_shared<FakeLearner>(make_error_function(3));
  const auto poor = std::make_shared<FakeLearner>([](double) { return 9.0; });
  const std::vector<ModelSearchResult> results = race_portfolios({good, poor}, {.builds_ensemble = true});
  EXPECT_EQ(good->sizes_fitted.count(3), 10);
  EXPECT_NEAR(results[0].get_best_candidate().get_score(), 1, 1e-9);
  EXPECT_EQ(poor->sizes_fitted.count(3), 2);
  EXPECT_FALSE(results[1].best_index);
  EXPECT_EQ(results[1].failure, "");
}

TEST(Portfolios, AModelFarBehindStaysIfItImprovesTheEnsemble) {
  const auto high = std::make_shared<FakeLearner>([](double) { return 1.0; });
  const auto low = std::make_shared<FakeLearner>([](double) { return -4.0; });
  EXPECT_TRUE(race_portfolios({high, low}, {.builds_ensemble = true})[1].best_index);
  EXPECT_FALSE(race_portfolios({high, low})[1].best_index);
}

TEST(Portfolios, StagesStopOneStepAfterTheCurveTurns) {
  const auto staged = std::make_shared<FakeLearner>(make_error_function(4), true);
  EXPECT_EQ(race_portfolios({staged})[0].get_best_candidate().params.get_number("size"), 4);
  EXPECT_EQ(*staged->sizes_fitted.rbegin(), 5);
}

TEST(GridSearch, TiesSelectTheSimplerCandidate) {
  EXPECT_EQ(run_fake_search([](double size) { return size < 4 ? 2 : 1; }, {}).get_best_size(), 4);
}

TEST(GridSearch, RoundingDoesNotBreakATieBetweenLargeScores) {
  EXPECT_EQ(run_fake_search([](double size) { return 75'000 - size * 1e-9; }, {}).get_best_size(), 1);
}

TEST(GridSearch, ADefaultGridIsExtendedAtItsBoundary) {
  const SearchOutcome outcome = run_fake_search(make_error_function(11), {});
  EXPECT_EQ(outcome.get_best_size(), 11);
  EXPECT_THAT(outcome.model.notes, Contains(HasSubstr("the grid was extended")));
}

TEST(GridSearch, AUserGridIsNotExtendedAndABoundaryOptimumIsReported) {
  const SearchOutcome outcome = run_fake_search(make_error_function(11), {}, false);
  EXPECT_EQ(outcome.model.candidates.size(), 8);
  EXPECT_THAT(outcome.model.notes, Contains(HasSubstr("edge of your grid")));
  EXPECT_TRUE(run_fake_search(make_error_function(1), {}, false).model.notes.empty())
      << "nothing lies beyond the lowest size";
}

TEST(GridSearch, ACandidateThatFailsOrScoresNaNIsNeverSelectedAndTheOthersStillRun) {
  const SearchOutcome outcome = run_fake_search(
      [](double size) {
        if (size == 2) throw FitError("it is singular");
        return size == 1 ? missing : size;
      },
      {}, false);
  EXPECT_EQ(outcome.get_best_size(), 3);
  EXPECT_THAT(outcome.model.candidates[0].failure, HasSubstr("not finite"));
  EXPECT_EQ(outcome.model.candidates[1].failure, "it is singular");
}

TEST(IncrementalSearch, NeedsNoUpperLimitAndFitsNoSizeBeyondItsPatience) {
  const SearchOutcome outcome =
      run_fake_search(make_error_function(12), {.method = SearchMethod::grow, .patience = 2});
  EXPECT_EQ(outcome.get_best_size(), 12);
  EXPECT_EQ(*outcome.sizes_fitted.rbegin(), 14);
  EXPECT_THAT(outcome.model.notes, Contains(HasSubstr("local")));
}

TEST(IncrementalSearch, IsNotStoppedByEqualScoresOfTheSmallestModels) {
  const auto error = [](double size) { return size <= 5 ? 9 : 1 + std::abs(size - 7); };
  EXPECT_EQ(run_fake_search(error, {.method = SearchMethod::grow, .patience = 1}).get_best_size(), 7);
}

TEST(RacingSearch, EliminatesWorseCandidatesEarlyAndRunsTheBestOnEverySplit) {
  const SearchOutcome outcome = run_fake_search(make_error_function(3), {.method = SearchMethod::race});
  EXPECT_EQ(outcome.get_best_size(), 3);
  EXPECT_EQ(outcome.sizes_fitted.count(3), 10);
  EXPECT_EQ(outcome.sizes_fitted.count(8), 2);
  EXPECT_TRUE(outcome.model.candidates.back().is_eliminated);
}

TEST(RandomSearch, TriesTheRequestedNumberOfDistinctCandidates) {
  const SearchOutcome outcome =
      run_fake_search(make_error_function(3), {.method = SearchMethod::random, .candidate_count = 5});
  EXPECT_EQ(std::set(outcome.sizes_fitted.begin(), outcome.sizes_fitted.end()).size(), 5);
}

}  // namespace
}  // namespace foldwise::testing
