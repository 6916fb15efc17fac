#include "io/arrow_stream.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "core/parallel.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/arrow_values.h"
#include "io/levels.h"
#include "io/limits.h"
#include "io/numbers.h"
#include "io/read_summary.h"
#include "io/time_zones.h"
#include "io/type_inference.h"

namespace foldwise {
namespace {

// RAII owner of a C interface structure.
template <class Structure>
struct ArrowHandle {
  Structure value = {};

  ArrowHandle() = default;
  ArrowHandle(const ArrowHandle&) = delete;
  ArrowHandle& operator=(const ArrowHandle&) = delete;
  ~ArrowHandle() {
    if (value.release != nullptr) value.release(&value);
  }
};

using Batches = std::deque<ArrowHandle<ArrowArray>>;

// One column, in a slice for each batch.
struct ChunkedColumn {
  const ArrowSchema* schema = nullptr;
  std::vector<ArrowSlice> slices;

  [[nodiscard]] std::string_view get_format() const { return schema->format; }
  [[nodiscard]] std::size_t get_row_count() const {
    std::size_t count = 0;
    for (const ArrowSlice& slice : slices) count += slice.count;
    return count;
  }
};

Buffer<double> copy_values(const ChunkedColumn& source) {
  Buffer<double> values(source.get_row_count());
  double* next = values.data();
  for (const ArrowSlice& slice : source.slices) {
    read_arrow_values(source.get_format(), slice, next);
    next += slice.count;
  }
  return values;
}

NumericArray share_or_copy_values(const ChunkedColumn& source,
                                  const std::shared_ptr<const Batches>& batches) {
  if (source.get_format() == "g" && source.slices.size() == 1 && !source.slices.front().may_have_nulls()) {
    const ArrowSlice& slice = source.slices.front();
    const void* const buffer = slice.array->buffers[1];
    if (reinterpret_cast<std::uintptr_t>(buffer) % alignof(double) == 0) {
      return {
          .data = static_cast<const double*>(buffer) + slice.offset, .count = slice.count, .owner = batches};
    }
  }
  return NumericArray::from_buffer(copy_values(source));
}

DictionaryColumn dictionary_encode(const ChunkedColumn& source,
                                   FunctionRef<std::string_view(const ArrowSlice&, std::size_t)> get_text) {
  StringDictionary dictionary(source.get_row_count());
  std::vector<std::int32_t> codes;
  codes.reserve(source.get_row_count());
  for (const ArrowSlice& slice : source.slices) {
    for (std::size_t index = 0; index < slice.count; ++index) {
      codes.push_back(slice.is_null(index) ? missing_code : dictionary.intern_text(get_text(slice, index)));
    }
  }
  return {.codes = std::move(codes), .texts = std::move(dictionary).take_texts()};
}

DictionaryColumn dictionary_encode(const ChunkedColumn& source) {
  const std::string_view format = source.get_format();
  return dictionary_encode(source, [&](const ArrowSlice& slice, std::size_t index) {
    return get_arrow_text(format, slice, index);
  });
}

class ColumnReader {
 public:
  ColumnReader(const Table& table, ParseContext parse_context, ColumnDeclaration declaration,
               std::shared_ptr<const Batches> batches)
      : table_(table), parse_context_(std::move(parse_context)), batches_(std::move(batches)) {
    parse_context_.keeps_categories_exact = true;
    parse_context_.storage = ValueStorage::binary;
    parse_context_.declaration = declaration;
  }

  // Returns a note on the column's format.
  std::string read_column(const ChunkedColumn& source, Column& column) const {
    const std::optional<ColumnKind> kind = get_arrow_column_kind(source.get_format());
    if (source.schema->dictionary != nullptr) {
      read_dictionary(source, column);
    } else if (!kind) {
      column.kind = ColumnKind::category;
      column.codes.assign(source.get_row_count(), missing_code);
      column.type_error = fmt::format(
          "{0}: column {1} holds neither numbers, dates nor text (its Arrow format is {2}). "
          "Leave it out with --drop {1}.",
          table_.name, quote_text(column.name), quote_text(source.get_format()));
    } else if (kind == ColumnKind::category) {
      ParseContext parse_context = parse_context_;
      parse_context.storage = ValueStorage::string;
      return infer_column_type(dictionary_encode(source), parse_context, table_, column);
    } else {
      column.kind = *kind;
      read_values(source, column);
    }
    return {};
  }

