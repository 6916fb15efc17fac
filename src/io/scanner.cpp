#include "io/scanner.h"

#include <fast_float/fast_float.h>

#include <cmath>
#include <cstdint>

#include "io/field_text.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

// Doubled quotes become single, and every kind of line end becomes LF.
std::string unescape_field(std::string_view quoted) {
  std::string text;
  text.reserve(quoted.size());
  for (std::size_t i = 0; i < quoted.size(); ++i) {
    text += quoted[i] == '\r' ? '\n' : quoted[i];
    if (quoted[i] == '"' || quoted.substr(i).starts_with("\r\n")) ++i;
  }
  return text;
}

}  // namespace

FieldScanner::FieldScanner(std::string_view text, std::size_t offset, char separator)
    : begin_(text.data()),
      next_(begin_ + offset),
      end_(begin_ + text.size()),
      separator_(separator),
      field_ends_(text, {separator, separator == ' ' ? '\t' : separator, '\n', '\r'}),
      quotes_and_line_ends_(text, {'"', '"', '\n', '\r'}) {}

inline const char* FieldScanner::skip_padding(const char* position) const {
  while (position != end_ && is_padding(*position)) ++position;
  return position;
}

inline bool FieldScanner::end_field(const char* position) {
  const char* after = skip_padding(position);
  if (after == end_) {
    has_row_ended_ = true;
  } else if (*after == separator_) {
    has_row_ended_ = false;
    ++after;
  } else if (is_line_end(*after)) {
    has_row_ended_ = true;
    ++line_count_;
    after += after[0] == '\r' && after + 1 != end_ && after[1] == '\n' ? 2 : 1;
  } else if (separator_ == ' ' && after != position) {
    has_row_ended_ = false;
  } else {
    return false;
  }
  next_ = after;
  return true;
}

bool FieldScanner::skip_blank_row() {
  if (next_ != end_ && *next_ > '"' && *next_ != separator_) return false;
  const char* const start = next_;
  do {
    const char* position = skip_padding(next_);
    if (std::string_view(position, end_).starts_with("\"\"")) position += 2;
    if (!end_field(position)) {
      next_ = start;
      return false;
    }
  } while (!has_row_ended_);
  return true;
}

void FieldScanner::skip_row() {
  do {
    const char* const mark = quotes_and_line_ends_.find_next(next_);
    if (mark == end_ || *mark != '"') {
      end_field(mark);
      return;
    }
    // Only the fields up to a quote can tell whether it opens one.
    do {
      read_field();
    } while (!has_row_ended_ && next_ <= mark);
  } while (!has_row_ended_);
}

bool FieldScanner::read_quoted_field(const char* opening, std::string_view& field) {
  const char* closing = quotes_and_line_ends_.find_next(opening + 1);
  bool is_plain = true;
  std::size_t newline_count = 0;
  for (; closing != end_; closing = quotes_and_line_ends_.find_next(closing + 1)) {
    if (*closing == '"') {
      if (closing + 1 == end_ || closing[1] != '"') break;
      ++closing;
    } else if (*closing == '\r' || closing[-1] != '\r') {
      ++newline_count;
    }
    is_plain = false;
  }
  if (closing == end_) has_unclosed_quote_ = true;
  if (closing == end_ || !end_field(closing + 1)) return false;
  line_count_ += newline_count;
  field = std::string_view(opening + 1, closing);
  if (!is_plain) field = unescaped_.emplace_front(unescape_field(field));
  return true;
}

std::string_view FieldScanner::read_field() {
  const char* const start = skip_padding(next_);
  std::string_view field;
  if (start != end_ && *start == '"' && read_quoted_field(start, field)) return field;

  const char* stop = field_ends_.find_next(start);
  end_field(stop);
  while (stop != start && is_padding(stop[-1])) --stop;
  return {start, stop};
}

bool FieldScanner::read_integer(double& value) {
  const char* const start = skip_padding(next_);
  const bool is_quoted = start != end_ && *start == '"';
  const char* const first = start + (is_quoted ? 1 : 0);
  const char* stop = first;
  std::uint64_t integer = 0;
  for (; stop != end_ && is_digit(*stop); ++stop) integer = 10 * integer + (*stop - '0');
  const std::size_t digit_count = stop - first;
  if (digit_count == 0 || digit_count > max_exact_digits || (digit_count > 1 && *first == '0')) return false;
  value = static_cast<double>(integer);
  return is_quoted ? stop != end_ && *stop == '"' && end_field(stop + 1) : end_field(stop);
}

bool FieldScanner::has_leading_zero() const {
  std::string_view text(skip_padding(next_), end_);
  consume_prefix(text, "\"");
  return is_zero_padded(text.substr(0, 2));
}

bool FieldScanner::read_number(char decimal_mark, double& value) {
  const char* const start = skip_padding(next_);
  const bool is_quoted = start != end_ && *start == '"';
  if (decimal_mark == separator_ && !is_quoted) decimal_mark = no_decimal_mark;
  const fast_float::parse_options options(fast_float::chars_format::general, decimal_mark);
  const auto [stop, error] =
      fast_float::from_chars_advanced(start + (is_quoted ? 1 : 0), end_, value, options);
  if (error != std::errc() || !(std::abs(value) < max_exact_integer)) return false;
  return is_quoted ? stop != end_ && *stop == '"' && end_field(stop + 1) : end_field(stop);
}

}  // namespace foldwise
