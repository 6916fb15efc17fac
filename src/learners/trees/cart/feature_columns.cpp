#include "learners/trees/cart/feature_columns.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "core/parallel.h"
#include "core/sorting.h"
#include "learners/trees/cart/binary_search.h"
#include "learners/trees/partition.h"

namespace foldwise::trees {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
// A column is sparse if it has at least this many rows for each nonzero value.
constexpr std::size_t min_rows_per_nonzero = 8;

// `values` are those of the `nonzero_rows`. Zeros are not sorted, since they are most of a sparse column.
FeatureColumns::Column rank_column(std::span<double> values, Rows nonzero_rows, Rows rows,
                                   std::span<std::uint32_t> ranks) {
  FeatureColumns::Column column;
  for (double& value : values) {
    if (!std::isnan(value)) continue;
    // No feature value is infinite, so this sorts missing values last.
    value = infinity;
    column.has_missing = true;
  }
  column.is_sparse = !column.has_missing && values.size() * min_rows_per_nonzero <= rows.size();
  const std::vector<Row> order = argsort(values);

  std::vector<FeatureColumns::Entry> entries(order.size());
  column.values.reserve(order.size() + 1);
  const auto rank_entries = [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const double value = values[order[i]];
      if (column.values.empty() || column.values.back() != value) column.values.push_back(value);
      entries[i] = {nonzero_rows[order[i]], static_cast<std::uint32_t>(column.values.size() - 1)};
    }
  };
  const std::size_t negative_count =
      std::ranges::partition_point(order, [&](Row index) { return values[index] < 0; }) - order.begin();
  rank_entries(0, negative_count);
  if (values.size() < rows.size()) {
    std::ranges::fill(ranks, column.values.size());
    column.values.push_back(0);
  }
  rank_entries(negative_count, order.size());
  if (column.has_missing) column.values.pop_back();
  column.values.shrink_to_fit();

  for (const auto [row, rank] : entries) ranks[row] = rank;
  if (column.is_sparse) column.nonzeros = std::move(entries);
  return column;
}

// As partition_rows, but a few rows are all tested before any is moved, so that their cache misses overlap.
template <class GoesLeft>
std::size_t partition_node(std::span<Row> rows, Row* scratch, GoesLeft goes_left) {
  if (rows.size() >= 64) return partition_rows(rows, scratch, goes_left);
  std::uint64_t flags = 0;
  std::size_t left_count = 0;
  for (std::size_t i = rows.size(); i-- > 0;) {
    const bool is_left = goes_left(scratch[i] = rows[i]);
    flags = 2 * flags + static_cast<std::uint64_t>(is_left);
    left_count += static_cast<std::size_t>(is_left);
  }
  for (std::size_t i = 0, left = 0; i < rows.size(); ++i, flags /= 2) {
    const std::size_t is_left = flags % 2;
    const std::size_t right = left_count + i - left;
    rows[right - is_left * (right - left)] = scratch[i];
    left += is_left;
  }
  return left_count;
}

}  // namespace

FeatureColumns::FeatureColumns(const Inputs& inputs, Rows rows, const FitContext& context)
    : values_(inputs.numeric_values),
      ranks_(values_.get_column_count(), values_.get_row_count()),
      columns_(values_.get_column_count()) {
  // Adjacent columns share cache lines, so they are read together.
  const std::size_t block_size = std::clamp<std::size_t>((1 << 18) / (rows.size() + 1), 1, 32);
  parallel_for_blocks(columns_.size(), block_size, [&](std::size_t begin, std::size_t end) {
    context.check_interrupt();
    Matrix values(end - begin, rows.size() + 1);
    BasicMatrix<Row> nonzero_rows(end - begin, rows.size() + 1);
    std::vector<std::uint32_t> counts(end - begin, 0);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      __builtin_prefetch(&values_(rows[std::min(i + 8, rows.size() - 1)], begin));
      const double* const row_values = &values_(rows[i], begin);
      for (std::size_t column = 0; column < counts.size(); ++column) {
        if (row_values[column] == 0) continue;
        values(column, counts[column]) = row_values[column];
        nonzero_rows(column, counts[column]++) = rows[i];
      }
    }
    for (std::size_t column = 0; column < counts.size(); ++column)
      columns_[begin + column] =
          rank_column(values.get_row(column).first(counts[column]), nonzero_rows.get_row(column), rows,
                      ranks_.get_row(begin + column));
  });
  has_sparse_columns_ = std::ranges::any_of(columns_, &Column::is_sparse);
  has_missing_values_ = std::ranges::any_of(columns_, &Column::has_missing);

  if (rows.size() < 4096 || rows.size() * columns_.size() < (1 << 17) || columns_.size() < 4 ||
      columns_.size() > 128)
    return;
  row_ranks_ = BasicMatrix<std::uint32_t>(values_.get_row_count(), columns_.size());
  parallel_for_blocks(rows.size(), 1 << 12, [&](std::size_t begin, std::size_t end) {
    for (const Row row : rows.subspan(begin, end - begin)) {
      for (std::size_t feature = 0; feature < columns_.size(); ++feature)
        row_ranks_(row, feature) = ranks_(feature, row);
    }
  });
}

