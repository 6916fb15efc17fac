#include "learners/trees/ensemble/bins.h"

#include <algorithm>

#include "core/parallel.h"

namespace foldwise::trees {
namespace {

using Bin = BinnedColumns::Bin;

// The training rows that have a value in one column, in its order, as runs of equal values.
class ValueRuns {
 public:
  explicit ValueRuns(std::size_t row_count) : positions_(row_count + 1), starts_(row_count + 1) {}

  void find_runs(std::span<const SortedColumns::Entry> entries,
                 std::span<const std::uint32_t> position_by_row) {
    std::size_t row_count = 0;
    std::size_t run_count = 0;
    // Whether the value has changed since the last training row.
    bool is_new = false;
    for (const SortedColumns::Entry entry : entries) {
      const std::uint32_t position = position_by_row[entry.get_row()];
      const bool is_training_row = position != no_block;
      is_new |= entry.is_new_value();
      positions_[row_count] = position;
      starts_[run_count] = row_count;
      row_count += static_cast<std::size_t>(is_training_row);
      run_count += static_cast<std::size_t>(is_training_row & is_new);
      is_new &= !is_training_row;
    }
    starts_[run_count] = row_count;
    count_ = run_count;
  }

  [[nodiscard]] std::size_t get_run_count() const { return count_; }
  // The training-set positions of the rows in runs [first, last).
  [[nodiscard]] Rows get_positions(std::size_t first, std::size_t last) const {
    return Rows(positions_).subspan(starts_[first], starts_[last] - starts_[first]);
  }

  // The end of the bin that starts at run `first`, given `remaining_bins` for the remaining runs. The target
  // size is recomputed for each bin, so that a very frequent value consumes only one bin.
  [[nodiscard]] std::size_t find_bin_end(std::size_t first, std::size_t remaining_bins) const {
    if (count_ - first <= remaining_bins) return first + 1;
    const std::size_t target_offset =
        starts_[first] + divide_round_up(starts_[count_] - starts_[first], remaining_bins);
    const auto max_end = starts_.begin() + (count_ - (remaining_bins - 1));
    const std::size_t end =
        std::lower_bound(starts_.begin() + first + 1, max_end, target_offset) - starts_.begin();
    const bool overshoots = end > first + 1 && starts_[end] + starts_[end - 1] > 2 * target_offset;
    return overshoots ? end - 1 : end;
  }

