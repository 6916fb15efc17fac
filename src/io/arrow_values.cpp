#include "io/arrow_values.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "core/rows.h"
#include "core/string_format.h"
#include "io/dates.h"
#include "io/numbers.h"
#include "io/unaligned.h"

namespace foldwise {
namespace {

bool load_bit(const void* buffer, std::size_t index) {
  return ((load_unaligned<std::uint8_t>(buffer, index / 8) >> (index % 8)) & 1) != 0;
}

// Arrow recommends aligned buffers, but does not guarantee them.
template <class T, class Convert>
void convert_values(const ArrowSlice& slice, double* values, Convert convert) {
  const void* const buffer = slice.array->buffers[1];
  for (std::size_t index = 0; index < slice.count; ++index) {
    values[index] = convert(load_unaligned<T>(buffer, slice.offset + index));
  }
}

template <class T>
void widen_to_double(const ArrowSlice& slice, double* values) {
  convert_values<T>(slice, values, [](T value) { return static_cast<double>(value); });
}

double decode_half_precision(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  double magnitude = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 0x400, exponent - 25);
  if (exponent == 0x1F) magnitude = fraction == 0 ? std::numeric_limits<double>::infinity() : missing;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

void read_primitives(char format, const ArrowSlice& slice, double* values) {
  // clang-format off
  switch (format) {
    case 'c': widen_to_double<std::int8_t>(slice, values); break;
    case 'C': widen_to_double<std::uint8_t>(slice, values); break;
    case 's': widen_to_double<std::int16_t>(slice, values); break;
    case 'S': widen_to_double<std::uint16_t>(slice, values); break;
    case 'i': widen_to_double<std::int32_t>(slice, values); break;
    case 'I': widen_to_double<std::uint32_t>(slice, values); break;
    case 'l': widen_to_double<std::int64_t>(slice, values); break;
    case 'L': widen_to_double<std::uint64_t>(slice, values); break;
    case 'e': convert_values<std::uint16_t>(slice, values, decode_half_precision); break;
    case 'f': widen_to_double<float>(slice, values); break;
    default: widen_to_double<double>(slice, values);
  }
  // clang-format on
}

// "d:precision,scale" or "d:precision,scale,bits": a two's complement integer, lowest word first.
struct DecimalType {
  int scale = 0;
  // Number of 32-bit words per value.
  std::size_t word_count = 0;
};

DecimalType parse_decimal_type(std::string_view format) {
  const std::vector<std::string> parts = split_string(format, ',');
  return {static_cast<int>(parts.size() > 1 ? parse_number(parts[1]).value_or(0) : 0),
          static_cast<std::size_t>(parts.size() > 2 ? parse_number(parts[2]).value_or(128) : 128) / 32};
}

// Trailing zeros of the fraction are omitted.
std::string format_decimal(DecimalType type, const void* buffer, std::size_t position) {
  std::vector<std::uint32_t> words(type.word_count);
  for (std::size_t word = 0; word < words.size(); ++word)
    words[word] = load_unaligned<std::uint32_t>(buffer, position * words.size() + word);
  const bool is_negative = words.back() >> 31 != 0;
  bool has_carry = true;
  for (std::size_t word = 0; is_negative && word < words.size(); ++word) {
    words[word] = ~words[word] + (has_carry ? 1 : 0);
    has_carry &= words[word] == 0;
  }
  // Lowest digit first.
  std::string digits(std::max(-type.scale, 0), '0');
  const auto is_nonzero = [](std::uint32_t word) { return word != 0; };
  do {
    std::uint64_t remainder = 0;
    for (std::uint32_t& word : words | std::views::reverse) {
      const std::uint64_t dividend = remainder << 32 | word;
      word = dividend / 10;
      remainder = dividend % 10;
    }
    digits += static_cast<char>('0' + remainder);
  } while (std::ranges::any_of(words, is_nonzero) || std::ssize(digits) <= type.scale);
  if (type.scale > 0) {
    digits.insert(type.scale, 1, '.');
    digits.erase(0, digits.find_first_not_of('0'));
    if (digits.starts_with('.')) digits.erase(0, 1);
  }
  if (is_negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

void read_decimals(std::string_view format, const ArrowSlice& slice, double* values) {
  const auto [scale, word_count] = parse_decimal_type(format);
  const double power = std::pow(10.0, std::abs(scale));
  const void* const buffer = slice.array->buffers[1];
  for (std::size_t index = 0; index < slice.count; ++index) {
    const std::size_t low_word_index = (slice.offset + index) * word_count;
    double unscaled = load_unaligned<std::int32_t>(buffer, low_word_index + word_count - 1);
    for (std::size_t word = word_count - 1; word-- > 0;) {
      unscaled = std::ldexp(unscaled, 32) + load_unaligned<std::uint32_t>(buffer, low_word_index + word);
    }
    values[index] = scale >= 0 ? unscaled / power : unscaled * power;
  }
}

// "t", a letter for date, timestamp, time of day or duration, and a letter for the unit.
void read_times(std::string_view format, const ArrowSlice& slice, double* values) {
  if (format == "tdD") {
    widen_to_double<std::int32_t>(slice, values);
    return;
  }
  const double ticks_per_second = std::pow(1000.0, std::string_view("smun").find(format[2]));
  const auto to_seconds = [&](std::int64_t ticks) { return ticks / ticks_per_second; };
  // Converts days and seconds separately, so an instant is the same double in any unit and when parsed from
  // text.
  const auto to_days = [ticks_per_day = static_cast<std::int64_t>(ticks_per_second * seconds_per_day),
                        &to_seconds](std::int64_t ticks) {
    const std::int64_t remainder = ticks % ticks_per_day;
    const std::int64_t days = ticks / ticks_per_day - (remainder < 0 ? 1 : 0);
    return days + to_seconds(remainder < 0 ? remainder + ticks_per_day : remainder) / seconds_per_day;
  };
  if (get_arrow_column_kind(format) == ColumnKind::date) {
    convert_values<std::int64_t>(slice, values, to_days);
  } else if (format == "tts" || format == "ttm") {
    convert_values<std::int32_t>(slice, values, to_seconds);
  } else {
    convert_values<std::int64_t>(slice, values, to_seconds);
  }
}

template <class Offset>
std::string_view get_text_by_offsets(const ArrowArray& array, std::size_t position) {
  const char* const characters = static_cast<const char*>(array.buffers[2]);
  return {characters + load_unaligned<Offset>(array.buffers[1], position),
          characters + load_unaligned<Offset>(array.buffers[1], position + 1)};
}

// A view is four 32-bit words: the length, then either the text itself or its start, buffer and offset.
std::string_view get_text_from_view(const ArrowArray& array, std::size_t position) {
  constexpr std::size_t view_bytes = 16;
  constexpr std::size_t max_inline_length = 12;
  const char* const view = static_cast<const char*>(array.buffers[1]) + position * view_bytes;
  const std::size_t length = load_unaligned<std::uint32_t>(view, 0);
  if (length <= max_inline_length) return {view + view_bytes - max_inline_length, length};
  const char* const characters =
      static_cast<const char*>(array.buffers[2 + load_unaligned<std::uint32_t>(view, 2)]);
  return {characters + load_unaligned<std::uint32_t>(view, 3), length};
}

}  // namespace

ArrowSlice ArrowSlice::from_array(const ArrowArray& array) {
  return {.array = &array,
          .offset = static_cast<std::size_t>(array.offset),
          .count = static_cast<std::size_t>(array.length)};
}

bool ArrowSlice::may_have_nulls() const {
  return array->null_count != 0 && array->n_buffers > 0 && array->buffers[0] != nullptr;
}

bool ArrowSlice::is_null(std::size_t index) const {
  return may_have_nulls() && !load_bit(array->buffers[0], offset + index);
}

std::optional<ColumnKind> get_arrow_column_kind(std::string_view format) {
  if (format == "u" || format == "U" || format == "vu") return ColumnKind::category;
  if (format.starts_with("td") || format.starts_with("ts")) return ColumnKind::date;
  const bool is_primitive = format.size() == 1 && format.find_first_of("nbcCsSiIlLefg") == 0;
  if (is_primitive || format.starts_with("d:") || format.starts_with("tt") || format.starts_with("tD")) {
    return ColumnKind::number;
  }
  return std::nullopt;
}

void read_arrow_values(std::string_view format, const ArrowSlice& slice, double* values) {
  if (format == "n") {
    std::fill_n(values, slice.count, missing);
  } else if (format == "b") {
    for (std::size_t index = 0; index < slice.count; ++index) {
      values[index] = load_bit(slice.array->buffers[1], slice.offset + index) ? 1 : 0;
    }
  } else if (format.size() == 1) {
    read_primitives(format.front(), slice, values);
  } else if (format.front() == 'd') {
    read_decimals(format, slice, values);
  } else {
    read_times(format, slice, values);
  }
  if (!slice.may_have_nulls()) return;
  for (std::size_t index = 0; index < slice.count; ++index) {
    if (slice.is_null(index)) values[index] = missing;
  }
}

std::string_view get_arrow_text(std::string_view format, const ArrowSlice& slice, std::size_t index) {
  const std::size_t position = slice.offset + index;
  if (format == "u") return get_text_by_offsets<std::int32_t>(*slice.array, position);
  if (format == "U") return get_text_by_offsets<std::int64_t>(*slice.array, position);
  return get_text_from_view(*slice.array, position);
}

std::string format_arrow_digits(std::string_view format, const ArrowSlice& slice, std::size_t index) {
  const void* const buffer = slice.array->buffers[1];
  if (format.starts_with("d:"))
    return format_decimal(parse_decimal_type(format), buffer, slice.offset + index);
  return format == "L" ? std::to_string(load_unaligned<std::uint64_t>(buffer, slice.offset + index))
                       : std::to_string(load_unaligned<std::int64_t>(buffer, slice.offset + index));
}

}  // namespace foldwise
