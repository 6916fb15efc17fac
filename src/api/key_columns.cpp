#include "api/key_columns.h"

#include <algorithm>

#include "api/preparation/calendar_time.h"
#include "api/preparation/columns.h"
#include "core/string_format.h"
#include "io/type_inference.h"

namespace foldwise {
namespace {

// Typed values have no text of their own. Their times are those of the column's time zone.
Column convert_to_text(Column column) {
  if (column.kind == ColumnKind::date) column.numbers = column.get_local_times();
  return column.as_category();
}

Column gather_key_text(const KeyColumn& key, Rows empty_records, const Column& row_numbers) {
  Column text = convert_to_text(*key.values);
  std::vector<std::int32_t> codes_by_record(text.size() + empty_records.size(), missing_code);
  for (std::size_t row = 0; row < text.size(); ++row)
    codes_by_record[get_record_index(empty_records, row)] = text.codes[row];
  Column column{.name = key.name, .kind = ColumnKind::category, .levels = std::move(text.levels)};
  column.codes.resize(row_numbers.size());
  for (std::size_t i = 0; i < column.codes.size(); ++i)
    column.codes[i] = codes_by_record[static_cast<std::size_t>(row_numbers.numbers[i]) - 1];
  return column;
}

}  // namespace

std::vector<std::string> resolve_column_names(const Table& table, std::span<const std::string> references) {
  std::vector<std::string> names;
  for (const std::size_t index : resolve_columns(table, references)) {
    if (!std::ranges::contains(names, table.columns[index].name)) names.push_back(table.columns[index].name);
  }
  return names;
}

const Column* find_named_column(const Table& table, const std::string& name) {
  const std::optional<std::size_t> index = name.empty() ? std::nullopt : table.find_column(name);
  // Table::find_column also takes a number for a position.
  return index && to_lower_case(table.columns[*index].name) == to_lower_case(name) ? &table.columns[*index]
                                                                                   : nullptr;
}

KeyColumns collect_key_columns(const Table& table, std::span<const std::string> identifiers,
                               const Schema& schema) {
  KeyColumns keys{.empty_records = table.empty_records};
  const auto add_key = [&](const Column* column, bool is_identifier) {
    if (column == nullptr || std::ranges::contains(keys.columns, column->name, &KeyColumn::name)) return;
    keys.columns.push_back(
        {column->name,
         column->verbatim_text ? column->verbatim_text : std::make_shared<const Column>(*column),
         is_identifier});
  };
  for (const std::string& name : identifiers) add_key(find_named_column(table, name), true);
  add_key(find_named_column(table, schema.series.name), false);
  if (const Column* time = find_named_column(table, schema.time)) {
    add_key(time, false);
  } else if (!schema.time.empty()) {
    for (const Column* component : find_date_components(table, schema.time)) add_key(component, false);
  }
  return keys;
}

void request_verbatim_text(std::span<const std::string> references, ReadOptions& read_options) {
  for (const std::string& reference : references) {
    if (!reference.empty())
      read_options.roles.push_back({.reference = reference, .keeps_verbatim_text = true});
  }
}

void add_key_columns(const KeyColumns& keys, Table& output) {
  std::vector<Column>& columns = output.columns;
  const std::size_t first_key = columns.size();
  for (const KeyColumn& key : keys.columns)
    columns.push_back(gather_key_text(key, keys.empty_records, columns.front()));
  make_names_unique(columns);
  const auto identifier_count = std::ranges::count_if(keys.columns, &KeyColumn::is_identifier);
  std::rotate(columns.begin() + 1, columns.begin() + first_key,
              columns.begin() + first_key + identifier_count);
}

}  // namespace foldwise
