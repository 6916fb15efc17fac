#include "serialization/format_record.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "io/date_parser.h"
#include "io/field_text.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

// The stored kind of a column that has none.
constexpr int no_kind = static_cast<int>(ColumnKind::category) + 1;
constexpr std::size_t storage_count = static_cast<std::size_t>(ValueStorage::string) + 1;
constexpr int seconds_per_day = 86'400;

// Calls `visit(name, field)` for each field that is stored as it is.
void visit_plain_fields(auto& column, const auto& visit) {
  visit("names", column.name);
  visit("is_unnamed", column.is_unnamed);
  visit("is_index", column.is_index);
  visit("separators", column.parse.separator);
  visit("decimal_marks", column.parse.decimal_mark);
  visit("has_thousands_marks", column.parse.has_thousands_marks);
  visit("has_dotted_dates", column.parse.has_dotted_dates);
  visit("keeps_text", column.parse.keeps_text);
  visit("units", column.parse.unit);
  visit("time_zones", column.parse.time_zone);
  visit("date_orders", column.date_order);
  visit("low_magnitudes", column.low_magnitude);
  visit("max_magnitudes", column.max_magnitude);
  visit("has_value_levels", column.has_value_levels);
  visit("unseen_probabilities", column.unseen_probability);
  visit("constants", column.constant);
}

// One list for each field, as a table may have a million columns.
class FieldLists {
 public:
  void append(std::string_view name, const std::string& text) { texts_[name].push_back(text); }
  void append(std::string_view name, double number) { numbers_[name].push_back(number); }

  [[nodiscard]] Record make_record() && {
    Record record;
    for (auto& [name, texts] : texts_) record.set(name, std::move(texts));
    for (auto& [name, numbers] : numbers_) record.set(name, std::move(numbers));
    return record;
  }

 private:
  std::unordered_map<std::string_view, std::vector<std::string>> texts_;
  std::unordered_map<std::string_view, std::vector<double>> numbers_;
};

class FieldReader {
 public:
  FieldReader(const Record& record, std::size_t index) : record_(record), index_(index) {}

  void read(std::string_view name, std::string& text) const {
    Record::require_valid_field(index_ < record_.get_texts(name).size(), name);
    text = record_.get_texts(name)[index_];
  }
  void read(std::string_view name, double& number) const {
    Record::require_valid_field(index_ < record_.get_numbers(name).size(), name);
    number = record_.get_numbers(name)[index_];
  }
  void read(std::string_view name, bool& flag) const { flag = read_integer(name, 0, 2) == 1; }
  void read(std::string_view name, char& character) const {
    character = static_cast<char>(read_integer(name, 0, 128));
  }
  // In `lowest` ... `bound` - 1.
  [[nodiscard]] int read_integer(std::string_view name, int min_value, int bound) const {
    double number = 0;
    read(name, number);
    Record::require_valid_field(number >= min_value && number < bound && number == std::floor(number), name);
    return static_cast<int>(number);
  }

 private:
  const Record& record_;
  std::size_t index_;
};

ColumnFormat load_column(const Record& record, std::size_t index, std::size_t subheader_count) {
  const FieldReader reader(record, index);
  ColumnFormat column;
  visit_plain_fields(column, [&](std::string_view name, auto& field) { reader.read(name, field); });
  if (const int kind = reader.read_integer("kinds", 0, no_kind + 1); kind != no_kind)
    column.kind = static_cast<ColumnKind>(kind);
  column.parse.storage = static_cast<ValueStorage>(reader.read_integer("storages", 0, storage_count));
  if (reader.read_integer("has_offset_ranges", 0, 2) == 1) {
    column.offset_range = {reader.read_integer("min_offsets", -seconds_per_day, seconds_per_day),
                           reader.read_integer("max_offsets", -seconds_per_day, seconds_per_day)};
  }
  for (std::size_t row = 0; row < subheader_count; ++row)
    FieldReader(record, index * subheader_count + row)
        .read("subheaders", column.parse.subheaders.emplace_back());
  const char mark = column.parse.decimal_mark;
  Record::require_valid_field(mark == 0 || mark == '.' || mark == ',', "decimal_marks");
  Record::require_valid_field(!std::isinf(column.constant), "constants");
  return column;
}

