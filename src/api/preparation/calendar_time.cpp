#include "api/preparation/calendar_time.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include "core/buffer.h"
#include "core/rows.h"
#include "core/string_format.h"
#include "diagnostics/identifiers.h"
#include "foldwise/error.h"
#include "io/dates.h"

namespace foldwise {
namespace {

// In the order of `unit_specs`.
enum class TimeUnit { year, quarter, month, week, day_of_year, day, hour, minute };

struct TimeUnitSpec {
  std::string_view description;
  // The accepted names, without separators.
  std::array<std::string_view, 6> names;
  int min_value;
  int max_value;
  // Detection needs a value this large. A "day" that never exceeds 7 is a weekday.
  int min_peak;
};

constexpr auto unit_specs = std::to_array<TimeUnitSpec>({
    {"a year", {"year", "yr", "yyyy", "yy"}, 0, 9999, 13},
    {"a quarter", {"quarter", "qtr", "quarterofyear"}, 1, 4, 2},
    {"a month", {"month", "mo", "mon", "mnth", "mm", "monthofyear"}, 1, 12, 2},
    {"a week of the year", {"week", "wk", "weekofyear", "epiweek"}, 0, 53, 7},
    {"a day of the year", {"dayofyear", "doy", "yday", "julianday"}, 1, 366, 2},
    {"a day of the month", {"day", "dd", "dom", "mday", "dayofmonth"}, 1, 31, 8},
    {"an hour", {"hour", "hr", "hh", "hourofday"}, 0, 24, 1},
    {"a minute", {"minute", "min"}, 0, 59, 1},
});

const TimeUnitSpec& get_spec(TimeUnit unit) { return unit_specs[static_cast<std::size_t>(unit)]; }

struct ComponentName {
  TimeUnit unit;
  // The other words of the name, which the components of one date share: "sold" for "YrSold".
  std::string qualifier;
};

// The longest run of words that names a unit decides, so "day_of_month" is no month.
std::optional<ComponentName> parse_component_name(std::string_view name) {
  constexpr auto filler_words =
      std::to_array<std::string_view>({"iso", "name", "no", "num", "number", "the"});
  std::vector<std::string> words = split_name(name);
  std::erase_if(words, [&](const std::string& word) { return std::ranges::contains(filler_words, word); });
  for (std::size_t length = std::min<std::size_t>(3, words.size()); length > 0; --length) {
    for (std::size_t first = 0; first + length <= words.size(); ++first) {
      std::string phrase;
      std::string qualifier;
      for (std::size_t index = 0; index < words.size(); ++index)
        (index >= first && index < first + length ? phrase : qualifier) += words[index];
      const auto spec = std::ranges::find_if(
          unit_specs, [&](const TimeUnitSpec& other) { return std::ranges::contains(other.names, phrase); });
      if (spec != unit_specs.end())
        return ComponentName{static_cast<TimeUnit>(spec - unit_specs.begin()), qualifier};
    }
  }
  return std::nullopt;
}

// Ordered from the year down.
using Components = std::map<TimeUnit, const Column*>;

// The subset of `available` that gives the most precise date. Empty without a year and a finer unit.
Components select_components(const Components& available) {
  using enum TimeUnit;
  const std::vector<std::vector<TimeUnit>> layouts = {{year, month, day, hour, minute},
                                                      {year, day_of_year, hour, minute},
                                                      {year, month, day, hour},
                                                      {year, day_of_year, hour},
                                                      {year, month, day},
                                                      {year, day_of_year},
                                                      {year, week},
                                                      {year, month},
                                                      {year, quarter}};
  for (const std::vector<TimeUnit>& layout : layouts) {
    Components selected = available;
    std::erase_if(selected, [&](const auto& entry) { return !std::ranges::contains(layout, entry.first); });
    if (selected.size() == layout.size()) return selected;
  }
  return {};
}

Components parse_components(const Table& table, std::string_view name) {
  const std::vector<std::string> references = split_string(name, ',');
  if (references.size() < 2) return {};
  Components components;
  for (const std::string& reference : references) {
    const std::size_t start = reference.find_first_not_of(' ');
    const auto index = start == std::string::npos ? std::nullopt : table.find_column(reference.substr(start));
    const auto parsed = index ? parse_component_name(table.columns[*index].name) : std::nullopt;
    if (!parsed) return {};
    components.emplace(parsed->unit, &table.columns[*index]);
  }
  components = select_components(components);
  return components.size() == references.size() ? components : Components();
}

// A month's name, or a number with a short prefix: "March", "Q1", "W09", "FY2020". Negative for other text.
double parse_level(const std::string& level, TimeUnit unit) {
  if (unit == TimeUnit::month) {
    if (const auto date = parse_date("13 " + level + " 2000")) return to_calendar_day(*date).month;
  }
  constexpr std::size_t max_prefix_length = 5;
  const std::size_t start = level.find_first_of("0123456789");
  int value = -1;
  const char* const end = level.data() + level.size();
  return start <= max_prefix_length && std::from_chars(level.data() + start, end, value).ptr == end ? value
                                                                                                    : -1;
}

// NaN for a missing value.
std::vector<double> read_component(const Column& column, TimeUnit unit) {
  if (column.kind != ColumnKind::category)
    return gather_elements(column.numbers, make_indices(column.size()));
  std::vector<double> level_values(column.levels.size());
  std::ranges::transform(column.levels, level_values.begin(),
                         [&](const std::string& level) { return parse_level(level, unit); });
  std::vector<double> values(column.size());
  std::ranges::transform(column.codes, values.begin(), [&](std::int32_t code) {
    return code == missing_code ? missing : level_values[code];
  });
  return values;
}

// The index of the first value that is invalid for `unit`, or values.size().
std::size_t find_invalid_value(std::span<const double> values, TimeUnit unit) {
  const TimeUnitSpec& spec = get_spec(unit);
  const auto is_invalid = [&](double value) {
    return value < spec.min_value || value > spec.max_value || value > std::floor(value);
  };
  return std::ranges::find_if(values, is_invalid) - values.begin();
}

bool is_valid_component(const Column& column, TimeUnit unit) {
  const std::vector<double> values = read_component(column, unit);
  return column.kind != ColumnKind::date && find_invalid_value(values, unit) == values.size() &&
         std::ranges::any_of(values, [&](double value) { return value >= get_spec(unit).min_peak; });
}

// Days since 1970-01-01. `values` is indexed by Unit. A day beyond the month's end is its last day.
double compute_date(const std::array<double, unit_specs.size()>& values) {
  const auto [year, quarter, month, week, day_of_year, day, hour, minute] = values;
  if (std::isnan(year + quarter + month + week + day_of_year + day + hour + minute)) return missing;
  // Two-digit years lie between 1969 and 2068, as in POSIX.
  const double full_year = year >= 100 ? year : year + (year >= 69 ? 1900 : 2000);
  const double month_offset = 12 * (full_year - 1970) + 3 * (quarter - 1) + month - 1;
  return add_months(day - 1, static_cast<int>(month_offset)) + 7 * std::max(0.0, week - 1) + day_of_year - 1 +
         (60 * hour + minute) / (24 * 60);
}

// The name of the date column that the table's components give; empty if it has none.
std::string detect_date_components(const Table& table, const Column* target) {
  std::map<std::string, Components> by_qualifier;
  for (const Column& column : table.columns) {
    if (&column == target || column.is_unnamed || column.name.contains(',')) continue;
    const std::optional<ComponentName> parsed = parse_component_name(column.name);
    if (parsed && !is_named_like_attribute(column))
      by_qualifier[parsed->qualifier].emplace(parsed->unit, &column);
  }
  Components best;
  for (auto& [qualifier, components] : by_qualifier) {
    if (select_components(components).empty()) continue;
    std::erase_if(components,
                  [](const auto& entry) { return !is_valid_component(*entry.second, entry.first); });
    Components selected = select_components(components);
    if (selected.size() > best.size()) best = std::move(selected);
  }
  std::string name;
  for (const auto& [unit, column] : best) name += (name.empty() ? "" : ",") + column->name;
  return name;
}

}  // namespace

std::vector<const Column*> find_date_components(const Table& table, std::string_view name) {
  std::vector<const Column*> columns;
  for (const auto& [unit, column] : parse_components(table, name)) columns.push_back(column);
  return columns;
}

bool is_named_like_attribute(const Column& column) {
  constexpr auto attribute_words = std::to_array<std::string_view>(
      {"birth", "born", "build", "built", "construction", "dob", "exp", "expiration", "expiry", "founded",
       "manufacture", "manufactured", "model", "vintage"});
  const std::vector<std::string> words = split_name(column.name);
  return std::ranges::find_first_of(words, attribute_words) != words.end();
}

std::optional<Table> add_derived_date(const Table& table, const std::string& name) {
  const Components components = parse_components(table, name);
  if (components.empty() || table.find_column(name)) return std::nullopt;
  std::vector<std::pair<std::size_t, std::vector<double>>> sources;
  for (const auto& [unit, column] : components) {
    const std::vector<double>& values =
        sources.emplace_back(static_cast<std::size_t>(unit), read_component(*column, unit)).second;
    if (const std::size_t row = find_invalid_value(values, unit); row < values.size()) {
      const TimeUnitSpec& spec = get_spec(unit);
      throw InputError(fmt::format("{}: {} holds {}, which is not {} ({} to {}).",
                                   table.format_source_location(row), quote_text(column->name),
                                   quote_text(column->format_field(row)), spec.description, spec.min_value,
                                   spec.max_value));
    }
  }
  Buffer<double> dates(table.get_row_count());
  std::array<double, unit_specs.size()> row_values = {0, 1, 1, 1, 1, 1, 0, 0};
  for (std::size_t row = 0; row < dates.size(); ++row) {
    for (const auto& [unit_index, values] : sources) row_values[unit_index] = values[row];
    dates[row] = compute_date(row_values);
  }
  Table extended = table;
  extended.columns.push_back(
      {.name = name, .kind = ColumnKind::date, .numbers = NumericArray::from_buffer(std::move(dates))});
  return extended;
}

std::optional<Table> derive_time_column(const Table& table, Options& options) {
  std::string name = options.splits.time;
  if (name.empty()) {
    // --test-from and --train-from use the table's only date column, so they must not get a second one.
    const bool needs_date = !options.test.from.empty() || !options.columns.train_from.empty();
    if (needs_date ? std::ranges::contains(table.columns, ColumnKind::date, &Column::kind) : !options.checks)
      return std::nullopt;
    name =
        detect_date_components(table, options.target.empty() ? nullptr : &table.get_column(options.target));
  }
  std::optional<Table> extended = add_derived_date(table, name);
  if (extended) options.columns.drop.push_back(name);
  return extended;
}

}  // namespace foldwise
