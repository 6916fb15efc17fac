// One node's rows, in the form that split search reads.
//
// Every criterion is a function of a few sums over each child, which are called channels:
//   squared error, Poisson   the weight, and the weighted target
//   Gini, entropy            the weight of each class that the node holds
// A further channel counts rows where min_samples_leaf cannot be checked on the weight. A split's score is
// its weighted impurity decrease plus `parent_score`.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/cart/training_set.h"
#include "learners/trees/tree.h"

namespace foldwise::trees {

// The row at each position in [begin, end) adds amounts[position] to it.
struct Channel {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
  const double* amounts = nullptr;
  double total = 0;
  // For a class, the label of its rows without their weights.
  std::uint32_t label = 0;
};

class NodeSample {
 public:
  // `training` must outlive this.
  explicit NodeSample(const TreeTrainingSet& training);

  // Sets the fields of the first group. Call it whenever the sample changes, before summarize_rows.
  void set_sample(const TreeSample& sample);
  // Makes `node_rows` of `sample` the current node, and sets the fields of the second group.
  void summarize_rows(const TreeSample& sample, Rows node_rows);
  // Sets the fields of the third group. Call it at most once after summarize_rows.
  void prepare_search(const TreeSample& sample, double root_weight);
  // Call it before reading the channels' amounts, or visit_amounts. A search that sorts labels needs neither.
  // Only the first call for a node writes, and must not be concurrent with another.
  void require_amounts() const {
    if (!has_amounts_) unpack_weights();
  }

  // Converts a split's score to its weighted impurity decrease, with entropy in bits.
  [[nodiscard]] double to_impurity_decrease(double score) const;
  // x log x for a sum of the node's weights.
  [[nodiscard]] double compute_entropy_term(double total) const {
    if (entropy_terms != nullptr) return entropy_terms[static_cast<std::ptrdiff_t>(total)];
    return total > 0 ? total * std::log(total) : 0;
  }
  // The expected gain in score from one extra leaf on a random subset of the rows.
  [[nodiscard]] double compute_null_gain() const;
  // Calls add(channel, amount) for each channel to which the row at `position` contributes.
  template <class Add>
  void visit_amounts(std::size_t position, Add add) const {
    if (is_class_criterion(criterion)) {
      add(get_channel(labels_[position]), weights_[position]);
    } else {
      add(0, weights_[position]);
      add(1, responses_[position]);
    }
    if (has_count_channel()) add(value_channel_count, 1.0);
  }
  // Only under a class criterion. By position, and padded to a multiple of four. A row's label is its class,
  // followed by its weight in weight_bit_count bits.
  [[nodiscard]] const std::uint32_t* get_labels() const { return labels_.data(); }
  [[nodiscard]] std::uint32_t get_weight_mask() const { return (1U << weight_bit_count) - 1; }
  [[nodiscard]] std::uint32_t get_channel(std::uint32_t label) const {
    return channel_by_class_[label >> weight_bit_count];
  }
  [[nodiscard]] bool has_count_channel() const { return min_rows > 1; }
  // Only if the columns include sparse ones. The position of `row` if the node holds it, else of another row.
  [[nodiscard]] std::uint32_t find_position(Row row) const {
    return std::min<std::uint32_t>(position_by_row_[row], rows.size() - 1);
  }

  Criterion criterion;
  // Zero unless the weights are integers whose sums are exact in single precision.
  int weight_bit_count = 0;
  int label_bit_count = 0;

  Rows rows;
  double weight = 0;
  bool is_pure = false;
  // The node's prediction.
  std::vector<NodeOutput> outputs;
  std::vector<Channel> channels;
  // Excludes the count channel, which is last.
  std::size_t value_channel_count = 0;

  double parent_score = 0;
  // Scores that differ by no more than this are tied.
  double tie_tolerance = 0;
  // The constraints on each child.
  double min_weight = 0;
  double min_rows = 1;
  // TreeTrainingSet::entropy_terms if it covers every sum of weights, else null.
  const double* entropy_terms = nullptr;

 private:
  void unpack_weights() const;
  void summarize_regression(const TreeSample& sample);
  void summarize_classes(const TreeSample& sample);
  void prepare_regression(const TreeSample& sample);
  void prepare_classes(const TreeSample& sample);

  const TreeTrainingSet& training_;
  mutable bool has_amounts_ = true;
  // These are indexed by position in `rows`.
  mutable Buffer<double> weights_;
  Buffer<double> responses_;
  Buffer<double> ones_;
  Buffer<std::uint32_t> labels_;

  Buffer<std::uint32_t> label_by_row_;
  std::vector<std::uint32_t> channel_by_class_;
  std::vector<std::uint32_t> position_by_row_;
  // The weighted mean of the targets less the first, and the weighted sum of squares about the mean.
  double mean_offset_ = 0;
  double scatter_ = 0;
};

}  // namespace foldwise::trees
