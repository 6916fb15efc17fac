// The summary that tells the user how a file was read.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "foldwise/table.h"

namespace foldwise {

// "Read heart.csv as `format_description`: 303 rows; 12 columns of numbers and 3 of text." A second line has
// the `messages` (whole sentences) and the `notes` (one per column, mostly empty).
[[nodiscard]] std::string format_read_summary(const Table& table, std::string_view format_description,
                                              std::span<const std::string> messages,
                                              std::span<const std::string> notes);

}  // namespace foldwise
