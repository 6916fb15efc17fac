#pragma once

#include <string>

#include "foldwise/table.h"

namespace foldwise {

// Numbers keep full precision. Text that a spreadsheet would run as a formula is prefixed with an apostrophe.
[[nodiscard]] std::string to_csv(const Table& table);

}  // namespace foldwise
