// Grid axes whose values were drawn from a distribution, as the Python package draws those of SciPy.
//
// A random search gives its i-th candidate the i-th value of every drawn axis, and samples the other axes
// uniformly. So n values on each axis are n independent draws, and may repeat. No other search accepts them.
#pragma once

#include <string_view>

namespace foldwise {

// The last entry of a drawn axis, in a GridAxis and in a model spec: "ridge:alpha=0.3,12.5,(drawn)".
inline constexpr std::string_view drawn_axis_marker = "(drawn)";

}  // namespace foldwise
