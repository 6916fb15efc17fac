// UTC offsets of timestamps, from the standard library's time zone database. A zone is an IANA name such as
// "Europe/Berlin", or a fixed offset such as "+05:30". Times are days since 1970-01-01.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "foldwise/table.h"

namespace foldwise {

[[nodiscard]] bool is_known_time_zone(std::string_view zone);

enum class TimeBase { utc, wall_clock };

// The seconds by which `zone` is ahead of UTC at each time. Throws InputError for an unknown zone.
[[nodiscard]] std::vector<std::int32_t> compute_utc_offsets(std::string_view zone, const NumericArray& times,
                                                            TimeBase base);

// A zone that has the column's offset at each of `rows`: a fixed one if they are all equal. If no zone has
// them all, the fixed offset of the last row.
[[nodiscard]] std::string infer_time_zone(const Column& column, Rows rows);

}  // namespace foldwise
