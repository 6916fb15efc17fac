#include "io/column_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <numeric>
#include <utility>

#include "core/parallel.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "io/chunks.h"
#include "io/decimal_fields.h"
#include "io/field_text.h"
#include "io/limits.h"
#include "io/scanner.h"

namespace foldwise {
namespace {

// Parse state of a numeric or date column. Chunks update it concurrently, in any order.
class ColumnParseState {
 public:
  void record_mismatch() { set_flag(has_mismatch_); }
  [[nodiscard]] bool has_mismatch() const { return has_mismatch_; }

  // Records a `date` with an ambiguous field order. `assumed` is an order in which it is known to be valid.
  void record_ambiguous_date(const ParsedDate& date, std::optional<DateOrder> assumed) {
    set_flag(has_ambiguous_date_);
    if (date.is_dotted) set_flag(has_dotted_date_);
    for (const DateOrder order : date_orders) {
      std::atomic<bool>& is_refuted = is_refuted_[static_cast<std::size_t>(order)];
      if (order != assumed && !is_refuted && !date.to_days(order)) is_refuted = true;
    }
  }
  [[nodiscard]] bool has_ambiguous_date() const { return has_ambiguous_date_; }
  [[nodiscard]] bool has_dotted_date() const { return has_dotted_date_; }
  // The only order that is valid for every date. If `user_order` is set, no other is considered.
  [[nodiscard]] std::optional<DateOrder> resolve_date_order(std::optional<DateOrder> user_order) const {
    std::vector<DateOrder> valid_orders;
    for (const DateOrder order : date_orders) {
      if (!is_refuted_[static_cast<std::size_t>(order)] && order == user_order.value_or(order))
        valid_orders.push_back(order);
    }
    return valid_orders.size() == 1 ? std::optional(valid_orders.front()) : std::nullopt;
  }

 private:
  // An unconditional write would cause cache-line contention between threads.
  static void set_flag(std::atomic<bool>& flag) {
    if (!flag) flag = true;
  }

  std::atomic<bool> has_mismatch_ = false;
  std::atomic<bool> has_ambiguous_date_ = false;
  std::atomic<bool> has_dotted_date_ = false;
  std::array<std::atomic<bool>, date_orders.size()> is_refuted_ = {};
};

// The syntax of a column that is parsed during the scan. Any other field causes a rescan as text.
enum class FieldSyntax : std::uint8_t {
  number,
  // Numbers that are mostly integers, and so may turn out to be zero-padded codes.
  integer,
  // Canonical integers and empty fields.
  label,
  date,
};

// Output buffers of a column for one pass. If `numbers` and `codes` are both null, its fields are skipped.
struct ColumnOutput {
  double* numbers = nullptr;
  std::size_t stride = 0;
  std::int32_t* codes = nullptr;
  // Index among the pass's text columns.
  std::uint32_t text_index = 0;
  FieldSyntax syntax = FieldSyntax::number;
  char decimal_mark = '.';

  [[nodiscard]] double& get_number(std::size_t row) const { return numbers[row * stride]; }
};

constexpr ColumnOutput null_output;

// Consumes the next field only if it is a plain number in `output.syntax`.
bool scan_number(FieldScanner& scanner, const ColumnOutput& output, double& value) {
  if (output.syntax != FieldSyntax::number) {
    if (output.syntax == FieldSyntax::date) return false;
    if (scanner.read_integer(value)) return true;
    if (output.syntax == FieldSyntax::label || scanner.has_leading_zero()) return false;
  }
  return scanner.read_number(output.decimal_mark, value);
}

// The DecimalForms that scan_number would not parse as parse_decimal_fields does with `decimal_mark`.
std::uint8_t get_excluded_forms(const ColumnOutput& output, char decimal_mark) {
  if (output.syntax == FieldSyntax::date) return DecimalForms::any;
  if (output.syntax == FieldSyntax::label)
    return DecimalForms::zero_padded | DecimalForms::with_decimal_mark | DecimalForms::signed_or_long;
  return (output.syntax == FieldSyntax::integer ? DecimalForms::zero_padded : 0) |
         (output.decimal_mark != decimal_mark ? DecimalForms::with_decimal_mark : 0);
}

// One pass over the text. Plain rows are parsed in batches that fit the L1 cache.
struct ParsePass {
  std::span<const ColumnOutput> outputs;
  // Their numbers form one row-major block.
  std::span<const std::size_t> number_columns;
  std::span<const std::size_t> text_columns;
  std::size_t max_batch_rows;
  char decimal_mark = '.';
  // For each numeric field of a batch.
  std::vector<std::uint8_t> excluded_forms;

