// Cross-validation is not candidates × splits independent fits: training sets share most rows, and adjacent
// candidates most of their solution. A sweep reuses that computation, and produces the same predictions as
// separate refits.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "core/matrix.h"
#include "core/rows.h"
#include "learners/model.h"
#include "learners/parameters.h"
#include "split/split_plan.h"

namespace foldwise {

// Predictions of a set of candidates for a set of rows. Its shape must depend on the data alone, never on the
// thread count. Scoring is fastest on blocks that fit the cache (a few hundred to a few thousand rows) and
// that keep the split plan's row order.
struct PredictionBlock {
  // Under leave-one-out, a block of held-out predictions may set `split` to this sentinel: each row was then
  // predicted by the split that holds it out.
  static constexpr std::size_t per_row_splits = no_limit;

  std::size_t split = 0;
  // Indices into SweepRequest::candidates.
  std::span<const std::size_t> candidates;
  Rows rows;
  // One row per candidate, of rows.size() × output count values in the layout of Model::predict.
  ConstMatrixView values;
};

// Called from any thread, in any order. Each (split, candidate, row) arrives once, or its candidate fails.
class PredictionSink {
 public:
  virtual ~PredictionSink() = default;
  virtual void consume(const PredictionBlock& block) = 0;
  virtual void report_failure(std::size_t candidate, std::string_view cause) = 0;
};

// Rows to predict, and the sink that consumes their predictions.
struct PredictionTarget {
  std::vector<Row> rows;
  PredictionSink* sink = nullptr;
};

struct SweepRequest {
  std::span<const Params> candidates;
  // Ascending.
  std::span<const std::size_t> splits;
  PredictionSink* held_out_sink = nullptr;
  // If set, training rows are predicted too: in each split, an even sample of at most `max_training_rows`.
  PredictionSink* training_sink = nullptr;
  std::size_t max_training_rows = no_limit;

  // The held-out rows, followed by the training rows if `training_sink` is set.
  [[nodiscard]] std::vector<PredictionTarget> get_targets(const SplitPlan& plan, std::size_t split) const;
  void report_failure(std::size_t candidate, std::string_view cause) const;
  // Runs `task`. If it throws FitError, reports that cause as the failure of each of `candidate_indices`.
  void run_or_report_failure(std::span<const std::size_t> candidate_indices, FunctionRef<void()> task) const;

  // For each target of `split`, in parallel blocks: calls predict(rows, values) to fill one row of `values`
  // for each of `candidate_indices`, and passes the block to the target's sink.
  void emit_predictions(const SplitPlan& plan, std::size_t split,
                        std::span<const std::size_t> candidate_indices, std::size_t output_count,
                        FunctionRef<void(Rows, MatrixView)> predict) const;
};

class Sweep {
 public:
  virtual ~Sweep() = default;
  // May be called repeatedly, but not concurrently: searches, resumed runs and distributed runs send batches.
  virtual void run(const SweepRequest& request) = 0;
  // The model that predicted `split` for `params`, equal to Learner::fit on the split's training rows. Null
  // unless the sweep has retained it: see FitContext::keeps_models.
  [[nodiscard]] virtual std::unique_ptr<Model> get_model(std::size_t /*split*/,
                                                         const Params& /*params*/) const {
    return nullptr;
  }
  // A short name for the shared-computation algorithm that ran.
  [[nodiscard]] virtual std::string get_algorithm_name() const = 0;
};

}  // namespace foldwise
