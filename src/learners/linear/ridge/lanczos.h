// The dual problems of many splits at once, without forming X X'.
//
// The Krylov subspace of y, X X' y, (X X')^2 y ... does not depend on alpha, so one Lanczos iteration solves
// for every alpha. Each step is one pass over the table, shared by all splits. Forming X X' costs as much as
// rows / 4 steps; about a dozen steps suffice if the columns far outnumber the rows and are not strongly
// correlated. Once the residual is small, single precision suffices for the remaining steps.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "data/encoder.h"
#include "split/split_plan.h"

namespace foldwise::linear {

// One training set.
struct DualProblem {
  std::vector<Row> rows;
  std::size_t held_out_count;
  // Its centres are the rows' means.
  Encoder encoder;
  // Summed over the encoded numeric features.
  double variance = 0;
  double target_mean;
  // For each of `rows`: the square root of its weight, and its centred target times that.
  std::vector<double> sqrt_weights;
  std::vector<double> target;

  DualProblem(const Dataset& data, const SplitPlan& plan, std::size_t split, const FeatureSummary& summary,
              Encoder learned);
};

// For each problem, an (alphas, data rows) matrix of predictions minus the target mean. nullopt for a problem
// that is solved faster or more accurately by forming X X'.
[[nodiscard]] std::vector<std::optional<Matrix>> predict_by_lanczos(
    const Dataset& data, std::span<const std::optional<DualProblem>> problems,
    std::span<const double> alphas);

}  // namespace foldwise::linear
