// A split of a wide table, solved in as many columns as it has training rows.
//
// A ridge-penalised solution lies in the span of the encoded training rows Z. Neither scores nor the penalty
// change with an orthonormal basis of that span, so the same solver finds the same predictions. The Cholesky
// factor of the rows' products gives one. For dependent rows, with Z Z' = V diag(values) V', a row z has the
// coordinates z Z' V diag(values)^-1/2.
#pragma once

#include "learners/learner.h"

namespace foldwise::logistic {

// Whether the rounding of Z Z' stays well within the solver's tolerance, up to this C.
[[nodiscard]] bool is_row_space_accurate(const Dataset& data, Scaling scaling, double max_c);

// Nanoseconds on one core to change one split's basis.
[[nodiscard]] double estimate_row_space_cost(const Dataset& data);

// The `rows` in the basis of the first `training_size` of them, which `encoder` was learned from. The result
// has numeric features alone, which must not be scaled again.
[[nodiscard]] Dataset project_to_row_space(const Dataset& data, const Encoder& encoder, Rows rows,
                                           std::size_t training_size);

}  // namespace foldwise::logistic
