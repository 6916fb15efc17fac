// The statistics of one node's rows in the levels of one categorical feature. The occupied bins are listed,
// and only those are searched and cleared.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/trees/splitting/node_split.h"

namespace foldwise::trees {

class FeatureHistogram {
 public:
  // Clears the histogram.
  void reset(std::size_t bin_count) {
    for (const std::uint32_t bin : occupied_) bins_[bin] = {};
    occupied_.clear();
    if (bins_.size() < bin_count) bins_.resize(bin_count);
  }
  // `bin` must be greater than every occupied bin.
  void append_bin(std::uint32_t bin, const NodeStatistics& statistics) {
    bins_[bin] = statistics;
    occupied_.push_back(bin);
  }

  // Ascending.
  [[nodiscard]] std::span<const std::uint32_t> get_occupied_bins() const { return occupied_; }
  [[nodiscard]] const NodeStatistics& at(std::size_t bin) const { return bins_[bin]; }

 private:
  std::vector<NodeStatistics> bins_;
  std::vector<std::uint32_t> occupied_;
};

}  // namespace foldwise::trees
