// The register-blocked kernel behind products.h, for x86 processors with 256-bit or 512-bit vectors.
//
// The engine's products are skinny and fit in cache. There, BLAS spends much of its time repacking both
// sides, and an older build may not use the processor's full width at all. This kernel copies only a
// narrow panel of the right side, and reads the left side in place. A few rows times a transpose are
// taken as dot products, which copy nothing.
#pragma once

#include <cstddef>

#include "core/matrix.h"

namespace foldwise {

// A matrix or its transpose: element (row, column) is data[row * row_stride + column * column_stride].
struct ProductOperand {
  const double* data = nullptr;
  std::size_t row_stride = 0;
  std::size_t column_stride = 0;

  [[nodiscard]] static ProductOperand from_view(ConstMatrixView view, bool is_transposed) {
    return is_transposed ? ProductOperand{view.data(), 1, view.get_stride()}
                         : ProductOperand{view.data(), view.get_stride(), 1};
  }
  [[nodiscard]] ProductOperand offset_by(std::size_t row, std::size_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

struct ProductProblem {
  ProductOperand left;
  ProductOperand right;
  std::size_t depth = 0;  // Columns of the left side; at least one.
  MatrixView result;
  bool should_accumulate = false;
  bool is_upper_only = false;  // Tiles wholly below the diagonal may be skipped.
};

// Returns false, with no effect, on other processors; the caller then uses BLAS.
[[nodiscard]] bool try_tiled_product(const ProductProblem& product);

}  // namespace foldwise
