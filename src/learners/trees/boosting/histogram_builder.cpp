#include "learners/trees/boosting/histogram_builder.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/parallel.h"
#include "learners/trees/boosting/training_set.h"

namespace foldwise::trees {
namespace {

// A histogram with more bins than this is evicted from the L2 cache between uses.
constexpr std::size_t max_cached_bins = 1 << 15;

// The rows of a chunk stay in the L2 cache while each group of a panel reads them.
constexpr std::size_t histogram_chunk_rows = 2048;

std::size_t count_histogram_chunks(const RowGradients& node) {
  return std::max<std::size_t>(1, divide_round_up(node.row_count, histogram_chunk_rows));
}

RowCopies get_thread_local_row_copies() {
  thread_local Buffer<std::uint8_t> bins(histogram_chunk_rows * max_copied_width + bin_padding, 0);
  thread_local Buffer<PackedGradient> gradients(histogram_chunk_rows);
  return {bins.data(), gradients.data()};
}

}  // namespace

HistogramBuilder::HistogramBuilder(const BinnedColumns& columns) {
  for (std::size_t column = 0; column < columns.get_column_count(); ++column)
    column_offsets_.push_back(column_offsets_.back() + columns.get_bins(column).get_missing_bin() + 1);
  build_groups(columns);
  build_panels(columns.get_row_count());
  for (const ColumnGroup& group : groups_) {
    if (group.is_wide()) {
      write_bin_indices(columns, group, wide_bins_.data() + group.data_offset);
    } else {
      write_bin_indices(columns, group, narrow_bins_.data() + group.data_offset);
    }
  }
}

void HistogramBuilder::build_groups(const BinnedColumns& columns) {
  const std::vector<std::uint32_t> first_columns = list_feature_columns(columns);
  feature_count_ = first_columns.size() - 1;
  // The fewest groups, of about equal width. Eight histograms of 256 bins fill the L1 cache.
  const std::size_t group_count = divide_round_up(feature_count_, max_group_width);
  for (std::size_t group = 0; group < group_count; ++group) {
    const auto first = first_columns.begin() + group * feature_count_ / group_count;
    const auto end = first_columns.begin() + (group + 1) * feature_count_ / group_count;
    groups_.push_back({.first_column = *first, .end_column = *end, .features = {first, end}});
  }
}

void HistogramBuilder::build_panels(std::size_t row_count) {
  std::size_t narrow_count = 0;
  std::size_t wide_count = 0;
  for (std::size_t first = 0, end = 0; first < groups_.size(); first = end) {
    const bool is_wide = groups_[first].is_wide();
    std::size_t width = groups_[end++].features.size();
    while (!is_wide && end < groups_.size() && !groups_[end].is_wide() &&
           width + groups_[end].features.size() <= max_copied_width)
      width += groups_[end++].features.size();
    std::size_t& index_count = is_wide ? wide_count : narrow_count;
    for (std::size_t i = first, offset = index_count; i < end; offset += groups_[i++].features.size()) {
      groups_[i].data_offset = offset;
      groups_[i].stride = width;
    }
    index_count += width * row_count;
    panels_.push_back(get_groups().subspan(first, end - first));
  }
  narrow_bins_.resize(narrow_count + bin_padding, 0);
  wide_bins_.resize(wide_count + bin_padding, 0);
}

template <class BinIndex>
void HistogramBuilder::write_bin_indices(const BinnedColumns& columns, const ColumnGroup& group,
                                         BinIndex* bin_indices) const {
  const std::size_t width = group.features.size();
  const std::size_t stride = group.stride;
  // The rows of a chunk stay in the cache while each feature is written.
  for (std::size_t begin = 0; begin < columns.get_row_count(); begin += histogram_chunk_rows) {
    const std::size_t end = std::min(columns.get_row_count(), begin + histogram_chunk_rows);
    for (std::size_t i = 0; i < width; ++i) {
      const std::size_t first_column = group.features[i];
      const std::size_t end_column = i + 1 < width ? group.features[i + 1] : group.end_column;
      const std::uint8_t* const first_bins = columns.get_column(first_column);
      for (std::size_t row = begin; row < end; ++row) bin_indices[row * stride + i] = first_bins[row];
      for (std::size_t column = first_column + 1; column < end_column; ++column) {
        const std::uint8_t* const bins = columns.get_column(column);
        const std::size_t missing_bin = columns.get_bins(column).get_missing_bin();
        const std::size_t offset = column_offsets_[column] - column_offsets_[first_column];
        for (std::size_t row = begin; row < end; ++row) {
          if (bins[row] != missing_bin)
            bin_indices[row * stride + i] = static_cast<BinIndex>(offset + bins[row]);
        }
      }
    }
  }
}

bool HistogramBuilder::is_cheaper_to_rebuild(std::size_t row_count, double feature_fraction) const {
  // Subtraction reads about a third of the rows, at half the cost for each feature, but needs every feature.
  const auto value_count = static_cast<double>(row_count * feature_count_);
  const auto bin_count = static_cast<double>(get_bin_count());
  if (feature_fraction * (2.5 * value_count + bin_count) < 0.4 * value_count + bin_count) return true;
  return get_bin_count() > max_cached_bins && row_count * feature_count_ <= 4 * get_bin_count();
}

std::size_t HistogramBuilder::get_groups_per_task(std::size_t row_count) {
  return divide_round_up(get_columns_per_task(row_count + 256), max_group_width);
}

std::array<PackedGradient*, max_group_width> HistogramBuilder::get_feature_histograms(
    const ColumnGroup& group, PackedGradient* bins) const {
  std::array<PackedGradient*, max_group_width> starts{};
  for (std::size_t i = 0; i < group.features.size(); ++i)
    starts[i] = bins + (column_offsets_[group.features[i]] - column_offsets_[group.first_column]);
  return starts;
}

void HistogramBuilder::build_histogram(const RowGradients& node, const ColumnGroup& group,
                                       PackedGradient* bins) const {
  const auto starts = get_feature_histograms(group, bins);
  const std::span histograms = std::span(starts).first(group.features.size());
  std::memset(bins, 0, get_bin_count(group) * sizeof(PackedGradient));
  if (group.is_wide()) {
    add_to_histograms(&wide_bins_[group.data_offset], group.stride, node, histograms);
  } else {
    add_to_histograms(&narrow_bins_[group.data_offset], group.stride, node, histograms);
  }
}

void HistogramBuilder::add_chunk(const RowGradients& node, std::size_t chunk, Panel panel, bool overwrites,
                                 Histogram& histogram) const {
  const std::size_t first = chunk * histogram_chunk_rows;
  const std::size_t skipped_rows = node.rows == nullptr ? first : 0;
  RowGradients rows{node.rows == nullptr ? nullptr : node.rows + first,
                    std::min(histogram_chunk_rows, node.row_count - first), node.gradients + skipped_rows};
  const std::size_t stride = panel.front().stride;
  const std::size_t offset = panel.front().data_offset + skipped_rows * stride;
  const std::uint8_t* row_bins = panel.front().is_wide() ? nullptr : &narrow_bins_[offset];
  for (const ColumnGroup& group : panel) {
    PackedGradient* const bins = &histogram[column_offsets_[group.first_column]];
    const auto starts = get_feature_histograms(group, bins);
    const std::span histograms = std::span(starts).first(group.features.size());
    if (overwrites) std::memset(bins, 0, get_bin_count(group) * sizeof(PackedGradient));
    if (group.is_wide()) {
      add_to_histograms(&wide_bins_[offset], stride, rows, histograms);
    } else if (rows.rows != nullptr && panel.size() > 1) {
      // The panel's other groups read the copies.
      const RowCopies copies = get_thread_local_row_copies();
      add_to_histograms(row_bins, stride, rows, histograms, copies);
      row_bins = copies.bins;
      rows = {nullptr, rows.row_count, copies.gradients};
    } else {
      add_to_histograms(row_bins + (group.data_offset - panel.front().data_offset), stride, rows, histograms);
    }
  }
}

// The sums are exact, so they do not depend on which worker takes a chunk. While other threads are busy, the
// first worker takes every chunk, and no partial histogram is used.
void HistogramBuilder::build_by_chunks(const RowGradients& node, std::size_t worker_count,
                                       Histogram& histogram) {
  partial_histograms_.resize(std::max(partial_histograms_.size(), worker_count - 1));
  const std::size_t chunk_count = count_histogram_chunks(node);
  // Chunk 0 is reserved for worker 0, which must overwrite `histogram`.
  std::atomic<std::size_t> next_chunk = 1;
  std::vector<std::uint8_t> has_rows(worker_count, 0);
  parallel_for(worker_count, [&](std::size_t worker) {
    Histogram& sums = worker == 0 ? histogram : partial_histograms_[worker - 1];
    for (std::size_t chunk = worker == 0 ? 0 : next_chunk++; chunk < chunk_count; chunk = next_chunk++) {
      sums.resize(get_bin_count());
      for (const Panel panel : panels_) add_chunk(node, chunk, panel, has_rows[worker] == 0, sums);
      has_rows[worker] = 1;
    }
  });
  for (std::size_t worker = 1; worker < worker_count; ++worker) {
    if (has_rows[worker] == 0) continue;
    const Histogram& partial = partial_histograms_[worker - 1];
    for (std::size_t bin = 0; bin < partial.size(); ++bin) histogram[bin] += partial[bin];
  }
}

void HistogramBuilder::build_histogram(const RowGradients& node, Histogram& histogram, Histogram* parent) {
  // A worker's additions must amortize both a parallel task and a partial histogram.
  const std::size_t max_workers = node.row_count * feature_count_ / (16 * get_bin_count() + (1 << 14));
  if (max_workers > 1 && panels_.size() < 4 * (get_thread_count() - 1)) {
    build_by_chunks(node, std::min(max_workers, get_thread_count()), histogram);
    if (parent != nullptr) subtract_histogram(*parent, histogram.data());
    return;
  }
  const std::size_t task_panels =
      divide_round_up(get_groups_per_task(node.row_count), max_copied_width / max_group_width);
  parallel_for_blocks(panels_.size(), task_panels, [&](std::size_t begin, std::size_t end) {
    for (const Panel panel : std::span(panels_).subspan(begin, end - begin)) {
      for (std::size_t chunk = 0; chunk < count_histogram_chunks(node); ++chunk)
        add_chunk(node, chunk, panel, chunk == 0, histogram);
      if (parent == nullptr) continue;
      const std::size_t first = column_offsets_[panel.front().first_column];
      subtract_histogram(std::span(*parent).subspan(first, column_offsets_[panel.back().end_column] - first),
                         &histogram[first]);
    }
  });
}

void build_column_histogram(const RowGradients& node, const PackedGradient* gathered,
                            const std::uint8_t* bins, std::span<PackedGradient> histogram) {
  std::ranges::fill(histogram, PackedGradient{});
  const auto [rows, row_count, gradients] = node;
  if (rows == nullptr) {
    for (std::size_t row = 0; row < row_count; ++row) histogram[bins[row]] += gradients[row];
  } else if (gathered != nullptr) {
    for (std::size_t i = 0; i < row_count; ++i) histogram[bins[rows[i]]] += gathered[i];
  } else {
    for (const Row row : Rows(rows, row_count)) histogram[bins[row]] += gradients[row];
  }
}

}  // namespace foldwise::trees
