// The vector kernel through which the linear models read a table's numeric features.
#pragma once

#include <span>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise::linear {

// Each column's running minimum and maximum. Empty spans disable tracking.
struct Extremes {
  std::span<double> lowest;
  std::span<double> highest;
};

// Row i of `centred` becomes values[rows[i]] - origin, with zero for a missing value (mean imputation, if
// `origin` is the mean). Returns whether any value was missing. `centred` may alias `values`.
bool centre_rows(ConstMatrixView values, Rows rows, std::span<const double> origin, MatrixView centred,
                 Extremes extremes);

}  // namespace foldwise::linear
