#include "io/time_zones.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <optional>
#include <stdexcept>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/date_parser.h"
#include "io/dates.h"

namespace foldwise {
namespace {

namespace chrono = std::chrono;

// Caches each interval of constant offset, because a query of the database takes microseconds.
class OffsetLookup {
 public:
  explicit OffsetLookup(std::int32_t fixed_offset) : fixed_offset_(fixed_offset) {}
  explicit OffsetLookup(const chrono::time_zone* zone) : zone_(zone) {}

  [[nodiscard]] std::int32_t get_offset(double utc_days) {
    if (zone_ == nullptr) return fixed_offset_;
    // About the years 1800 to 2500. The database computes transitions year by year.
    const double days = std::clamp(utc_days, -62'000.0, 194'000.0);
    const chrono::sys_seconds time(chrono::seconds(std::llround(days * seconds_per_day)));
    auto interval = interval_by_end_.upper_bound(time);
    if (interval == interval_by_end_.end() || time < interval->second.begin) {
      const chrono::sys_info info = zone_->get_info(time);
      interval = interval_by_end_.insert_or_assign(info.end, info).first;
    }
    return static_cast<std::int32_t>(interval->second.offset.count());
  }

 private:
  const chrono::time_zone* zone_ = nullptr;
  std::int32_t fixed_offset_ = 0;
  std::map<chrono::sys_seconds, chrono::sys_info> interval_by_end_;
};

std::optional<OffsetLookup> find_zone(std::string_view zone) {
  if (zone == unnamed_time_zone) return std::nullopt;
  if (const std::optional<int> offset = parse_utc_offset(zone)) return OffsetLookup(*offset);
  try {
    return OffsetLookup(chrono::locate_zone(zone));
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

std::string format_offset(std::int32_t seconds) {
  const int minutes = std::abs(seconds) / 60;
  return fmt::format("{}{:02}:{:02}", seconds < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

}  // namespace

bool is_known_time_zone(std::string_view zone) { return find_zone(zone).has_value(); }

std::vector<std::int32_t> compute_utc_offsets(std::string_view zone, const NumericArray& times,
                                              TimeBase base) {
  std::optional<OffsetLookup> lookup = find_zone(zone);
  if (!lookup) {
    throw InputError(fmt::format("the time zone {} is not in this system's database. Update its tzdata.",
                                 quote_text(zone)));
  }
  std::vector<std::int32_t> offsets(times.count);
  for (std::size_t row = 0; row < times.count; ++row) {
    if (std::isnan(times[row])) continue;
    offsets[row] = lookup->get_offset(times[row]);
    if (base == TimeBase::wall_clock)
      offsets[row] = lookup->get_offset(times[row] - offsets[row] / seconds_per_day);
  }
  return offsets;
}

std::string infer_time_zone(const Column& column, Rows rows) {
  const auto has_every_offset = [&](OffsetLookup lookup) {
    return std::ranges::all_of(rows, [&](Row row) {
      return column.is_missing(row) || lookup.get_offset(column.numbers[row]) == column.get_utc_offset(row);
    });
  };
  std::int32_t last_offset = 0;
  for (const Row row : rows) {
    if (!column.is_missing(row)) last_offset = column.get_utc_offset(row);
  }
  if (!has_every_offset(OffsetLookup(last_offset))) {
    for (const chrono::time_zone& zone : chrono::get_tzdb().zones) {
      if (has_every_offset(OffsetLookup(&zone))) return std::string(zone.name());
    }
  }
  return format_offset(last_offset);
}

}  // namespace foldwise
