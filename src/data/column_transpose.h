// The vector kernels that bring a table's numeric columns into row-major order.
#pragma once

#include <span>

#include "core/matrix.h"

namespace foldwise {

// rows(i, j) = columns[j][first_row + i]. Returns whether any of these values is infinite.
bool transpose_columns(std::span<const double* const> columns, std::size_t first_row, MatrixView rows);

[[nodiscard]] bool contains_infinity(ConstMatrixView values);

}  // namespace foldwise
