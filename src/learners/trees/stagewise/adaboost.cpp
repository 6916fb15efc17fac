// AdaBoost on decision trees, as scikit-learn's AdaBoostClassifier (SAMME: Zhu et al., 2009) and
// AdaBoostRegressor (AdaBoost.R2: Drucker, 1997).
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/random.h"
#include "learners/trees/cart/bootstrap.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/size_parameters.h"
#include "learners/trees/stagewise/stagewise_learner.h"

namespace foldwise::trees {
namespace {

Aggregation get_adaboost_aggregation(const Schema& schema) {
  return schema.task == Task::classification ? Aggregation::softmax_of_mean : Aggregation::weighted_median;
}

Params resolve_max_depth(const Dataset& data, const Params& params) {
  if (!params.has_keyword("max_depth", "auto")) return params;
  return params.with_value("max_depth", data.is_classification() ? 1.0 : 3.0);
}

SplitSettings read_base_settings(const Dataset& data, std::size_t row_count, const Params& params) {
  SplitSettings settings = read_split_settings(data, row_count, params);
  settings.has_random_thresholds = params.has_keyword("splitter", "random");
  return settings;
}

class AdaBoostFit : public StagewiseFit {
 public:
  explicit AdaBoostFit(const StagewiseInputs& inputs)
      : StagewiseFit(inputs, read_base_settings(inputs.data, inputs.rows.size(), inputs.params)),
        learning_rate_(inputs.params.get_number("learning_rate")),
        weights_(training_.weights) {
    ensemble_.aggregation = get_adaboost_aggregation(inputs.data.schema);
    ensemble_.initial_scores.assign(inputs.data.schema.get_output_count(), 0);
    if (!normalize_weights()) throw FitError("the sum of the weights overflowed");
  }

 protected:
  // Scales the weights to sum to 1, and keeps each positive. Returns false if they overflowed or underflowed.
  bool normalize_weights() {
    double total = 0;
    for (const Row row : training_.rows) total += weights_[row];
    if (!std::isfinite(total) || total <= 0) return false;
    for (const Row row : training_.rows)
      weights_[row] = std::max(weights_[row] / total, std::numeric_limits<double>::epsilon());
    return true;
  }

  void append_tree(Tree tree, double weight) {
    if (!std::isfinite(weight) || weight <= 0)
      throw FitError("a tree's weight is out of range. Change learning_rate");
    ensemble_.trees.push_back(std::move(tree));
    ensemble_.weights.push_back(weight);
  }

  double learning_rate_;
  // Indexed by dataset row.
  std::vector<double> weights_;
};

// With K classes, the probabilities are the softmax of K / (K - 1)^2 times each class's fraction of the vote.
class SammeFit final : public AdaBoostFit {
 public:
  explicit SammeFit(const StagewiseInputs& inputs)
      : AdaBoostFit(inputs), class_factors_(compute_balancing_factors(inputs.data, inputs.rows, {})) {
    class_count_ = static_cast<double>(class_factors_.size() - std::ranges::count(class_factors_, 0.0));
    if (class_factors_.size() > 2) {
      // A class without training rows gets a probability of zero.
      for (std::size_t label = 0; label < class_factors_.size(); ++label)
        ensemble_.initial_scores[label] = class_factors_[label] == 0 ? -1e100 : 0;
    }
    if (inputs.params.has_keyword("class_weight", "balanced")) tree_weights_.resize(weights_.size());
  }

 private:
  // Ties go to the first class.
  [[nodiscard]] std::uint32_t find_majority_class(std::span<const NodeOutput> outputs) const {
    if (class_factors_.size() <= 2) return !outputs.empty() && outputs.front().value > 0.5 ? 1 : 0;
    return std::ranges::max(outputs, {}, &NodeOutput::value).output;
  }

  [[nodiscard]] NodeOutput make_vote(std::uint32_t label, double weight) const {
    if (class_factors_.size() <= 2) return {0, label == 1 ? 2 * weight : -2 * weight};
    return {label, weight * class_count_ / std::max(1.0, (class_count_ - 1) * (class_count_ - 1))};
  }

  bool add_stage(std::size_t stage) override {
    const Dataset& data = training_.data;
    if (!tree_weights_.empty()) {
      for (const Row row : training_.rows)
        tree_weights_[row] = weights_[row] * class_factors_[data.get_class(row)];
    }
    GrownTree grown =
        grow_tree({training_.rows, data.target, tree_weights_.empty() ? weights_ : tree_weights_});
    std::vector<std::uint32_t> labels;
    labels.reserve(grown.leaves.size());
    double error = 0;
    double total = 0;
    for (const auto [node, rows] : grown.leaves) {
      const double label = labels.emplace_back(find_majority_class(grown.tree.get_outputs(node)));
      for (const Row row : rows) {
        error += data.target[row] != label ? weights_[row] : 0;
        total += weights_[row];
      }
    }
    error /= total;
    if (error > 0 && error >= 1 - 1 / class_count_) {
      if (stage == 0) throw FitError("the first tree is no better than chance");
      return false;
    }

    const double weight =
        error == 0 ? 1 : learning_rate_ * (std::log((1 - error) / error) + std::log(class_count_ - 1));
    // An error within rounding of chance.
    if (weight <= 0 && stage > 0) return false;
    const double factor = std::exp(weight);
    for (std::size_t leaf = 0; leaf < labels.size(); ++leaf) {
      const auto [node, rows] = grown.leaves[leaf];
      const NodeOutput vote = make_vote(labels[leaf], weight);
      grown.tree.set_outputs(node, {&vote, 1}, rows.size());
      for (const Row row : rows) weights_[row] *= data.target[row] != labels[leaf] ? factor : 1;
    }
    append_tree(std::move(grown.tree), weight);
    return error > 0 && normalize_weights();
  }

