#include "io/file_preview.h"

#include <algorithm>
#include <map>

#include "io/field_text.h"
#include "io/limits.h"
#include "io/scanner.h"

namespace foldwise {
namespace {

FilePreview split_preview_rows(std::string_view text, char separator) {
  constexpr std::size_t max_preview_rows = 200;
  constexpr std::size_t min_preview_rows = 12;
  constexpr std::size_t min_preview_bytes = std::size_t{1} << 18;

  FilePreview preview{.separator = separator};
  std::map<std::size_t, std::size_t> rows_by_width;
  FieldScanner scanner(text, 0, separator);
  while (scanner.get_offset() < text.size() && preview.rows.size() < max_preview_rows) {
    if (scanner.skip_blank_row()) continue;
    PreviewRow row{.offset = scanner.get_offset(), .line = scanner.get_line_count() + 1};
    do {
      row.has_leading_space.push_back(text.substr(scanner.get_offset()).starts_with(' '));
      const std::string_view field = trim_whitespace(scanner.read_field());
      if (row.fields.size() <= max_table_columns)
        row.fields.emplace_back(field.substr(0, max_field_bytes + 1));
    } while (!scanner.has_row_ended());
    row.end_offset = scanner.get_offset();
    row.end_line = scanner.get_line_count() + 1;
    // Single-field rows are not counted: titles are such rows, and so is every row under a wrong separator.
    const std::size_t width = row.fields.size();
    const std::size_t votes = width > 1 ? ++rows_by_width[width] : 0;
    if (votes > preview.modal_row_count) {
      preview.width = width;
      preview.modal_row_count = votes;
    }
    preview.rows.push_back(std::move(row));
    const bool has_enough_rows =
        preview.modal_row_count >= min_preview_rows || preview.rows.size() >= 4 * min_preview_rows;
    if (has_enough_rows && scanner.get_offset() > min_preview_bytes) break;
  }
  return preview;
}

double compute_width_consistency(const FilePreview& preview) {
  return preview.rows.empty() ? 0 : static_cast<double>(preview.modal_row_count) / preview.rows.size();
}

}  // namespace

FilePreview read_preview(std::string_view text, std::optional<char> separator) {
  if (separator) return split_preview_rows(text, *separator);
  // A tie goes to the byte that is less likely inside a field: "1,5;2,5" is two numbers.
  FilePreview best = split_preview_rows(text, '\t');
  for (const char candidate : {';', ',', '|', ' '}) {
    if (compute_width_consistency(best) == 1) break;
    FilePreview other = split_preview_rows(text, candidate);
    // Free text contains spaces, so a space separator also needs a consistency above 0.5.
    const double threshold =
        candidate == ' ' ? std::max(compute_width_consistency(best), 0.5) : compute_width_consistency(best);
    if (compute_width_consistency(other) > threshold) best = std::move(other);
  }
  return best.width > 1 ? best : split_preview_rows(text, ',');
}

}  // namespace foldwise
