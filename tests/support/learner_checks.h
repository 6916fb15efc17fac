// Conformance checks that every learner must pass, for any candidates on any dataset.
#pragma once

#include <vector>

#include "foldwise/options.h"
#include "learners/registry.h"
#include "support/datasets.h"

namespace foldwise::testing {

// A learner with candidates, and the relative tolerance for comparing its predictions.
struct LearnerTestCase {
  std::shared_ptr<const Learner> learner;
  std::vector<Params> candidates;
  FitContext context;
  double tolerance;

  LearnerTestCase(const ModelSpec& spec, Scaling scaling = Scaling::standard);
};

// Held-out and training predictions agree with separate refits, whether asked for at once or in batches.
void expect_sweep_matches_refits(const LearnerTestCase& test_case, const Dataset& data,
                                 const SplitPlan& plan);
void expect_sweep_matches_on_all_plans(const LearnerTestCase& test_case, const Dataset& data);

// Changing a split's held-out targets, and the features of half of those rows, leaves its other predictions
// unchanged.
void expect_no_leakage(const LearnerTestCase& test_case, const Dataset& data, const SplitPlan& plan);

// Predictions are bit-identical for any thread count.
void expect_thread_invariance(const LearnerTestCase& test_case, const Dataset& data, const SplitPlan& plan);

void expect_model_round_trip(const LearnerTestCase& test_case, const Dataset& data);

}  // namespace foldwise::testing
