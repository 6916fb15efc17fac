// Splits delimited text into fields, without copying it.
//
// A line ends with LF, CR LF or CR. Spaces around a field are padding. A quote opens a quoted field only at
// the field's start, and only if its closing quote ends the field; any other quote is text, as in 5'10". With
// a space as the separator, any run of blanks separates.
#pragma once

#include <cstddef>
#include <forward_list>
#include <string>
#include <string_view>

#include "io/byte_finder.h"

namespace foldwise {

class FieldScanner {
 public:
  // A decimal mark that valid UTF-8 never holds.
  static constexpr char no_decimal_mark = '\xFF';

  // `offset` is the start of a row.
  FieldScanner(std::string_view text, std::size_t offset, char separator);

  // At the start of a row: moves past it, if its fields are all empty.
  [[nodiscard]] bool skip_blank_row();
  // At the start of a row: moves past it, faster than by its fields.
  void skip_row();
  // Moves to the field that starts at `offset`, and counts `line_count` line ends as passed.
  void move_to(std::size_t offset, std::size_t line_count = 0) {
    next_ = begin_ + offset;
    line_count_ += line_count;
  }
  // What read_field returns for a `field` of a plain row: see plain_rows.h.
  [[nodiscard]] std::string_view strip_field(std::string_view field) const {
    if (field.starts_with('"')) return {field.data() + 1, field.size() - 2};
    while (!field.empty() && is_padding(field.front())) field.remove_prefix(1);
    while (!field.empty() && is_padding(field.back())) field.remove_suffix(1);
    return field;
  }
  // The view is valid while the text and the scanner (or the result of take_unescaped_fields) are alive.
  std::string_view read_field();
  // Reads the next field only if it is a plain number, small enough that no whole number is rounded.
  [[nodiscard]] bool read_number(char decimal_mark, double& value);
  // Reads the next field only if it is a canonical integer: see is_canonical_integer. Quicker than
  // read_number.
  [[nodiscard]] bool read_integer(double& value);
  // Whether the next field starts as "007" does.
  [[nodiscard]] bool has_leading_zero() const;

  // Whether the field just read was the last of its row.
  [[nodiscard]] bool has_row_ended() const { return has_row_ended_; }
  [[nodiscard]] std::size_t get_offset() const { return next_ - begin_; }
  // How many line ends were passed, those inside fields included.
  [[nodiscard]] std::size_t get_line_count() const { return line_count_; }
  // Whether a field opened a quote that the text never closes.
  [[nodiscard]] bool has_unclosed_quote() const { return has_unclosed_quote_; }
  // Storage of the fields that are not substrings of the text.
  [[nodiscard]] std::forward_list<std::string> take_unescaped_fields() { return std::move(unescaped_); }

 private:
  [[nodiscard]] bool is_padding(char byte) const {
    return byte == ' ' || (byte == '\t' && separator_ != '\t');
  }
  [[nodiscard]] const char* skip_padding(const char* position) const;
  // Moves past the separator or line end at `position`, if there is one.
  bool end_field(const char* position);
  bool read_quoted_field(const char* opening, std::string_view& field);

  const char* begin_;
  const char* next_;
  const char* end_;
  char separator_;
  bool has_row_ended_ = true;
  bool has_unclosed_quote_ = false;
  std::size_t line_count_ = 0;
  ByteFinder field_ends_;
  ByteFinder quotes_and_line_ends_;
  std::forward_list<std::string> unescaped_;
};

}  // namespace foldwise
