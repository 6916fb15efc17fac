// Reads delimited text: detects the layout, parses the fields, then infers each column's type.
#pragma once

#include <string>
#include <string_view>

#include "foldwise/table.h"
#include "io/bytes.h"

namespace foldwise {

// `text` is UTF-8. An `origin`, such as a sheet, replaces "comma-separated text" in Table::read_summary.
[[nodiscard]] Table read_delimited(const Bytes& text, const std::string& name, const ReadOptions& options,
                                   std::string_view origin = {});

}  // namespace foldwise