  ParsePass(std::span<const ColumnOutput> all, std::span<const std::size_t> numeric,
            std::span<const std::size_t> textual)
      : outputs(all),
        number_columns(numeric),
        text_columns(textual),
        max_batch_rows(divide_round_up(1024, outputs.size())) {
    const auto has_commas = [&](std::size_t column) { return outputs[column].decimal_mark == ','; };
    if (2 * std::ranges::count_if(number_columns, has_commas) > std::ssize(number_columns))
      decimal_mark = ',';
    for (std::size_t row = 0; row < max_batch_rows; ++row) {
      for (const std::size_t column : number_columns)
        excluded_forms.push_back(get_excluded_forms(outputs[column], decimal_mark));
    }
  }
};

// Scratch space for a batch of plain rows.
struct RowBatch {
  // Reads the single fields that parse_decimal_fields rejects.
  FieldScanner scanner;
  FieldRanges fields;
  std::vector<std::uint32_t> rejected;
};

// Moves the fields of `pass.number_columns` to the front of `fields`.
void select_numeric_fields(const ParsePass& pass, std::size_t row_count, FieldRanges& fields) {
  if (pass.number_columns.size() == pass.outputs.size()) return;
  std::size_t count = 0;
  for (std::size_t first = 0; first < row_count * pass.outputs.size(); first += pass.outputs.size()) {
    for (const std::size_t column : pass.number_columns) {
      fields.begins[count] = fields.begins[first + column];
      fields.ends[count++] = fields.ends[first + column];
    }
  }
}

struct ChunkResult {
  // For each text column, the texts that this chunk's codes index.
  std::vector<Buffer<std::string_view>> texts;
  std::forward_list<std::string> unescaped_fields;
  std::vector<EmptyRecord> empty_records;
  std::string error_message;
};

class ColumnParser {
 public:
  ColumnParser(const Bytes& text, const FileLayout& layout, const std::string& name,
               const ParseContext& parse_context)
      : text_(text),
        layout_(layout),
        name_(name),
        parse_context_(parse_context),
        chunks_(split_into_chunks(text.view, layout)),
        row_count_(chunks_.back().first_row + chunks_.back().row_count),
        parse_states_(get_column_count()),
        date_orders_(get_column_count(), parse_context.date_order.value_or(layout.likely_date_order)) {}

  ParsedColumns parse_columns() && {
    check_table_size(name_, chunks_.back().first_line + chunks_.back().line_count - 1, get_column_count());
    parsed_.lines.resize(row_count_);
    parsed_.columns.resize(get_column_count());
    // Every field takes at least a byte. With more fields than bytes, find the ragged row before allocating.
    if (row_count_ * get_column_count() > text_.view.size() + 1) read_columns({}, {});

    std::vector<std::size_t> number_columns;
    std::vector<std::size_t> text_columns;
    for (std::size_t column = 0; column < get_column_count(); ++column) {
      (layout_.likely_kinds[column] == ColumnKind::category ? text_columns : number_columns)
          .push_back(column);
    }
    read_columns(number_columns, text_columns);
    reparse_mismatched_columns(number_columns);
    return std::move(parsed_);
  }

 private:
  [[nodiscard]] std::size_t get_column_count() const { return layout_.names.size(); }

  [[nodiscard]] FieldSyntax choose_syntax(std::size_t column) const {
    if (layout_.likely_kinds[column] == ColumnKind::date) return FieldSyntax::date;
    if (layout_.declarations[column].has_label_role()) return FieldSyntax::label;
    return layout_.likely_has_only_digits[column] ? FieldSyntax::integer : FieldSyntax::number;
  }

  // The decimal mark for numbers that are parsed during the scan.
  [[nodiscard]] char choose_decimal_mark(std::size_t column) const {
    // In a semicolon-separated file, 1.234 may mean 1234: only the whole column can disambiguate it.
    const char file_mark =
        layout_.decimal.value_or(layout_.separator == ';' ? FieldScanner::no_decimal_mark : '.');
    return layout_.make_column_context(parse_context_, column).get_expected_decimal().value_or(file_mark);
  }

