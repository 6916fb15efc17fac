#include "learners/trees/boosting/booster.h"

#include <algorithm>

#include "learners/trees/boosting/leafwise_grower.h"
#include "learners/trees/boosting/symmetric_grower.h"

namespace foldwise::trees {
namespace {

// As in scikit-learn's histogram boosting, the class frequencies count rows, whatever their weights.
std::vector<double> compute_balanced_weights(const TrainingSet& training, std::size_t class_count) {
  std::vector<double> counts(class_count, 0.0);
  for (const double label : training.targets) ++counts[static_cast<std::size_t>(label)];
  const double mean_count =
      static_cast<double>(training.targets.size()) / (class_count - std::ranges::count(counts, 0.0));
  std::vector<double> weights = training.weights;
  weights.resize(training.targets.size(), 1.0);
  for (std::size_t row = 0; row < weights.size(); ++row)
    weights[row] *= mean_count / counts[static_cast<std::size_t>(training.targets[row])];
  return weights;
}

// A hash of where the training targets rise. It does not depend on their unit or on the row indices.
std::uint64_t compute_training_key(std::span<const double> targets) {
  std::uint64_t key = 0;
  for (std::size_t row = 1; row < targets.size(); ++row)
    key = key * 31 + (targets[row] > targets[row - 1] ? 2 : 1);
  return key;
}

}  // namespace

Booster::Booster(const TrainingSet& training, const Schema& schema, BoostingOptions options,
                 const FitContext& context)
    : training_(training),
      context_(context),
      training_key_(compute_training_key(training.targets)),
      objective_(objectives::make_objective(options.loss, options.quantile, schema)),
      balanced_weights_(options.balances_classes && !schema.classes.empty()
                            ? compute_balanced_weights(training, schema.classes.size())
                            : std::vector<double>()),
      targets_{training.targets, balanced_weights_.empty() ? training.weights : balanced_weights_},
      loss_(*objective_, targets_, schema.get_output_count()) {
  options.tree.mean_row_weight = compute_mean_weight(targets_.weights);
  if (options.is_symmetric) {
    grower_ = make_symmetric_grower(training.columns, schema.get_output_count(), options.tree, context);
  } else {
    grower_ = std::make_unique<LeafwiseGrower>(training.columns, options.tree, context);
  }
}

BoostingModelParts Booster::make_initial_model() const {
  return {.transformer = training_.transformer,
          .link = objective_->get_link(),
          .initial_scores = objective_->compute_initial_scores(targets_)};
}

void Booster::grow_round(std::size_t round, MatrixView scores, BoostedTrees& trees) {
  context_.check_interrupt();
  Random random(context_.seed, "boosting", {training_key_, round});
  loss_.start_round(scores);
  grower_->grow_round(loss_, random, scores, trees);
}

}  // namespace foldwise::trees
