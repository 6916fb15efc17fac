// Checkpoints, batches and memory limits, with a fake learner that has a configurable cost and counts its
// fits.
#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>

#include "api/selection/memory_check.h"
#include "core/memory.h"
#include "foldwise/options.h"
#include "learners/registry.h"
#include "model_selection/batches.h"
#include "serialization/checkpoint_file.h"
#include "support/datasets.h"
#include "support/files.h"

namespace foldwise::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Nearest neighbours by separate refits.
class CountingLearner final : public Learner {
 public:
  CountingLearner() : Learner(find_learner("knn")->get_info()) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& /*data*/, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return {seconds_per_fit * plan.get_split_count() * (has_shared_fit ? 1 : candidates.size()), bytes};
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    if (++fit_count > fits_before_interrupt) throw Interrupted();
    return find_learner("knn")->fit(data, rows, params, context);
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return find_learner("knn")->load(record, schema);
  }

  double seconds_per_fit = 1;
  bool has_shared_fit = false;
  double bytes = 0;
  std::size_t fits_before_interrupt = no_limit;
  mutable std::atomic<std::size_t> fit_count = 0;
};

class Resuming : public ::testing::Test {
 protected:
  [[nodiscard]] EvaluationContext make_evaluation_context(CheckpointStore* checkpoint) const {
    return {data_, plan_,      {{&find_metric("roc_auc"), &find_metric("brier")}, {.class_count = 2}},
            {},    checkpoint, true};
  }

  // Returns all scores and messages of the evaluation. The last candidate fails: there are too few rows for
  // it.
  std::pair<std::vector<double>, std::string> run_evaluation(CheckpointStore* checkpoint) {
    const EvaluationContext evaluation = make_evaluation_context(checkpoint);
    CrossValidator evaluator(*learner_, evaluation);
    learner_->fit_count = 0;
    evaluator.evaluate_candidates(candidates_);
    std::vector<double> numbers;
    for (const Candidate& candidate : std::span(evaluator.get_candidates()).first(2)) {
      for (const auto& scores : {candidate.held_out, candidate.training}) {
        for (const MetricScore& score : scores)
          std::ranges::copy(score.by_split, std::back_inserter(numbers));
      }
      std::ranges::copy(candidate.cluster_sums.get_values(), std::back_inserter(numbers));
    }
    std::erase_if(numbers, [](double number) { return std::isnan(number); });
    return {numbers, evaluator.get_algorithm() + evaluator.get_candidates().back().failure};
  }

  auto run_with_checkpoint() {
    CheckpointFile checkpoint(path_, table_, settings_);
    return run_evaluation(&checkpoint);
  }

  [[nodiscard]] std::string read_checkpoint_file() const {
    return std::string(load_bytes(path_, path_).view);
  }

  TemporaryDirectory directory_;
  std::string path_ = directory_.get_path("journal");
  Table table_{.columns = {Column::from_numbers("x", std::vector{1.0, 2.0})}};
  std::vector<std::string> settings_ = {"compare", "--seed 1"};
  Dataset data_ = make_random_dataset({.row_count = 60, .class_count = 2, .has_weights = true});
  SplitPlan plan_ = make_modulo_folds_plan(60, 6);
  std::shared_ptr<CountingLearner> learner_ = std::make_shared<CountingLearner>();
  std::vector<Params> candidates_ = expand_candidates(ModelSpec("knn:n_neighbors=1,5,500"));
};

TEST_F(Resuming, CompleteCheckpointGivesIdenticalResultsWithoutFitting) {
  const auto expected = run_evaluation(nullptr);
  EXPECT_EQ(run_with_checkpoint(), expected);
  EXPECT_EQ(learner_->fit_count, 18);
  EXPECT_EQ(run_with_checkpoint(), expected);
  EXPECT_EQ(learner_->fit_count, 0);
}

TEST_F(Resuming, OnlyTheUnfinishedBatchIsLost) {
  const auto expected = run_evaluation(nullptr);
  // Three batches of two splits, and so of six fits.
  learner_->fits_before_interrupt = 15;
  EXPECT_THROW(run_with_checkpoint(), Interrupted);
  EXPECT_EQ(run_with_checkpoint(), expected);
  EXPECT_EQ(learner_->fit_count, 6);
}

TEST_F(Resuming, TruncatedCheckpointIsRepaired) {
  const auto expected = run_with_checkpoint();
  const std::string complete_contents = read_checkpoint_file();
  for (std::size_t size = 0; size < complete_contents.size(); size += 1 + size / 4) {
    directory_.write_file("journal", complete_contents.substr(0, size));
    EXPECT_EQ(run_with_checkpoint(), expected) << size;
    EXPECT_EQ(read_checkpoint_file(), complete_contents) << size;
  }
}

TEST_F(Resuming, ADamagedBatchIsRunAgain) {
  const auto expected = run_with_checkpoint();
  std::string damaged = read_checkpoint_file();
  damaged[damaged.size() - 100] ^= 1;
  directory_.write_file("journal", damaged);
  EXPECT_EQ(run_with_checkpoint(), expected);
  EXPECT_EQ(learner_->fit_count, 6);
}

