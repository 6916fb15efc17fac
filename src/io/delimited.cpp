#include "io/delimited.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "core/parallel.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/column_parser.h"
#include "io/dates.h"
#include "io/field_text.h"
#include "io/limits.h"
#include "io/number_format.h"
#include "io/read_summary.h"
#include "io/type_inference.h"

namespace foldwise {
namespace {

std::string describe_separator(char separator) {
  switch (separator) {
    case ',':
      return "comma-separated text";
    case ';':
      return "semicolon-separated text";
    case '\t':
      return "tab-separated text";
    case ' ':
      return "space-separated text";
    default:
      return fmt::format("text separated by \"{}\"", separator);
  }
}

// A spreadsheet's last row often holds totals, labelled in its first non-empty column.
bool has_totals_row(const ParsedColumns& parsed, const FileLayout& layout) {
  if (parsed.lines.size() < 3) return false;
  for (const auto& [column, declaration] : std::views::zip(parsed.columns, layout.declarations)) {
    if (const auto* values = std::get_if<NumericColumn>(&column)) {
      if (std::isnan(values->numbers[parsed.lines.size() - 1])) continue;
      return false;
    }
    const auto& encoded = std::get<DictionaryColumn>(column);
    const auto get_text = [&](std::int32_t code) { return code == missing_code ? "" : encoded.texts[code]; };
    const std::string_view last = get_text(encoded.codes.back());
    const std::string label = to_lower_case(trim_whitespace(last));
    if (label.empty()) continue;
    const bool is_total_label =
        label == "total" || label == "totals" || label == "total:" || label == "grand total";
    const bool is_level = declaration.expected != nullptr &&
                          std::ranges::contains(declaration.expected->levels, trim_whitespace(last));
    return is_total_label && !is_level && std::ranges::count(encoded.codes, last, get_text) == 1;
  }
  return false;
}

void drop_last_row(ParsedColumns& parsed) {
  parsed.lines.pop_back();
  std::erase_if(parsed.empty_records,
                [&](const EmptyRecord& record) { return record.row >= parsed.lines.size(); });
  for (auto& column : parsed.columns) {
    if (auto* values = std::get_if<NumericColumn>(&column)) {
      --values->numbers.count;
      if (!values->utc_offsets.empty()) values->utc_offsets.pop_back();
    } else {
      std::get<DictionaryColumn>(column).codes.pop_back();
    }
  }
}

// `values` has one element for each row. Inserts `get_filler(record)` for each of `records`.
template <class Vector>
void insert_records(Vector& values, std::span<const EmptyRecord> records, const auto& get_filler) {
  Vector merged;
  merged.reserve(values.size() + records.size());
  auto next = values.begin();
  for (const EmptyRecord& record : records) {
    merged.insert(merged.end(), next, values.begin() + record.row);
    next = values.begin() + record.row;
    merged.push_back(get_filler(record));
  }
  merged.insert(merged.end(), next, values.end());
  values = std::move(merged);
}

// Each empty record becomes a row of missing values.
void insert_empty_records(ParsedColumns& parsed, const std::string& name) {
  const std::vector<EmptyRecord> records = std::exchange(parsed.empty_records, {});
  if (records.empty()) return;
  check_read_memory(name, 8.0 * (parsed.lines.size() + records.size()) * parsed.columns.size());
  insert_records(parsed.lines, records, [](const EmptyRecord& record) { return record.line; });
  for (auto& column : parsed.columns) {
    auto* const values = std::get_if<NumericColumn>(&column);
    if (values == nullptr) {
      insert_records(std::get<DictionaryColumn>(column).codes, records,
                     [](const EmptyRecord&) { return missing_code; });
      continue;
    }
    Buffer<double> numbers(values->numbers.count);
    for (std::size_t row = 0; row < numbers.size(); ++row) numbers[row] = values->numbers[row];
    insert_records(numbers, records, [](const EmptyRecord&) { return missing; });
    values->numbers = NumericArray::from_buffer(std::move(numbers));
    if (!values->format.time_zone.empty())
      insert_records(values->utc_offsets, records, [](const EmptyRecord&) { return 0; });
  }
}

// From the first to the last column with a name or a value. The rest are margins and trailing separators.
std::pair<std::size_t, std::size_t> find_used_column_range(const ParsedColumns& parsed,
                                                           const FileLayout& layout) {
  const auto is_margin = [&](std::size_t index) {
    const auto* values = std::get_if<NumericColumn>(&parsed.columns[index]);
    return !layout.keeps_margins && layout.names[index].empty() && values != nullptr &&
           std::ranges::all_of(std::views::iota(0UZ, values->numbers.count),
                               [&](std::size_t row) { return std::isnan(values->numbers[row]); });
  };
  std::size_t begin = 0;
  std::size_t end = parsed.columns.size();
  while (end > 1 && is_margin(end - 1)) --end;
  while (begin + 1 < end && is_margin(begin)) ++begin;
  return {begin, end};
}

// A spreadsheet exports an unformatted date as a serial day number. Only the column name indicates that.
std::string describe_serial_dates(const Column& column) {
  // From 1927 to 2064.
  constexpr double min_serial = 10'000;
  constexpr double max_serial = 60'000;
  const std::string name = to_lower_case(column.name);
  const bool is_named_as_dates = name.starts_with("date") || name.ends_with("date") || name == "day" ||
                                 name == "week" || name == "month" || name == "time" || name == "timestamp";
  if (column.kind != ColumnKind::number || !is_named_as_dates) return {};
  double example = missing;
  for (std::size_t row = 0; row < column.size(); ++row) {
    const double number = column.numbers[row];
    if (number < min_serial || number > max_serial) return {};
    if (std::isnan(example)) example = number;
  }
  if (std::isnan(example)) return {};
  return fmt::format(
      "{} is read as numbers. If {} is a spreadsheet's {}, format the column as dates and save again.",
      quote_text(column.name), format_shortest(example), format_date(example - serial_of_1970));
}

std::vector<std::string> describe_layout(const FileLayout& layout, const ReadOptions& options) {
  std::vector<std::string> messages;
  if (layout.title_row_count > 0) {
    messages.push_back(
        fmt::format("Skipped {} above the table.", format_count(layout.title_row_count, "line")));
  }
  for (const PreviewRow& row : layout.subheaders)
    messages.push_back(fmt::format("Skipped the units or descriptions on line {}.", row.line));
  if (!layout.has_header && !options.header) {
    messages.emplace_back(
        "The first row looks like data, so columns go by number (--header overrules that).");
  }
  if (layout.has_uncertain_header)
    messages.emplace_back(
        "The first row is taken for a header, but could be data (--no-header overrules that).");
  return messages;
}

// Returns a note on the column's format.
std::string fill_column(ParsedColumns& parsed, const FileLayout& layout, std::size_t index,
                        const ParseContext& parse_context, const Table& table, Column& column) {
  std::string note;
  if (auto* texts = std::get_if<DictionaryColumn>(&parsed.columns[index])) {
    note =
        infer_column_type(std::move(*texts), layout.make_column_context(parse_context, index), table, column);
  } else {
    auto& values = std::get<NumericColumn>(parsed.columns[index]);
    column.kind = values.kind;
    column.numbers = std::move(values.numbers);
    column.utc_offsets = std::move(values.utc_offsets);
    column.format = std::move(values.format);
    if (values.date_order) {
      column.date_order = get_date_order_name(*values.date_order);
      note = describe_date_order(*values.date_order);
    }
  }
  column.format.storage = layout.storages[index];
  if (column.format.storage == ValueStorage::field) column.format.separator = layout.separator;
  if (column.format.storage == ValueStorage::sheet_value) column.format.decimal_mark = 0;
  for (const PreviewRow& row : layout.subheaders) column.format.subheaders.emplace_back(row.get_field(index));
  return note;
}

}  // namespace

Table read_delimited(const Bytes& text, const std::string& name, const ReadOptions& options,
                     std::string_view origin) {
  const ParseContext parse_context = make_parse_context(options);
  const FileLayout layout = find_layout(text.view, name, options, !origin.empty());
  ParsedColumns parsed = parse_delimited_columns(text, layout, name, parse_context);

  std::vector<std::string> messages = describe_layout(layout, options);
  if (has_totals_row(parsed, layout)) {
    messages.push_back(fmt::format("Skipped the totals on line {}.", parsed.lines.back()));
    drop_last_row(parsed);
  }
  std::vector<EmptyRecord>& records = parsed.empty_records;
  while (!records.empty() && records.back().is_blank_line && records.back().row == parsed.lines.size())
    records.pop_back();
  if (options.keeps_empty_records) insert_empty_records(parsed, name);
  if (parsed.lines.empty()) reject_empty_table(name);

  const auto [begin, end] = find_used_column_range(parsed, layout);
  Table table{.name = name, .lines = std::move(parsed.lines)};
  for (const EmptyRecord& record : records) table.empty_records.push_back(record.row);
  if (layout.has_uncertain_header) table.header_hint = "If the first row is data, use --no-header.";
  if (!layout.has_header && !options.header)
    table.header_hint = "If the first row holds names, use --header.";
  table.columns.reserve(end - begin);
  for (std::size_t index = begin; index < end; ++index)
    table.columns.push_back({.name = normalize_name(layout.names[index])});
  make_names_unique(table.columns);
  std::vector<std::string> notes(table.columns.size());
  parallel_for(table.columns.size(), [&](std::size_t index) {
    notes[index] = fill_column(parsed, layout, begin + index, parse_context, table, table.columns[index]);
  });

  for (const Column& column : table.columns) {
    if (std::string message = describe_serial_dates(column); !message.empty())
      messages.push_back(std::move(message));
  }

  const std::string format_description =
      fmt::format("{} with {}{} header", origin.empty() ? describe_separator(layout.separator) : origin,
                  layout.decimal == ',' ? "decimal commas and " : "", layout.has_header ? "a" : "no");
  table.read_summary = format_read_summary(table, format_description, messages, notes);
  return table;
}

}  // namespace foldwise
