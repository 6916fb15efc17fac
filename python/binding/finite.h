#pragma once

#include "core/matrix.h"

namespace foldwise::python {

struct NonFiniteFlags {
  bool has_missing = false;
  bool has_infinite = false;
};

// One parallel pass, limited by memory bandwidth if every value is finite.
[[nodiscard]] NonFiniteFlags find_non_finite(ConstMatrixView values);

}  // namespace foldwise::python
