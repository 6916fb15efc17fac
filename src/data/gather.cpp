#include "data/gather.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "core/parallel.h"
#include "core/string_format.h"
#include "data/column_transpose.h"
#include "data/input_blocks.h"
#include "data/term_counts.h"
#include "foldwise/error.h"
#include "io/dates.h"
#include "io/level_matching.h"
#include "io/type_inference.h"

namespace foldwise {
namespace {

std::vector<const Column*> find_source_columns(const Schema& schema, const Table& table) {
  std::unordered_map<std::string_view, const Column*> by_name(table.columns.size());
  for (const Column& column : table.columns) by_name.emplace(column.name, &column);
  std::vector<const Column*> sources;
  for (const NumericFeature& feature : schema.numeric_features) {
    const auto found = by_name.find(feature.column);
    const bool expects_date = feature.derivation != Derivation::value;
    const ColumnKind expected_kind = expects_date ? ColumnKind::date : ColumnKind::number;
    if (found != by_name.end() && found->second->kind == expected_kind) {
      sources.push_back(found->second);
      continue;
    }
    const Column& column =
        require_numeric_column(table, feature.column, expects_date ? "a date" : "a number");
    // A column whose values are all missing is accepted as either kind.
    const bool is_empty =
        std::ranges::all_of(make_indices(column.size()), [&](Row row) { return column.is_missing(row); });
    if (column.kind != expected_kind && !is_empty) {
      throw InputError(fmt::format("{}: {} holds {}, but the model learned from {}.", table.name,
                                   quote_text(column.name), expects_date ? "numbers" : "dates",
                                   expects_date ? "dates" : "numbers"));
    }
    sources.push_back(&column);
  }
  return sources;
}

// The table's column for each numeric feature, and their copy into rows.
class NumericSources {
 public:
  NumericSources(const Schema& schema, const Table& table)
      : features_(schema.numeric_features), columns_(find_source_columns(schema, table)) {
    for (const Column* column : columns_) {
      starts_.push_back(column->numbers.data);
      is_contiguous_ = is_contiguous_ && column->numbers.stride == 1;
    }
  }

  // Null unless the columns already lie side by side in row-major memory, as those of a NumPy array do.
  [[nodiscard]] const NumericArray* find_row_major_start() const {
    if (columns_.empty()) return nullptr;
    const NumericArray& first = columns_[0]->numbers;
    for (std::size_t feature = 0; feature < columns_.size(); ++feature) {
      const NumericArray& numbers = columns_[feature]->numbers;
      if (features_[feature].derivation != Derivation::value || numbers.owner != first.owner ||
          numbers.stride != first.stride || numbers.data != first.data + feature) {
        return nullptr;
      }
    }
    return first.stride >= columns_.size() ? &first : nullptr;
  }

  // Returns whether any value is infinite.
  bool copy_rows(Rows rows, MatrixView numbers) const {
    if (rows.empty() || columns_.empty()) return false;
    const bool is_range =
        std::ranges::equal(rows, std::views::iota(rows[0], static_cast<Row>(rows[0] + rows.size())));
    const bool has_infinity = is_contiguous_ && is_range ? transpose_columns(starts_, rows[0], numbers)
                                                         : copy_scattered_values(rows, numbers);
    derive_date_parts(rows, numbers);
    return has_infinity;
  }

  [[nodiscard]] Matrix copy_to_row_major(Rows rows) const {
    Matrix numbers(rows.size(), columns_.size());
    // First-touch page faults are slow, so even a wide table's few rows are divided evenly between threads.
    const std::size_t block_rows = std::clamp<std::size_t>(divide_round_up(rows.size(), 8), 32, 2048);
    parallel_for_blocks(rows.size(), block_rows, [&](std::size_t begin, std::size_t end) {
      copy_rows(rows.subspan(begin, end - begin), numbers.as_view().slice_rows(begin, end - begin));
    });
    return numbers;
  }

