// Multiplies rows by the slopes of many linear functions, skipping the columns that are zero throughout a
// band of consecutive functions. Along most of a lasso path, most columns are zero.
#pragma once

#include <vector>

#include "core/matrix.h"

namespace foldwise::linear {

class SlopeBands {
 public:
  // `slopes` has shape (functions, columns) and must outlive this object.
  explicit SlopeBands(ConstMatrixView slopes);

  // values += slopes * rows'.
  void add_products(ConstMatrixView rows, MatrixView values) const;

 private:
  struct Band {
    std::size_t first = 0;
    std::size_t count = 0;
    bool is_dense = false;
    // For a sparse band: its non-zero columns, and its slopes in those columns.
    std::vector<std::size_t> nonzero_columns;
    Matrix slopes;
  };

  ConstMatrixView slopes_;
  std::vector<Band> bands_;
};

}  // namespace foldwise::linear
