// Sums a node's gradients in every bin of every column.
//
// Columns are processed in *groups*, whose histograms fit in the L1 cache, so that a row's gradient is loaded
// once for several. A few groups form a *panel*, whose bin indices are stored row-major, so that a node's
// scattered rows are fetched from memory once for all of them.
//
// A categorical feature that spans several columns has each row's level in at most one, so it is accumulated
// as one feature with all their bins. Its missing-value bins, which no search reads, are then unspecified.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/boosting/histogram_kernels.h"
#include "learners/trees/ensemble/bins.h"

namespace foldwise::trees {

// The bins of all columns, concatenated. Each column's missing-value bin is last.
using Histogram = Buffer<PackedGradient>;

class HistogramBuilder {
 public:
  struct ColumnGroup {
    std::size_t first_column = 0;
    std::size_t end_column = 0;
    // The first column of each of its features.
    std::vector<std::size_t> features;
    // The offset of its first row's bin indices in `narrow_bins_` or `wide_bins_`, and its panel's width.
    std::size_t data_offset = 0;
    std::size_t stride = 0;

    [[nodiscard]] bool is_wide() const { return features.size() < end_column - first_column; }
  };

  explicit HistogramBuilder(const BinnedColumns& columns);
  HistogramBuilder(const HistogramBuilder&) = delete;
  HistogramBuilder& operator=(const HistogramBuilder&) = delete;

  [[nodiscard]] std::span<const ColumnGroup> get_groups() const { return groups_; }
  [[nodiscard]] std::size_t get_bin_count() const { return column_offsets_.back(); }
  // The offset of `column` in a histogram.
  [[nodiscard]] std::size_t get_column_offset(std::size_t column) const { return column_offsets_[column]; }
  [[nodiscard]] std::size_t get_bin_count(const ColumnGroup& group) const {
    return column_offsets_[group.end_column] - column_offsets_[group.first_column];
  }
  // Whether building a histogram from `row_count` rows is cheaper than caching one for subtraction, if a
  // search reads `feature_fraction` of the features.
  [[nodiscard]] bool is_cheaper_to_rebuild(std::size_t row_count, double feature_fraction) const;
  // The number of groups that amortizes the overhead of one parallel task.
  [[nodiscard]] static std::size_t get_groups_per_task(std::size_t row_count);

  // Overwrites `bins`, which is the group's part of a histogram.
  void build_histogram(const RowGradients& node, const ColumnGroup& group, PackedGradient* bins) const;
  // Unless `parent` is null, subtracts `histogram` from it, which leaves the sibling's histogram.
  void build_histogram(const RowGradients& node, Histogram& histogram, Histogram* parent);

 private:
  // Consecutive groups. A wide group is alone in its panel.
  using Panel = std::span<const ColumnGroup>;

  void build_groups(const BinnedColumns& columns);
  void build_panels(std::size_t row_count);
  // The start of each of the group's features, given `bins`: the group's part of a histogram.
  [[nodiscard]] std::array<PackedGradient*, max_group_width> get_feature_histograms(
      const ColumnGroup& group, PackedGradient* bins) const;
  // Adds one chunk of the node's rows to the panel's part of `histogram`, or overwrites that part.
  void add_chunk(const RowGradients& node, std::size_t chunk, Panel panel, bool overwrites,
                 Histogram& histogram) const;
  // For too few panels to balance the threads: `worker_count` tasks take chunks of rows, each into its own
  // histogram.
  void build_by_chunks(const RowGradients& node, std::size_t worker_count, Histogram& histogram);
  template <class BinIndex>
  void write_bin_indices(const BinnedColumns& columns, const ColumnGroup& group, BinIndex* bin_indices) const;

  // The offset of each column in a histogram, followed by the total size.
  std::vector<std::size_t> column_offsets_ = {0};
  std::vector<ColumnGroup> groups_;
  std::vector<Panel> panels_;
  std::size_t feature_count_ = 0;
  // Each row's bin index for each feature, row-major within each panel.
  Buffer<std::uint8_t> narrow_bins_;
  Buffer<std::uint16_t> wide_bins_;
  // Those of build_by_chunks.
  std::vector<Histogram> partial_histograms_;
};

// Overwrites `histogram` with that of one column, whose bin indices are `bins`. Unless `gathered` is null, it
// holds the gradients of node.rows, in their order.
void build_column_histogram(const RowGradients& node, const PackedGradient* gathered,
                            const std::uint8_t* bins, std::span<PackedGradient> histogram);

}  // namespace foldwise::trees
