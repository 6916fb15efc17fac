#include "io/sheet.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "foldwise/error.h"
#include "io/field_text.h"
#include "io/limits.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

// The limits of the .xlsx format.
constexpr std::size_t max_sheet_rows = 1'048'576;
constexpr std::size_t max_sheet_columns = 16'384;

std::optional<std::size_t> parse_index(std::string_view text) {
  std::size_t index = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), index).ec != std::errc()) return std::nullopt;
  return index;
}

// "C7" is 3, and no letters are 0.
std::size_t parse_column_number(std::string_view reference) {
  std::size_t number = 0;
  for (const char letter : reference.substr(0, 4)) {
    if (!is_letter(letter)) break;
    number = 26 * number + (letter | 0x20) - 'a' + 1;
  }
  return number;
}

// "C7" or "$C$7".
std::optional<CellPosition> parse_position(std::string_view reference) {
  consume_prefix(reference, "$");
  const std::size_t column = parse_column_number(reference);
  const std::size_t row =
      parse_index({std::ranges::find_if(reference, is_digit), reference.end()}).value_or(0);
  if (column == 0 || column > max_sheet_columns || row == 0 || row > max_sheet_rows) return std::nullopt;
  return CellPosition{.row = static_cast<std::uint32_t>(row), .column = static_cast<std::uint32_t>(column)};
}

// Removes an `_xHHHH_` escape from the front of `text`, and returns its code unit.
std::optional<char32_t> consume_escape(std::string_view& text) {
  constexpr std::size_t escape_size = 7;
  if (text.size() < escape_size || !text.starts_with("_x") || text[escape_size - 1] != '_')
    return std::nullopt;
  std::uint16_t code_unit = 0;
  const char* const digit_end = &text[escape_size - 1];
  if (std::from_chars(&text[2], digit_end, code_unit, 16).ptr != digit_end) return std::nullopt;
  text.remove_prefix(escape_size);
  return code_unit;
}

// Completes a surrogate pair from the front of `text`. An unpaired surrogate becomes U+FFFD.
char32_t decode_code_unit(char32_t code_unit, std::string_view& text) {
  constexpr char32_t first_high = 0xD800;
  constexpr char32_t first_low = 0xDC00;
  constexpr char32_t last_low = 0xDFFF;
  if (code_unit < first_high || code_unit > last_low) return code_unit;
  std::string_view rest = text;
  const char32_t low = consume_escape(rest).value_or(0);
  if (code_unit >= first_low || low < first_low || low > last_low) return U'\uFFFD';
  text = rest;
  return 0x10000 + ((code_unit - first_high) << 10) + (low - first_low);
}

// A string may consist of several formatting runs, and of phonetic runs (`rPh`), which are skipped.
class RichText {
 public:
  void on_end_element(std::string_view element, std::string_view text) {
    if (element == "t" && !is_in_phonetic_run_ && text_.size() <= max_field_bytes)
      text_ += unescape_workbook_text(text);
    if (element == "rPh") is_in_phonetic_run_ = false;
  }
  void on_start_element(std::string_view element) { is_in_phonetic_run_ |= element == "rPh"; }
  std::string take_text() { return std::exchange(text_, {}); }

 private:
  std::string text_;
  bool is_in_phonetic_run_ = false;
};

class SheetParser {
 public:
  SheetParser(const XmlArchive& archive, const SheetContext& context)
      : archive_(archive), context_(context), cells_(archive.get_name()) {}

  void on_start_element(const XmlTag& tag) {
    if (tag.name == "c") {
      column_ = get_next_position(column_, parse_column_number(tag.get_attribute("r")), max_sheet_columns);
      cell_ = {.type = std::string(tag.get_attribute("t")),
               .style = parse_index(tag.get_attribute("s")).value_or(0)};
    } else if (tag.name == "row") {
      row_ = get_next_position(row_, parse_index(tag.get_attribute("r")).value_or(0), max_sheet_rows);
      column_ = 0;
    } else if (tag.name == "mergeCell") {
      add_merged_range(tag.get_attribute("ref"));
    } else {
      inline_text_.on_start_element(tag.name);
    }
  }

  void on_end_element(std::string_view element, std::string_view text) {
    if (element == "v") {
      cell_.value = text;
    } else if (element == "f") {
      cell_.has_formula = true;
    } else if (element == "c") {
      add_cell();
    } else {
      inline_text_.on_end_element(element, text);
    }
  }

  [[nodiscard]] const SheetCells& get_cells() const { return cells_; }

 private:
  struct Cell {
    std::string type;
    std::size_t style = 0;
    std::string value;
    bool has_formula = false;
  };

