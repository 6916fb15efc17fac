// Splits runs of plain rows into fields, 64 bytes at a time. FieldScanner reads every other row, and would
// find the same fields in these.
//
// A row is *plain* if it is not blank, and each quote is the first or last byte of a quoted field that has no
// quote or line end inside. The parity of the quotes before a separator then tells whether it ends a field.
// With a space as the separator, a plain row also has no tab and no empty field.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/buffer.h"

namespace foldwise {

struct RowRun {
  std::size_t row_count = 0;
  // The offset of the text after the rows.
  std::size_t end = 0;
};

// The consecutive plain rows from offset `begin` that start before `limit`.
[[nodiscard]] RowRun count_plain_rows(std::string_view text, char separator, std::size_t begin,
                                      std::size_t limit);

// Byte ranges of fields, with their quotes and padding.
struct FieldRanges {
  // This many bytes before and after any field are readable.
  static constexpr std::size_t margin_bytes = 32;

  const char* text = nullptr;
  // Offsets from `text`.
  Buffer<std::int32_t> begins;
  Buffer<std::int32_t> ends;

  [[nodiscard]] std::string_view get_field(std::size_t index) const {
    return {text + begins[index], text + ends[index]};
  }
};

// Splits up to `max_rows` consecutive plain rows from offset `begin`. Stops before a row that has other than
// `column_count` fields, or may have one longer than max_field_bytes. `fields` begins with theirs, row by
// row.
[[nodiscard]] RowRun split_plain_rows(std::string_view text, char separator, std::size_t begin,
                                      std::size_t column_count, std::size_t max_rows, FieldRanges& fields);

}  // namespace foldwise