  std::vector<double> class_factors_;
  // The classes among the training rows.
  double class_count_ = 0;
  // The weights times `class_factors_`. Empty unless the trees balance the classes.
  std::vector<double> tree_weights_;
};

class R2Fit final : public AdaBoostFit {
 public:
  explicit R2Fit(const StagewiseInputs& inputs)
      : AdaBoostFit(inputs),
        is_square_(inputs.params.has_keyword("loss", "square")),
        is_exponential_(inputs.params.has_keyword("loss", "exponential")),
        bootstrap_{.counts = std::vector<double>(inputs.data.get_row_count())} {}

 private:
  // Each training row's loss, from 0 to 1.
  [[nodiscard]] std::vector<double> compute_losses(const Tree& tree) const {
    const Rows rows = training_.rows;
    std::vector<double> losses(rows.size(), 0.0);
    tree.add_predictions(training_.data.inputs, rows, {losses.data(), 1, losses.size()});
    for (std::size_t i = 0; i < rows.size(); ++i)
      losses[i] = std::abs(losses[i] - training_.data.target[rows[i]]);
    const double max_error = std::ranges::max(losses);
    if (max_error == 0) return losses;
    for (double& loss : losses) {
      loss /= max_error;
      if (is_square_) loss *= loss;
      if (is_exponential_) loss = 1 - std::exp(-loss);
    }
    return losses;
  }

  bool add_stage(std::size_t stage) override {
    const Rows rows = training_.rows;
    const KeyedRandom random(Random(training_.context.seed, "adaboost", {stage}).draw_bits());
    BootstrapSampler(rows, weights_).draw_sample(rows.size(), random, bootstrap_);
    Tree tree =
        grow_tree({bootstrap_.rows, training_.data.target, bootstrap_.counts, WeightKind::row_counts}).tree;
    const std::vector<double> losses = compute_losses(tree);
    double error = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) error += weights_[rows[i]] * losses[i];
    if (!std::isfinite(error)) throw FitError("the errors overflowed. Rescale the target");
    if (error <= 0 || error >= 0.5) {
      if (error <= 0 || stage == 0) append_tree(std::move(tree), 1);
      return false;
    }
    const double weight = learning_rate_ * std::log((1 - error) / error);
    append_tree(std::move(tree), weight);
    for (std::size_t i = 0; i < rows.size(); ++i) weights_[rows[i]] *= std::exp(weight * (losses[i] - 1));
    return normalize_weights();
  }

  bool is_square_;
  bool is_exponential_;
  BootstrapSample bootstrap_;
};

LearnerInfo make_adaboost_info() {
  Parameter max_depth = make_max_depth_parameter();
  max_depth.default_value = "auto";
  max_depth.keywords.emplace_back("auto");
  max_depth.help += " auto is 1 for classes, and 3 for regression.";
  return {
      .name = "adaboost",
      .summary = "A weighted vote of small trees, each focused on the rows that those before it got wrong.",
      .supports_regression = true,
      .supports_classification = true,
      .is_staged = true,
      .memorization_rank = 1,
      .parameters = add_tree_parameters(
          {make_n_estimators_parameter(50), make_learning_rate_parameter(1), max_depth,
           make_keyword_parameter("loss", "For regression, how a row's error raises its weight.",
                                  {"linear", "square", "exponential"}),
           make_splitter_parameter(), make_class_weight_parameter()})};
}

class AdaBoostLearner final : public StagewiseLearner {
 public:
  AdaBoostLearner() : StagewiseLearner(make_adaboost_info()) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {{"n_estimators", {10.0, 25.0, 50.0, 100.0, 200.0}}};
  }

  void validate_params(const Dataset& data, const Params& params) const override {
    validate_tree_params(data, params);
    validate_task_keyword(data, params, "loss", {}, {"square", "exponential"});
  }

  [[nodiscard]] std::unique_ptr<StagewiseFit> start_fit(const StagewiseInputs& inputs) const override {
    const Params params = resolve_max_depth(inputs.data, inputs.params);
    const StagewiseInputs resolved{inputs.data, inputs.columns, inputs.rows, params, inputs.context};
    if (inputs.data.is_classification()) return std::make_unique<SammeFit>(resolved);
    return std::make_unique<R2Fit>(resolved);
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return load_ensemble_model(record, schema, get_adaboost_aggregation(schema));
  }

 private:
  [[nodiscard]] double estimate_stage_seconds(const Dataset& data, double row_count,
                                              const Params& params) const override {
    const bool has_classes = data.is_classification();
    return (has_classes ? 1e-8 : 6e-8) * row_count +
           estimate_tree_seconds(data, has_classes ? row_count : 0.6 * row_count,
                                 read_base_settings(data, row_count, params),
                                 read_size_limits(row_count, resolve_max_depth(data, params)));
  }
};

}  // namespace

std::shared_ptr<const Learner> make_adaboost_learner() { return std::make_shared<AdaBoostLearner>(); }

}  // namespace foldwise::trees
