#include "learners/trees/single/tree_sweep.h"

#include <algorithm>

#include "core/random.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/cart/warm_start_sweep.h"

namespace foldwise::trees {
namespace {

// Each candidate needs a mask over all nodes, so a large grid is evaluated in batches.
constexpr std::size_t max_batch_size = 64;

// Each row's decision path in the whole grown tree, and the position of its leaf in the current subtree.
// Adjacent candidates have nearly the same leaves, so switching between them costs about one test per row.
class DecisionPaths {
 public:
  DecisionPaths(const IncrementalTree& incremental_tree, const Inputs& inputs, Rows rows)
      : tree_(incremental_tree.get_tree()) {
    positions_.reserve(rows.size());
    for (const NodeIndex leaf : tree_.find_leaves(inputs, rows)) {
      for (NodeIndex node = leaf; node != 0; node = incremental_tree.get_parent(node))
        path_nodes_.push_back(node);
      positions_.push_back(path_nodes_.size());
      path_nodes_.insert(path_nodes_.end(), {0, get_sentinel_node()});
    }
  }

  // One flag per node of `tree`, followed by an always-set flag for a sentinel parent of the root.
  [[nodiscard]] static std::vector<std::uint8_t> make_split_mask(const Tree& tree,
                                                                 std::span<const NodeIndex> splits) {
    std::vector<std::uint8_t> is_split(tree.size() + 1, 0);
    for (const NodeIndex node : splits) is_split[node] = 1;
    is_split.back() = 1;
    return is_split;
  }

  void predict(std::span<const std::uint8_t> is_split, std::size_t output_count,
               std::span<double> predictions) {
    std::ranges::fill(predictions, 0.0);
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      std::size_t index = positions_[i];
      while (is_split[path_nodes_[index + 1]] == 0) ++index;
      while (is_split[path_nodes_[index]] != 0) --index;
      positions_[i] = index;
      for (const NodeOutput node_output : tree_.get_outputs(path_nodes_[index]))
        predictions[i * output_count + node_output.output] = node_output.value;
    }
  }

 private:
  [[nodiscard]] NodeIndex get_sentinel_node() const { return tree_.size(); }

  const Tree& tree_;
  // The rows' paths, concatenated, each from leaf to root.
  std::vector<NodeIndex> path_nodes_;
  std::vector<std::size_t> positions_;
};

class TreeSweep final : public WarmStartSweep<SingleTreeFit> {
 public:
  using WarmStartSweep::WarmStartSweep;

  [[nodiscard]] std::string get_algorithm_name() const override { return "one sort, and one tree a split"; }

 private:
  [[nodiscard]] Params reset_size_params(const Params& params) const override {
    return reset_size_limits(params);
  }

  void evaluate_group(const SweepRequest& request, std::size_t split, std::vector<std::size_t> group,
                      std::unique_ptr<SingleTreeFit>& fit) const override {
    if (!fit) {
      fit = std::make_unique<SingleTreeFit>(data_, *columns_, plan_.get_training_rows(split),
                                            request.candidates[group[0]], context_);
    }
    for (std::size_t first = 0; first < group.size(); first += max_batch_size) {
      const std::size_t count = std::min(max_batch_size, group.size() - first);
      evaluate_batch(request, split, std::span(group).subspan(first, count), fit->tree);
    }
    if (fit->get_size_in_bytes() * plan_.get_split_count() > max_cache_bytes) fit->tree.release_splitter();
  }

  void evaluate_batch(const SweepRequest& request, std::size_t split, std::span<const std::size_t> batch,
                      IncrementalTree& incremental_tree) const {
    context_.check_interrupt();
    std::vector<std::vector<NodeIndex>> splits;
    splits.reserve(batch.size());
    for (const std::size_t candidate : batch)
      splits.push_back(incremental_tree.select_split_nodes(
          read_size_limits(plan_.get_training_size(split), request.candidates[candidate])));
    std::vector<std::vector<std::uint8_t>> split_masks;
    split_masks.reserve(batch.size());
    for (const auto& split_nodes : splits)
      split_masks.push_back(DecisionPaths::make_split_mask(incremental_tree.get_tree(), split_nodes));

    const std::size_t output_count = data_.schema.get_output_count();
    request.emit_predictions(plan_, split, batch, output_count, [&](Rows rows, MatrixView values) {
      DecisionPaths paths(incremental_tree, data_.inputs, rows);
      for (std::size_t i = 0; i < batch.size(); ++i)
        paths.predict(split_masks[i], output_count, values.get_row(i));
    });
  }
};

}  // namespace

SingleTreeFit::SingleTreeFit(const Dataset& data, const FeatureColumns& columns, Rows rows,
                             const Params& params, const FitContext& context)
    : training(data, columns, rows, read_split_settings(data, rows.size(), params), context), tree(training) {
  training.settings.has_random_thresholds = params.has_keyword("splitter", "random");
  training.settings.has_random_ties = params.has_keyword("tie_break", "random");
  if (params.has_keyword("class_weight", "balanced"))
    training.scale_class_weights(compute_balancing_factors(data, rows, {}));
  tree.start_tree(training.get_full_sample(), Random(context.seed, "tree").draw_bits());
}

std::unique_ptr<Sweep> make_tree_sweep(const Dataset& data, const SplitPlan& plan,
                                       const FitContext& context) {
  return std::make_unique<TreeSweep>(data, plan, context);
}

}  // namespace foldwise::trees