 private:
  // A few columns are read at a time, and each row takes a cache line of them.
  bool copy_scattered_values(Rows rows, MatrixView numbers) const {
    constexpr std::size_t tile = 8;
    bool has_infinity = false;
    for (std::size_t column = 0; column < columns_.size(); column += tile) {
      const std::size_t width = std::min(tile, columns_.size() - column);
      std::array<std::size_t, tile> strides{};
      for (std::size_t j = 0; j < width; ++j) strides[j] = columns_[column + j]->numbers.stride;
      for (std::size_t i = 0; i < rows.size(); ++i) {
        double* const destination = &numbers(i, column);
        // Prefetch, so that the cache misses on the scattered rows overlap.
        __builtin_prefetch(destination + tile, 1, 2);
        for (std::size_t j = 0; j < width; ++j) {
          destination[j] = starts_[column + j][rows[i] * strides[j]];
          has_infinity |= std::isinf(destination[j]);
        }
      }
    }
    return has_infinity;
  }

  void derive_date_parts(Rows rows, MatrixView numbers) const {
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      const Derivation derivation = features_[column].derivation;
      if (derivation == Derivation::value) continue;
      const Column& source = *columns_[column];
      const bool is_local = derivation != Derivation::elapsed_days && !source.utc_offsets.empty();
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const double days = numbers(i, column);
        numbers(i, column) = derive_feature_value(
            is_local ? add_seconds(days, source.utc_offsets[rows[i]]) : days, derivation);
      }
    }
  }

  std::span<const NumericFeature> features_;
  std::vector<const Column*> columns_;
  std::vector<const double*> starts_;
  bool is_contiguous_ = true;
};

// The categorical features, times and series of `rows`, with `numbers` as their numeric features.
Inputs gather_codes_and_times(const Schema& schema, const Table& table, Rows rows, Matrix numbers) {
  BasicMatrix<std::int32_t> codes(rows.size(), schema.categorical_features.size());
  for (std::size_t category = 0; category < codes.get_column_count(); ++category) {
    const CategoricalFeature& feature = schema.categorical_features[category];
    const std::vector<std::int32_t> feature_codes =
        compute_level_codes(feature, table.get_column(feature.name), rows);
    for (std::size_t i = 0; i < rows.size(); ++i) codes(i, category) = feature_codes[i];
  }
  std::vector<double> times;
  std::vector<std::int32_t> series;
  if (!schema.time.empty()) {
    times = gather_elements(require_numeric_column(table, schema.time, "a time").numbers, rows);
    series = schema.series.name.empty()
                 ? std::vector<std::int32_t>(rows.size(), 0)
                 : compute_level_codes(schema.series, table.get_column(schema.series.name), rows);
  }
  return Inputs::from_matrices(std::move(numbers), std::move(codes), std::move(times), std::move(series));
}

// Names the first column that has an infinite value, whichever block found one.
[[noreturn]] void reject_infinite_value(const Schema& schema, const Table& table) {
  std::vector<const Column*> columns = find_source_columns(schema, table);
  if (!schema.time.empty()) columns.push_back(&table.get_column(schema.time));
  for (const Column* column : columns) {
    if (const std::string message = describe_infinite_value(table, *column); !message.empty())
      throw InputError(message);
  }
  throw InputError(table.name + " was changed while it was being read.");
}

SparseBlock gather_sparse_block(const SparseFeature& feature, const Table& table, Rows rows) {
  const Column& column = table.get_column(feature.name);
  if (feature.is_text) return count_terms(column, rows);
  const SparseMatrix* const matrix = column.sparse_values.get();
  if (matrix == nullptr || matrix->column_count != feature.column_count) {
    throw InputError(fmt::format(
        "{}: {} {}, but the model learned from a sparse matrix of {}.", table.name, quote_text(column.name),
        matrix == nullptr ? "is a single column" : "has " + format_count(matrix->column_count, "column"),
        format_count(feature.column_count, "column")));
  }
  if (std::ranges::equal(rows, std::views::iota(Row{0}, static_cast<Row>(matrix->get_row_count()))))
    return {column.sparse_values};
  return {std::make_shared<const SparseMatrix>(gather_sparse_rows(*matrix, rows))};
}

}  // namespace

double derive_feature_value(double value, Derivation derivation) {
  if (std::isnan(value)) return value;
  switch (derivation) {
    case Derivation::month:
      return to_calendar_day(value).month;
    case Derivation::day_of_month:
      return to_calendar_day(value).day;
    case Derivation::weekday:
      return to_calendar_day(value).weekday;
    case Derivation::day_of_year:
      return to_calendar_day(value).day_of_year;
    case Derivation::hour:
      return std::round((value - std::floor(value)) * 86400) / 3600;
    default:
      return value;
  }
}

