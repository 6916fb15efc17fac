// Without a penalty, one orthogonal basis serves a whole run: its span does not depend on the rows that made
// it, and its lower degrees come first. So one set of moments serves every degree and split, and
// leave-one-out needs one fit a degree. Rows with a missing numeric feature are the exception: each split
// imputes them differently, and adds them afresh. A penalty depends on the basis, so it takes a fit for each
// degree and split.
#pragma once

#include "learners/linear/splits.h"

namespace foldwise::linear {

[[nodiscard]] std::unique_ptr<Sweep> make_polynomial_sweep(const SweepInputs& sweep_inputs);

}  // namespace foldwise::linear
