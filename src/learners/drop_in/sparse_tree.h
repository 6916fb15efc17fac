// Grows CART trees on the columns of a sparse matrix. A node's work follows the non-zeros of the columns that
// it draws, or those of its own rows if they are fewer, and a split moves only the rows on the side without
// zero.
//
// No rule is stored. The rows to predict are partitioned along with the training rows, so each node knows its
// own.
#pragma once

#include <cstdint>
#include <vector>

#include "data/sparse_block.h"
#include "learners/trees/cart/incremental_tree.h"
#include "learners/trees/cart/keyed_random.h"

namespace foldwise::drop_in {

struct ColumnEntry {
  double value = 0;
  Row row = 0;
};

// Some rows of a matrix, by column. The rows are numbered from zero, and each column's values ascend.
struct SortedSparseColumns {
  std::vector<std::size_t> starts;
  std::vector<ColumnEntry> entries;

  explicit SortedSparseColumns(const SparseMatrix& matrix);
  [[nodiscard]] std::span<const ColumnEntry> get_column(std::size_t column) const {
    return std::span(entries).subspan(starts[column], starts[column + 1] - starts[column]);
  }
};

// What all the trees of one split share. The matrices have only the columns with a training value.
struct SparseTreeInputs {
  SparseMatrix training;
  SortedSparseColumns training_columns;
  SortedSparseColumns predicted_columns;
  std::size_t predicted_row_count = 0;
  // Features are drawn from this many, as an all-zero column counts towards max_features.
  std::size_t feature_count = 0;
  // Each training row adds weight * target to one of `sum_count` sums: 1 to its class's, or a number to the
  // only one.
  std::size_t sum_count = 1;
  std::vector<std::uint32_t> sum_indices;
  std::vector<double> targets;
};

struct RoutedTree {
  struct Node {
    // Zero for a leaf. The other child follows.
    std::uint32_t first_child = 0;
    std::uint32_t depth = 0;
    std::uint32_t row_count = 0;
    // Its range of `predicted_rows`.
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    double weight = 0;
    // The decrease in the whole tree's mean impurity.
    double gain = 0;
  };

  // Parents come before their children.
  std::vector<Node> nodes;
  // SparseTreeInputs::sum_count for each node.
  std::vector<double> sums;
  std::vector<Row> predicted_rows;

  // Adds each row's leaf mean in the subtree under `limits` to its row of `totals`.
  void add_predictions(const trees::TreeSizeLimits& limits, MatrixView totals) const;
};

// `weights` has one for each training row: zero for a row outside the sample. Of `limits`, the local ones
// apply.
[[nodiscard]] RoutedTree grow_sparse_tree(const SparseTreeInputs& inputs, std::span<const double> weights,
                                          const trees::SplitSettings& settings,
                                          const trees::TreeSizeLimits& limits, std::uint64_t key);

}  // namespace foldwise::drop_in
