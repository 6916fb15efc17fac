#include "learners/trees/cart/tree_ensemble.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/memory.h"
#include "core/string_format.h"

namespace foldwise::trees {
namespace {

double sum_tree_weights(const TreeEnsemble& ensemble, std::size_t tree_count) {
  if (ensemble.weights.empty()) return static_cast<double>(tree_count);
  return std::accumulate(ensemble.weights.begin(), ensemble.weights.begin() + tree_count, 0.0);
}

// The median is the lowest prediction at which the cumulative weight reaches half of the total.
void predict_medians(const TreeEnsemble& ensemble, const Inputs& inputs, Rows rows,
                     std::span<const std::size_t> tree_counts, MatrixView predictions) {
  Matrix values(tree_counts.back(), rows.size(), 0.0);
  for (std::size_t tree = 0; tree < tree_counts.back(); ++tree)
    ensemble.trees[tree].add_predictions(inputs, rows, values.as_view().slice_rows(tree, 1));
  std::vector<double> half_weights;
  half_weights.reserve(tree_counts.size());
  for (const std::size_t tree_count : tree_counts)
    half_weights.push_back(sum_tree_weights(ensemble, tree_count) / 2);

  std::vector<std::pair<double, std::size_t>> order(tree_counts.back());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t tree = 0; tree < order.size(); ++tree) order[tree] = {values(tree, i), tree};
    std::ranges::sort(order);
    for (std::size_t prefix = 0; prefix < tree_counts.size(); ++prefix) {
      double weight = 0;
      for (const auto& [value, tree] : order) {
        if (tree >= tree_counts[prefix]) continue;
        predictions(prefix, i) = value;
        weight += ensemble.weights[tree];
        if (weight >= half_weights[prefix]) break;
      }
    }
  }
}

bool has_weights(Aggregation aggregation) {
  return aggregation == Aggregation::softmax_of_mean || aggregation == Aggregation::weighted_median;
}

class TreeEnsembleModel final : public LazilyStoredModel {
 public:
  explicit TreeEnsembleModel(TreeEnsemble ensemble) : ensemble_(std::move(ensemble)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    const std::size_t tree_count = ensemble_.trees.size();
    ensemble_.predict_prefixes(inputs, rows, {&tree_count, 1}, {predictions.data(), 1, predictions.size()});
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override {
    std::size_t leaf_count = 0;
    for (const Tree& tree : ensemble_.trees) leaf_count += tree.get_leaf_count();
    std::string_view combination = "sum";
    if (ensemble_.aggregation == Aggregation::mean) combination = "mean";
    if (ensemble_.aggregation == Aggregation::softmax_of_mean) combination = "weighted vote";
    if (ensemble_.aggregation == Aggregation::weighted_median) combination = "weighted median";
    return {.summary = fmt::format("The {} of {}, with {} in all.", combination,
                                   format_count(ensemble_.trees.size(), "tree"),
                                   format_count(leaf_count, "leaf", "leaves"))};
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override {
    Record record;
    record.set("start", ensemble_.initial_scores);
    if (has_weights(ensemble_.aggregation)) record.set("weights", ensemble_.weights);
    return add_lazy_children(std::move(record), "trees", ensemble_.trees.size(), [this](std::size_t index) {
      return LazyRecord{.record = ensemble_.trees[index].to_record()};
    });
  }

 private:
  TreeEnsemble ensemble_;
};

}  // namespace

void TreeEnsemble::predict_prefixes(const Inputs& inputs, Rows rows, std::span<const std::size_t> tree_counts,
                                    MatrixView predictions) const {
  if (aggregation == Aggregation::weighted_median) {
    predict_medians(*this, inputs, rows, tree_counts, predictions);
    return;
  }
  const bool is_mean = aggregation == Aggregation::mean || aggregation == Aggregation::softmax_of_mean;
  const bool has_softmax =
      aggregation == Aggregation::softmax_of_sum || aggregation == Aggregation::softmax_of_mean;
  const std::size_t output_count = initial_scores.size();
  Matrix sums(output_count, rows.size());
  for (std::size_t output = 0; output < output_count; ++output)
    std::ranges::fill(sums.get_row(output), initial_scores[output]);
  std::size_t added_count = 0;
  for (std::size_t prefix = 0; prefix < tree_counts.size(); ++prefix) {
    for (; added_count < tree_counts[prefix]; ++added_count)
      trees[added_count].add_predictions(inputs, rows, sums);
    const double divisor = is_mean ? sum_tree_weights(*this, added_count) : 1;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::span<double> scores = predictions.get_row(prefix).subspan(i * output_count, output_count);
      for (std::size_t output = 0; output < output_count; ++output)
        scores[output] = sums(output, i) / divisor;
      if (has_softmax) apply_softmax(scores);
    }
  }
}

std::unique_ptr<Model> make_ensemble_model(TreeEnsemble ensemble) {
  return std::make_unique<TreeEnsembleModel>(std::move(ensemble));
}

std::unique_ptr<Model> load_ensemble_model(const Record& record, const Schema& schema,
                                           Aggregation aggregation) {
  TreeEnsemble ensemble{aggregation, record.get_numbers("start", schema.get_output_count())};
  Record::require_valid_field(
      std::ranges::all_of(ensemble.initial_scores, [](double value) { return std::isfinite(value); }),
      "start");
  for (const Record& tree : record.get_children("trees")) ensemble.trees.push_back(Tree::load(tree, schema));
  Record::require_valid_field(!ensemble.trees.empty(), "trees");
  if (has_weights(aggregation)) {
    ensemble.weights = record.get_numbers("weights", ensemble.trees.size());
    Record::require_valid_field(
        std::ranges::all_of(ensemble.weights,
                            [](double weight) { return weight > 0 && std::isfinite(weight); }),
        "weights");
  }
  return make_ensemble_model(std::move(ensemble));
}

void require_tree_memory(std::span<const Tree> sample, std::size_t tree_count,
                         std::string_view learner_name) {
  double sample_bytes = 0;
  for (const Tree& tree : sample)
    sample_bytes += static_cast<double>(sizeof(Tree) + tree.get_size_in_bytes());
  require_available_memory(sample_bytes / sample.size() * tree_count,
                           fmt::format("refitting {}", learner_name),
                           "Lower n_estimators, or raise min_samples_leaf.");
}

void apply_softmax(std::span<double> scores) {
  if (scores.size() == 1) {
    scores[0] = 1 / (1 + std::exp(-scores[0]));
    return;
  }
  const double max_score = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) total += score = std::exp(score - max_score);
  for (double& score : scores) score /= total;
}

}  // namespace foldwise::trees
