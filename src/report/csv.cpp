#include "report/csv.h"

#include "core/parallel.h"
#include "core/rows.h"
#include "io/numbers.h"
#include "report/csv_field.h"
#include "report/text_writer.h"

namespace foldwise {
namespace {

std::string escape_csv_field(const std::string& text) {
  // The CSV may be printed to a terminal, so control characters are escaped.
  std::string field = escape_control_characters(text);
  const std::size_t first = field.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && std::string_view("=+-@").contains(field[first]);
  if (is_formula && !parse_number(field)) field.insert(0, 1, '\'');
  return quote_csv_field(std::move(field), ",;");
}

}  // namespace

std::string to_csv(const Table& table) {
  std::string csv;
  std::vector<Column> columns = table.columns;
  for (Column& column : columns) {
    csv += escape_csv_field(column.name) + (&column == &columns.back() ? '\n' : ',');
    for (std::string& level : column.levels) level = escape_csv_field(level);
  }
  constexpr std::size_t block_size = 8192;
  std::vector<std::string> parts(divide_round_up(table.get_row_count(), block_size));
  parallel_for_blocks(table.get_row_count(), block_size, [&](std::size_t begin, std::size_t end) {
    std::string& part = parts[begin / block_size];
    for (std::size_t row = begin; row < end; ++row) {
      for (const Column& column : columns)
        part.append(column.format_field(row)).push_back(&column == &columns.back() ? '\n' : ',');
    }
  });
  for (const std::string& part : parts) csv += part;
  return csv;
}

}  // namespace foldwise
