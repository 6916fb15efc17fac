#pragma once

#include <span>
#include <vector>

namespace foldwise {

// The values that would be at the indices `ranks` after sorting, in linear time. No value is NaN.
[[nodiscard]] std::vector<double> select_order_statistics(std::span<const double> values,
                                                          std::span<const std::size_t> ranks);

}  // namespace foldwise
