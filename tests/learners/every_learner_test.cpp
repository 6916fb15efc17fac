// Every registered learner, on a few of its default candidates, on edge-case datasets and every split
// strategy.
#include <gtest/gtest.h>

#include "foldwise/options.h"
#include "learners/registry.h"
#include "support/learner_checks.h"
#include "support/sparse_datasets.h"

namespace foldwise::testing {
namespace {

struct LearnerCase {
  std::string learner;
  std::size_t class_count = 0;
};

void PrintTo(const LearnerCase& test_case, std::ostream* out) {
  *out << test_case.learner << "_" << test_case.class_count << "_classes";
}

std::vector<LearnerCase> list_learner_cases() {
  std::vector<LearnerCase> cases;
  for (const auto& learner : get_built_in_learners()) {
    const LearnerInfo& info = learner->get_info();
    if (info.needs_time) continue;
    if (info.supports_regression) cases.push_back({info.name, 0});
    if (info.supports_classification) cases.insert(cases.end(), {{info.name, 2}, {info.name, 4}});
  }
  return cases;
}

class EveryLearner : public ::testing::TestWithParam<LearnerCase> {
 protected:
  static Dataset make_dataset(DatasetShape shape) {
    shape.class_count = GetParam().class_count;
    return make_random_dataset(shape);
  }

  static Dataset make_edge_case_dataset() {
    return make_dataset({.row_count = 48,
                         .numeric_count = 5,
                         .level_counts = {3, 5},
                         .missing_fraction = 0.08,
                         .has_weights = true,
                         .has_ties = true,
                         .has_constant_columns = true,
                         .has_rare_class = GetParam().class_count > 2});
  }

  // The first and a middle value of each default axis.
  static LearnerTestCase make_trial(const Dataset& data, Scaling scaling = Scaling::standard) {
    const auto learner = find_learner(GetParam().learner);
    ParameterGrid grid = learner->make_default_grid(data, {.scaling = scaling});
    for (GridAxis& axis : grid) {
      if (axis.values.size() > 2) axis.values = {axis.values.front(), axis.values[axis.values.size() / 2]};
    }
    return {ModelSpec(learner, grid), scaling};
  }
};

TEST_P(EveryLearner, SharedSweepMatchesRefitsOnCompleteNumericFeatures) {
  const Dataset data = make_dataset({.row_count = 42, .numeric_count = 3});
  expect_sweep_matches_on_all_plans(make_trial(data), data);
}

TEST_P(EveryLearner, SharedSweepMatchesRefitsOnAnEdgeCaseDataset) {
  const Dataset data = make_edge_case_dataset();
  expect_sweep_matches_on_all_plans(make_trial(data), data);
}

TEST_P(EveryLearner, SharedSweepMatchesRefitsWithoutScaling) {
  const Dataset data = make_dataset(
      {.row_count = 40, .numeric_count = 2, .level_counts = {3}, .missing_fraction = 0.05, .seed = 2});
  expect_sweep_matches_refits(make_trial(data, Scaling::none), data,
                              make_modulo_folds_plan(data.get_row_count(), 4));
  expect_sweep_matches_refits(make_trial(data, Scaling::none), data,
                              make_loo_test_plan(data.get_row_count()));
}

TEST_P(EveryLearner, HeldOutRowsNeverInfluenceWhatIsLearned) {
  const Dataset data = make_edge_case_dataset();
  for (const auto& [name, plan] : make_all_plan_kinds(data.get_row_count())) {
    SCOPED_TRACE(name);
    expect_no_leakage(make_trial(data), data, plan);
  }
}

TEST_P(EveryLearner, HeldOutTextsAndSparseRowsNeverInfluenceWhatIsLearned) {
  const Dataset data = add_sparse_features(make_edge_case_dataset());
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 2);
  LearnerTestCase trial = make_trial(data);
  trial.candidates.resize(1);
  trial.tolerance = 0;
  expect_no_leakage(trial, data, plan);
}

TEST_P(EveryLearner, SparseFeaturesGiveTheSameAsRefitsOnAnyThreadsAndWhenStored) {
  const Dataset data = add_sparse_features(make_edge_case_dataset());
  const SplitPlan plan = make_modulo_folds_plan(data.get_row_count(), 2);
  LearnerTestCase trial = make_trial(data);
  trial.candidates.resize(std::min<std::size_t>(trial.candidates.size(), 2));
  // On sparse rows, ridge is iterative too.
  if (trial.learner->get_info().accepts_sparse) trial.tolerance = 1e-3;
  expect_sweep_matches_refits(trial, data, plan);
  trial.candidates.resize(1);
  expect_thread_invariance(trial, data, plan);
  expect_model_round_trip(trial, data);
}

TEST_P(EveryLearner, ResultsAreBitIdenticalForAnyThreadCount) {
  const Dataset data = make_dataset({.row_count = 600,
                                     .numeric_count = 4,
                                     .level_counts = {4},
                                     .missing_fraction = 0.02,
                                     .has_weights = true});
  expect_thread_invariance(make_trial(data), data, make_modulo_folds_plan(data.get_row_count(), 3));
}

TEST_P(EveryLearner, StoredModelPredictsTheSame) {
  const Dataset data = make_edge_case_dataset();
  expect_model_round_trip(make_trial(data), data);
}

INSTANTIATE_TEST_SUITE_P(BuiltIn, EveryLearner, ::testing::ValuesIn(list_learner_cases()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace foldwise::testing
