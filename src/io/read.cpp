#include "foldwise/table.h"

#include <fmt/core.h>

#include "foldwise/error.h"
#include "io/bytes.h"
#include "io/delimited.h"
#include "io/field_text.h"
#include "io/limits.h"
#include "io/parquet.h"
#include "io/workbook.h"

namespace foldwise {
namespace {

void check_separator(char separator) {
  const bool can_occur_in_fields = is_letter(separator) || is_digit(separator) || (separator & 0x80) != 0 ||
                                   std::string_view("\"\r\n.+-").contains(separator);
  if (can_occur_in_fields) {
    throw InputError(
        "--separator must be one character that is no quote, line end, letter or part of a number.");
  }
}

Table read_bytes(Bytes bytes, const std::string& name, const ReadOptions& options) {
  if (options.separator) check_separator(*options.separator);
  if (bytes.view.starts_with("\x1F\x8B")) bytes = decompress_gzip(bytes.view, name);
  if (bytes.view.starts_with("PK\x03\x04")) return read_workbook(bytes.view, name, options);
  if (bytes.view.starts_with("\xD0\xCF\x11\xE0")) {
    throw InputError(fmt::format(
        "{} is an old .xls workbook, or has a password. Save it as .xlsx or CSV, without one.", name));
  }
  if (!options.sheet.empty())
    throw InputError(fmt::format("{} is not a workbook, so --sheet does not apply.", name));
  if (bytes.view.starts_with("PAR1\x15")) return read_parquet(bytes.view, name, options);
  return read_delimited(decode_to_utf8(std::move(bytes), options.encoding, name), name, options);
}

}  // namespace

Table read_table(const std::string& path, const ReadOptions& options) {
  const std::string name = path == "-" ? "standard input" : path;
  try {
    return read_bytes(load_bytes(path, name), name, options);
  } catch (const std::bad_alloc&) {
    reject_oversized_file(name);
  }
}

Table parse_table(std::string_view contents, const std::string& name, const ReadOptions& options) {
  return read_bytes({.view = contents}, name, options);
}

}  // namespace foldwise