  void reparse_mismatched_columns(std::span<const std::size_t> number_columns) {
    std::vector<std::size_t> reordered_columns;
    std::vector<std::size_t> mismatched_columns;
    for (const std::size_t column : number_columns) {
      const ColumnParseState& state = parse_states_[column];
      if (!state.has_mismatch() && !state.has_ambiguous_date()) continue;
      const std::optional<DateOrder> order = state.resolve_date_order(
          parse_context_.date_order
              ? parse_context_.date_order
              : get_expected_order(layout_.declarations[column], state.has_dotted_date()));
      if (state.has_mismatch() || !order) {
        mismatched_columns.push_back(column);
        continue;
      }
      if (std::exchange(date_orders_[column], *order) != *order) reordered_columns.push_back(column);
      auto& values = std::get<NumericColumn>(parsed_.columns[column]);
      values.date_order = order;
      values.format.has_dotted_dates = state.has_dotted_date();
    }
    if (!reordered_columns.empty() || !mismatched_columns.empty())
      read_columns(reordered_columns, mismatched_columns);
  }

  void read_columns(std::span<const std::size_t> number_columns, std::span<const std::size_t> text_columns) {
    check_read_memory(name_, static_cast<double>(row_count_) * (sizeof(double) * number_columns.size() +
                                                                sizeof(std::int32_t) * text_columns.size()));
    std::vector<ColumnOutput> outputs(get_column_count());
    // Numbers are stored row-major, as learners read them, so that adjacent features need no second copy.
    const std::size_t stride = number_columns.size();
    const auto block = std::make_shared<Buffer<double>>(std::max(row_count_, 1UZ) * stride);
    for (std::size_t index = 0; index < number_columns.size(); ++index) {
      const std::size_t column = number_columns[index];
      double* const numbers = block->data() + index;
      auto& values = std::get<NumericColumn>(parsed_.columns[column]);
      values.kind = layout_.likely_kinds[column];
      values.numbers = {.data = numbers, .count = row_count_, .stride = stride, .owner = block};
      const ColumnDeclaration& declaration = layout_.declarations[column];
      values.format.keeps_text = declaration.role == Role::label || declaration.role == Role::text;
      const char mark = choose_decimal_mark(column);
      if (values.kind == ColumnKind::number && mark != FieldScanner::no_decimal_mark)
        values.format.decimal_mark = mark;
      if (layout_.likely_has_utc_offsets[column]) {
        values.format.time_zone = unnamed_time_zone;
        values.utc_offsets.resize(row_count_);
      }
      outputs[column] = {
          .numbers = numbers, .stride = stride, .syntax = choose_syntax(column), .decimal_mark = mark};
    }
    parallel_for(text_columns.size(), [&](std::size_t index) {
      DictionaryColumn& column = parsed_.columns[text_columns[index]].emplace<DictionaryColumn>();
      column.codes.assign(row_count_, missing_code);
      outputs[text_columns[index]] = {.codes = column.codes.data(),
                                      .text_index = static_cast<std::uint32_t>(index)};
    });

    std::vector<ChunkResult> results(chunks_.size());
    const ParsePass pass(outputs, number_columns, text_columns);
    parallel_for(chunks_.size(),
                 [&](std::size_t index) { results[index] = read_chunk(chunks_[index], pass); });
    parsed_.empty_records.clear();
    for (ChunkResult& result : results) {
      if (!result.error_message.empty()) throw InputError(result.error_message);
      parsed_.empty_records.append_range(result.empty_records);
      parsed_.unescaped_fields.splice_after(parsed_.unescaped_fields.before_begin(), result.unescaped_fields);
    }
    parallel_for(text_columns.size(), [&](std::size_t index) {
      merge_dictionaries(results, index, std::get<DictionaryColumn>(parsed_.columns[text_columns[index]]));
    });
  }

