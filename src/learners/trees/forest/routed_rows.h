// The leaves that some rows reach in several subtrees of one tree.
//
// Each row is routed once for all the subtrees. The tree is grown on the way, so a branch that no row enters
// is never searched.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/cart/incremental_tree.h"

namespace foldwise::trees {

// Bit i stands for the subtree under limits[i].
using SubtreeMask = std::uint64_t;
inline constexpr std::size_t max_subtrees = 64;

class RoutedRows {
 public:
  // `columns` covers `rows`.
  void route_rows(IncrementalTree& tree, std::span<const TreeSizeLimits> limits, SubtreeMask subtrees,
                  const Inputs& inputs, const FeatureColumns& columns, Rows rows);
  // Adds each leaf's outputs to sums(subtree, offset_by_row[row] + output).
  void add_outputs(std::span<const std::size_t> offset_by_row, MatrixView sums) const;

 private:
  // The rows in `range` are at `node` in each of `subtrees`.
  struct Visit {
    NodeIndex node;
    RowRange range;
    SubtreeMask subtrees;
  };
  struct LeafOutput {
    NodeOutput node_output;
    RowRange range;
    SubtreeMask subtrees;
  };

  // A node's range holds the same rows after its children have reordered them.
  std::vector<Row> rows_;
  std::vector<LeafOutput> leaf_outputs_;
  Buffer<Row> scratch_;
  std::vector<Visit> pending_;
  // By node, for the limits that are not local.
  std::vector<SubtreeMask> selected_splits_;
};

}  // namespace foldwise::trees
