// An order of the points in which any prefix is a representative sample, even of a sorted table. A scan in
// that order can estimate early how far a query's last neighbour will lie.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace foldwise::neighbors {

// Golden-ratio steps spread any run of visits evenly over the table.
[[nodiscard]] inline std::vector<std::uint32_t> make_scan_order(std::size_t point_count) {
  std::size_t step = point_count * 0.618;
  while (std::gcd(step, point_count) != 1) ++step;
  std::vector<std::uint32_t> order(point_count);
  for (std::size_t slot = 1, point = 0; slot < point_count; ++slot) {
    point = point + step < point_count ? point + step : point + step - point_count;
    order[slot] = point;
  }
  return order;
}

// An upper bound on how many of the `count` nearest points lie in `fraction` of all points. It fails in a few
// cases in 10,000.
[[nodiscard]] inline std::size_t bound_count_in_fraction(std::size_t count, double fraction) {
  const double expected = fraction * static_cast<double>(count);
  return std::min(count, static_cast<std::size_t>(expected + 3.3 * std::sqrt(expected * (1 - fraction)) + 3));
}

}  // namespace foldwise::neighbors
