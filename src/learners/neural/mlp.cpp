// A multilayer perceptron, with the parameter names of scikit-learn's MLPClassifier and MLPRegressor.
#include <algorithm>
#include <cmath>

#include "learners/learner.h"
#include "learners/neural/mlp_sweep.h"
#include "learners/neural/portfolio.h"
#include "learners/neural/trainer.h"
#include "learners/size_list.h"

namespace foldwise::neural {
namespace {

std::vector<Parameter> make_mlp_parameters() {
  return {{.name = "max_iter",
           .help = "The number of epochs: passes over the training rows.",
           .default_value = 200.0,
           .number_kind = NumberKind::integer,
           .min_value = 1,
           .max_value = 100'000,
           .simpler_direction = SimplerDirection::lower},
          {.name = "hidden_layer_sizes",
           .help = "The number of units in each hidden layer.",
           .default_value = 100.0,
           .number_kind = NumberKind::integer,
           .min_value = 1,
           .max_value = 4096,
           .keywords = {std::string(size_list_keyword)}},
          {.name = "activation",
           .help = "The activation function of the hidden layers.",
           .default_value = "relu",
           .keywords = {activation_names.begin(), activation_names.end()}},
          {.name = "solver",
           .help = "The optimizer. muon orthogonalizes the hidden layers' updates, and needs fewer epochs.",
           .default_value = "adam",
           .keywords = {"adam", "muon"}},
          {.name = "alpha",
           .help = "The L2 penalty on the weights, relative to the summed loss of one batch.",
           .default_value = 1e-4,
           .number_kind = NumberKind::real,
           .max_value = 1e9,
           .simpler_direction = SimplerDirection::higher},
          {.name = "learning_rate_init",
           .help = "The learning rate.",
           .default_value = 1e-3,
           .number_kind = NumberKind::real,
           .max_value = 1,
           .is_min_exclusive = true},
          {.name = "batch_size",
           .help = "The maximum number of rows in a mini-batch. auto is 200.",
           .default_value = "auto",
           .number_kind = NumberKind::integer,
           .min_value = 1,
           .keywords = {"auto"}},
          {.name = "weight_decay",
           .help = "Decoupled weight decay: each step shrinks the weights by this times the learning rate.",
           .default_value = 0.0,
           .number_kind = NumberKind::real,
           .max_value = 1,
           .simpler_direction = SimplerDirection::higher},
          {.name = "dropout",
           .help = "The probability that a hidden unit is dropped for a training row.",
           .default_value = 0.0,
           .number_kind = NumberKind::real,
           .max_value = 0.9,
           .simpler_direction = SimplerDirection::higher},
          {.name = "embedding_size",
           .help = "The number of learned functions of each numeric feature that the first layer reads.",
           .default_value = 2.0,
           .number_kind = NumberKind::integer,
           .min_value = 1,
           .max_value = max_embedding_size,
           .simpler_direction = SimplerDirection::lower}};
}

class MlpLearner final : public Learner {
 public:
  MlpLearner()
      : Learner({.name = "mlp",
                 .summary = "A multilayer perceptron: a small neural network on learned feature embeddings.",
                 .supports_regression = true,
                 .supports_classification = true,
                 .is_staged = true,
                 .memorization_rank = 1,
                 .parameters = make_mlp_parameters()}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    return make_default_mlp_grid(data);
  }

  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& /*context*/,
                                                          Preset preset) const override {
    return make_mlp_portfolio(data, preset);
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const double row_count = plan.get_mean_training_size();
    const double held_out_count = plan.get_held_out_rows(0).size();
    CostEstimate total;
    for (const std::vector<std::size_t>& group : group_candidates_ignoring(candidates, {"max_iter"})) {
      double epoch_count = 0;
      for (const std::size_t index : group)
        epoch_count = std::max(epoch_count, candidates[index].get_number("max_iter"));
      const TrainingCost cost = estimate_training_cost(
          data.schema, row_count, TrainingOptions::from_params(candidates[group.front()], row_count));
      total.seconds += plan.get_split_count() * (cost.setup_seconds + epoch_count * cost.epoch_seconds +
                                                 group.size() * held_out_count * cost.prediction_seconds);
      total.bytes = std::max(total.bytes, 2 * cost.bytes);
    }
    // The sweep's cache of encoded rows.
    total.bytes += 1.0 * data.get_row_count() * data.schema.get_feature_count() * sizeof(double);
    return total;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    Trainer trainer(data, rows, TrainingOptions::from_params(params, rows.size()), context);
    trainer.train_until(params.get_count("max_iter"));
    return std::make_unique<MlpModel>(trainer.make_model());
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<MlpModel>(MlpModel::load(record, schema));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return make_mlp_sweep(data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_mlp_learner() { return std::make_shared<MlpLearner>(); }

}  // namespace foldwise::neural
