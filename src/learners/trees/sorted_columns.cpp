#include "learners/trees/sorted_columns.h"

#include <cmath>
#include <limits>

#include "core/parallel.h"
#include "core/sorting.h"

namespace foldwise::trees {
namespace {

// Returns the count of non-missing values.
std::size_t sort_column(ConstMatrixView column, Rows rows, std::span<SortedColumns::Entry> entries) {
  Buffer<double> values(rows.size());
  std::size_t present_count = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double value = column(rows[i], 0);
    // No feature value is infinite, so this sorts missing values last.
    values[i] = std::isnan(value) ? std::numeric_limits<double>::infinity() : value;
    present_count += static_cast<std::size_t>(!std::isnan(value));
  }
  auto entry = entries.begin();
  double previous = missing;
  for (const Row index : argsort(values)) {
    *entry++ = {rows[index], values[index] != previous};
    previous = values[index];
  }
  return present_count;
}

}  // namespace

SortedColumns::SortedColumns(const Inputs& inputs, Rows rows, const FitContext& context)
    : entries_(inputs.numeric_values.get_column_count(), rows.size()),
      present_counts_(entries_.get_row_count()) {
  parallel_for_blocks(entries_.get_row_count(), get_columns_per_task(8 * rows.size()),
                      [&](std::size_t begin, std::size_t end) {
                        context.check_interrupt();
                        for (std::size_t column = begin; column < end; ++column)
                          present_counts_[column] = sort_column(
                              inputs.numeric_values.slice_columns(column, 1), rows, entries_.get_row(column));
                      });
}

double estimate_sorting_seconds(const Dataset& data) {
  return 2.5e-9 * data.get_row_count() * std::log2(data.get_row_count() + 1.0) *
         data.schema.numeric_features.size();
}

}  // namespace foldwise::trees