  ChunkResult read_chunk(const Chunk& chunk, const ParsePass& pass) {
    FieldScanner scanner(text_.view, chunk.begin, layout_.separator);
    RowBatch batch{.scanner = scanner};
    std::vector<StringDictionary> dictionaries(pass.text_columns.size(), StringDictionary(chunk.row_count));
    std::vector<EmptyRecord> empty_records;
    for (std::size_t row = chunk.first_row; scanner.get_offset() < chunk.end;) {
      const std::size_t offset = scanner.get_offset();
      const auto line = static_cast<std::uint32_t>(chunk.first_line + scanner.get_line_count());
      if (scanner.skip_blank_row()) {
        const std::string_view record = text_.view.substr(offset, scanner.get_offset() - offset);
        const bool is_blank_line =
            !record.contains('"') && (layout_.separator == ' ' || !record.contains(layout_.separator));
        if (!is_blank_line || get_column_count() == 1)
          empty_records.push_back({static_cast<Row>(row), line, is_blank_line});
        continue;
      }
      const std::size_t remaining_rows = chunk.first_row + chunk.row_count - row;
      if (remaining_rows == 0) break;
      const RowRun run = split_plain_rows(text_.view, layout_.separator, offset, get_column_count(),
                                          std::min(remaining_rows, pass.max_batch_rows), batch.fields);
      if (run.row_count > 0) {
        std::iota(&parsed_.lines[row], &parsed_.lines[row] + run.row_count, line);
        read_text_fields(pass, row, run.row_count, batch, dictionaries);
        if (!pass.number_columns.empty()) read_numeric_fields(pass, row, run.row_count, batch);
        scanner.move_to(run.end, run.row_count);
        row += run.row_count;
        continue;
      }
      parsed_.lines[row] = line;
      const std::string error_message = read_row(scanner, row, pass.outputs, dictionaries);
      if (!error_message.empty())
        return {.error_message = fmt::format("{}, line {}: {}", name_, parsed_.lines[row], error_message)};
      ++row;
    }
    text_.release_pages(text_.view.substr(chunk.begin, chunk.end - chunk.begin));
    ChunkResult result{.unescaped_fields = scanner.take_unescaped_fields(),
                       .empty_records = std::move(empty_records)};
    for (StringDictionary& dictionary : dictionaries)
      result.texts.push_back(std::move(dictionary).take_texts());
    return result;
  }

  static void read_text_fields(const ParsePass& pass, std::size_t first_row, std::size_t row_count,
                               const RowBatch& batch, std::span<StringDictionary> dictionaries) {
    for (const std::size_t column : pass.text_columns) {
      const ColumnOutput& output = pass.outputs[column];
      for (std::size_t row = 0; row < row_count; ++row) {
        output.codes[first_row + row] = dictionaries[output.text_index].intern_text(
            batch.scanner.strip_field(batch.fields.get_field(row * pass.outputs.size() + column)));
      }
    }
  }

  // Overwrites the other columns' ranges in `batch.fields`.
  void read_numeric_fields(const ParsePass& pass, std::size_t first_row, std::size_t row_count,
                           RowBatch& batch) {
    const auto width = static_cast<std::uint32_t>(pass.number_columns.size());
    const std::span values(&pass.outputs[pass.number_columns[0]].get_number(first_row), row_count * width);
    select_numeric_fields(pass, row_count, batch.fields);
    parse_decimal_fields(batch.fields, pass.excluded_forms, pass.decimal_mark, values, batch.rejected);
    if (!parse_context_.missing_numbers.empty()) {
      for (double& value : values) value = parse_context_.mask_missing_number(value);
    }
    for (const std::uint32_t index : batch.rejected) {
      const std::size_t column = pass.number_columns[index % width];
      const ColumnOutput& output = pass.outputs[column];
      const std::string_view field = batch.fields.get_field(index);
      batch.scanner.move_to(field.data() - text_.view.data());
      values[index] = scan_number(batch.scanner, output, values[index])
                          ? parse_context_.mask_missing_number(values[index])
                          : parse_field(batch.scanner.strip_field(field), first_row + index / width, column,
                                        output.syntax);
    }
  }