 private:
  Buffer<Row> positions_;
  Buffer<std::uint32_t> starts_;
  std::size_t count_ = 0;
};

FeatureBins bin_numeric_feature(Rows rows, const ValueRuns& runs, std::size_t max_bins,
                                std::span<Bin> bin_indices) {
  FeatureBins bins;
  const std::size_t count = std::min(max_bins, runs.get_run_count());
  if (runs.get_positions(0, runs.get_run_count()).size() < rows.size())
    std::ranges::fill(bin_indices, static_cast<Bin>(count));
  bins.boundary_rows.resize(count);
  for (std::size_t bin = 0, first = 0; bin < count; ++bin) {
    const std::size_t last = runs.find_bin_end(first, count - bin);
    const Rows positions = runs.get_positions(first, last);
    for (const Row position : positions) bin_indices[position] = static_cast<Bin>(bin);
    bins.boundary_rows[bin] = {rows[positions.front()], rows[positions.back()]};
    first = last;
  }
  return bins;
}

// Appends at least one column.
void select_binned_levels(const Dataset& data, std::size_t category, Rows rows, const BinLimits& limits,
                          std::vector<FeatureBins>& columns) {
  std::vector<std::uint32_t> counts(data.schema.categorical_features[category].get_code_count(), 0);
  for (const Row row : rows) ++counts[data.inputs.codes(row, category)];
  std::vector<std::int32_t> levels = make_indices<std::int32_t>(counts.size());
  std::erase_if(levels, [&](std::int32_t level) { return counts[level] < limits.min_level_rows; });
  std::ranges::stable_sort(levels, std::greater(), [&](std::int32_t level) { return counts[level]; });

  const std::size_t count = std::clamp<std::size_t>(
      divide_round_up(levels.size(), limits.max_categorical_bins), 1, limits.max_categorical_columns);
  for (std::size_t first = 0; first < count * limits.max_categorical_bins;
       first += limits.max_categorical_bins) {
    FeatureBins& bins = columns.emplace_back();
    bins.feature_index = data.schema.numeric_features.size() + category;
    bins.levels.assign(levels.begin() + first,
                       levels.begin() + std::min(first + limits.max_categorical_bins, levels.size()));
    std::ranges::sort(bins.levels);
  }
}

void bin_categorical_feature(const Dataset& data, Rows rows, const FeatureBins& bins,
                             std::span<Bin> bin_indices) {
  const std::size_t category = bins.feature_index - data.schema.numeric_features.size();
  std::vector<Bin> bin_by_level(data.schema.categorical_features[category].get_code_count(),
                                bins.get_missing_bin());
  for (std::size_t bin = 0; bin < bins.levels.size(); ++bin) bin_by_level[bins.levels[bin]] = bin;
  for (std::size_t position = 0; position < rows.size(); ++position)
    bin_indices[position] = bin_by_level[data.inputs.codes(rows[position], category)];
}

}  // namespace

BinnedColumns::BinnedColumns(const Dataset& data, const SortedColumns& sorted, Rows rows,
                             const BinLimits& limits, const FitContext& context)
    : numeric_features_(data.inputs.numeric_values), bins_(numeric_features_.get_column_count()) {
  for (std::size_t category = 0; category < data.schema.categorical_features.size(); ++category)
    select_binned_levels(data, category, rows, limits, bins_);
  bin_indices_ = BasicMatrix<Bin>(bins_.size(), rows.size());
  for (std::size_t column = numeric_features_.get_column_count(); column < bins_.size(); ++column)
    bin_categorical_feature(data, rows, bins_[column], bin_indices_.get_row(column));

  std::vector<std::uint32_t> position_by_row(data.get_row_count(), no_block);
  for (std::size_t position = 0; position < rows.size(); ++position)
    position_by_row[rows[position]] = position;

  parallel_for_blocks(numeric_features_.get_column_count(), get_columns_per_task(rows.size()),
                      [&](std::size_t begin, std::size_t end) {
                        context.check_interrupt();
                        ValueRuns runs(rows.size());
                        for (std::size_t feature = begin; feature < end; ++feature) {
                          runs.find_runs(sorted.get_present_entries(feature), position_by_row);
                          bins_[feature] = bin_numeric_feature(rows, runs, limits.max_numeric_bins,
                                                               bin_indices_.get_row(feature));
                          bins_[feature].feature_index = feature;
                        }
                      });
}

std::size_t BinnedColumns::get_size_in_bytes() const {
  std::size_t total = bin_indices_.get_values().size_bytes();
  for (const FeatureBins& bins : bins_)
    total += sizeof(bins) + sizeof(FeatureBins::BoundaryRows) * bins.get_missing_bin();
  return total;
}

SplitRule BinnedColumns::make_rule(const NodeSplit& node_split) const {
  const FeatureBins& bins = bins_[node_split.rule.feature];
  SplitRule rule = node_split.rule;
  rule.feature = bins.feature_index;
  if (is_categorical(node_split.rule.feature)) {
    for (std::int32_t& level : rule.levels) level = bins.levels[level];
  } else if (node_split.next_bin == bins.get_missing_bin()) {
    rule.threshold = missing_only_threshold;
  } else {
    rule.threshold = compute_threshold(
        numeric_features_(bins.boundary_rows[node_split.last_bin].highest, bins.feature_index),
        numeric_features_(bins.boundary_rows[node_split.next_bin].lowest, bins.feature_index));
  }
  return rule;
}

std::size_t BinnedColumns::partition_node_rows(const NodeSplit& node_split, std::span<Row> rows,
                                               Row* scratch) const {
  const Bin* const bin_indices = get_column(node_split.rule.feature);
  return bins_[node_split.rule.feature].visit_predicate(node_split, [=](auto goes_left) {
    return partition_rows(rows, scratch, [=](Row row) { return goes_left(bin_indices[row]); });
  });
}

}  // namespace foldwise::trees
