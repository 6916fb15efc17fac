#include "report/text_writer.h"

#include <fmt/core.h>

#include <algorithm>

namespace foldwise {

std::string escape_control_characters(std::string_view text) {
  const auto get_byte = [&](std::size_t offset) -> unsigned {
    return offset < text.size() ? static_cast<unsigned char>(text[offset]) : 0;
  };
  std::string escaped;
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const unsigned code_point =
        (get_byte(offset) & 0x0F) << 12 | (get_byte(offset + 1) & 0x3F) << 6 | (get_byte(offset + 2) & 0x3F);
    const bool is_bidi_control =
        get_byte(offset) == 0xE2 &&
        ((code_point >= 0x202A && code_point <= 0x202E) || (code_point >= 0x2066 && code_point <= 0x2069));
    if (get_byte(offset) < 0x20 || get_byte(offset) == 0x7F) {
      escaped += fmt::format("\\x{:02x}", get_byte(offset));
    } else if (get_byte(offset) == 0xC2 && get_byte(offset + 1) >= 0x80 && get_byte(offset + 1) < 0xA0) {
      escaped += fmt::format("\\x{:02x}", get_byte(++offset));
    } else if (is_bidi_control) {
      escaped += fmt::format("\\u{:04x}", code_point);
      offset += 2;
    } else {
      escaped += text[offset];
    }
  }
  return escaped;
}

std::size_t compute_display_width(std::string_view text) {
  // fmt accounts for wide characters when padding, so the padding length gives the display width.
  const std::size_t padded_width = 2 * text.size();
  return padded_width + text.size() - fmt::formatted_size("{:{}}", text, padded_width);
}

std::string truncate_to_width(std::string_view text, std::size_t max_width) {
  if (compute_display_width(text) <= max_width) return std::string(text);
  constexpr std::string_view ellipsis = "...";
  std::size_t end = 0;
  for (std::size_t next = 1; next < text.size(); ++next) {
    if ((static_cast<unsigned char>(text[next]) & 0xC0) == 0x80) continue;
    if (compute_display_width(text.substr(0, next)) + ellipsis.size() > max_width) break;
    end = next;
  }
  return std::string(text.substr(0, end)).append(ellipsis);
}

void TextWriter::add_line(std::string_view text) {
  if (text.empty()) return;
  if (has_pending_blank_line_) text_ += '\n';
  has_pending_blank_line_ = false;
  text_ += escape_control_characters(text.substr(0, text.find_last_not_of(' ') + 1)) + '\n';
}

void TextWriter::add_lines(const std::vector<std::string>& texts, std::string_view indent) {
  for (const std::string& text : texts) add_line(std::string(indent) + text);
}

void TextWriter::add_table(const TextTable& table) {
  std::vector<std::size_t> widths(table.alignments.size(), 0);
  for (const std::vector<std::string>& row : table.rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] =
          std::max(widths[column], compute_display_width(escape_control_characters(row[column])));
    }
  }
  for (const std::vector<std::string>& row : table.rows) {
    std::string text;
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = escape_control_characters(row[column]);
      const std::string padding(widths[column] - compute_display_width(cell), ' ');
      text += column == 0 ? "  " : "   ";
      text += table.alignments[column] == Align::left ? cell + padding : padding + cell;
    }
    add_line(text);
  }
}

}  // namespace foldwise
