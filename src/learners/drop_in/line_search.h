// The line search of Moré and Thuente (1994), for a step that satisfies the strong Wolfe conditions, with the
// constants of L-BFGS-B.
#pragma once

#include "core/function_ref.h"

namespace foldwise::drop_in {

struct LinePoint {
  double step = 0;
  double value = 0;
  double slope = 0;
};

// `origin` has step zero and a negative slope. Returns true if the last step evaluated is accepted.
[[nodiscard]] bool search_wolfe_step(LinePoint origin, double first_step,
                                     FunctionRef<LinePoint(double)> evaluate);

}  // namespace foldwise::drop_in
