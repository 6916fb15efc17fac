#include "io/chunks.h"

#include <algorithm>

#include "core/parallel.h"
#include "io/plain_rows.h"
#include "io/scanner.h"

namespace foldwise {
namespace {

std::size_t find_next_line_start(std::string_view text, std::size_t offset) {
  const std::size_t line_end = text.find_first_of("\r\n", offset);
  if (line_end == std::string_view::npos) return text.size();
  return line_end + (text.substr(line_end).starts_with("\r\n") ? 2 : 1);
}

// Counts the rows that start in [begin, limit).
Chunk count_rows(std::string_view text, char separator, std::size_t begin, std::size_t limit) {
  Chunk chunk{.begin = begin};
  FieldScanner scanner(text, begin, separator);
  while (scanner.get_offset() < limit) {
    if (scanner.skip_blank_row()) continue;
    if (const RowRun run = count_plain_rows(text, separator, scanner.get_offset(), limit);
        run.row_count > 0) {
      scanner.move_to(run.end, run.row_count);
      chunk.row_count += run.row_count;
      continue;
    }
    scanner.skip_row();
    ++chunk.row_count;
  }
  chunk.end = scanner.get_offset();
  chunk.line_count = scanner.get_line_count();
  return chunk;
}

}  // namespace

std::vector<Chunk> split_into_chunks(std::string_view text, const FileLayout& layout) {
  // Each chunk has its own dictionaries, so use few chunks, but enough to balance the threads. A chunk of a
  // wide table also needs enough rows to fill whole cache lines of each column.
  constexpr std::size_t target_chunk_count = 16;
  constexpr std::size_t min_chunk_bytes = std::size_t{1} << 19;
  constexpr std::size_t bytes_per_column = 256;
  const std::size_t chunk_bytes =
      std::max(std::clamp(text.size() / target_chunk_count, min_chunk_bytes, 4 * min_chunk_bytes),
               bytes_per_column * layout.names.size());
  std::vector<std::size_t> boundaries = {layout.start_offset};
  while (boundaries.back() < text.size())
    boundaries.push_back(find_next_line_start(text, boundaries.back() + chunk_bytes));

  std::vector<Chunk> chunks(boundaries.size() - 1);
  parallel_for(chunks.size(), [&](std::size_t index) {
    chunks[index] = count_rows(text, layout.separator, boundaries[index], boundaries[index + 1]);
  });
  Chunk previous{.end = layout.start_offset, .first_line = layout.start_line};
  for (std::size_t index = 0; index < chunks.size(); ++index) {
    Chunk& chunk = chunks[index];
    if (chunk.begin != previous.end)
      chunk = count_rows(text, layout.separator, previous.end, boundaries[index + 1]);
    chunk.first_row = previous.first_row + previous.row_count;
    chunk.first_line = previous.first_line + previous.line_count;
    previous = chunk;
  }
  return chunks;
}

}  // namespace foldwise
