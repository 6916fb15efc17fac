#include "foldwise/table.h"
#include "core/buffer.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/dates.h"

namespace foldwise {
namespace {

template <class T>
void sort_distinct(std::vector<T>& values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

std::string format_column_value(double value, ColumnKind kind) {
  return kind == ColumnKind::date ? format_date(value) : format_shortest(value);
}

// A binary search without branches on the values, which would be mispredicted.
std::size_t count_lower_values(std::span<const double> sorted, double value) {
  if (sorted.empty()) return 0;
  std::size_t first = 0;
  for (std::size_t count = sorted.size(); count > 1; count -= count / 2)
    first += count / 2 * static_cast<std::size_t>(sorted[first + count / 2 - 1] < value);
  return first + static_cast<std::size_t>(sorted[first] < value);
}

}  // namespace

Column Column::from_numbers(std::string name, std::span<const double> values, ColumnKind kind) {
  return {.name = std::move(name),
          .kind = kind,
          .numbers = NumericArray::from_buffer(Buffer<double>{values.begin(), values.end()})};
}

Column Column::from_texts(std::string name, std::span<const std::string> texts) {
  Column column{
      .name = std::move(name), .kind = ColumnKind::category, .levels = {texts.begin(), texts.end()}};
  std::erase(column.levels, "");
  sort_distinct(column.levels);
  for (const std::string& text : texts) {
    column.codes.push_back(
        text.empty() ? missing_code : std::ranges::lower_bound(column.levels, text) - column.levels.begin());
  }
  return column;
}

bool Column::is_missing(std::size_t row) const {
  return kind == ColumnKind::category ? codes[row] == missing_code : std::isnan(numbers[row]);
}

std::string Column::format_field(std::size_t row) const {
  if (is_missing(row)) return "";
  return kind == ColumnKind::category ? levels[codes[row]] : format_column_value(numbers[row], kind);
}

Column Column::as_category() const {
  if (kind == ColumnKind::category) return *this;
  if (source_text) {
    Column category = *source_text;
    category.name = name;
    return category;
  }
  // In a row-major block each value is a cache miss, and a loop without branches overlaps them.
  Buffer<double> values(size());
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = numbers[row];

  // Most such columns have a handful of values, which a short sorted list finds without sorting the column.
  constexpr std::size_t max_sorted_size = 64;
  std::vector<double> distinct;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    const std::size_t index =
        distinct.size() < max_sorted_size ? count_lower_values(distinct, value) : distinct.size();
    if (index == distinct.size() || distinct[index] != value)
      distinct.insert(distinct.begin() + index, value);
  }
  sort_distinct(distinct);

  Column category{.name = name,
                  .is_unnamed = is_unnamed,
                  .kind = ColumnKind::category,
                  .format = format,
                  .is_index = is_index};
  for (const double value : distinct) category.levels.push_back(format_column_value(value, kind));
  category.codes.reserve(size());
  for (const double value : values)
    category.codes.push_back(std::isnan(value) ? missing_code : count_lower_values(distinct, value));
  return category;
}

NumericArray Column::get_local_times() const {
  if (utc_offsets.empty()) return numbers;
  Buffer<double> times(size());
  for (std::size_t row = 0; row < size(); ++row) times[row] = add_seconds(numbers[row], utc_offsets[row]);
  return NumericArray::from_buffer(std::move(times));
}

std::optional<std::size_t> Table::find_column(std::string_view reference) const {
  const auto named = std::ranges::find(columns, reference, &Column::name);
  if (named != columns.end()) return named - columns.begin();

  const auto matches_ignoring_case = [lower_reference = to_lower_case(reference)](const Column& other) {
    return to_lower_case(other.name) == lower_reference;
  };
  if (std::ranges::count_if(columns, matches_ignoring_case) == 1) {
    return std::ranges::find_if(columns, matches_ignoring_case) - columns.begin();
  }

  std::size_t position = 0;
  const char* const end = reference.data() + reference.size();
  const bool is_number = std::from_chars(&*reference.begin(), end, position).ptr == end;
  if (is_number && position >= 1 && position <= columns.size()) return position - 1;
  return std::nullopt;
}

std::size_t Table::get_column_index(std::string_view reference) const {
  if (const auto index = find_column(reference)) return *index;
  std::vector<std::string> names;
  names.reserve(columns.size());
  for (const Column& other : columns) names.push_back(other.name);
  std::string hint = format_suggestion(reference, names);
  if (hint.empty()) {
    for (std::string& other : names) other = quote_text(other);
    hint = fmt::format(" Its columns are {}.", format_list(names, "and", 20));
  }
  if (!header_hint.empty()) hint += " " + header_hint;
  throw InputError(fmt::format("{} has no column {}.{}", name, quote_text(reference), hint));
}

std::string Table::format_source_location(std::size_t row) const {
  return lines.empty() ? fmt::format("{}, row {}", name, row + 1)
                       : fmt::format("{}, line {}", name, lines[row]);
}

std::size_t get_record_index(Rows empty_records, std::size_t row) {
  return row + (std::ranges::upper_bound(empty_records, row) - empty_records.begin());
}

}  // namespace foldwise
