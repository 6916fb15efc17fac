#include "data/order_statistics.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>

namespace foldwise {

// A histogram finds the bin of each rank, and only those bins' values are selected among.
std::vector<double> select_order_statistics(std::span<const double> values,
                                            std::span<const std::size_t> ranks) {
  if (ranks.empty()) return {};
  constexpr std::size_t sample_size = 256;
  const std::size_t bin_count = std::min<std::size_t>(values.size(), 4096);
  // The range of a sample, since a few outliers would leave the rest in one bin.
  double low = INFINITY;
  double high = -INFINITY;
  for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / sample_size) {
    low = std::min(low, values[i]);
    high = std::max(high, values[i]);
  }
  const double scale = bin_count / (high - low);
  const auto find_bin = [&, is_spread = std::isnormal(scale)](double value) {
    return is_spread ? static_cast<int>(std::min(std::max((value - low) * scale, 0.0), bin_count - 1.0)) : 0;
  };
  std::vector<std::size_t> ends(bin_count, 0);
  for (const double value : values) ++ends[find_bin(value)];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());

  const auto find_rank_bin = [&](std::size_t rank) {
    return std::ranges::upper_bound(ends, rank) - ends.begin();
  };
  std::vector<std::uint8_t> is_selected(bin_count, 0);
  for (const std::size_t rank : ranks) is_selected[find_rank_bin(rank)] = 1;
  std::vector<std::vector<double>> bins(bin_count);
  for (const double value : values) {
    if (const int bin = find_bin(value); is_selected[bin] != 0) bins[bin].push_back(value);
  }
  std::vector<double> statistics;
  statistics.reserve(ranks.size());
  for (const std::size_t rank : ranks) {
    std::vector<double>& bin = bins[find_rank_bin(rank)];
    const auto position = bin.end() - static_cast<std::ptrdiff_t>(ends[find_rank_bin(rank)] - rank);
    std::ranges::nth_element(bin, position);
    statistics.push_back(*position);
  }
  return statistics;
}

}  // namespace foldwise