  // A row or cell that does not say where it is follows the one before.
  [[nodiscard]] std::size_t get_next_position(std::size_t previous, std::size_t stated,
                                              std::size_t last) const {
    const std::size_t position = stated == 0 ? previous + 1 : stated;
    if (position <= previous || position > last)
      archive_.throw_corrupt_file_error("its cells are out of order");
    return position;
  }

  // "A2:A6". A single position merges nothing.
  void add_merged_range(std::string_view reference) {
    const std::size_t colon = reference.find(':');
    if (colon == std::string_view::npos) return;
    const std::optional<CellPosition> first = parse_position(reference.substr(0, colon));
    const std::optional<CellPosition> last = parse_position(reference.substr(colon + 1));
    if (!first || !last) archive_.throw_corrupt_file_error("a merged range has an invalid reference");
    cells_.add_merged_range(*first, *last);
  }

  void add_cell() {
    const CellPosition position{.row = static_cast<std::uint32_t>(row_),
                                .column = static_cast<std::uint32_t>(column_)};
    const std::string inline_text = inline_text_.take_text();
    const Cell cell = std::exchange(cell_, {});
    // An element outside a row, or around another cell, has no position of its own.
    if (row_ == 0 || position.column == 0 || position == last_position_) return;
    last_position_ = position;
    const bool is_numeric = cell.type.empty() || cell.type == "n";
    if (const std::optional<double> number = is_numeric ? parse_number(cell.value) : std::nullopt) {
      const NumberFormat format =
          cell.style < context_.number_formats.size() ? context_.number_formats[cell.style] : NumberFormat();
      cells_.add_cell(position, CellType::number,
                      format_cell_number(*number, format,
                                         {.uses_1904_epoch = context_.uses_1904_epoch,
                                          .decimal_mark = context_.decimal_mark.value_or('.')}));
    } else {
      const bool is_text = cell.type == "s" || cell.type == "inlineStr" || cell.type == "str";
      cells_.add_cell(position, is_text ? CellType::text : CellType::other,
                      cell.type == "inlineStr" ? inline_text : get_text(cell));
    }
  }

  [[nodiscard]] std::string get_text(const Cell& cell) const {
    if (cell.value.empty() && cell.has_formula && cell.type != "str") {
      throw InputError(
          fmt::format("{}, line {}: a formula has no saved result. Open the workbook in a spreadsheet "
                      "program and save it again.",
                      archive_.get_name(), row_));
    }
    if (cell.value.empty()) return {};
    if (cell.type == "b") return cell.value == "0" || cell.value == "false" ? "FALSE" : "TRUE";
    if (cell.type == "s") {
      const std::size_t index = parse_index(cell.value).value_or(context_.shared_strings.size());
      if (index >= context_.shared_strings.size())
        archive_.throw_corrupt_file_error("a cell's text is absent");
      return context_.shared_strings[index];
    }
    return unescape_workbook_text(cell.value);
  }

  const XmlArchive& archive_;
  const SheetContext& context_;
  std::size_t row_ = 0;
  std::size_t column_ = 0;
  Cell cell_;
  RichText inline_text_;
  CellPosition last_position_;
  SheetCells cells_;
};

}  // namespace

std::string unescape_workbook_text(std::string_view text) {
  std::string unescaped;
  for (std::size_t index = text.find("_x"); index != std::string_view::npos; index = text.find("_x")) {
    unescaped += text.substr(0, index);
    text.remove_prefix(index);
    if (const std::optional<char32_t> code_unit = consume_escape(text)) {
      std::array<utf8proc_uint8_t, 4> bytes = {};
      const auto code_point = static_cast<utf8proc_int32_t>(decode_code_unit(*code_unit, text));
      unescaped.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code_point, bytes.data()));
    } else {
      unescaped += text.front();
      text.remove_prefix(1);
    }
  }
  return unescaped.append(text);
}

std::vector<std::string> read_shared_strings(const XmlArchive& archive, const std::string& part) {
  std::vector<std::string> strings;
  RichText current;
  archive.parse_part(
      part, [&](const XmlTag& tag) { current.on_start_element(tag.name); },
      [&](std::string_view element, std::string_view text) {
        current.on_end_element(element, text);
        if (element == "si") strings.push_back(current.take_text());
      });
  return strings;
}

SheetText read_sheet(const XmlArchive& archive, const std::string& part, const SheetContext& context) {
  SheetParser parser(archive, context);
  archive.parse_part(
      part, [&](const XmlTag& tag) { parser.on_start_element(tag); },
      [&](std::string_view element, std::string_view text) { parser.on_end_element(element, text); });
  return parser.get_cells().format_csv();
}

}  // namespace foldwise
