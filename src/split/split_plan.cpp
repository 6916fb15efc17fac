#include "split/split_plan.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "core/interruption.h"

namespace foldwise {

std::string_view to_string(PlanKind kind) {
  constexpr std::array names = {"kfold", "stratified", "loo", "holdout", "group", "time", "given"};
  return names.at(std::to_underlying(kind));
}

Partition group_rows(Rows rows, const Labels& labels) {
  Partition partition{.starts = std::vector<std::uint32_t>(labels.count + 1, 0)};
  for (const Row row : rows) {
    if (labels.by_row[row] != no_block) ++partition.starts[labels.by_row[row] + 1];
  }
  std::partial_sum(partition.starts.begin(), partition.starts.end(), partition.starts.begin());
  partition.rows.resize(partition.starts.back());
  std::vector<std::uint32_t> next = partition.starts;
  for (const Row row : rows) {
    if (labels.by_row[row] != no_block) partition.rows[next[labels.by_row[row]]++] = row;
  }
  return partition;
}

void SplitPlan::add_partition(const Labels& blocks) {
  check_interruption();
  std::vector<Row> rows = group_rows(make_indices(blocks.by_row.size()), clusters_).rows;
  const bool is_one_block = blocks.count == 1 && !std::ranges::contains(blocks.by_row, no_block);
  const auto row_count = static_cast<std::uint32_t>(rows.size());
  partitions_.push_back(is_one_block ? Partition{.rows = std::move(rows), .starts = {0, row_count}}
                                     : group_rows(rows, blocks));
}

void SplitPlan::add_split(std::span<const BlockRange> training, BlockRange held_out) {
  check_interruption();
  StoredSplit stored{.partition = static_cast<std::uint32_t>(partitions_.size() - 1),
                     .first_range = static_cast<std::uint32_t>(ranges_.size()),
                     .range_count = 0,
                     .held_out = held_out};
  for (const BlockRange range : training) {
    if (range.first == range.last) continue;
    if (stored.range_count > 0 && ranges_.back().last == range.first) {
      ranges_.back().last = range.last;
    } else {
      ranges_.push_back(range);
      ++stored.range_count;
    }
  }
  splits_.push_back(stored);
}

void SplitPlan::add_folds(const Labels& folds) {
  add_partition(folds);
  const auto count = static_cast<std::uint32_t>(folds.count);
  for (std::uint32_t fold = 0; fold < count; ++fold) {
    add_split(std::array{BlockRange{0, fold}, BlockRange{fold + 1, count}}, {fold, fold + 1});
  }
}

SplitPlan SplitPlan::remap_rows(Rows rows, std::size_t table_row_count) const {
  SplitPlan plan = *this;
  plan.clusters_.by_row.assign(table_row_count, 0);
  for (std::size_t i = 0; i < rows.size(); ++i) plan.clusters_.by_row[rows[i]] = clusters_.by_row[i];
  for (Partition& partition : plan.partitions_) partition.rows = gather_elements(rows, partition.rows);
  return plan;
}

bool SplitPlan::is_leave_one_out() const {
  return kind_ == PlanKind::loo && partitions_.size() == 1 && splits_.size() == partitions_[0].rows.size() &&
         get_training_size(0) + 1 == splits_.size();
}

Split SplitPlan::get_split(std::size_t index) const {
  const StoredSplit& stored = splits_[index];
  return {.partition = stored.partition,
          .training = std::span(ranges_).subspan(stored.first_range, stored.range_count),
          .held_out = stored.held_out};
}

std::vector<Row> SplitPlan::get_training_rows(std::size_t index) const {
  const Split selected_split = get_split(index);
  std::vector<char> is_training(clusters_.by_row.size(), 0);
  for (const BlockRange range : selected_split.training) {
    for (const Row row : partitions_[selected_split.partition].get_range_rows(range)) is_training[row] = 1;
  }
  std::vector<Row> rows(get_training_size(index) + 1);
  std::size_t count = 0;
  for (Row row = 0; row < is_training.size(); ++row) {
    rows[count] = row;
    count += is_training[row];
  }
  rows.pop_back();
  return rows;
}

std::size_t SplitPlan::get_training_size(std::size_t index) const {
  const Split selected_split = get_split(index);
  std::size_t size = 0;
  for (const BlockRange range : selected_split.training)
    size += partitions_[selected_split.partition].get_range_rows(range).size();
  return size;
}

double SplitPlan::get_mean_training_size() const {
  double rows = 0;
  for (std::size_t split = 0; split < get_split_count(); ++split) rows += get_training_size(split);
  return rows / std::max<std::size_t>(get_split_count(), 1);
}

Rows SplitPlan::get_held_out_rows(std::size_t index) const {
  return partitions_[splits_[index].partition].get_range_rows(splits_[index].held_out);
}

}  // namespace foldwise
