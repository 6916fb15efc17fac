// Splits delimited text into chunks of whole rows, which are parsed in parallel directly into the table.
//
// A newline may be inside a quoted field, which only a scan from an earlier offset can detect. So all chunks
// are first counted in parallel, assuming that each starts a row. Then, in order, a chunk whose predecessor
// overran its start is recounted from the correct offset. The first chunk's start is correct, so by induction
// all are.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "io/layout.h"

namespace foldwise {

struct Chunk {
  // Offsets in the text.
  std::size_t begin = 0;
  std::size_t end = 0;
  // Blank rows do not count.
  std::size_t first_row = 0;
  std::size_t row_count = 0;
  std::size_t first_line = 0;
  std::size_t line_count = 0;
};

// Returns at least one chunk. `layout` must have a data row.
[[nodiscard]] std::vector<Chunk> split_into_chunks(std::string_view text, const FileLayout& layout);

}  // namespace foldwise
