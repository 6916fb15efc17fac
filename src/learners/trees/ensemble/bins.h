// A training set's features as bin indices, for boosting.
//
// Bins come from the training rows alone. A numeric feature with few distinct values has a bin for each, so
// its splits are exact; otherwise it has quantile bins.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/partition.h"
#include "learners/trees/sorted_columns.h"
#include "learners/trees/splitting/node_split.h"

namespace foldwise::trees {

struct FeatureBins {
  // The index in the schema. A categorical feature with more levels than a column has bins spans several
  // columns.
  std::uint32_t feature_index = 0;
  // Numeric features: the dataset rows that hold each bin's minimum and maximum. With many features, storing
  // the values instead would take more memory than the bin indices.
  struct BoundaryRows {
    Row lowest;
    Row highest;
  };
  std::vector<BoundaryRows> boundary_rows;
  // Categorical features: the level of each bin, ascending.
  std::vector<std::int32_t> levels;

  // The extra, last bin. It holds missing numeric values, or the levels that have no bin of their own.
  [[nodiscard]] std::uint32_t get_missing_bin() const { return boundary_rows.size() + levels.size(); }

  // Returns visitor(goes_left), where goes_left(bin) tests a bin against `node_split`.
  template <class Visitor>
  auto visit_predicate(const NodeSplit& node_split, Visitor visitor) const {
    if (!node_split.rule.levels.empty()) {
      const LevelSet left(node_split.rule.levels);
      return visitor([&left](std::uint32_t bin) { return left.contains(bin); });
    }
    const std::uint32_t last = node_split.last_bin;
    if (!node_split.rule.has_missing || !node_split.rule.missing_left)
      return visitor([last](std::uint32_t bin) { return bin <= last; });
    // Bins up to `last` wrap around in unsigned arithmetic, so one comparison suffices.
    const std::uint32_t right_bins = get_missing_bin() - last - 1;
    return visitor([last, right_bins](std::uint32_t bin) { return bin - last - 1 >= right_bins; });
  }
};

struct BinLimits {
  // Both limits exclude the missing-value bin.
  std::size_t max_numeric_bins = 0;
  std::size_t max_categorical_bins = 0;
  // The minimum row count for a level to get its own bin.
  std::size_t min_level_rows = 1;
  // The maximum column count of one categorical feature. Its most frequent levels come first.
  std::size_t max_categorical_columns = 1;
};

// Rows are indexed by their position in the training set.
class BinnedColumns {
 public:
  using Bin = std::uint8_t;

  // `data` outlives this, and `sorted` covers `rows`.
  BinnedColumns(const Dataset& data, const SortedColumns& sorted, Rows rows, const BinLimits& limits,
                const FitContext& context);

  [[nodiscard]] std::size_t get_row_count() const { return bin_indices_.get_column_count(); }
  [[nodiscard]] std::size_t get_column_count() const { return bin_indices_.get_row_count(); }
  [[nodiscard]] bool is_categorical(std::size_t feature) const {
    return feature >= numeric_features_.get_column_count();
  }
  [[nodiscard]] const FeatureBins& get_bins(std::size_t feature) const { return bins_[feature]; }
  [[nodiscard]] const Bin* get_column(std::size_t feature) const {
    return bin_indices_.get_row(feature).data();
  }
  [[nodiscard]] std::size_t get_size_in_bytes() const;

  // The rule on raw feature values that is equivalent to `node_split` on their bins.
  [[nodiscard]] SplitRule make_rule(const NodeSplit& node_split) const;
  // Partitions `rows` by `node_split`, as partition_rows does.
  std::size_t partition_node_rows(const NodeSplit& node_split, std::span<Row> rows, Row* scratch) const;

 private:
  ConstMatrixView numeric_features_;
  std::vector<FeatureBins> bins_;
  BasicMatrix<Bin> bin_indices_;
};

}  // namespace foldwise::trees
