#include "report/axis_range.h"

#include <algorithm>
#include <cmath>

namespace foldwise {

Interval compute_axis_range(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return {0, 1};
  std::ranges::sort(values);
  const double inner_low = values[values.size() / 8];
  const double inner_high = values[values.size() - 1 - values.size() / 8];
  const double outlier_margin =
      inner_high > inner_low ? 10 * (inner_high - inner_low) : values.back() - values.front();
  const Interval extent{std::max(values.front(), inner_low - outlier_margin),
                        std::min(values.back(), inner_high + outlier_margin)};
  if (extent.high - extent.low > 1e-9 * std::abs(extent.high)) return extent;
  const double padding = extent.low == 0 ? 0.5 : std::abs(extent.low) / 10;
  return {extent.low - padding, extent.high + padding};
}

}  // namespace foldwise
