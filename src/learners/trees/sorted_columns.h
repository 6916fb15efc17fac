// Rows presorted by each numeric column.
//
// Any subsequence is sorted too, so one sort serves every split. There is no data leakage: the relative order
// of the training rows does not depend on the other rows.
#pragma once

#include <span>
#include <vector>

#include "learners/learner.h"

namespace foldwise::trees {

class SortedColumns {
 public:
  class Entry {
   public:
    Entry() = default;
    Entry(Row row, bool is_new) : bits_(row << 1 | static_cast<Row>(is_new)) {}

    [[nodiscard]] Row get_row() const { return bits_ >> 1; }
    // Whether its value is above that of the entry before.
    [[nodiscard]] bool is_new_value() const { return (bits_ & 1) != 0; }

   private:
    Row bits_;
  };

  // `rows` are ascending, and equal values keep that order.
  SortedColumns(const Inputs& inputs, Rows rows, const FitContext& context);

  // Rows with a missing value come last.
  [[nodiscard]] std::span<const Entry> get_entries(std::size_t column) const {
    return entries_.get_row(column);
  }
  [[nodiscard]] std::span<const Entry> get_present_entries(std::size_t column) const {
    return get_entries(column).first(present_counts_[column]);
  }
  [[nodiscard]] bool has_missing(std::size_t column) const {
    return present_counts_[column] < entries_.get_column_count();
  }

 private:
  BasicMatrix<Entry> entries_;
  std::vector<std::size_t> present_counts_;
};

// Seconds on one core, for the cost models.
[[nodiscard]] double estimate_sorting_seconds(const Dataset& data);

// The number of columns of `row_count` values that amortizes the overhead of one parallel task.
[[nodiscard]] inline std::size_t get_columns_per_task(std::size_t row_count) {
  return 1 + (1 << 19) / (row_count + 16);
}

}  // namespace foldwise::trees
