#include "io/conform.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/dates.h"
#include "io/field_text.h"
#include "io/level_matching.h"
#include "io/levels.h"
#include "io/numbers.h"
#include "io/time_zones.h"
#include "io/type_inference.h"

namespace foldwise {
namespace {

// How far beyond the training range a magnitude still counts as within it.
constexpr double range_tolerance = 1.5;

// Returns the column's size if every value is missing.
std::size_t find_first_value(const Column& column) {
  std::size_t row = 0;
  while (row < column.size() && column.is_missing(row)) ++row;
  return row;
}

void transform_numbers(Column& column, const auto& transform) {
  Buffer<double> numbers(column.size());
  for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = transform(column.numbers[row], row);
  column.numbers = NumericArray::from_buffer(std::move(numbers));
}

// To 15 digits, so that 7% and 0.07 are one double on either scale and fall on one side of a tree's split.
double scale_decimal(double number, double factor) {
  return std::isfinite(number * factor) ? *parse_number(fmt::format("{:.15g}", number * factor)) : number;
}

class ColumnConformer {
 public:
  ColumnConformer(const Table& table, const ColumnFormat& expected, bool is_legacy,
                  UnseenColumns unseen_columns, Column& column)
      : table_(table),
        expected_(expected),
        is_legacy_(is_legacy),
        unseen_columns_(unseen_columns),
        column_(column) {}

  // Returns the note on a conversion, if any.
  std::string conform_column() {
    if (expected_.kind == ColumnKind::category) {
      return expected_.levels.empty() ? "" : conform_levels();
    }
    if (column_.kind == ColumnKind::category) parse_levels();
    if (find_first_value(column_) == column_.size()) return {};
    if (column_.kind != expected_.kind) {
      reject_first_value(column_.kind == ColumnKind::date ? "is a date, but the model learned from numbers"
                                                          : "is a number, but the model learned from dates",
                         "Write the column as in training.");
    }
    if (column_.kind == ColumnKind::date) conform_time_zone();
    return column_.kind == ColumnKind::number && !is_legacy_ ? conform_unit() : "";
  }

 private:
  [[noreturn]] void reject_first_value(std::string_view cause, std::string_view hint) const {
    throw InputError(format_value_error(table_, column_, find_first_value(column_), cause, hint));
  }

  // For booleans, a data frame's categoricals, and text that was read without the training format.
  void parse_levels() {
    if (!column_.type_error.empty()) throw InputError(column_.type_error);
    Column parsed{.name = column_.name, .is_unnamed = column_.is_unnamed, .is_index = column_.is_index};
    const ParseContext parse_context{.storage = column_.format.storage,
                                     .declaration = {.role = Role::value, .expected = &expected_}};
    infer_column_type({.codes = column_.codes, .texts = {column_.levels.begin(), column_.levels.end()}},
                      parse_context, table_, parsed);
    if (!parsed.type_error.empty()) throw InputError(parsed.type_error);
    column_ = std::move(parsed);
  }

  std::string conform_unit() {
    const std::string& unit = column_.format.unit;
    const std::string& expected_unit = expected_.parse.unit;
    if (unit == expected_unit) return {};
    if (unit.empty() || expected_unit.empty()) {
      if (unit == "%" || expected_unit == "%") return conform_percent_scale();
      // A binary format may store an amount without its unit. But a unitless 14.5, where the other table has
      // 14:30, is not a number of seconds.
      const ParseFormat& with_unit = unit.empty() ? expected_.parse : column_.format;
      if (with_unit.unit != clock_unit || with_unit.storage == ValueStorage::binary) return {};
      const ParseFormat& without_unit = unit.empty() ? column_.format : expected_.parse;
      if (without_unit.storage == ValueStorage::binary) return {};
    }
    reject_first_value(describe_unit_mismatch(unit, expected_unit), unit_mismatch_hint);
  }

  // One table has percent signs and the other unitless numbers, which may be fractions of 1 or percentage
  // points. The scale that puts the new values in the training range is taken.
  std::string conform_percent_scale() {
    double magnitude = 0;
    for (std::size_t row = 0; row < column_.size(); ++row)
      magnitude = std::fmax(magnitude, std::abs(column_.numbers[row]));
    if (magnitude == 0) return {};
    const double max_magnitude = range_tolerance * expected_.max_magnitude;
    const double min_magnitude = expected_.low_magnitude / range_tolerance;
    const bool is_new_unitless = column_.format.unit.empty();
    bool fits_fractions = expected_.max_magnitude <= 1 || magnitude / 100 >= min_magnitude;
    bool fits_points = expected_.max_magnitude > 1 && magnitude <= max_magnitude;
    if (is_new_unitless) {
      fits_fractions = 100 * magnitude <= max_magnitude && (magnitude <= 1 || expected_.max_magnitude > 100);
      fits_points = !fits_fractions || magnitude >= min_magnitude;
    }
    if (fits_fractions == fits_points) {
      reject_first_value(
          describe_unit_mismatch(column_.format.unit, expected_.parse.unit) + ", so its scale is ambiguous",
          is_new_unitless ? "Write the column with percent signs." : "Write the column as in training.");
    }
    if (fits_fractions) {
      transform_numbers(column_, [&](double number, std::size_t /*row*/) {
        return scale_decimal(number, is_new_unitless ? 100 : 0.01);
      });
    }
    return fmt::format("Matched {} to the training rows' scale, taking 50% as {}.", quote_text(column_.name),
                       fits_fractions ? "0.5" : "50");
  }

