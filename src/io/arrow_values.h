// Reads the values of Arrow arrays, by the format strings and buffer layouts of the C data interface.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "foldwise/table.h"
#include "io/arrow_abi.h"

namespace foldwise {

// Consecutive values of an array.
struct ArrowSlice {
  const ArrowArray* array = nullptr;
  // Index into the array's buffers; includes the array's own offset.
  std::size_t offset = 0;
  std::size_t count = 0;

  [[nodiscard]] static ArrowSlice from_array(const ArrowArray& array);
  [[nodiscard]] bool may_have_nulls() const;
  [[nodiscard]] bool is_null(std::size_t index) const;
};

// The column kind for `format`: `category` for text, nullopt if unsupported.
// Booleans count as numbers, 0 and 1.
[[nodiscard]] std::optional<ColumnKind> get_arrow_column_kind(std::string_view format);

// Writes `slice.count` numbers or dates to `values`, with NaN for a null.
void read_arrow_values(std::string_view format, const ArrowSlice& slice, double* values);

// The element at `index` must not be null.
[[nodiscard]] std::string_view get_arrow_text(std::string_view format, const ArrowSlice& slice,
                                              std::size_t index);

// All digits of the non-null 64-bit integer or decimal at `index`.
[[nodiscard]] std::string format_arrow_digits(std::string_view format, const ArrowSlice& slice,
                                              std::size_t index);

}  // namespace foldwise
