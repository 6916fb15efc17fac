// The numeric features as column-major ranks, computed once for all splits.
//
// There is no data leakage: a tree depends only on the relative order and the values of its own rows. The
// other rows' values decide no more than which of several equivalent search methods runs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/learner.h"

namespace foldwise::trees {

class FeatureColumns {
 public:
  struct Entry {
    Row row;
    std::uint32_t rank;
  };
  struct Column {
    // The distinct values, ascending. A rank indexes them, and a missing value has the rank values.size().
    std::vector<double> values;
    // The rows whose value is not zero, by ascending rank. Only a sparse column lists them.
    std::vector<Entry> nonzeros;
    bool is_sparse = false;
    bool has_missing = false;

    [[nodiscard]] std::size_t get_rank_count() const { return values.size() + (has_missing ? 1 : 0); }
  };

  // Ranks `rows`, which are the only rows that the other functions accept. `inputs` must outlive this.
  FeatureColumns(const Inputs& inputs, Rows rows, const FitContext& context);

  [[nodiscard]] const Column& get_column(std::size_t feature) const { return columns_[feature]; }
  // Indexed by dataset row.
  [[nodiscard]] const std::uint32_t* get_ranks(std::size_t feature) const { return &ranks_(feature, 0); }
  // Whether `row_count` rows are so scattered that their ranks should be read with gather_ranks.
  [[nodiscard]] bool prefers_row_ranks(std::size_t row_count) const {
    return 8 * row_count < row_ranks_.get_row_count();
  }
  // The feature's ranks as one column, from the copy that suits `row_count` rows.
  [[nodiscard]] View<const std::uint32_t> view_ranks(std::size_t feature, std::size_t row_count) const {
    if (prefers_row_ranks(row_count)) return row_ranks_.as_view().slice_columns(feature, 1);
    return {get_ranks(feature), ranks_.get_column_count(), 1};
  }
  // Writes the rank of features[i] in rows[j] to ranks(i, j). Requires prefers_row_ranks.
  void gather_ranks(std::span<const std::uint32_t> features, Rows rows, View<std::uint32_t> ranks) const;
  [[nodiscard]] bool has_sparse_columns() const { return has_sparse_columns_; }
  [[nodiscard]] bool has_missing_values() const { return has_missing_values_; }

  // Moves the rows whose value is at most `threshold` to the front, as partition_rows does.
  std::size_t partition_by_threshold(std::size_t feature, double threshold, bool missing_left,
                                     std::span<Row> rows, Row* scratch) const;
  // The same for the rows whose rank is below `first_right`.
  std::size_t partition_by_rank(std::size_t feature, std::uint32_t first_right, bool missing_left,
                                std::span<Row> rows, Row* scratch) const;
  // The same from the values themselves, which is faster if they are in the cache.
  std::size_t partition_by_values(std::size_t feature, double threshold, bool missing_left,
                                  std::span<Row> rows, Row* scratch) const;
  // Infinity if every value is missing.
  [[nodiscard]] double find_min_value(std::size_t feature, Rows rows) const;

 private:
  // Whether `row_count` reads of the row-major values cost more than a binary search for a rank.
  [[nodiscard]] bool prefers_ranks(std::size_t feature, std::size_t row_count) const;

  ConstMatrixView values_;
  // Features by rows.
  BasicMatrix<std::uint32_t> ranks_;
  // The transpose, if `ranks_` exceeds the cache and a row spans few cache lines. A small node then reads one
  // or two lines for each row, and not one for each feature.
  BasicMatrix<std::uint32_t> row_ranks_;
  std::vector<Column> columns_;
  bool has_sparse_columns_ = false;
  bool has_missing_values_ = false;
};

}  // namespace foldwise::trees