  void conform_time_zone() {
    const std::string& zone = expected_.parse.time_zone;
    if (zone.empty()) {
      if (!is_legacy_) column_.numbers = column_.get_local_times();
      column_.utc_offsets.clear();
    } else if (column_.format.time_zone.empty()) {
      column_.utc_offsets = compute_utc_offsets(zone, column_.numbers, TimeBase::wall_clock);
      transform_numbers(column_, [&](double days, std::size_t row) {
        return add_seconds(days, -column_.utc_offsets[row]);
      });
    } else {
      std::vector<std::int32_t> offsets = compute_utc_offsets(zone, column_.numbers, TimeBase::utc);
      for (std::size_t row = 0; row < offsets.size(); ++row) {
        if (is_local_offset(column_.get_utc_offset(row))) offsets[row] = column_.get_utc_offset(row);
      }
      column_.utc_offsets = std::move(offsets);
    }
    column_.format.time_zone = zone;
  }

  // If training named no zone, a new value's own `offset` is better evidence than the inferred zone, unless
  // it is UTC or differs from the training offsets by more than daylight saving time.
  [[nodiscard]] bool is_local_offset(std::int32_t offset) const {
    const std::vector<std::int32_t>& range = expected_.offset_range;
    if (range.empty() || (range[0] == 0 && range[1] == 0)) return false;
    const std::int32_t tolerance = offset == 0 ? 0 : 3600;
    return offset >= range[0] - tolerance && offset <= range[1] + tolerance;
  }

  std::string conform_levels() {
    const bool holds_values = (column_.kind != ColumnKind::category && !column_.format.keeps_text) ||
                              column_.format.storage == ValueStorage::sheet_value;
    if (column_.kind != ColumnKind::category) column_ = column_.as_category();
    const std::vector<std::int32_t> matches =
        match_levels(expected_.levels, column_.levels,
                     {.compares_values = holds_values || expected_.has_value_levels || is_legacy_,
                      .date_order = expected_.date_order});
    Buffer<std::string_view> texts(matches.size());
    for (std::size_t level = 0; level < matches.size(); ++level) {
      const std::string_view text = trim_whitespace(column_.levels[level]);
      const bool is_missing = (!is_legacy_ && is_missing_token(text, {})) ||
                              (expected_.has_value_levels && is_numeric_missing_token(text));
      texts[level] = is_missing ? std::string_view() : std::string_view(column_.levels[level]);
      if (matches[level] >= 0) texts[level] = expected_.levels[matches[level]];
    }
    std::string note = is_legacy_ ? "" : check_unseen_levels(matches, texts);
    Column conformed{.name = column_.name,
                     .is_unnamed = column_.is_unnamed,
                     .format = {.storage = column_.format.storage, .keeps_text = !is_legacy_},
                     .is_index = column_.is_index};
    fill_category({.codes = column_.codes, .texts = std::move(texts)}, conformed);
    column_ = std::move(conformed);
    return note;
  }

  // `texts` is empty for a level that means missing. Returns the note, if any.
  [[nodiscard]] std::string check_unseen_levels(std::span<const std::int32_t> matches,
                                                std::span<const std::string_view> texts) const {
    constexpr double significance_level = 0.05;
    std::size_t known_count = 0;
    std::size_t unseen_count = 0;
    std::size_t first_unseen_row = 0;
    for (std::size_t row = 0; row < column_.size(); ++row) {
      const std::int32_t code = column_.codes[row];
      if (code == missing_code || texts[code].empty()) continue;
      if (matches[code] == ambiguous_level) {
        throw InputError(format_value_error(table_, column_, row,
                                            "matches more than one of the training levels",
                                            "Store the column as text, spelled as in training."));
      }
      if (matches[code] >= 0) {
        ++known_count;
      } else if (unseen_count++ == 0) {
        first_unseen_row = row;
      }
    }
    if (known_count > 0 || std::pow(expected_.unseen_probability, unseen_count) >= significance_level)
      return {};
    // One row with a new level is predicted as it would be among others.
    if (unseen_columns_ == UnseenColumns::report || column_.size() == 1) {
      return fmt::format("Every value of {} in {} is a level that the training rows lack, such as {}.",
                         quote_text(column_.name), table_.name,
                         quote_text(column_.format_field(first_unseen_row)));
    }
    std::vector<std::string> levels = expected_.levels;
    for (std::string& level : levels) level = quote_text(level);
    throw InputError(format_value_error(
        table_, column_, first_unseen_row, "is an unseen level, as is every value of that column",
        fmt::format("The training levels are {}. Spell the values as in training, or leave the cells empty.",
                    format_list(levels))));
  }

  const Table& table_;
  const ColumnFormat& expected_;
  bool is_legacy_;
  UnseenColumns unseen_columns_;
  Column& column_;
};

}  // namespace

Table conform_table(Table table, const TableFormat& format, std::span<const std::string> used_names,
                    UnseenColumns unseen_columns, std::vector<std::string>& notes) {
  const std::unordered_set<std::string_view> used(used_names.begin(), used_names.end());
  const std::vector<std::optional<std::size_t>> matches = match_columns(format, table.columns);
  for (std::size_t index = 0; index < matches.size(); ++index) {
    if (!matches[index]) continue;
    const ColumnFormat& expected = format.columns[index];
    Column& column = table.columns[*matches[index]];
    if (expected.kind && used.contains(expected.name)) {
      std::string note =
          ColumnConformer(table, expected, format.is_legacy, unseen_columns, column).conform_column();
      if (!note.empty()) notes.push_back(std::move(note));
    }
    column.name = expected.name;
  }
  return table;
}

}  // namespace foldwise
