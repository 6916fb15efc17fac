// A table as it was read: named, typed columns, with no target or feature roles assigned.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "foldwise/types.h"

namespace foldwise {

// The storage type and text format of one column, as the reader inferred them.
enum class ValueStorage : std::uint8_t {
  // Typed values of an array or a data frame.
  binary,
  // Fields of delimited text, which have no type of their own.
  field,
  // A workbook's numbers and dates.
  sheet_value,
  // Text cells of a container that could have stored numbers.
  string,
};

// The unit of times of day and durations, whose values are seconds.
inline constexpr std::string_view clock_unit = "h:mm:ss";

// The time zone of timestamps that carry UTC offsets but name no zone.
inline constexpr std::string_view unnamed_time_zone = "offsets";

struct ParseFormat {
  ValueStorage storage = ValueStorage::binary;
  // The field separator of delimited text; otherwise 0.
  char separator = 0;
  // '.' or ',', or 0 if the numbers were not parsed from text.
  char decimal_mark = 0;
  bool has_thousands_marks = false;
  // As in 30.03.2012.
  bool has_dotted_dates = false;
  // Whether the values are labels that compare as text, so that "042" and "0042" differ.
  bool keeps_text = false;
  // "$", "%", "kg", clock_unit, or empty.
  std::string unit;
  // An IANA name, a fixed offset such as "+01:00", or unnamed_time_zone. Empty for wall-clock times.
  std::string time_zone;
  // The column's value in each skipped row under the header.
  std::vector<std::string> subheaders;
};

// A strided view of doubles in memory that `owner` keeps alive, so that a NumPy array needs no copy.
struct NumericArray {
  const double* data = nullptr;
  std::size_t count = 0;
  std::size_t stride = 1;
  std::shared_ptr<const void> owner;

  // Takes over any contiguous container of doubles.
  template <class Values>
  [[nodiscard]] static NumericArray from_buffer(Values values) {
    const auto owned = std::make_shared<const Values>(std::move(values));
    return {.data = owned->data(), .count = owned->size(), .owner = owned};
  }
  const double& operator[](std::size_t row) const { return data[row * stride]; }
};

// Compressed sparse rows. Row i has the entries from row_starts[i] up to row_starts[i + 1], in ascending
// order of their column index. Every value is finite.
struct SparseMatrix {
  std::size_t column_count = 0;
  std::vector<std::size_t> row_starts = {0};
  std::vector<std::uint32_t> column_indices;
  std::vector<double> values;

  [[nodiscard]] std::size_t get_row_count() const { return row_starts.size() - 1; }
};

enum class ColumnKind { number, date, category };

inline constexpr std::int32_t missing_code = -1;

struct Column {
  // Unique in its table. A column without a name is called "column 3", counting from 1.
  std::string name;
  bool is_unnamed = false;
  ColumnKind kind = ColumnKind::number;
  // Numeric values, or dates as days since 1970-01-01 (with a fraction for the time of day). NaN is missing.
  NumericArray numbers;
  // For ambiguous dates such as 03/04/05: the field order used to parse them, such as "dmy".
  std::string date_order;
  // For categorical columns (any other text): indices into `levels`, or missing_code. Levels are sorted.
  std::vector<std::int32_t> codes;
  std::vector<std::string> levels;
  // A deferred error message, if type inference failed (a word among numbers, ambiguous dates). The column is
  // then categorical, and a run that uses it without --categorical fails with this message.
  std::string type_error;
  ParseFormat format;
  // For dates with a time zone, whose `numbers` are in UTC: each row's offset in seconds. Empty means all
  // zero.
  std::vector<std::int32_t> utc_offsets;
  // For labels that parse as numbers or dates, such as "1.50": a categorical column of their source text.
  std::shared_ptr<const Column> source_text;
  // From a data frame's index. It can decide the splits, but is a feature only if it is named as one.
  bool is_index = false;
  // Each field as it was written, if the reader was asked to keep that. Its levels are in no order.
  std::shared_ptr<const Column> verbatim_text;
  // Set if the column stands for all the columns of a sparse matrix. Its `numbers` are then zeros.
  std::shared_ptr<const SparseMatrix> sparse_values;

