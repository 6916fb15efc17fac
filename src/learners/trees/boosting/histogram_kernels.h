// Vector kernels for boosting's histograms.
#pragma once

#include <cstdint>
#include <span>

#include "learners/trees/boosting/packed_gradient.h"
#include "learners/trees/ensemble/threshold_candidates.h"

namespace foldwise::trees {

// The maximum number of histograms that one pass over the rows updates.
inline constexpr std::size_t max_group_width = 8;

// The maximum length of a row of bins that add_to_histograms copies.
inline constexpr std::size_t max_copied_width = 32;

// How many bins past the last row's may be read, or written in a copy.
inline constexpr std::size_t bin_padding = 16;

// Some rows, and the gradients of all rows.
struct RowGradients {
  // Ascending. Null if the rows are 0 to row_count - 1.
  const Row* rows = nullptr;
  std::size_t row_count = 0;
  const PackedGradient* gradients = nullptr;
};

// Storage for contiguous copies of some rows.
struct RowCopies {
  std::uint8_t* bins = nullptr;
  PackedGradient* gradients = nullptr;
};

// Adds each row's gradient to its bin in every histogram. Row r has bin bins[r * stride + i] in histogram i.
//
// If `copies` is set, node.rows is not null and `stride` is at most max_copied_width. Each row's gradient and
// its `stride` bins are then copied too, while the additions hide the cache misses.
void add_to_histograms(const std::uint8_t* bins, std::size_t stride, const RowGradients& node,
                       std::span<PackedGradient* const> histograms, const RowCopies& copies = {});
void add_to_histograms(const std::uint16_t* bins, std::size_t stride, const RowGradients& node,
                       std::span<PackedGradient* const> histograms);

void subtract_histogram(std::span<PackedGradient> from, const PackedGradient* part);

// `histogram` belongs to one numeric feature. It has at most 256 bins, and the last holds the missing values.
void list_thresholds(std::span<const PackedGradient> histogram, const GradientQuantization& quantization,
                     ThresholdCandidates& candidates);

// The maximum score (see node_split.h) that search_binned_thresholds would find, up to rounding. Negative if
// no split is valid. The evaluator's node must itself meet the constraints on one child.
[[nodiscard]] double find_max_split_score(std::span<const PackedGradient> histogram,
                                          const GradientQuantization& quantization,
                                          const SplitEvaluator& evaluator);

struct CategoricalScoreBound {
  std::size_t level_count = 0;
  double score = 0;
};

// Counts the bins with at least `min_level_rows` rows, and computes the unpenalised score of one leaf per
// such bin plus one leaf for all other rows. Merging leaves never raises a score, so this is an upper bound
// on every split of those levels.
[[nodiscard]] CategoricalScoreBound compute_categorical_bound(std::span<const PackedGradient> bins,
                                                              const GradientQuantization& quantization,
                                                              double min_level_rows,
                                                              const NodeStatistics& node);

}  // namespace foldwise::trees
