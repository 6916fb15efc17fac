// The base of the learners that fit exact trees in sequence, each to the errors of those before it. No stage
// depends on n_estimators, so one fit per split scores all of its values.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "learners/trees/cart/incremental_tree.h"
#include "learners/trees/cart/tree_ensemble.h"

namespace foldwise::trees {

struct StagewiseInputs {
  // Both must outlive the fit. `columns` covers `rows`.
  const Dataset& data;
  const FeatureColumns& columns;
  Rows rows;
  const Params& params;
  const FitContext& context;
};

class StagewiseFit {
 public:
  StagewiseFit(const StagewiseInputs& inputs, const SplitSettings& settings);
  virtual ~StagewiseFit() = default;

  // Adds stages up to `stage_count`, unless the algorithm stops earlier, and returns the number of trees in
  // those stages. Throws FitError.
  std::size_t grow_stages(std::size_t stage_count);
  [[nodiscard]] TreeEnsemble& get_ensemble() { return ensemble_; }
  [[nodiscard]] std::size_t get_size_in_bytes() const;

 protected:
  // Appends the stage's trees to `ensemble_`. Returns false if no further stage may follow.
  virtual bool add_stage(std::size_t stage) = 0;
  [[nodiscard]] GrownTree grow_tree(const TreeSample& sample);

  TreeTrainingSet training_;
  TreeEnsemble ensemble_;

 private:
  IncrementalTree tree_;
  TreeSizeLimits limits_;
  // The number of trees after each stage.
  std::vector<std::size_t> tree_counts_;
  std::size_t tree_bytes_ = 0;
  bool is_finished_ = false;
  // Why the next stage failed. It may be half done, so it is not tried again.
  std::optional<std::string> failure_;
};

class StagewiseLearner : public Learner {
 public:
  using Learner::Learner;

  [[nodiscard]] virtual std::unique_ptr<StagewiseFit> start_fit(const StagewiseInputs& inputs) const = 0;

  // `boosting` is faster and at least as accurate, so a default `compare` leaves these out.
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& /*data*/,
                                                          const FitContext& /*context*/,
                                                          Preset /*preset*/) const final {
    return {};
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const final;
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const final;
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const final;

 private:
  [[nodiscard]] virtual double estimate_stage_seconds(const Dataset& data, double row_count,
                                                      const Params& params) const = 0;
};

[[nodiscard]] Parameter make_learning_rate_parameter(double default_value);

}  // namespace foldwise::trees