// Gives each of the format's categories the levels that the schema has for it.
void copy_levels(const Schema& schema, TableFormat& format) {
  std::unordered_map<std::string_view, const std::vector<std::string>*> levels_by_name;
  for (const CategoricalFeature& category : schema.categorical_features)
    levels_by_name.emplace(category.name, &category.levels);
  levels_by_name.emplace(schema.series.name, &schema.series.levels);
  levels_by_name.emplace(schema.target, &schema.classes);
  for (ColumnFormat& column : format.columns) {
    const auto found = levels_by_name.find(column.name);
    if (column.kind == ColumnKind::category && found != levels_by_name.end()) column.levels = *found->second;
  }
}

}  // namespace

Record store_table_format(const TableFormat& format) {
  std::size_t subheader_count = 0;
  for (const ColumnFormat& column : format.columns)
    subheader_count = std::max(subheader_count, column.parse.subheaders.size());
  FieldLists lists;
  for (const ColumnFormat& column : format.columns) {
    visit_plain_fields(column, [&](std::string_view name, const auto& field) { lists.append(name, field); });
    lists.append("kinds", column.kind ? static_cast<int>(*column.kind) : no_kind);
    lists.append("storages", static_cast<int>(column.parse.storage));
    const bool has_range = !column.offset_range.empty();
    lists.append("has_offset_ranges", has_range ? 1 : 0);
    lists.append("min_offsets", has_range ? column.offset_range[0] : 0);
    lists.append("max_offsets", has_range ? column.offset_range[1] : 0);
    const std::vector<std::string>& subheaders = column.parse.subheaders;
    for (std::size_t row = 0; row < subheader_count; ++row)
      lists.append("subheaders", row < subheaders.size() ? subheaders[row] : std::string());
  }
  Record record = std::move(lists).make_record();
  record.set("subheader_count", static_cast<double>(subheader_count))
      .set("column_count", static_cast<double>(format.column_count));
  return record;
}

TableFormat load_table_format(const Record& record, const Schema& schema) {
  constexpr std::size_t count_bound = std::size_t{1} << 30;
  TableFormat format{.column_count = record.get_index("column_count", count_bound)};
  const std::size_t subheader_count = record.get_index("subheader_count", count_bound);
  for (std::size_t index = 0; index < record.get_texts("names").size(); ++index)
    format.columns.push_back(load_column(record, index, subheader_count));
  copy_levels(schema, format);
  for (const ColumnFormat& column : format.columns) {
    if (column.kind == ColumnKind::category && !std::isnan(column.constant))
      Record::require_valid_field(column.constant == 0 && column.levels.size() == 1, "constants");
  }
  return format;
}

TableFormat derive_legacy_format(const Schema& schema, const std::string& date_order,
                                 std::span<const std::string> other_names) {
  TableFormat format{.is_legacy = true};
  std::unordered_set<std::string_view> names;
  const auto add_column = [&](const std::string& name, std::optional<ColumnKind> kind) {
    if (name.empty() || !names.insert(name).second) return;
    std::string_view number = name;
    const bool is_unnamed = consume_prefix(number, "column ") && is_digits(number);
    format.columns.push_back(
        {.name = name, .kind = kind, .is_unnamed = is_unnamed, .date_order = date_order});
  };
  for (const NumericFeature& number : schema.numeric_features)
    add_column(number.column, number.derivation == Derivation::value ? ColumnKind::number : ColumnKind::date);
  add_column(schema.time, std::nullopt);
  for (const CategoricalFeature& category : schema.categorical_features)
    add_column(category.name, ColumnKind::category);
  add_column(schema.series.name, ColumnKind::category);
  add_column(schema.target, schema.classes.empty() ? ColumnKind::number : ColumnKind::category);
  for (const std::string& name : other_names) add_column(name, std::nullopt);
  copy_levels(schema, format);
  const auto is_value = [](const std::string& level) {
    return parse_number(level) || parse_date_fields(level);
  };
  for (ColumnFormat& column : format.columns)
    column.has_value_levels = std::ranges::all_of(column.levels, is_value);
  return format;
}

}  // namespace foldwise
