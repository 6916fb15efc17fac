// Workbooks in the .xlsx format.
#pragma once

#include <string>
#include <string_view>

#include "foldwise/table.h"

namespace foldwise {

// Reads `options.sheet`, or else the first visible sheet that has two rows of two cells.
[[nodiscard]] Table read_workbook(std::string_view contents, const std::string& name,
                                  const ReadOptions& options);

}  // namespace foldwise
