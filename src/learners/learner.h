// A learning algorithm. It supplies its hyperparameters, `fit` and a cost estimate; an optimized Sweep is
// optional.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/progress.h"
#include "data/dataset.h"
#include "data/encoder.h"
#include "learners/model.h"
#include "learners/parameters.h"
#include "learners/sweep.h"
#include "split/split_plan.h"

namespace foldwise {

struct LearnerInfo {
  std::string name;
  // One line for help and docs.
  std::string summary;
  bool supports_regression = false;
  bool supports_classification = false;
  // Whether it predicts classes by probability, not by margin or votes.
  bool has_probabilities = true;
  // Whether a solver stops at a tolerance: optimized and refit sweeps then agree to 1e-4, not 1e-8.
  bool is_iterative = false;
  // Whether it reads Inputs::times, and so requires time-series splits.
  bool needs_time = false;
  // Whether its first parameter counts rounds or epochs, and a sweep continues its fits when a later request
  // asks for more. A default run then stops where the cross-validated score stops improving.
  bool is_staged = false;
  // Whether it ignores the features.
  bool is_baseline = false;
  // Whether the embedding program supplies it, so that its cost is unknown and its models cannot be saved.
  bool is_external = false;
  // Whether it is least squares on the encoded features, penalized or not.
  bool is_least_squares = false;
  // Whether a small change to the training rows gives a very different model, as with a single tree.
  bool is_unstable = false;
  // Whether it reads Inputs::sparse_blocks as they are. The registry gives any other built-in learner a
  // compact dense form of them.
  bool accepts_sparse = false;
  // Orders the learners by their capacity to memorize single rows. Zero for a parametric model.
  int memorization_rank = 0;
  // The wrappers applied to the learner called `name`, innermost first: "log", "lags+log". Empty if none.
  std::string variant;
  // The main complexity parameter comes first: `--search grow` increases it.
  std::vector<Parameter> parameters;

  [[nodiscard]] bool supports_task(Task task) const {
    return task == Task::regression ? supports_regression : supports_classification;
  }
};

// Settings common to every fit of a run.
struct FitContext {
  std::uint64_t seed = 0;
  Scaling scaling = Scaling::standard;
  Progress* progress = nullptr;
  // Whether a sweep retains what Sweep::get_model needs.
  bool keeps_models = false;

  // Throws Interrupted if the user asked to stop. Long loops call it several times a second.
  void check_interrupt() const {
    if (progress != nullptr) progress->throw_if_stopped();
  }
};

// Estimated from data shapes alone, so that every machine makes the same choices. Accurate to a factor of
// three.
struct CostEstimate {
  // On one current core.
  double seconds = 0;
  // Beyond the dataset itself, with two threads.
  double bytes = 0;
};

class Learner {
 public:
  explicit Learner(LearnerInfo info) : info_(std::move(info)) {}
  virtual ~Learner() = default;

  [[nodiscard]] const LearnerInfo& get_info() const { return info_; }

  // The grid for a model spec without parameters. It depends on the dataset's size and the target's scale.
  [[nodiscard]] virtual ParameterGrid make_default_grid(const Dataset& data,
                                                        const FitContext& context) const = 0;
  // What a `compare` without named models tries, most promising first. Empty if it leaves this learner out.
  [[nodiscard]] virtual std::vector<ParameterGrid> make_portfolio(const Dataset& data,
                                                                  const FitContext& context,
                                                                  Preset /*preset*/) const {
    return {make_default_grid(data, context)};
  }
  // Throws InputError if `params` must be rejected before any work starts.
  virtual void validate_params(const Dataset& /*data*/, const Params& /*params*/) const {}
  // Whether it fits any training rows exactly with `params`, so that its training score is uninformative.
  [[nodiscard]] virtual bool can_interpolate(const Params& /*params*/) const { return false; }
  // The degree of the polynomial in the numeric features that bounds its predictions.
  [[nodiscard]] virtual std::size_t get_extrapolation_degree(const Params& /*params*/) const { return 1; }
  // For each split of `plan`, the columns that feature selection keeps with `params`, best first. Empty if
  // the learner selects none.
  [[nodiscard]] virtual std::vector<std::vector<std::string>> list_selected_columns(
      const Dataset& /*data*/, const SplitPlan& /*plan*/, const Params& /*params*/,
      const FitContext& /*context*/) const {
    return {};
  }
  // The cost of cross-validating `candidates` on every split of `plan`.
  [[nodiscard]] virtual CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                                   std::span<const Params> candidates) const = 0;

  // Learns from `rows` (ascending) alone, preprocessing included. Throws FitError.
  // The model does not refer to `data` afterwards.
  [[nodiscard]] virtual std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                                   const FitContext& context) const = 0;
  // Throws InputError if `record` is corrupt: a loaded model never reads out of bounds or loops forever.
  [[nodiscard]] virtual std::unique_ptr<Model> load(const Record& record, const Schema& schema) const = 0;

  // `data` and `plan` must outlive the sweep. The default is make_refit_sweep.
  [[nodiscard]] virtual std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                          const FitContext& context) const;

 private:
  LearnerInfo info_;
};

// Fits and predicts each candidate on each split: the reference and fallback for every optimized sweep.
[[nodiscard]] std::unique_ptr<Sweep> make_refit_sweep(const Learner& learner, const Dataset& data,
                                                      const SplitPlan& plan, const FitContext& context);

// Refits one candidate on one split, for an optimized sweep whose algorithm does not apply there.
void refit_candidate(const SweepRequest& request, std::size_t candidate, std::size_t split,
                     const Learner& learner, const Dataset& data, const SplitPlan& plan,
                     const FitContext& context);

// Forwards to `inner` whatever a subclass does not override.
class LearnerWrapper : public Learner {
 public:
  LearnerWrapper(LearnerInfo info, std::shared_ptr<const Learner> inner)
      : Learner(std::move(info)), inner_(std::move(inner)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    return inner_->make_default_grid(data, context);
  }
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override {
    return inner_->make_portfolio(data, context, preset);
  }
  void validate_params(const Dataset& data, const Params& params) const override {
    inner_->validate_params(data, params);
  }
  [[nodiscard]] bool can_interpolate(const Params& params) const override {
    return inner_->can_interpolate(params);
  }
  [[nodiscard]] std::size_t get_extrapolation_degree(const Params& params) const override {
    return inner_->get_extrapolation_degree(params);
  }
  [[nodiscard]] std::vector<std::vector<std::string>> list_selected_columns(
      const Dataset& data, const SplitPlan& plan, const Params& params,
      const FitContext& context) const override {
    return inner_->list_selected_columns(data, plan, params, context);
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return inner_->estimate_cost(data, plan, candidates);
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return inner_->fit(data, rows, params, context);
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return inner_->load(record, schema);
  }

 protected:
  std::shared_ptr<const Learner> inner_;
};

using Learners = std::vector<std::shared_ptr<const Learner>>;

}  // namespace foldwise
