// A learner's sweep that reuses completed batches, if the run has a CheckpointStore.
//
// A request is then divided into batches of a few seconds, and each batch's increments to the accumulators
// are stored. The sums are order-independent, so restoring a batch is bit-identical to running it. A batch's
// key hashes its rows, splits and candidates, not its position in the run, so the inner plans of nested
// cross-validation and the subsets of a learning curve cannot collide.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/fingerprint.h"
#include "model_selection/cross_validator.h"

namespace foldwise {

class CheckpointedSweep {
 public:
  // `plan` is `evaluation.plan`, or one derived from it.
  CheckpointedSweep(const Learner& learner, const SplitPlan& plan, const EvaluationContext& evaluation)
      : learner_(learner), plan_(plan), evaluation_(evaluation) {}

  // `accumulators` are all those that the request's sinks update. They are invalid after an exception.
  void run_request(const SweepRequest& request, std::span<ScoreAccumulator* const> accumulators);

  // Fills the empty entries of `predictions`, which has one for each of the plan's first splits.
  void complete_predictions(const Params& params, SplitPredictions& predictions);
  // See Sweep::get_model.
  [[nodiscard]] std::unique_ptr<Model> get_model(std::size_t split, const Params& params) const {
    return sweep_ ? sweep_->get_model(split, params) : nullptr;
  }

  // The algorithm of the latest batch, whether it was run or restored.
  [[nodiscard]] const std::string& get_algorithm() const { return algorithm_; }

 private:
  void run_sweep(const SweepRequest& request);
  void predict_empty_splits(const Params& params, SplitPredictions& predictions);
  // Returns whether the checkpoint store had the batch.
  bool restore_or_run_batch(const SweepRequest& batch, std::span<ScoreAccumulator* const> accumulators);
  [[nodiscard]] Fingerprint compute_batch_key(const SweepRequest& batch);

  const Learner& learner_;
  const SplitPlan& plan_;
  const EvaluationContext& evaluation_;
  // Opened only for a batch that has to be run.
  std::unique_ptr<Sweep> sweep_;
  // The hash of the inputs common to all batches.
  std::optional<Fingerprint> base_key_;
  std::string algorithm_;
};

}  // namespace foldwise