void FeatureColumns::gather_ranks(std::span<const std::uint32_t> features, Rows rows,
                                  View<std::uint32_t> ranks) const {
  const View<const std::uint32_t> source = row_ranks_;
  // A chunk of rows stays in the first-level cache while each feature reads it.
  constexpr std::size_t chunk_size = 32;
  for (std::size_t begin = 0; begin < rows.size(); begin += chunk_size) {
    const std::size_t end = std::min(begin + chunk_size, rows.size());
    for (std::size_t i = 0; i < features.size(); ++i) {
      const std::uint32_t* const column = &source(0, features[i]);
      std::uint32_t* const gathered = &ranks(i, 0);
#pragma GCC unroll 4
      for (std::size_t position = begin; position < end; ++position)
        gathered[position] = column[rows[position] * source.get_stride()];
    }
  }
}

bool FeatureColumns::prefers_ranks(std::size_t feature, std::size_t row_count) const {
  return row_count >= 3U * std::bit_width(columns_[feature].values.size());
}

std::size_t FeatureColumns::partition_by_values(std::size_t feature, double threshold, bool missing_left,
                                                std::span<Row> rows, Row* scratch) const {
  const ConstMatrixView column = values_.slice_columns(feature, 1);
  // A missing value (NaN) fails every comparison.
  if (missing_left)
    return partition_node(rows, scratch, [=](Row row) { return !(column(row, 0) > threshold); });
  return partition_node(rows, scratch, [=](Row row) { return column(row, 0) <= threshold; });
}

std::size_t FeatureColumns::partition_by_threshold(std::size_t feature, double threshold, bool missing_left,
                                                   std::span<Row> rows, Row* scratch) const {
  if (!prefers_ranks(feature, rows.size()))
    return partition_by_values(feature, threshold, missing_left, rows, scratch);
  return partition_by_rank(feature, count_values_up_to<double>(columns_[feature].values, threshold),
                           missing_left, rows, scratch);
}

std::size_t FeatureColumns::partition_by_rank(std::size_t feature, std::uint32_t first_right,
                                              bool missing_left, std::span<Row> rows, Row* scratch) const {
  const std::uint32_t right_count = columns_[feature].values.size() - first_right + (missing_left ? 0 : 1);
  // Lower ranks wrap around in unsigned arithmetic, so one comparison suffices.
  return partition_node(rows, scratch, [=, ranks = view_ranks(feature, rows.size())](Row row) {
    return ranks(row, 0) - first_right >= right_count;
  });
}

double FeatureColumns::find_min_value(std::size_t feature, Rows rows) const {
  if (!prefers_ranks(feature, 2 * rows.size())) {
    double min_value = infinity;
    for (const Row row : rows) min_value = std::min(min_value, values_(row, feature));
    return min_value;
  }
  const std::vector<double>& values = columns_[feature].values;
  const View<const std::uint32_t> ranks = view_ranks(feature, 2 * rows.size());
  std::uint32_t min_rank = values.size();
  for (const Row row : rows) min_rank = std::min(min_rank, ranks(row, 0));
  return min_rank < values.size() ? values[min_rank] : infinity;
}

}  // namespace foldwise::trees