  // Returns the row's error message, or an empty string.
  std::string read_row(FieldScanner& scanner, std::size_t row, std::span<const ColumnOutput> outputs,
                       std::span<StringDictionary> dictionaries) {
    std::size_t field_count = 0;
    bool has_extra_fields = false;
    do {
      const std::size_t column = field_count++;
      const ColumnOutput& output = column < outputs.size() ? outputs[column] : null_output;
      if (output.numbers != nullptr && scan_number(scanner, output, output.get_number(row))) {
        output.get_number(row) = parse_context_.mask_missing_number(output.get_number(row));
        continue;
      }
      const std::string_view field = scanner.read_field();
      if (field.size() > max_field_bytes) return format_long_field_error();
      if (output.codes != nullptr) {
        output.codes[row] = dictionaries[output.text_index].intern_text(field);
      } else if (output.numbers != nullptr) {
        output.get_number(row) = parse_field(field, row, column, output.syntax);
      } else if (column >= outputs.size() && !field.empty()) {
        has_extra_fields = true;
      }
    } while (!scanner.has_row_ended());

    if (scanner.has_unclosed_quote()) return "a quote opens a cell and is never closed. Close or remove it.";
    if (has_extra_fields || field_count < layout_.min_field_count)
      return format_ragged_row_error(field_count);
    for (const ColumnOutput& absent : outputs.subspan(std::min(field_count, outputs.size()))) {
      if (absent.numbers != nullptr) absent.get_number(row) = missing;
    }
    return {};
  }

  // Parses a `field` that is not a plain number. Returns NaN if it is missing or its column must be
  // rescanned.
  double parse_field(std::string_view field, std::size_t row, std::size_t column, FieldSyntax syntax) {
    ColumnParseState& state = parse_states_[column];
    if (syntax == FieldSyntax::label && !field.empty()) state.record_mismatch();
    if (state.has_mismatch() || is_missing_token(field, parse_context_.missing)) return missing;
    const std::optional<ParsedDate> date =
        syntax == FieldSyntax::date ? parse_date_fields(field) : std::nullopt;
    const DateOrder order = date_orders_[column];
    const std::optional<double> days = date ? date->to_days(order) : std::nullopt;
    if (date && !date->fixed_order) {
      state.record_ambiguous_date(*date, days ? std::optional(order) : std::nullopt);
    } else if (!days) {
      state.record_mismatch();
    }
    if (date && date->utc_offset) {
      std::vector<std::int32_t>& offsets = std::get<NumericColumn>(parsed_.columns[column]).utc_offsets;
      if (offsets.empty()) {
        state.record_mismatch();
      } else {
        offsets[row] = *date->utc_offset;
      }
    }
    return days.value_or(missing);
  }

  [[nodiscard]] std::string format_ragged_row_error(std::size_t field_count) const {
    return fmt::format(
        "the row has {}, but the {} has {}. {}, or name another separator with --separator.",
        format_count(field_count, "cell"), layout_.has_header ? "header" : "first row",
        format_with_commas(field_count > get_column_count() ? get_column_count() : layout_.min_field_count),
        field_count > get_column_count() ? "Put quotes around a cell that contains the separator"
                                         : "Complete or remove the row");
  }

  // Maps each chunk's local codes to one dictionary for the column.
  void merge_dictionaries(std::span<ChunkResult> results, std::size_t text_index,
                          DictionaryColumn& column) const {
    StringDictionary dictionary(row_count_);
    std::vector<std::int32_t> merged_codes;
    for (std::size_t index = 0; index < chunks_.size(); ++index) {
      merged_codes.clear();
      const Buffer<std::string_view> texts = std::move(results[index].texts[text_index]);
      for (const std::string_view text : texts) merged_codes.push_back(dictionary.intern_text(text));
      for (std::int32_t& code :
           std::span(column.codes).subspan(chunks_[index].first_row, chunks_[index].row_count)) {
        if (code != missing_code) code = merged_codes[code];
      }
    }
    column.texts = std::move(dictionary).take_texts();
  }

  const Bytes& text_;
  const FileLayout& layout_;
  const std::string& name_;
  const ParseContext& parse_context_;
  std::vector<Chunk> chunks_;
  std::size_t row_count_;
  std::vector<ColumnParseState> parse_states_;
  // The field order used to parse each column's dates.
  std::vector<DateOrder> date_orders_;
  ParsedColumns parsed_;
};

}  // namespace

ParsedColumns parse_delimited_columns(const Bytes& text, const FileLayout& layout, const std::string& name,
                                      const ParseContext& parse_context) {
  return ColumnParser(text, layout, name, parse_context).parse_columns();
}

}  // namespace foldwise
