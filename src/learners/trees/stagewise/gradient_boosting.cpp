// Gradient boosting with exact thresholds, as scikit-learn's GradientBoostingClassifier and
// GradientBoostingRegressor.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "learners/trees/cart/keyed_random.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/size_parameters.h"
#include "learners/trees/stagewise/stage_loss.h"
#include "learners/trees/stagewise/stagewise_learner.h"

namespace foldwise::trees {
namespace {

Aggregation get_link_aggregation(const Schema& schema) {
  return schema.task == Task::classification ? Aggregation::softmax_of_sum : Aggregation::sum;
}

SplitSettings read_gradient_settings(const Dataset& data, std::size_t row_count, const Params& params) {
  SplitSettings settings = read_split_settings(data, row_count, params);
  settings.criterion = Criterion::squared_error;
  return settings;
}

class GradientBoostingFit final : public StagewiseFit {
 public:
  explicit GradientBoostingFit(const StagewiseInputs& inputs)
      : StagewiseFit(inputs, read_gradient_settings(inputs.data, inputs.rows.size(), inputs.params)),
        loss_(training_, inputs.params),
        learning_rate_(inputs.params.get_number("learning_rate")),
        sample_size_(std::max<std::size_t>(1, inputs.params.get_number("subsample") * inputs.rows.size())),
        scores_(inputs.data.schema.get_output_count(), inputs.data.get_row_count()),
        gradients_(scores_.get_row_count(), scores_.get_column_count()),
        rows_(training_.rows) {
    if (inputs.params.has_keyword("class_weight", "balanced"))
      training_.scale_class_weights(compute_balancing_factors(inputs.data, inputs.rows, inputs.data.weights));
    ensemble_.aggregation = get_link_aggregation(inputs.data.schema);
    for (const double score : loss_.compute_initial_scores()) {
      std::ranges::fill(scores_.get_row(ensemble_.initial_scores.size()), require_finite(score));
      ensemble_.initial_scores.push_back(loss_.get_score_scale() * score);
    }
  }

 private:
  static double require_finite(double score) {
    if (!std::isfinite(score))
      throw FitError("the scores overflowed. Lower learning_rate, or rescale the target");
    return score;
  }

  // Selection sampling: moves a uniform sample without replacement to the front of `rows_`, in order.
  void draw_subsample(std::size_t stage) {
    KeyedRandom random(Random(training_.context.seed, "subsample", {stage}).draw_bits());
    std::size_t selected_count = 0;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const bool is_selected = random.draw_below(rows_.size() - i) < sample_size_ - selected_count;
      rows_[is_selected ? selected_count : sample_size_ + i - selected_count] = training_.rows[i];
      selected_count += static_cast<std::size_t>(is_selected);
    }
  }

  bool add_stage(std::size_t stage) override {
    if (sample_size_ < rows_.size()) draw_subsample(stage);
    loss_.write_gradients(scores_, gradients_);
    for (std::uint32_t output = 0; output < scores_.get_row_count(); ++output) add_tree(output);
    return true;
  }

  void add_tree(std::uint32_t output) {
    const std::span<double> scores = scores_.get_row(output);
    GrownTree grown = grow_tree({Rows(rows_).first(sample_size_), gradients_.get_row(output),
                                 training_.weights, training_.weight_kind});
    for (const auto [node, rows] : grown.leaves) {
      const double step =
          learning_rate_ * loss_.compute_leaf_step(rows, grown.tree.get_outputs(node).front().value, scores,
                                                   gradients_.get_row(output));
      const NodeOutput node_output{output, loss_.get_score_scale() * step};
      require_finite(node_output.value + scores[rows.front()]);
      grown.tree.set_outputs(node, {&node_output, 1}, rows.size());
      for (const Row row : rows) scores[row] += step;
    }
    if (sample_size_ < rows_.size()) {
      const Rows other_rows = Rows(rows_).subspan(sample_size_);
      const std::vector<NodeIndex> leaves = grown.tree.find_leaves(training_.data.inputs, other_rows);
      const double unscale = 1 / loss_.get_score_scale();
      for (std::size_t i = 0; i < leaves.size(); ++i)
        scores[other_rows[i]] += unscale * grown.tree.get_outputs(leaves[i]).front().value;
    }
    ensemble_.trees.push_back(std::move(grown.tree));
  }

