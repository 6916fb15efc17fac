// An objective on one training set, evaluated at the scores of the current round.
#pragma once

#include <optional>

#include "core/function_ref.h"
#include "learners/objectives/objective.h"

namespace foldwise::trees {

class TrainingLoss {
 public:
  // `objective` and the arrays of `targets` outlive this.
  TrainingLoss(const objectives::Objective& objective, const objectives::Targets& targets,
               std::size_t output_count);

  // Receives the derivatives of consecutive rows, from `first_row`.
  using BlockConsumer = FunctionRef<void(std::size_t first_row, const objectives::Derivatives&)>;

  // `scores` is outputs × rows. The derivatives refer to their values at this call. A single output's scores
  // must not change until its derivatives have been computed.
  void start_round(ConstMatrixView scores);
  // The result is valid until the next call.
  [[nodiscard]] objectives::Derivatives compute_derivatives(std::size_t output);
  // Passes the derivatives to `consume` in blocks that fit the L1 cache, from any thread, and stores none.
  objectives::DerivativeSums stream_derivatives(std::size_t output, BlockConsumer consume) const {
    return compute_blocks(output, {}, consume);
  }

  [[nodiscard]] bool needs_line_search() const { return objective_.needs_line_search(); }
  // The scores of `rows` must be unchanged since start_round.
  [[nodiscard]] double compute_optimal_step(Rows rows) const {
    return objective_.compute_optimal_step(scores_.get_row(0), targets_, rows);
  }

 private:
  // The derivatives are written to `storage`, unless it is empty.
  objectives::DerivativeSums compute_blocks(std::size_t output, const objectives::DerivativeBuffers& storage,
                                            BlockConsumer consume) const;

  const objectives::Objective& objective_;
  objectives::Targets targets_;
  ConstMatrixView scores_;
  // Empty for one output, whose predictions are computed block by block.
  Matrix predictions_;
  // Empty until compute_derivatives is called.
  Buffer<double> gradients_;
  Buffer<double> hessians_;
  // The output whose derivatives they hold in this round, and the sums of those.
  std::optional<std::size_t> stored_output_;
  objectives::DerivativeSums stored_sums_;
};

}  // namespace foldwise::trees
