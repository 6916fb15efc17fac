// Single-precision matrices in a Record, row after row and without their padding.
#pragma once

#include <cmath>
#include <limits>
#include <string_view>
#include <vector>

#include "core/record.h"
#include "learners/neural/kernels.h"

namespace foldwise::neural {

inline void store_matrix(Record& record, std::string_view name, ConstFloatView matrix) {
  std::vector<double> numbers;
  numbers.reserve(matrix.get_row_count() * matrix.get_column_count());
  for (std::size_t row = 0; row < matrix.get_row_count(); ++row) numbers.append_range(matrix.get_row(row));
  record.set(name, Record::Field(std::move(numbers)));
}

// Throws InputError unless the field has a finite number for each element of `matrix`.
inline void load_matrix(const Record& record, std::string_view name, FloatView matrix) {
  auto number = record.get_numbers(name, matrix.get_row_count() * matrix.get_column_count()).begin();
  for (std::size_t row = 0; row < matrix.get_row_count(); ++row) {
    for (float& value : matrix.get_row(row)) {
      Record::require_valid_field(std::abs(*number) <= std::numeric_limits<float>::max(), name);
      value = static_cast<float>(*number++);
    }
  }
}

}  // namespace foldwise::neural
