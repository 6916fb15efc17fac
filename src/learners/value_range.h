// A parameter's values as users write them: one value, `first..last`, or `first..last/count` on a log scale.
#pragma once

#include <string_view>

#include "learners/parameters.h"

namespace foldwise {

struct ValueRange {
  double first = 0;
  double last = 0;
  // May exceed any integer type.
  double count = 0;
  bool is_log_spaced = false;
  // Rounding may make neighbouring values of a log-spaced range equal.
  bool rounds_values = false;

  // `index` is a whole number below `count`.
  [[nodiscard]] double get_value(double index) const;
};

[[nodiscard]] inline bool is_range_text(std::string_view text) { return text.contains(".."); }

// Both throw InputError for text that is malformed, or has a value that the parameter does not accept.
[[nodiscard]] ParameterValue parse_value(const Parameter& parameter, std::string_view text);
[[nodiscard]] ValueRange parse_range(const Parameter& parameter, std::string_view text);

}  // namespace foldwise