  StageLoss loss_;
  double learning_rate_;
  std::size_t sample_size_;
  // Outputs by dataset rows.
  Matrix scores_;
  Matrix gradients_;
  // The training rows, with the current stage's sample first.
  std::vector<Row> rows_;
};

LearnerInfo make_gradient_boosting_info() {
  Parameter max_depth = make_max_depth_parameter();
  max_depth.default_value = 3.0;
  Parameter n_estimators = make_n_estimators_parameter(100);
  n_estimators.help = "The number of stages. Among three classes or more, each has a tree for every class.";
  const auto make_fraction = [](std::string name, std::string help, double default_value) {
    return Parameter{.name = std::move(name),
                     .help = std::move(help),
                     .default_value = default_value,
                     .number_kind = NumberKind::real,
                     .max_value = 1,
                     .is_min_exclusive = true};
  };
  return {
      .name = "gradient_boosting",
      .summary = "Small trees with exact thresholds, each fitted to the gradient of the loss so far.",
      .supports_regression = true,
      .supports_classification = true,
      .is_staged = true,
      .memorization_rank = 4,
      .parameters = add_tree_parameters(
          {n_estimators, make_learning_rate_parameter(0.1), max_depth,
           make_fraction("subsample", "The fraction of the training rows that each stage draws.", 1),
           make_keyword_parameter(
               "loss",
               "auto is log_loss for classes, and squared_error for regression. exponential needs two "
               "classes.",
               {"auto", "log_loss", "exponential", "squared_error", "absolute_error", "huber", "quantile"}),
           make_fraction("alpha",
                         "The quantile that loss=quantile predicts, or beyond which loss=huber is linear.",
                         0.9),
           make_keyword_parameter("criterion", "The two are the same.", {"friedman_mse", "squared_error"}),
           make_class_weight_parameter()})};
}

class GradientBoostingLearner final : public StagewiseLearner {
 public:
  GradientBoostingLearner() : StagewiseLearner(make_gradient_boosting_info()) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {{"n_estimators", {10.0, 25.0, 50.0, 100.0, 150.0, 200.0, 300.0}}};
  }

  void validate_params(const Dataset& data, const Params& params) const override {
    validate_task_keyword(data, params, "class_weight", {"balanced"}, {});
    validate_task_keyword(data, params, "loss", {"log_loss", "exponential"},
                          {"squared_error", "absolute_error", "huber", "quantile"});
    if (params.has_keyword("loss", "exponential") && data.schema.classes.size() > 2) {
      throw InputError(
          fmt::format("loss=exponential needs 2 classes, but the target has {}. Use loss=log_loss.",
                      data.schema.classes.size()));
    }
  }

  [[nodiscard]] std::unique_ptr<StagewiseFit> start_fit(const StagewiseInputs& inputs) const override {
    return std::make_unique<GradientBoostingFit>(inputs);
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return load_ensemble_model(record, schema, get_link_aggregation(schema));
  }

 private:
  [[nodiscard]] double estimate_stage_seconds(const Dataset& data, double row_count,
                                              const Params& params) const override {
    return data.schema.get_output_count() *
           (2e-8 * row_count + estimate_tree_seconds(data, params.get_number("subsample") * row_count,
                                                     read_gradient_settings(data, row_count, params),
                                                     read_size_limits(row_count, params)));
  }
};

}  // namespace

std::shared_ptr<const Learner> make_gradient_boosting_learner() {
  return std::make_shared<GradientBoostingLearner>();
}

}  // namespace foldwise::trees
