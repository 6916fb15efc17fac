// Tables from files, Arrow streams and NumPy arrays, and their columns back as arrays.
#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <ranges>
#include <utility>

#include "api/apply.h"
#include "api/preparation/formats.h"
#include "api/settings.h"
#include "binding.h"
#include "core/string_format.h"
#include "data/column_transpose.h"
#include "data/input_blocks.h"
#include "io/arrow_stream.h"
#include "io/levels.h"
#include "io/type_inference.h"
#include "report/csv.h"

namespace foldwise::python {
namespace {

// Rows by columns. Either the rows or the columns are contiguous, and strides are positive.
using StridedMatrix = nb::ndarray<const double, nb::ndim<2>, nb::device::cpu>;
using StridedVector = nb::ndarray<const double, nb::ndim<1>, nb::device::cpu>;

void require_row_count(const Table& table, std::size_t row_count, std::string_view column) {
  if (table.columns.empty() || row_count == table.get_row_count()) return;
  throw InputError(fmt::format("{} has {}, but {} has {}. Give one value for each row.", table.name,
                               format_count(table.get_row_count(), "row"), quote_text(column),
                               format_count(row_count, "value")));
}

// The memory of `columns`, in parts that can be scanned in parallel.
std::vector<ConstMatrixView> list_value_blocks(std::span<const Column> columns) {
  constexpr std::size_t values_per_block = 1 << 16;
  std::vector<ConstMatrixView> blocks;
  for (std::size_t first = 0; first < columns.size();) {
    const NumericArray& numbers = columns[first].numbers;
    // The columns of a row-major array are read together.
    std::size_t width = 1;
    while (width < numbers.stride && first + width < columns.size() &&
           columns[first + width].numbers.data == numbers.data + width &&
           columns[first + width].numbers.stride == numbers.stride)
      ++width;
    const std::size_t block_rows = divide_round_up(values_per_block, width);
    for (std::size_t row = 0; row < numbers.count; row += block_rows)
      blocks.emplace_back(&numbers[row], std::min(block_rows, numbers.count - row), width, numbers.stride);
    first += width;
  }
  return blocks;
}

bool has_infinite_value(std::span<const Column> columns, const RunContext& run) {
  // Starting the threads takes longer than scanning fewer values.
  constexpr std::size_t min_parallel_values = 1 << 16;
  const std::vector<ConstMatrixView> blocks = list_value_blocks(columns);
  if (columns.size() * columns.front().size() < min_parallel_values)
    return std::ranges::any_of(blocks, contains_infinity);
  std::atomic<bool> has_infinity = false;
  run.run_without_gil([&] {
    parallel_for(blocks.size(), [&](std::size_t index) {
      if (contains_infinity(blocks[index])) has_infinity = true;
    });
  });
  return has_infinity;
}

void append_numeric_columns(Table& table, std::vector<Column> columns, const RunContext& run) {
  if (columns.empty()) return;
  const ParseContext parse_format = make_parse_context(run.options.reading);
  const bool has_infinity = run.scans_added_columns && has_infinite_value(columns, run);
  for (Column& column : columns) {
    require_row_count(table, column.size(), column.name);
    if (!parse_format.missing_numbers.empty()) {
      Buffer<double> values(column.size());
      for (std::size_t row = 0; row < values.size(); ++row)
        values[row] = parse_format.mask_missing_number(column.numbers[row]);
      column.numbers = NumericArray::from_buffer(std::move(values));
    }
    if (std::string type_error = has_infinity ? describe_infinite_value(table, column) : "";
        !type_error.empty()) {
      column = column.as_category();
      column.type_error = std::move(type_error);
    }
    table.columns.push_back(std::move(column));
  }
}

// The columns borrow the array's memory.
void add_numeric_columns(Table& table, const std::vector<std::string>& names, const StridedMatrix& matrix,
                         const RunContext& run) {
  const auto owner = std::make_shared<const StridedMatrix>(matrix);
  std::vector<Column> columns(names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    columns[index].name = names[index];
    columns[index].numbers = {matrix.data() + index * matrix.stride(1), matrix.shape(0),
                              static_cast<std::size_t>(matrix.stride(0)), owner};
  }
  append_numeric_columns(table, std::move(columns), run);
}

// The same for an array of each column.
void add_numeric_vectors(Table& table, const std::vector<std::string>& names,
                         std::vector<StridedVector> vectors, const RunContext& run) {
  const auto owner = std::make_shared<const std::vector<StridedVector>>(std::move(vectors));
  std::vector<Column> columns(names.size());
  for (std::size_t index = 0; index < names.size(); ++index) {
    const StridedVector& values = owner->at(index);
    columns[index].name = names[index];
    columns[index].numbers = {values.data(), values.size(), static_cast<std::size_t>(values.stride(0)),
                              owner};
  }
  append_numeric_columns(table, std::move(columns), run);
}

// Columns that a call does not read keep their names and positions. All their values are missing.
void add_unread_columns(Table& table, const std::vector<std::string>& names, std::size_t row_count) {
  for (const std::string& name : names) {
    require_row_count(table, row_count, name);
    table.columns.push_back({.name = name, .numbers = {.data = &missing, .count = row_count, .stride = 0}});
  }
}

// The arrays are those of SciPy's CSR format.
void add_sparse_column(Table& table, const std::string& name, const Vector<std::size_t>& row_starts,
                       const Vector<std::uint32_t>& column_indices, const Vector<double>& values,
                       std::size_t column_count) {
  Column column = Column::from_sparse_matrix(
      name, {column_count, to_vector(row_starts), to_vector(column_indices), to_vector(values)});
  require_row_count(table, column.size(), name);
  table.columns.push_back(std::move(column));
}

void add_date_column(Table& table, const std::string& name, const Vector<double>& days) {
  require_row_count(table, days.size(), name);
  table.columns.push_back(Column::from_numbers(name, {days.data(), days.size()}, ColumnKind::date));
}

// For the last column, whose days are in UTC. An empty `zone` has no IANA name.
void set_time_zone(Table& table, const std::string& zone, const Vector<std::int32_t>& utc_offsets) {
  require_row_count(table, utc_offsets.size(), zone);
  Column& column = table.columns.at(table.columns.size() - 1);
  column.format.time_zone = zone.empty() ? unnamed_time_zone : zone;
  column.utc_offsets = to_vector(utc_offsets);
}

void add_duration_column(Table& table, const std::string& name, const Vector<double>& seconds) {
  require_row_count(table, seconds.size(), name);
  table.columns.push_back(Column::from_numbers(name, {seconds.data(), seconds.size()}));
  table.columns.back().format.unit = clock_unit;
}

void mark_index_columns(Table& table, std::size_t first_column) {
  for (Column& column : table.columns | std::views::drop(first_column)) column.is_index = true;
}

// `settings` holds the (flag, value) pairs that affect how columns are parsed.
void declare_roles(RunContext& run, const std::vector<std::pair<std::string, std::string>>& settings) {
  Options options;
  for (const SettingGroup& group : get_setting_groups()) {
    for (const auto& [flag, value] : settings) {
      const auto setting = std::ranges::find(group.settings, flag, &Setting::name);
      if (setting != group.settings.end()) setting->apply_value(options, value);
    }
  }
  // A fitted model may already have asked for the text of its key columns.
  run.options.reading.roles.append_range(make_read_options(options).roles);
}

bool is_declared(const RunContext& run, std::string_view name) {
  const ColumnDeclaration declaration = find_declaration(name, run.options.reading);
  return declaration.role != Role::none || declaration.keeps_verbatim_text;
}

void copy_table_format(RunContext& run, const Table& table) {
  run.options.reading.training_format = std::make_shared<TableFormat>(describe_table_format(table));
}

DictionaryColumn make_coded_texts(const Vector<std::int32_t>& codes, const std::vector<std::string>& texts) {
  return {to_vector(codes), {texts.begin(), texts.end()}};
}

void add_categorical_column(Table& table, const std::string& name, const Vector<std::int32_t>& codes,
                            const std::vector<std::string>& levels) {
  require_row_count(table, codes.size(), name);
  fill_category(make_coded_texts(codes, levels), table.columns.emplace_back(Column{.name = name}),
                LevelOrder::as_given);
}

// Infers the column's type, as for an Arrow stream: text may contain numbers or dates.
void add_text_column(Table& table, const std::string& name, const Vector<std::int32_t>& codes,
                     const std::vector<std::string>& texts, bool holds_strings, const RunContext& run) {
  require_row_count(table, codes.size(), name);
  ParseContext parse_format = make_parse_context(run.options.reading);
  parse_format.keeps_categories_exact = true;
  parse_format.storage = holds_strings ? ValueStorage::string : ValueStorage::field;
  parse_format.declaration = find_declaration(name, run.options.reading);
  Column column{.name = name};
  run.run_without_gil(
      [&] { infer_column_type(make_coded_texts(codes, texts), parse_format, table, column); });
  table.columns.push_back(std::move(column));
}

// Returns a code for each row of bytes, and each code's first row. Equal rows nearly always share a code.
nb::tuple factorize_rows(const RowMajor<std::uint8_t>& row_bytes) {
  const auto* const first = reinterpret_cast<const char*>(row_bytes.data());
  const std::size_t width = row_bytes.shape(1);
  StringDictionary dictionary(row_bytes.shape(0));
  std::vector<std::int32_t> codes(row_bytes.shape(0));
  std::vector<Row> first_rows;
  for (std::size_t row = 0; row < codes.size(); ++row) {
    codes[row] = dictionary.intern_text({first + row * width, width});
    if (std::cmp_equal(codes[row], first_rows.size())) first_rows.push_back(row);
  }
  return nb::make_tuple(to_array(std::move(codes)), to_array(std::move(first_rows)));
}

void add_column_from_table(Table& table, const Table& other, const std::string& name) {
  require_row_count(table, other.get_row_count(), name);
  table.columns.push_back(other.columns.at(0));
  table.columns.back().name = name;
  table.columns.back().is_unnamed = false;
}

// Returns (values, None) for a numeric column, or (codes, levels) for a categorical one.
nb::tuple get_column_values(const Table& table, std::string_view reference) {
  const Column& column = table.get_column(reference);
  if (column.kind == ColumnKind::category) return nb::make_tuple(to_array(column.codes), column.levels);
  std::vector<double> values(column.size());
  for (std::size_t row = 0; row < values.size(); ++row) values[row] = column.numbers[row];
  return nb::make_tuple(to_array(std::move(values)), nb::none());
}

std::vector<std::string> get_column_names(const Table& table) {
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(), &Column::name);
  return names;
}

Table read_file(const nb::bytes& name, const RunContext& run) {
  const std::string path(name.c_str(), name.size());
  Table table;
  run.run_without_gil([&] { table = read_table(path, run.options.reading); });
  return table;
}

Table read_arrow(const nb::capsule& capsule, const std::string& name, const RunContext& run) {
  // read_arrow_stream releases the stream and marks it released, so the capsule's destructor skips it.
  auto* const stream = static_cast<ArrowArrayStream*>(capsule.data("arrow_array_stream"));
  Table table;
  run.run_without_gil([&] { table = read_arrow_stream(*stream, name, run.options.reading); });
  return table;
}

}  // namespace

