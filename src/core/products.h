// Matrix products. Each runs on the calling thread; callers distribute blocks with parallel_for.
#pragma once

#include "core/matrix.h"

namespace foldwise {

enum class Transpose { neither, left, right };
enum class WriteMode { overwrite, add };

// result = left * right, or result += left * right, with one side transposed if asked.
void multiply_matrices(ConstMatrixView left, ConstMatrixView right, MatrixView result,
                       Transpose transpose = Transpose::neither, WriteMode write_mode = WriteMode::overwrite);

// As multiply_matrices, for a result that is known to be symmetric: adds to its upper triangle. What lies
// below the diagonal is unspecified afterwards.
void add_upper_product(ConstMatrixView left, ConstMatrixView right, MatrixView square, Transpose transpose);

// Adds rows' * rows to the upper triangle of `gram`. What lies below the diagonal is unspecified afterwards.
void add_gram(ConstMatrixView rows, MatrixView gram);

// Copies the upper triangle to the lower one.
void mirror_upper_triangle(MatrixView square);

}  // namespace foldwise