 private:
  void read_values(const ChunkedColumn& source, Column& column) const {
    column.numbers = share_or_copy_values(source, batches_);
    if (source.get_format() == "b") {
      column = column.as_category();
      for (std::string& level : column.levels) level = level == "0" ? "False" : "True";
      return;
    }
    if (column.kind == ColumnKind::number && !parse_context_.missing_numbers.empty()) {
      Buffer<double> numbers(column.numbers.data, column.numbers.data + column.numbers.count);
      for (double& number : numbers) number = parse_context_.mask_missing_number(number);
      column.numbers = NumericArray::from_buffer(std::move(numbers));
    }
    const std::string_view format = source.get_format();
    if (format.starts_with("tt") || format.starts_with("tD")) column.format.unit = clock_unit;
    // "tsu:Europe/Berlin".
    if (format.starts_with("ts") && format.size() > 4) {
      column.format.time_zone = format.substr(4);
      if (is_known_time_zone(column.format.time_zone)) {
        column.utc_offsets = compute_utc_offsets(column.format.time_zone, column.numbers, TimeBase::utc);
      } else {
        column = column.as_category();
        column.type_error =
            fmt::format("{}: column {} has the unknown time zone {}. Convert it to another zone.",
                        table_.name, quote_text(column.name), quote_text(format.substr(4)));
        return;
      }
    }
    const std::span values(column.numbers.data, column.numbers.count);
    const Role role = parse_context_.declaration.role;
    const bool is_decimal_label = format.starts_with("d:") && (role == Role::text || role == Role::label);
    const auto is_inexact = [](double value) { return std::abs(value) >= max_exact_integer; };
    if (!is_decimal_label && std::ranges::none_of(values, is_inexact)) return;
    const auto infinite = std::ranges::find_if(values, [](double value) { return std::isinf(value); });
    if (infinite != values.end()) {
      std::string type_error = format_value_error(
          table_, column, infinite - values.begin(), "is not a finite number",
          fmt::format("Correct it, make it missing, or use --drop {}.", quote_text(column.name)));
      column = column.as_category();
      column.type_error = std::move(type_error);
    } else if (format == "l" || format == "L" || format.starts_with("d:")) {
      // Distinct identifiers may collide as doubles. Type inference on their digits detects that.
      std::deque<std::string> digits;
      const auto format_digits = [&](const ArrowSlice& slice, std::size_t index) -> std::string_view {
        return digits.emplace_back(format_arrow_digits(source.get_format(), slice, index));
      };
      column.numbers = {};
      ParseContext parse_context = parse_context_;
      parse_context.required_decimal = '.';
      infer_column_type(dictionary_encode(source, format_digits), parse_context, table_, column);
      column.format.decimal_mark = 0;
      column.format.keeps_text = column.kind == ColumnKind::category || column.source_text;
    }
  }

  // Each batch may have its own dictionary. They are concatenated into one column, which the rows index.
  void read_dictionary(const ChunkedColumn& source, Column& column) const {
    ChunkedColumn entries{.schema = source.schema->dictionary};
    for (const ArrowSlice& slice : source.slices) {
      entries.slices.push_back(ArrowSlice::from_array(*slice.array->dictionary));
    }
    Column entry{.name = column.name};
    if (get_arrow_column_kind(entries.get_format()) == ColumnKind::category) {
      fill_category(dictionary_encode(entries), entry);
    } else {
      read_column(entries, entry);
      entry = entry.as_category();
    }

    const Buffer<double> positions = copy_values(source);
    std::vector<std::int32_t> codes;
    codes.reserve(positions.size());
    std::span<const std::int32_t> entry_codes = entry.codes;
    for (std::size_t batch = 0; batch < source.slices.size(); ++batch) {
      const std::size_t entry_count = entries.slices[batch].count;
      for (const double position : std::span(positions).subspan(codes.size(), source.slices[batch].count)) {
        codes.push_back(position >= 0 && position < entry_count
                            ? entry_codes[static_cast<std::size_t>(position)]
                            : missing_code);
      }
      entry_codes = entry_codes.subspan(entry_count);
    }
    fill_category({.codes = std::move(codes), .texts = {entry.levels.begin(), entry.levels.end()}}, column,
                  LevelOrder::as_given);
    if (!get_arrow_column_kind(entries.get_format())) column.type_error = std::move(entry.type_error);
  }

