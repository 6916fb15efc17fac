// The vector kernel that evaluates one linear function of the numeric features, without a copy of them.
#pragma once

#include <span>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise {

// sums[i] += slopes . (values[rows[i]] - origin). A missing value adds nothing.
void add_centred_products(ConstMatrixView values, Rows rows, std::span<const double> origin,
                          std::span<const double> slopes, std::span<double> sums);

}  // namespace foldwise