void bind_tables(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def("__init__", [](Table* table, std::string name) { new (table) Table{.name = std::move(name)}; })
      .def_prop_ro("row_count", &Table::get_row_count)
      .def_prop_ro("names", get_column_names)
      .def("add_numeric_columns", add_numeric_columns)
      .def("add_numeric_vectors", add_numeric_vectors)
      .def("add_unread_columns", add_unread_columns)
      .def("add_sparse_matrix", add_sparse_column)
      .def("add_dates", add_date_column)
      .def("set_time_zone", set_time_zone)
      .def("add_durations", add_duration_column)
      .def("mark_index", mark_index_columns)
      .def("is_date_column",
           [](const Table& table, std::string_view name) {
             return table.get_column(name).kind == ColumnKind::date;
           })
      .def("is_string_column",
           [](const Table& table, std::string_view name) {
             return table.get_column(name).format.storage == ValueStorage::string;
           })
      .def("add_category", add_categorical_column)
      .def("add_texts", add_text_column)
      .def("add_table", add_column_from_table)
      .def("make_names_unique", [](Table& table) { make_names_unique(table.columns); })
      .def("get_column", get_column_values)
      .def_ro("read_summary", &Table::read_summary)
      .def("to_csv", to_csv);
  module.def("factorize_rows", factorize_rows);
  module.def("declare_roles", declare_roles);
  module.def("has_declared_role", is_declared);
  module.def("copy_parse_format", copy_table_format);
  module.def("read_file", read_file);
  module.def("read_arrow", read_arrow);
}

}  // namespace foldwise::python