  const Table& table_;
  ParseContext parse_context_;
  std::shared_ptr<const Batches> batches_;
};

// A stream of structs is a table. Any other stream, such as a Series, is a single column.
std::vector<ChunkedColumn> split_into_columns(const ArrowSchema& schema, const Batches& batches,
                                              const std::string& name) {
  const bool is_table = std::string_view(schema.format) == "+s";
  std::vector<ChunkedColumn> sources(is_table ? schema.n_children : 1);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    sources[index].schema = is_table ? schema.children[index] : &schema;
  }
  for (const ArrowHandle<ArrowArray>& batch : batches) {
    const ArrowSlice rows = ArrowSlice::from_array(batch.value);
    if (rows.count == 0) continue;
    if (is_table && rows.may_have_nulls() && batch.value.null_count > 0) {
      throw InputError(fmt::format("{} has rows that are null as a whole. Remove them.", name));
    }
    for (std::size_t index = 0; index < sources.size(); ++index) {
      ArrowSlice slice = rows;
      if (is_table) {
        slice.array = batch.value.children[index];
        slice.offset += slice.array->offset;
      }
      sources[index].slices.push_back(slice);
    }
  }
  return sources;
}

}  // namespace

Table read_arrow_stream(ArrowArrayStream& stream, const std::string& name, const ReadOptions& options,
                        std::string_view file_format) {
  ArrowHandle<ArrowArrayStream> producer;
  std::swap(producer.value, stream);
  if (producer.value.release == nullptr)
    throw InputError(fmt::format("{} is a stream that was already read.", name));
  const auto check_status = [&](int status) {
    if (status == 0) return;
    const char* const cause = producer.value.get_last_error(&producer.value);
    throw InputError(
        fmt::format("cannot read {}: {}", name, cause != nullptr ? cause : "its stream failed."));
  };
  ArrowHandle<ArrowSchema> schema;
  check_status(producer.value.get_schema(&producer.value, &schema.value));
  const auto batches = std::make_shared<Batches>();
  std::size_t row_count = 0;
  while (true) {
    ArrowArray& batch = batches->emplace_back().value;
    check_status(producer.value.get_next(&producer.value, &batch));
    if (batch.release == nullptr) break;
    row_count += batch.length;
    check_table_size(name, row_count, schema.value.n_children);
  }
  batches->pop_back();

  const std::vector<ChunkedColumn> sources = split_into_columns(schema.value, *batches, name);
  Table table{.name = name};
  for (const ChunkedColumn& source : sources) {
    const std::string_view schema_name = source.schema->name != nullptr ? source.schema->name : "";
    // What pandas calls an index that has no name.
    table.columns.push_back(
        {.name = std::string(schema_name.starts_with("__index_level_") ? "" : schema_name)});
  }
  make_names_unique(table.columns);
  const bool is_single_column = std::string_view(schema.value.format) != "+s";
  if (is_single_column && table.columns.front().is_unnamed) table.columns.front().name = name;
  const std::vector<ColumnDeclaration> declarations =
      is_single_column ? std::vector{find_declaration(name, options)} : resolve_declarations(table, options);
  const ParseContext parse_context = make_parse_context(options);
  std::vector<std::string> notes(sources.size());
  parallel_for(sources.size(), [&](std::size_t index) {
    notes[index] = ColumnReader(table, parse_context, declarations[index], batches)
                       .read_column(sources[index], table.columns[index]);
  });
  if (!file_format.empty()) table.read_summary = format_read_summary(table, file_format, {}, notes);
  return table;
}

}  // namespace foldwise
