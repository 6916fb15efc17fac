// `forest` and `extra_trees`: scikit-learn's RandomForest* and ExtraTrees* estimators.
#pragma once

#include "learners/learner.h"
#include "learners/trees/forest/forest_grower.h"

namespace foldwise::trees {

class ForestLearner final : public Learner {
 public:
  explicit ForestLearner(ForestKind kind);

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override;
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override;
  void validate_params(const Dataset& data, const Params& params) const override;
  [[nodiscard]] bool can_interpolate(const Params& /*params*/) const override { return true; }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override;
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override;
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override;
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override;

  // Throws InputError if the model that `fit` would return cannot fit in memory. Grows one tree to measure
  // it.
  void require_model_memory(const Dataset& data, Rows rows, const Params& params,
                            const FitContext& context) const;

 private:
  [[nodiscard]] double estimate_forest_seconds(const Dataset& data, double row_count,
                                               const Params& params) const;

  ForestKind kind_;
};

// Scores every tree count and all size limits from one forest per split.
[[nodiscard]] std::unique_ptr<Sweep> make_forest_sweep(ForestKind kind, const Dataset& data,
                                                       const SplitPlan& plan, const FitContext& context);

}  // namespace foldwise::trees