const Column& require_numeric_column(const Table& table, std::string_view reference, std::string_view role) {
  const Column& column = table.get_column(reference);
  if (column.kind != ColumnKind::category) return column;
  if (!column.type_error.empty()) throw InputError(column.type_error);
  const std::vector<Row> rows = make_indices(column.size());
  const auto first = std::ranges::find_if_not(rows, [&](Row row) { return column.is_missing(row); });
  const Row row = first == rows.end() ? 0 : *first;
  throw InputError(fmt::format("{}: {} holds the text {}, so it cannot be {}.",
                               table.format_source_location(row), quote_text(column.name),
                               quote_text(column.format_field(row)), role));
}

std::vector<std::int32_t> compute_level_codes(const CategoricalFeature& feature, const Column& column,
                                              Rows rows) {
  if (column.kind != ColumnKind::category) return compute_level_codes(feature, column.as_category(), rows);
  std::vector<std::int32_t> translated = make_indices<std::int32_t>(column.levels.size());
  if (column.levels != feature.levels) {
    translated = match_levels(feature.levels, column.levels, {.compares_values = !column.format.keeps_text});
    std::ranges::replace_if(
        translated, [](std::int32_t code) { return code < 0; }, feature.get_unknown_level());
  }
  std::vector<std::int32_t> codes = gather_elements(column.codes, rows);
  for (std::int32_t& code : codes)
    code = code == missing_code ? feature.get_missing_level() : translated[code];
  return codes;
}

Inputs gather_inputs(const Schema& schema, const Table& table, Rows rows) {
  const NumericSources sources(schema, table);
  const bool has_all_rows = rows.size() == table.get_row_count() && std::ranges::is_sorted(rows);
  const NumericArray* const borrowed = has_all_rows ? sources.find_row_major_start() : nullptr;
  Inputs inputs = gather_codes_and_times(schema, table, rows,
                                         borrowed != nullptr ? Matrix() : sources.copy_to_row_major(rows));
  if (borrowed != nullptr) {
    inputs.numeric_values = {borrowed->data, rows.size(), schema.numeric_features.size(), borrowed->stride};
    inputs.owner =
        std::make_shared<const std::pair<decltype(inputs.owner), NumericArray>>(inputs.owner, *borrowed);
  }
  for (const SparseFeature& feature : schema.sparse_features)
    inputs.sparse_blocks.push_back(
        std::make_shared<const SparseBlock>(gather_sparse_block(feature, table, rows)));
  return inputs;
}

void visit_input_blocks(const Schema& schema, const Table& table, std::size_t block_rows,
                        FunctionRef<void(std::size_t, const Inputs&)> visit) {
  const NumericSources sources(schema, table);
  const NumericArray* const borrowed = sources.find_row_major_start();
  const std::size_t width = schema.numeric_features.size();
  const bool is_numeric = schema.categorical_features.empty();
  const Inputs all_rows =
      gather_codes_and_times(schema, table, make_indices(is_numeric ? 0 : table.get_row_count()), {});
  parallel_for_blocks(table.get_row_count(), block_rows, [&](std::size_t begin, std::size_t end) {
    const std::size_t count = end - begin;
    Matrix numbers(borrowed != nullptr ? 0 : count, width);
    Inputs block{.numeric_values = numbers, .codes = {nullptr, count, 0}};
    if (!is_numeric) block.codes = all_rows.codes.slice_rows(begin, count);
    bool has_infinity = false;
    if (borrowed != nullptr) {
      block.numeric_values = {&(*borrowed)[begin], count, width, borrowed->stride};
      has_infinity = contains_infinity(block.numeric_values);
    } else {
      std::vector<Row> rows(count);
      std::iota(rows.begin(), rows.end(), begin);
      has_infinity = sources.copy_rows(rows, numbers);
    }
    if (has_infinity) reject_infinite_value(schema, table);
    visit(begin, block);
  });
}

void require_finite_values(const Schema& schema, const Table& table, const Inputs& inputs) {
  if (contains_infinity(inputs.numeric_values) ||
      contains_infinity({inputs.times.data(), 1, inputs.times.size()}))
    reject_infinite_value(schema, table);
}

std::string describe_infinite_value(const Table& table, const Column& column) {
  for (std::size_t row = 0; row < column.numbers.count; ++row) {
    if (std::isinf(column.numbers[row]))
      return format_value_error(table, column, row, "is not a finite number",
                                "Correct it, make it NaN, or drop the column.");
  }
  return {};
}

}  // namespace foldwise
