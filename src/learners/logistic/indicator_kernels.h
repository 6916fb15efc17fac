// Products with rows that have many sparse 0/1 indicators. An indicator's values for all outputs are
// interleaved, so one SIMD vector covers several splits or classes.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise::logistic {

struct Indicator {
  Row row;
  std::uint32_t column;
};

// Some rows' indicators, all in the columns from `first_column` on.
struct SparseIndicators {
  std::span<const Indicator> indicators;
  // Where each row's indicators start, and then where the last row's end.
  std::span<const std::size_t> starts;
  std::size_t first_column = 0;
};

// scores += coefficients * rows'.
void add_indicator_scores(const SparseIndicators& rows, ConstMatrixView coefficients, MatrixView scores);
// sums += values * rows.
void add_indicator_sums(const SparseIndicators& rows, ConstMatrixView values, MatrixView sums);

}  // namespace foldwise::logistic
