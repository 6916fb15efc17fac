// One tree with exact splits, as scikit-learn's DecisionTreeClassifier and DecisionTreeRegressor.
#include <algorithm>
#include <cmath>

#include "learners/learner.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/single/rules.h"
#include "learners/trees/single/tree_sweep.h"
#include "learners/trees/size_parameters.h"
#include "learners/trees/sorted_columns.h"

namespace foldwise::trees {
namespace {

class TreeModel final : public Model {
 public:
  TreeModel(Tree tree, std::size_t output_count) : tree_(std::move(tree)), output_count_(output_count) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    std::ranges::fill(predictions, 0.0);
    const std::vector<NodeIndex> leaves = tree_.find_leaves(inputs, rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (const NodeOutput node_output : tree_.get_outputs(leaves[i]))
        predictions[i * output_count_ + node_output.output] = node_output.value;
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return describe_tree(tree_, schema);
  }

  [[nodiscard]] Record to_record() const override { return tree_.to_record(); }

 private:
  Tree tree_;
  std::size_t output_count_;
};

LearnerInfo make_tree_info() {
  return {.name = "tree",
          .summary = "One decision tree, which can be read as rules.",
          .supports_regression = true,
          .supports_classification = true,
          .is_unstable = true,
          .memorization_rank = 3,
          .parameters = add_tree_parameters(
              {make_max_leaf_nodes_parameter("none"), make_max_depth_parameter(),
               make_min_samples_leaf_parameter(1), make_ccp_alpha_parameter(), make_splitter_parameter(),
               make_class_weight_parameter(),
               make_keyword_parameter("tie_break", "Which of several equally good features a split takes.",
                                      {"first", "random"})},
              4)};
}

class TreeLearner final : public Learner {
 public:
  TreeLearner() : Learner(make_tree_info()) {}

  void validate_params(const Dataset& data, const Params& params) const override {
    validate_tree_params(data, params);
  }

  [[nodiscard]] bool can_interpolate(const Params& params) const override {
    return reset_size_limits(params) == params && params.get_count("min_samples_leaf") == 1 &&
           params.get_number("min_samples_leaf_fraction") == 0 &&
           params.get_number("min_weight_fraction_leaf") == 0;
  }

  // 2, 3, 4, 6, 8, 12 ... leaves: up to the unpruned tree, unless the table is large.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    constexpr std::size_t max_leaves = 8192;
    std::vector<ParameterValue> sizes;
    const std::size_t largest = std::clamp<std::size_t>(data.get_row_count() / 2, 2, max_leaves);
    for (std::size_t leaves = 2; leaves <= largest; leaves += leaves / (leaves % 3 == 0 ? 3 : 2))
      sizes.emplace_back(static_cast<double>(leaves));
    if (data.get_row_count() <= 8 * max_leaves) sizes.emplace_back("none");
    return {{"max_leaf_nodes", std::move(sizes)}};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const double row_count = plan.get_mean_training_size();
    double seconds =
        4e-9 * candidates.size() * (data.get_row_count() - row_count) * data.schema.get_output_count();
    for (const auto& group : group_by_shared_tree(candidates)) {
      SplitSettings settings = read_split_settings(data, row_count, candidates[group.front()]);
      settings.has_random_thresholds = candidates[group.front()].has_keyword("splitter", "random");
      double tree_seconds = 0;
      for (const std::size_t index : group) {
        tree_seconds = std::max(
            tree_seconds,
            estimate_tree_seconds(data, row_count, settings, read_size_limits(row_count, candidates[index])));
      }
      seconds += tree_seconds;
    }
    return {.seconds = estimate_sorting_seconds(data) + seconds * plan.get_split_count(),
            .bytes = estimate_tree_bytes(data)};
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    const FeatureColumns columns(data.inputs, rows, context);
    SingleTreeFit tree_fit(data, columns, rows, params, context);
    return std::make_unique<TreeModel>(tree_fit.tree.extract_tree(read_size_limits(rows.size(), params)).tree,
                                       data.schema.get_output_count());
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<TreeModel>(Tree::load(record, schema), schema.get_output_count());
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return make_tree_sweep(data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_tree_learner() { return std::make_shared<TreeLearner>(); }

}  // namespace foldwise::trees