  // Throws InputError if `matrix` is malformed.
  [[nodiscard]] static Column from_sparse_matrix(std::string name, SparseMatrix matrix);
  [[nodiscard]] static Column from_numbers(std::string name, std::span<const double> values,
                                           ColumnKind kind = ColumnKind::number);
  // An empty text is a missing value.
  [[nodiscard]] static Column from_texts(std::string name, std::span<const std::string> texts);

  [[nodiscard]] std::size_t size() const {
    return kind == ColumnKind::category ? codes.size() : numbers.count;
  }
  [[nodiscard]] bool is_missing(std::size_t row) const;
  // The value as users would write it; empty if missing.
  [[nodiscard]] std::string format_field(std::size_t row) const;
  // The same values as a category. Levels that were numbers or dates are in numeric order.
  [[nodiscard]] Column as_category() const;
  [[nodiscard]] std::int32_t get_utc_offset(std::size_t row) const {
    return utc_offsets.empty() ? 0 : utc_offsets[row];
  }
  // `numbers` as the clock in the column's own time zone shows them.
  [[nodiscard]] NumericArray get_local_times() const;
};

struct Table {
  // The name in messages: the file's name as the user gave it.
  std::string name = "the table";
  std::vector<Column> columns;
  // How the file was read, in a line or two. Empty for a table that came from memory.
  std::string read_summary;
  // The line of the file on which each row starts. Empty for a table that came from memory.
  std::vector<std::uint32_t> lines;
  // For each skipped record that had only empty values, the number of rows before it.
  std::vector<Row> empty_records;
  // A sentence that names the flag to use, if the first row may have been mistaken for a header or for data.
  std::string header_hint;

  [[nodiscard]] std::size_t get_row_count() const { return columns.empty() ? 0 : columns.front().size(); }
  // By name; else by a name that differs only in letter case; else by position, counting from 1.
  [[nodiscard]] std::optional<std::size_t> find_column(std::string_view reference) const;
  // The same, or an InputError that suggests the nearest name.
  [[nodiscard]] std::size_t get_column_index(std::string_view reference) const;
  [[nodiscard]] const Column& get_column(std::string_view reference) const {
    return columns[get_column_index(reference)];
  }
  // "heart.csv, line 12", or "the table, row 11".
  [[nodiscard]] std::string format_source_location(std::size_t row) const;
};

// The index of `row` among the file's records, given Table::empty_records.
[[nodiscard]] std::size_t get_record_index(Rows empty_records, std::size_t row);

struct TableFormat;

// What a study will use a column for. Of two roles for one column, the later in this list holds.
enum class Role {
  none,
  // A target whose task is open. Text cells and zero-padded codes with few levels are classes.
  target,
  // The target of a named classifier.
  classifier_target,
  // The target of a declared classification.
  label,
  // A category, group, fold or series: every distinct text is a level, "NA" included.
  text,
  // A time, a weight or the target of a regression: "007" is 7.
  value,
};

struct ColumnRole {
  // As Table::find_column takes it, or several with commas between.
  std::string reference;
  Role role = Role::none;
  // Whether the reader sets Column::verbatim_text, for a column that is copied into outputs.
  bool keeps_verbatim_text = false;
};

// An unset option is inferred from the file.
struct ReadOptions {
  // Any name that iconv knows.
  std::string encoding = "UTF-8";
  // A workbook's sheet: a name, or a 1-based index.
  std::string sheet;
  std::optional<char> separator;
  // The decimal mark: '.' or ','.
  std::optional<char> decimal;
  std::optional<bool> header;
  // The field order of dates such as 03/04/05: "dmy", "mdy" or "ymd".
  std::string date_order;
  // Additional missing-value tokens.
  std::vector<std::string> missing;
  std::vector<ColumnRole> roles;
  // The format of a model's training table.
  std::shared_ptr<const TableFormat> training_format;
  // Whether a record of only empty fields is a row. Otherwise it is listed in Table::empty_records.
  bool keeps_empty_records = false;
  // Whether a file's date columns get Column::verbatim_text, as any of them may become the plan's time.
  bool keeps_date_text = false;
};

// Delimited text, a workbook or Parquet, told apart by their contents, and perhaps gzipped.
// `path` "-" is standard input. Throws InputError.
[[nodiscard]] Table read_table(const std::string& path, const ReadOptions& options = {});

// The same for a file that is already in memory. `name` is its name in messages.
[[nodiscard]] Table parse_table(std::string_view contents, const std::string& name,
                                const ReadOptions& options = {});

}  // namespace foldwise
