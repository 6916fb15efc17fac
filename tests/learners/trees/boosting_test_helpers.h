// Helpers for the tests of boosting.
#pragma once

#include "learners/trees/boosting/booster.h"
#include "support/vector_targets.h"
#include "tree_test_helpers.h"

namespace foldwise::testing {

// Fits `params` on all rows on every SIMD target, and checks each model. The rows are binned only once,
// because Highway's sort does not support every target.
inline void fit_on_each_vector_target(const Params& params, const Dataset& data,
                                      FunctionRef<void(const Model&)> check_model) {
  const trees::BoostingOptions options = trees::parse_boosting_options(params, data.schema);
  const trees::TrainingSet training =
      trees::make_training_set(data, nullptr, make_indices(data.get_row_count()), options.binning, {});
  for_each_vector_target([&] {
    trees::Booster booster(training, data.schema, options, {});
    trees::BoostingModelParts model = booster.make_initial_model();
    Matrix scores = model.make_initial_scores(data.get_row_count());
    for (std::size_t round = 0; round < params.get_count("max_iter"); ++round)
      booster.grow_round(round, scores, model.trees);
    check_model(*trees::make_boosting_model(std::move(model)));
  });
}

inline Params parse_first_candidate(const ModelSpec& spec) { return expand_candidates(spec).front(); }

}  // namespace foldwise::testing
