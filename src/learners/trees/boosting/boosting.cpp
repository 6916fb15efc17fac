// Histogram gradient boosting, as scikit-learn's HistGradientBoostingClassifier and -Regressor with early
// stopping off, extended by row sampling, random thresholds, symmetric trees and target encoding.
#include <algorithm>

#include "core/memory.h"
#include "foldwise/error.h"
#include "learners/learner.h"
#include "learners/trees/boosting/booster.h"
#include "learners/trees/boosting/boosting_sweep.h"
#include "learners/trees/boosting/cost_model.h"
#include "learners/trees/boosting/grids.h"

namespace foldwise::trees {
namespace {

// Requires memory for `round_count` more rounds, extrapolated from the trees of one.
void require_round_memory(const BoostedTrees& round, std::size_t round_count) {
  double round_bytes = 0;
  for (const auto& tree : round) round_bytes += static_cast<double>(get_tree_size_in_bytes(*tree));
  require_available_memory(round_bytes * round_count, "refitting boosting",
                           "Lower max_iter, or raise min_samples_leaf.");
}

class BoostingLearner final : public Learner {
 public:
  BoostingLearner()
      : Learner({.name = "boosting",
                 .summary = "Gradient boosting: a sum of small trees, each correcting those before it.",
                 .supports_regression = true,
                 .supports_classification = true,
                 .is_staged = true,
                 .memorization_rank = 4,
                 .parameters = make_boosting_parameters()}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    return make_default_boosting_grid(data);
  }

  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& /*context*/,
                                                          Preset preset) const override {
    return make_boosting_portfolio(data, preset);
  }

  void validate_params(const Dataset& data, const Params& params) const override {
    const BoostingOptions options = parse_boosting_options(params, data.schema);
    objectives::make_objective(options.loss, options.quantile, data.schema)->validate_targets(data);
    if (options.balances_classes && !data.is_classification())
      throw InputError("boosting:class_weight=balanced needs a target of classes. Remove it, or set --task.");
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return estimate_boosting_cost(data, plan, candidates);
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    const BoostingOptions options = parse_boosting_options(params, data.schema);
    const TrainingSet training =
        make_training_set(data, nullptr, {rows.begin(), rows.end()}, options.binning, context);
    Booster booster(training, data.schema, options, context);
    BoostingModelParts model = booster.make_initial_model();
    Matrix scores = model.make_initial_scores(rows.size());
    const std::size_t round_count = params.get_count("max_iter");
    for (std::size_t round = 0; round < round_count; ++round) {
      booster.grow_round(round, scores, model.trees);
      if (round == 0) require_round_memory(model.trees, round_count - 1);
    }
    return make_boosting_model(std::move(model));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return load_boosting_model(record, schema);
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return make_boosting_sweep(data, plan, context, get_boosting_cache_budget(data));
  }
};

}  // namespace

std::shared_ptr<const Learner> make_boosting_learner() { return std::make_shared<BoostingLearner>(); }

}  // namespace foldwise::trees
