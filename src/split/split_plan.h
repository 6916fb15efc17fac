// Which rows each split trains on, and which it holds out.
//
// A plan does not list rows for each split. A *partition* divides the rows into *blocks*, and a split names
// ranges of one partition's blocks. Ten folds are one partition of ten blocks; three repeats are three
// partitions; a time plan's blocks are spans of time; a learning curve divides each fold into finer blocks.
// What a sweep computes for a block, it can share between all the splits that train on that block.
//
// A sweep may assume only that a split's training and held-out blocks are disjoint and not empty. Rows may be
// in no block, a block may be empty, and several splits may hold out the same blocks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "core/rows.h"

namespace foldwise {

enum class PlanKind { kfold, stratified, loo, holdout, group, time, given };

[[nodiscard]] std::string_view to_string(PlanKind kind);

// A label from 0 to count - 1 for each row: its class, group, fold or cluster.
struct Labels {
  std::vector<std::uint32_t> by_row;
  std::size_t count = 0;
};

inline constexpr std::uint32_t no_block = std::numeric_limits<std::uint32_t>::max();

// Blocks first ... last - 1.
struct BlockRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  [[nodiscard]] bool contains(std::size_t block) const { return block >= first && block < last; }
  friend bool operator==(const BlockRange&, const BlockRange&) = default;
};

struct Partition {
  // Ordered by block. Within a block the rows of a cluster are adjacent, which lets a scorer sum them in
  // runs.
  std::vector<Row> rows;
  // Where each block starts in `rows`, and then rows.size().
  std::vector<std::uint32_t> starts;

  [[nodiscard]] std::size_t get_block_count() const { return starts.size() - 1; }
  [[nodiscard]] Rows get_range_rows(BlockRange range) const {
    return Rows(rows).subspan(starts[range.first], starts[range.last] - starts[range.first]);
  }
  [[nodiscard]] Rows get_block_rows(std::size_t index) const {
    return Rows(rows).subspan(starts[index], starts[index + 1] - starts[index]);
  }
};

struct Split {
  std::size_t partition = 0;
  // Ascending, and none is empty.
  std::span<const BlockRange> training;
  BlockRange held_out;
};

class SplitPlan {
 public:
  // `clusters` are what intervals resample: rows, groups, spans of time or random sets of rows.
  SplitPlan(PlanKind kind, Labels clusters) : kind_(kind), clusters_(std::move(clusters)) {}

  // A row labelled no_block is in no split.
  void add_partition(const Labels& blocks);
  // Adds a split of the latest partition.
  void add_split(std::span<const BlockRange> training, BlockRange held_out);
  // Adds a partition, and for each of its blocks a split that trains on all the others.
  void add_folds(const Labels& folds);

  // The same plan for a table of `table_row_count` rows, with row i mapped to rows[i].
  [[nodiscard]] SplitPlan remap_rows(Rows rows, std::size_t table_row_count) const;

  [[nodiscard]] PlanKind get_kind() const { return kind_; }
  // One partition whose block i is one row, which split i holds out while it trains on every other block.
  [[nodiscard]] bool is_leave_one_out() const;
  [[nodiscard]] const Labels& get_clusters() const { return clusters_; }
  [[nodiscard]] std::span<const Partition> get_partitions() const { return partitions_; }
  [[nodiscard]] std::size_t get_split_count() const { return splits_.size(); }
  [[nodiscard]] Split get_split(std::size_t index) const;

  // Ascending.
  [[nodiscard]] std::vector<Row> get_training_rows(std::size_t index) const;
  [[nodiscard]] std::size_t get_training_size(std::size_t index) const;
  [[nodiscard]] double get_mean_training_size() const;
  // In the partition's order.
  [[nodiscard]] Rows get_held_out_rows(std::size_t index) const;

 private:
  struct StoredSplit {
    std::uint32_t partition;
    std::uint32_t first_range;
    std::uint32_t range_count;
    BlockRange held_out;
  };

  PlanKind kind_;
  Labels clusters_;
  std::vector<Partition> partitions_;
  std::vector<StoredSplit> splits_;
  std::vector<BlockRange> ranges_;
};

// Partitions `rows` into blocks by label, keeping their order within each block.
[[nodiscard]] Partition group_rows(Rows rows, const Labels& labels);

}  // namespace foldwise
