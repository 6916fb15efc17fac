// Ridge on the splits of a wide table, without ever forming a coefficient.
//
// With X a split's encoded, centred and weighted training rows, a row x is predicted by
//   x' X' (X X' + alpha)^-1 y,
// which needs only inner products of rows. Each split has its own scaling, and so its own X X'. That is first
// applied matrix-free (see lanczos.h), and formed explicitly if convergence is slow.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "learners/linear/splits.h"
#include "learners/training_summaries.h"

namespace foldwise::linear {

class DualRidgeSolver {
 public:
  explicit DualRidgeSolver(const SweepInputs& sweep_inputs);

  // Returns the splits that it did not predict: those that are not wide, or not well conditioned.
  [[nodiscard]] std::vector<std::size_t> predict_splits(const SweepRequest& request,
                                                        std::span<const std::size_t> splits,
                                                        std::span<const std::size_t> candidate_indices,
                                                        std::span<const double> alphas);
  [[nodiscard]] bool has_used_lanczos() const { return used_lanczos_; }

 private:
  SweepInputs sweep_inputs_;
  TrainingSummaries summaries_;
  bool used_lanczos_ = false;
};

// Without scaling or imputation, every split has the same columns. Rotating them changes neither predictions
// nor the penalty, and reduces the column count to the row count. nullopt if that would not halve the column
// count, or if the rows are nearly dependent.
[[nodiscard]] std::optional<Dataset> compute_shared_coordinates(const Dataset& data, Scaling scaling);

}  // namespace foldwise::linear
