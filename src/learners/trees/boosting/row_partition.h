// The training rows of each leaf of a growing leafwise tree.
//
// A small node is a list of rows, and splitting it partitions the list. A large node is a label in an array
// over all rows, and splitting it is one vector pass over that array, which costs far less for each row. Late
// trees mostly split small nodes off a large one, whose rows are then never listed.
#pragma once

#include <optional>
#include <span>
#include <utility>

#include "learners/trees/boosting/leaf_kernels.h"
#include "learners/trees/ensemble/bins.h"

namespace foldwise::trees {

struct NodeRows {
  // The ranges of the row array that are reserved for its sampled rows and for its other rows.
  RowRange sampled;
  RowRange unsampled;
  // Without a label, both ranges hold their rows.
  std::optional<LeafIndex> label;
  // Whether `sampled` holds its rows.
  bool is_listed = false;
};

class RowPartition {
 public:
  // `columns` outlives this.
  explicit RowPartition(const BinnedColumns& columns);

  // Starts a tree, and returns its root. Each row is sampled with probability `row_fraction`.
  [[nodiscard]] NodeRows make_root(std::uint64_t key, double row_fraction);
  // Ascending, and valid until `node` is split.
  [[nodiscard]] Rows list_sampled_rows(NodeRows& node);
  // Returns the left and the right child. `left_count` is the number of sampled rows that go left, if known.
  [[nodiscard]] std::pair<NodeRows, NodeRows> split_node(NodeRows node, const NodeSplit& split,
                                                         std::optional<std::size_t> left_count);
  // Adds the value of each leaf to the scores of its rows, sampled or not.
  void add_to_scores(std::span<const std::pair<NodeRows, double>> leaves, std::span<double> scores) const;

 private:
  void list_rows(LeafIndex flagged_label, RowRange range);
  [[nodiscard]] std::pair<NodeRows, NodeRows> split_by_label(const NodeRows& node, const NodeSplit& split,
                                                             std::size_t left_count);

  const BinnedColumns& columns_;
  // Each row's label, with unsampled_flag. The descendants of a node that was split as a list keep its label.
  Buffer<LeafIndex> labels_;
  std::size_t label_count_ = 0;
  Buffer<Row> rows_;
  Buffer<Row> scratch_;
};

}  // namespace foldwise::trees
