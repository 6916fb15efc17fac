// A table's column that stands for a sparse matrix.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "foldwise/table.h"

namespace foldwise {
namespace {

void validate_sparse_matrix(const std::string& name, const SparseMatrix& matrix) {
  const std::vector<std::size_t>& starts = matrix.row_starts;
  if (starts.empty() || starts.front() != 0 || !std::ranges::is_sorted(starts) ||
      starts.back() != matrix.values.size() || starts.back() != matrix.column_indices.size()) {
    throw InputError(fmt::format(
        "the sparse matrix {} is malformed: row_starts must ascend from 0 to the number of values ({}).",
        quote_text(name), matrix.values.size()));
  }
  for (std::size_t row = 0; row < matrix.get_row_count(); ++row) {
    for (std::size_t entry = starts[row]; entry < starts[row + 1]; ++entry) {
      const std::uint32_t column = matrix.column_indices[entry];
      if (column >= matrix.column_count ||
          (entry > starts[row] && column <= matrix.column_indices[entry - 1])) {
        throw InputError(fmt::format(
            "the sparse matrix {} is malformed: the column indices of row {} must ascend, and be below {}.",
            quote_text(name), row, matrix.column_count));
      }
      if (!std::isfinite(matrix.values[entry])) {
        throw InputError(fmt::format(
            "the sparse matrix {} has {} in row {}, column {}. Sparse values must be finite: replace it.",
            quote_text(name), matrix.values[entry], row, column));
      }
    }
  }
}

}  // namespace

Column Column::from_sparse_matrix(std::string name, SparseMatrix matrix) {
  validate_sparse_matrix(name, matrix);
  static constexpr double zero = 0;
  return {.name = std::move(name),
          .numbers = {.data = &zero, .count = matrix.get_row_count(), .stride = 0},
          .sparse_values = std::make_shared<const SparseMatrix>(std::move(matrix))};
}

}  // namespace foldwise
