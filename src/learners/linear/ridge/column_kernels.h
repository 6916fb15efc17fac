// Arithmetic on matrices with one column per problem, so that each SIMD lane handles one problem. A result
// may alias an input.
#pragma once

#include <span>

#include "core/matrix.h"

namespace foldwise::linear {

// dots[i] = the sum over j of a(j, i) * b(j, i).
void dot_columns(ConstMatrixView a, ConstMatrixView b, std::span<double> dots);

// result(j, i) = factor * a(j, i) * b(j, i).
void multiply_elementwise(double factor, ConstMatrixView a, ConstMatrixView b, MatrixView result);

// result(j, i) = factors[j] * a(j, i).
void scale_rows(std::span<const double> factors, ConstMatrixView a, MatrixView result);

// result(j, i) = start[j] + steps[i] * a(j, i).
void step_columns(std::span<const double> start, std::span<const double> steps, ConstMatrixView a,
                  MatrixView result);

}  // namespace foldwise::linear
