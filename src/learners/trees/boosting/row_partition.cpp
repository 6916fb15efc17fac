#include "learners/trees/boosting/row_partition.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <vector>

namespace foldwise::trees {
namespace {

// A pass over all labels costs as much as partitioning a list of about a fifth of the rows.
bool is_cheaper_to_relabel(const NodeRows& node, std::size_t row_count) {
  return 5 * (node.sampled.size() + node.unsampled.size()) >= row_count + 2048;
}

std::pair<NodeRows, NodeRows> split_row_ranges(const NodeRows& node, std::size_t sampled_left_count,
                                               std::size_t unsampled_left_count) {
  return {{node.sampled.get_prefix(sampled_left_count), node.unsampled.get_prefix(unsampled_left_count)},
          {node.sampled.drop_prefix(sampled_left_count), node.unsampled.drop_prefix(unsampled_left_count)}};
}

}  // namespace

RowPartition::RowPartition(const BinnedColumns& columns)
    : columns_(columns),
      labels_(columns.get_row_count()),
      rows_(columns.get_row_count() + selection_padding, 0),
      scratch_(columns.get_row_count()) {}

NodeRows RowPartition::make_root(std::uint64_t key, double row_fraction) {
  label_count_ = 1;
  std::size_t sample_size = labels_.size();
  if (row_fraction < 1) {
    draw_row_sample(key, row_fraction, labels_);
    sample_size = select_rows(labels_, unsampled_flag, 0, rows_.data());
  } else {
    std::ranges::fill(labels_, 0);
  }
  const RowRange all_rows = RowRange::from_size(labels_.size());
  return {.sampled = all_rows.get_prefix(sample_size),
          .unsampled = all_rows.drop_prefix(sample_size),
          .label = 0,
          .is_listed = row_fraction < 1};
}

void RowPartition::list_rows(LeafIndex flagged_label, RowRange range) {
  if (range.size() == 0) return;
  // select_rows writes past its result, into the range of another node.
  std::array<Row, selection_padding> following_rows;
  std::copy_n(&rows_[range.end], selection_padding, following_rows.begin());
  select_rows(labels_, std::numeric_limits<LeafIndex>::max(), flagged_label, &rows_[range.begin]);
  std::ranges::copy(following_rows, &rows_[range.end]);
}

Rows RowPartition::list_sampled_rows(NodeRows& node) {
  if (node.label && !node.is_listed) list_rows(*node.label, node.sampled);
  node.is_listed = true;
  return node.sampled.slice_rows(rows_);
}

std::pair<NodeRows, NodeRows> RowPartition::split_node(NodeRows node, const NodeSplit& split,
                                                       std::optional<std::size_t> left_count) {
  if (node.label && left_count && label_count_ < unsampled_flag &&
      is_cheaper_to_relabel(node, labels_.size()))
    return split_by_label(node, split, *left_count);
  if (node.label) {
    if (!node.is_listed) list_rows(*node.label, node.sampled);
    list_rows(*node.label | unsampled_flag, node.unsampled);
  }
  const auto partition_range = [&](RowRange range) {
    return range.size() == 0 ? 0
                             : columns_.partition_node_rows(split, range.slice_rows(rows_), scratch_.data());
  };
  return split_row_ranges(node, partition_range(node.sampled), partition_range(node.unsampled));
}

std::pair<NodeRows, NodeRows> RowPartition::split_by_label(const NodeRows& node, const NodeSplit& split,
                                                           std::size_t left_count) {
  const FeatureBins& bins = columns_.get_bins(split.rule.feature);
  BinSet left_bins;
  bins.visit_predicate(split, [&](auto goes_left) {
    for (std::uint32_t bin = 0; bin <= bins.get_missing_bin(); ++bin) {
      if (goes_left(bin)) left_bins.insert(bin);
    }
  });
  const LeafIndex right_label = node.label.value_or(0);
  const auto left_label = static_cast<LeafIndex>(label_count_++);
  const std::size_t relabeled_count = relabel_rows({columns_.get_column(split.rule.feature), labels_.size()},
                                                   left_bins, right_label, left_label, labels_.data());
  auto children = split_row_ranges(node, left_count, relabeled_count - left_count);
  children.first.label = left_label;
  children.second.label = right_label;
  return children;
}

void RowPartition::add_to_scores(std::span<const std::pair<NodeRows, double>> leaves,
                                 std::span<double> scores) const {
  // Empty if no leaf has a label.
  std::vector<double> label_values;
  std::vector<std::pair<Rows, double>> lists;
  for (const auto& [leaf, value] : leaves) {
    if (leaf.label) {
      label_values.resize(std::bit_ceil(label_count_), 0.0);
      label_values[*leaf.label] = value;
      continue;
    }
    for (const RowRange range : {leaf.sampled, leaf.unsampled}) {
      if (range.size() > 0) lists.emplace_back(Rows(rows_).subspan(range.begin, range.size()), value);
    }
  }
  // A list ascends, so every leaf can visit one block of scores while it is in the cache.
  constexpr std::size_t block_size = 1 << 15;
  for (std::size_t first = 0; first < scores.size(); first += block_size) {
    const std::size_t end = std::min(scores.size(), first + block_size);
    if (!label_values.empty())
      add_leaf_values(&labels_[first], label_values, scores.subspan(first, end - first));
    for (auto& [rows, list_value] : lists) {
      const std::size_t count = std::ranges::lower_bound(rows, end) - rows.begin();
      const double value = list_value;
      for (const Row row : rows.first(count)) scores[row] += value;
      rows = rows.subspan(count);
    }
  }
}

}  // namespace foldwise::trees
