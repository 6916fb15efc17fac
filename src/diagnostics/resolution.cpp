#include "diagnostics/resolution.h"

#include <algorithm>
#include <cmath>

#include "core/sorting.h"

namespace foldwise {

double estimate_resolution(std::vector<double> values) {
  std::erase_if(values, [](double value) { return std::isnan(value); });
  values = gather_elements(values, argsort(values));
  std::vector<double> gaps;
  for (std::size_t index = 1; index < values.size(); ++index) {
    const double gap = values[index] - values[index - 1];
    if (gap > 1e-12 * std::abs(values[index])) gaps.push_back(gap);
  }
  if (gaps.empty()) return 0;
  gaps = gather_elements(gaps, argsort(gaps));
  // An error in the step accumulates over a long gap, so only the shorter half is tested.
  gaps.resize(std::max(gaps.size() / 2, std::min<std::size_t>(gaps.size(), 8)));

  double resolution = 0;
  // The quantile is robust to a few values off the grid, such as an imputed mean.
  for (const double step : {gaps[gaps.size() / 4], gaps.front(), 1.0, 0.1, 0.01, 1e-3, 1e-4, 1e-5, 1e-6}) {
    if (step <= resolution) continue;
    const double multiple_count = std::ranges::count_if(gaps, [&](double gap) {
      return gap > step / 2 && std::abs(gap / step - std::rint(gap / step)) < 0.02;
    });
    if (multiple_count >= 0.75 * gaps.size()) resolution = step;
  }
  return resolution;
}

}  // namespace foldwise
