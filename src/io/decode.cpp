// Bytes to UTF-8 text, through iconv.
#include <fmt/core.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdint>

#include "core/parallel.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/bytes.h"
#include "io/field_text.h"
#include "io/unaligned.h"

namespace foldwise {
namespace {

// Appends `input` to `text` as UTF-8. Stops and returns false at the first bytes that are not `encoding`.
bool convert_to_utf8(std::string_view input, const std::string& encoding, GrowableBuffer& text) {
  iconv_t converter = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    throw InputError(fmt::format(
        "--encoding {} is not known. Usual ones are windows-1252, latin1 and UTF-16.", quote_text(encoding)));
  }
  const std::unique_ptr<void, decltype(&iconv_close)> converter_guard(converter, iconv_close);
  char* next = const_cast<char*>(input.data());
  std::size_t input_remaining = input.size();
  // A null `source` flushes the converter.
  const auto convert_all = [&](char** source) {
    while (true) {
      const std::span<char> free_space = text.reserve_free_space();
      char* output = free_space.data();
      std::size_t output_remaining = free_space.size();
      const bool has_failed = iconv(converter, source, &input_remaining, &output, &output_remaining) ==
                              static_cast<std::size_t>(-1);
      text.commit_bytes(free_space.size() - output_remaining);
      if (!has_failed || errno != E2BIG) return !has_failed;
    }
  };
  // Encodings such as windows-1255 and windows-1258 hold back a letter in case a combining mark follows.
  return convert_all(&next) && convert_all(nullptr);
}

bool has_valid_code_points(std::string_view text) {
  constexpr std::uint64_t high_bits = 0x8080808080808080;
  while (!text.empty()) {
    if (text.size() >= 8) {
      const std::uint64_t non_ascii = load_unaligned<std::uint64_t>(text.data()) & high_bits;
      if (non_ascii == 0) {
        text.remove_prefix(8);
        continue;
      }
      text.remove_prefix(std::countr_zero(non_ascii) / 8);
    }
    utf8proc_int32_t code_point = 0;
    const utf8proc_ssize_t length =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), text.size(), &code_point);
    if (length <= 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

// Checks blocks in parallel, so that a large file needs no converted copy.
bool is_utf8(std::string_view text) {
  constexpr std::size_t block_bytes = std::size_t{1} << 18;
  const auto find_character_start = [&](std::size_t offset) {
    const std::size_t max_offset = std::min(text.size(), offset + 3);
    while (offset > 0 && offset < max_offset && (text[offset] & 0xC0) == 0x80) ++offset;
    return offset;
  };
  std::atomic<bool> is_valid = true;
  parallel_for_blocks(text.size(), block_bytes, [&](std::size_t begin, std::size_t end) {
    const std::string_view block =
        text.substr(0, find_character_start(end)).substr(find_character_start(begin));
    if (!is_ascii(block) && !has_valid_code_points(block)) is_valid = false;
  });
  return is_valid;
}

std::size_t count_lines(std::string_view text) {
  std::size_t line = 1;
  char previous = 0;
  for (const char byte : text) {
    if (byte == '\r' || (byte == '\n' && previous != '\r')) ++line;
    previous = byte;
  }
  return line;
}

[[noreturn]] void throw_encoding_error(const std::string& name, std::size_t line,
                                       const std::string& encoding) {
  throw InputError(
      fmt::format("{}, line {}: this is not {} text. Name the file's encoding with --encoding, such as "
                  "--encoding windows-1252 or --encoding UTF-16.",
                  name, line, encoding));
}

}  // namespace

Bytes decode_to_utf8(Bytes bytes, const std::string& encoding, const std::string& name) {
  if (encoding != "UTF-8" || !is_utf8(bytes.view)) {
    GrowableBuffer text(name);
    if (!convert_to_utf8(bytes.view, encoding, text))
      throw_encoding_error(name, count_lines(text.get_view()), encoding);
    bytes = std::move(text).into_bytes();
  }
  // Zero bytes are valid UTF-8, but no table starts with one.
  if (bytes.view.substr(0, 2).contains('\0')) throw_encoding_error(name, 1, encoding);
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  while (bytes.view.starts_with(byte_order_mark)) bytes.view.remove_prefix(byte_order_mark.size());
  return bytes;
}

}  // namespace foldwise
