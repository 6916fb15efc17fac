#include "io/table_format.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/function_ref.h"
#include "core/rows.h"
#include "core/string_format.h"
#include "io/time_zones.h"

namespace foldwise {
namespace {

void describe_numbers(const NumericArray& numbers, Rows rows, ColumnFormat& format) {
  constexpr std::size_t sample_size = 512;
  std::vector<double> magnitudes;
  for (std::size_t index = 0; index < rows.size(); index += divide_round_up(rows.size(), sample_size)) {
    if (const double magnitude = std::abs(numbers[rows[index]]); magnitude > 0)
      magnitudes.push_back(magnitude);
  }
  if (!magnitudes.empty()) {
    const auto low = magnitudes.begin() + magnitudes.size() / 20;
    std::ranges::nth_element(magnitudes, low);
    format.low_magnitude = *low;
    format.max_magnitude = std::ranges::max(magnitudes);
  }
  if (!rows.empty() && std::ranges::all_of(rows, [&](Row row) { return numbers[row] == numbers[rows[0]]; }))
    format.constant = numbers[rows[0]];
}

void describe_time_zone(const Column& column, Rows rows, ColumnFormat& format) {
  if (column.format.time_zone.empty() || is_known_time_zone(column.format.time_zone)) return;
  format.parse.time_zone = infer_time_zone(column, rows);
  for (const Row row : rows) {
    if (column.is_missing(row)) continue;
    const std::int32_t offset = column.get_utc_offset(row);
    if (format.offset_range.empty()) format.offset_range = {offset, offset};
    format.offset_range[0] = std::min(format.offset_range[0], offset);
    format.offset_range[1] = std::max(format.offset_range[1], offset);
  }
}

// The unmatched columns of both tables that share a key.
struct ColumnMatchGroup {
  std::vector<std::size_t> expected;
  std::vector<std::size_t> actual;
};

}  // namespace

ColumnFormat describe_column(const Column& column, Rows rows) {
  ColumnFormat format{.name = column.name,
                      .kind = column.kind,
                      .is_unnamed = column.is_unnamed,
                      .is_index = column.is_index,
                      .parse = column.format,
                      .date_order = column.date_order};
  if (column.kind == ColumnKind::number) describe_numbers(column.numbers, rows, format);
  if (column.kind == ColumnKind::date) describe_time_zone(column, rows, format);
  return format;
}

std::vector<std::optional<std::size_t>> match_columns(const TableFormat& format,
                                                      std::span<const Column> columns) {
  std::vector<std::optional<std::size_t>> matches(format.columns.size());
  std::vector<bool> is_matched(columns.size());
  // An empty key matches nothing.
  const auto match_by = [&](FunctionRef<std::string(const std::string&, bool)> get_key) {
    std::unordered_map<std::string, ColumnMatchGroup> candidates_by_key;
    for (std::size_t index = 0; index < matches.size(); ++index) {
      const ColumnFormat& expected = format.columns[index];
      if (matches[index]) continue;
      const bool is_time_index = expected.is_index && expected.kind == ColumnKind::date;
      candidates_by_key[get_key(expected.name, is_time_index)].expected.push_back(index);
    }
    for (std::size_t index = 0; index < columns.size() && !candidates_by_key.empty(); ++index) {
      const Column& column = columns[index];
      if (is_matched[index]) continue;
      const bool is_time_index = column.is_index && column.kind == ColumnKind::date;
      const auto found = candidates_by_key.find(get_key(column.name, is_time_index));
      if (found != candidates_by_key.end()) found->second.actual.push_back(index);
    }
    for (const auto& [key, candidates] : candidates_by_key) {
      if (key.empty() || candidates.expected.size() != 1 || candidates.actual.size() != 1) continue;
      matches[candidates.expected.front()] = candidates.actual.front();
      is_matched[candidates.actual.front()] = true;
    }
  };
  match_by([](const std::string& name, bool /*is_time_index*/) { return name; });
  match_by([](const std::string& name, bool /*is_time_index*/) { return to_lower_case(name); });
  match_by([](const std::string& /*name*/, bool is_time_index) {
    return std::string(is_time_index ? "index" : "");
  });
  return matches;
}

}  // namespace foldwise