TEST_F(Resuming, ChangedRowsOrSplitsMissTheCheckpoint) {
  run_with_checkpoint();
  data_.target[0] = 1 - data_.target[0];
  EXPECT_EQ(run_with_checkpoint(), run_evaluation(nullptr));
  data_.inputs = make_random_dataset({.row_count = 60, .class_count = 2, .seed = 2}).inputs;
  EXPECT_EQ(run_with_checkpoint(), run_evaluation(nullptr));
  SplitPlan blocks(plan_.get_kind(), plan_.get_clusters());
  Labels folds{make_indices(60), 6};
  for (std::uint32_t& fold : folds.by_row) fold /= 10;
  blocks.add_folds(folds);
  plan_ = blocks;
  EXPECT_EQ(run_with_checkpoint(), run_evaluation(nullptr));
}

TEST_F(Resuming, CheckpointFileIsLockedByOneRun) {
  const CheckpointFile first(path_, table_, settings_);
  EXPECT_THAT([&] { run_with_checkpoint(); }, ThrowsMessage<InputError>(HasSubstr("in use by another run")));
}

TEST_F(Resuming, SlowCandidatesAreBatchedSeparatelyUnlessTheyShareWork) {
  CheckpointFile checkpoint(path_, table_, settings_);
  const auto get_group_sizes = [&](CheckpointStore* store) {
    return compute_group_sizes(*learner_, candidates_, {make_evaluation_context(store).scoring, plan_},
                               make_evaluation_context(store));
  };
  learner_->seconds_per_fit = 100;
  EXPECT_THAT(get_group_sizes(&checkpoint), ElementsAre(1, 1, 1));
  EXPECT_THAT(get_group_sizes(nullptr), ElementsAre(3));
  learner_->has_shared_fit = true;
  EXPECT_THAT(get_group_sizes(&checkpoint), ElementsAre(3));
}

using Memory = Resuming;

TEST_F(Memory, OversizedWorkIsRejectedWithSizeAndHint) {
  const auto check_memory = [&] {
    require_memory({.model_specs = {{learner_}}}, make_evaluation_context(nullptr));
  };
  EXPECT_NO_THROW(check_memory());
  learner_->bytes = 5e14;
  EXPECT_THAT(check_memory, ThrowsMessage<InputError>(
                                AllOf(HasSubstr("knn would need about 500 TB"), HasSubstr("fewer rows"))));
}

TEST_F(Memory, RacedModelsMustFitTogether) {
  learner_->bytes = 0.6 * get_available_memory().bytes;
  const ModelSearchSpec grid{learner_};
  const ModelSearchSpec raced{learner_, {.portfolio = {ParameterGrid()}}};
  const auto check_memory = [&](const ModelSearchSpec& first, const ModelSearchSpec& second) {
    require_memory({.model_specs = {first, second}}, make_evaluation_context(nullptr));
  };
  EXPECT_NO_THROW(check_memory(grid, grid));
  EXPECT_NO_THROW(check_memory(grid, raced));
  EXPECT_THROW(check_memory(raced, raced), InputError);
}

TEST_F(Memory, ThreadsAreLimitedToThoseWhoseSweepsFit) {
  // The estimate is for two threads, and the plan has six splits.
  const auto limit_threads = [&](double memory_fraction) {
    learner_->bytes = memory_fraction * get_available_memory().bytes;
    return limit_threads_to_memory({.model_specs = {{learner_}}}, make_evaluation_context(nullptr), {}, 64);
  };
  EXPECT_EQ(limit_threads(0.3), 64);
  EXPECT_EQ(limit_threads(0.45), 4);
  EXPECT_EQ(limit_threads(0.9), 2);
}

TEST(ControlGroups, TheLowestLimitAboveTheProcessCounts) {
  const TemporaryDirectory root;
  const auto write_file = [&](const std::string& name, std::string_view contents) {
    std::filesystem::create_directories(std::filesystem::path(root.get_path(name)).parent_path());
    root.write_file(name, contents);
  };
  EXPECT_EQ(read_cgroup_memory_limit(root.get_path("")), HUGE_VAL);
  write_file("proc/self/cgroup", "0::/jobs/one\n");
  write_file("sys/fs/cgroup/jobs/one/memory.max", "max\n");
  write_file("sys/fs/cgroup/jobs/memory.max", "3000\n");
  write_file("sys/fs/cgroup/other/memory.max", "10\n");
  EXPECT_EQ(read_cgroup_memory_limit(root.get_path("")), 3000);
  write_file("proc/self/cgroup", "5:cpu:/\n4:memory:/hidden/by/the/container\n");
  write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
  EXPECT_EQ(read_cgroup_memory_limit(root.get_path("")), 2000);
}

}  // namespace
}  // namespace foldwise::testing
