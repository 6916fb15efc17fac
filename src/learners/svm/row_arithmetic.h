// SIMD loops over rows of kernel values. Every length is a multiple of the panel size.
#pragma once

#include <span>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise::svm {

// narrowed[i] = scale * values[i].
void narrow_to_float(std::span<const double> values, double scale, float* narrowed);

// values[i] = row[point_indices[i]].
void gather_values(const float* row, Rows point_indices, float* values);

// residuals -= the sum of changes[i] * rows[i], in double precision.
void subtract_rows(std::span<const float* const> rows, std::span<const double> changes,
                   std::span<double> residuals);

// sums = bias + the sum of coefficients[i] * (row terms[i] of features), for rows of one panel.
void combine_rows(ConstMatrixView features, Rows terms, std::span<const double> coefficients, double bias,
                  double* sums);

}  // namespace foldwise::svm
