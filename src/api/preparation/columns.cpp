#include "api/preparation/columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_set>
#include <utility>

#include "api/preparation/text_columns.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "data/used_levels.h"
#include "diagnostics/identifiers.h"
#include "foldwise/error.h"
#include "io/date_parser.h"
#include "io/dates.h"
#include "io/field_text.h"
#include "io/numbers.h"

namespace foldwise {
namespace {

using Mask = std::vector<bool>;

Mask make_column_mask(const Table& table, std::span<const std::string> items) {
  Mask mask(table.columns.size(), false);
  for (const std::size_t column : resolve_columns(table, items)) mask[column] = true;
  return mask;
}

// For each column, the flag that assigns it a non-feature role, or an empty string.
std::vector<std::string_view> get_column_roles(const Table& table, const Options& options) {
  const SplitOptions& splits = options.splits;
  std::vector<std::string_view> roles(table.columns.size());
  const auto assign_role = [&](std::string_view reference, std::string_view flag) {
    if (reference.empty()) return;
    const std::size_t column = table.get_column_index(reference);
    if (!roles[column].empty()) {
      throw InputError(fmt::format("{} cannot be both {} and {}.", quote_text(table.columns[column].name),
                                   roles[column], flag));
    }
    roles[column] = flag;
  };
  assign_role(options.target, "--target");
  assign_role(options.columns.weight, "--weight");
  assign_role(splits.fold_column, "--fold-column");
  if (splits.time.empty() && splits.group != splits.fold_column) assign_role(splits.group, "--group");
  // A time and a series may be features too, but models that read them must not read the target.
  for (const auto& [reference, flag] : {std::pair{splits.time, "--time"}, {splits.group, "--group"}}) {
    if (!reference.empty() && roles[table.get_column_index(reference)] == "--target")
      assign_role(reference, flag);
  }
  return roles;
}

bool has_multiple_values(std::size_t count, const auto& get_value) {
  double first = missing;
  for (std::size_t i = 0; i < count; ++i) {
    const double value = get_value(i);
    if (std::isnan(first)) first = value;
    if (!std::isnan(value) && value != first) return true;
  }
  return false;
}

void add_feature(Schema& schema, const Column& column, bool as_category) {
  if (as_category || column.kind == ColumnKind::category) {
    schema.categorical_features.push_back({column.name, column.as_category().levels});
  } else if (column.kind == ColumnKind::number) {
    schema.numeric_features.push_back({column.name, column.name, Derivation::value});
  } else {
    using enum Derivation;
    schema.numeric_features.push_back({column.name + " (days)", column.name, elapsed_days});
    constexpr std::array parts = {std::pair{month, "month"}, std::pair{day_of_month, "day of month"},
                                  std::pair{weekday, "weekday"}, std::pair{day_of_year, "day of year"},
                                  std::pair{hour, "hour"}};
    const NumericArray local_times = column.get_local_times();
    for (const auto& [part, name] : parts) {
      if (has_multiple_values(column.size(), [&, part = part](std::size_t row) {
            return derive_feature_value(local_times[row], part);
          }))
        schema.numeric_features.push_back({fmt::format("{} ({})", column.name, name), column.name, part});
    }
  }
}

// Throws InputError if --text names a column that has another use.
void reject_conflicting_text(const Column& column, std::string_view flag) {
  if (!flag.empty())
    throw InputError(fmt::format("{} cannot be both {} and --text.", quote_text(column.name), flag));
}

void add_time(Schema& schema, const Table& table, const SplitOptions& splits) {
  schema.time = require_numeric_column(table, splits.time, "a time").name;
  if (splits.group.empty()) return;
  const Column& series = table.get_column(splits.group);
  schema.series = {series.name, series.as_category().levels};
}

}  // namespace

std::vector<std::size_t> resolve_columns(const Table& table, std::span<const std::string> items) {
  std::vector<std::size_t> columns;
  for (const std::string& item : items) {
    if (const auto exact_match = table.find_column(item)) {
      columns.push_back(*exact_match);
      continue;
    }
    for (const std::string& part : split_string(item, ',')) {
      const std::size_t start = part.find_first_not_of(' ');
      if (start != std::string::npos)
        columns.push_back(table.get_column_index(std::string_view(part).substr(start)));
    }
  }
  return columns;
}

Schema choose_features(const Table& table, const Options& options, Diagnostics& diagnostics,
                       FeatureMode features) {
  const std::vector<std::string_view> roles = get_column_roles(table, options);
  const Mask named = make_column_mask(table, options.columns.features);
  const Mask dropped = make_column_mask(table, options.columns.drop);
  const Mask identifiers = make_column_mask(table, options.columns.identifiers);
  const Mask kept = make_column_mask(table, options.columns.keep);
  const Mask categorical = make_column_mask(table, options.columns.categorical);
  const Mask text = make_column_mask(table, options.columns.text);
  Schema schema;
  if (!options.splits.time.empty()) add_time(schema, table, options.splits);
  if (features == FeatureMode::none) return schema;

  std::vector<std::size_t> candidate_columns;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    if (identifiers[index] && roles[index] == "--target")
      throw InputError(quote_text(table.columns[index].name) + " cannot be both --target and --id.");
    const std::string_view role = identifiers[index] ? "--id" : roles[index];
    if (text[index])
      reject_conflicting_text(table.columns[index], categorical[index] ? "--categorical" : role);
    if (named[index] && !role.empty()) {
      throw InputError(
          fmt::format("{} is the {} column, so it cannot be a feature. Take it out of --features.",
                      quote_text(table.columns[index].name), role));
    }
    const bool is_default = options.columns.features.empty() && !table.columns[index].is_index;
    if (role.empty() && !dropped[index] && (named[index] || is_default)) candidate_columns.push_back(index);
  }
  for (const std::size_t index : candidate_columns) {
    const Column& column = table.columns[index];
    const bool as_category = categorical[index] || column.name == schema.series.name;
    if (column.sparse_values) {
      schema.sparse_features.push_back({column.name, false, column.sparse_values->column_count});
      continue;
    }
    if (text[index]) require_usable_text(table, column);
    if (text[index] || (!as_category && is_text_column(column))) {
      schema.sparse_features.push_back({column.name, true});
      if (!text[index])
        diagnostics.notes.push_back(fmt::format(
            "Read {} as free text. --categorical or --drop overrides that.", quote_text(column.name)));
      continue;
    }
    if (!column.type_error.empty() && !as_category) throw InputError(column.type_error);
    // If the only feature holds 1, 2, 3 ..., it is a predictor, not a row number.
    const bool is_exempt =
        named[index] || kept[index] || as_category || column.name == schema.time ||
        (candidate_columns.size() == 1 && column.kind == ColumnKind::number && !column.is_unnamed);
    if (const auto reason = is_exempt ? std::nullopt : find_identifier_reason(column)) {
      diagnostics.findings.push_back(
          {"identifier", column.name, fmt::format("Left out {}: {}.", quote_text(column.name), *reason)});
    } else {
      add_feature(schema, column, as_category);
    }
  }
  return schema;
}

std::vector<std::string> get_source_columns(const Schema& schema) {
  std::vector<std::string> names;
  for (const NumericFeature& number : schema.numeric_features) {
    if (names.empty() || names.back() != number.column) names.push_back(number.column);
  }
  for (const CategoricalFeature& category : schema.categorical_features) names.push_back(category.name);
  for (const SparseFeature& feature : schema.sparse_features) names.push_back(feature.name);
  return names;
}

void remove_empty_features(const Table& table, Rows rows, Schema& schema, Diagnostics& diagnostics) {
  const ColumnsByName columns(table);
  std::unordered_set<std::string> empty_names;
  std::vector<std::string> quoted_names;
  for (const std::string& name : get_source_columns(schema)) {
    const Column& column = *columns.find(name);
    if (!std::ranges::all_of(rows, [&](Row row) { return column.is_missing(row); })) continue;
    empty_names.insert(name);
    quoted_names.push_back(quote_text(name));
  }
  if (empty_names.empty()) return;
  std::erase_if(schema.numeric_features,
                [&](const NumericFeature& number) { return empty_names.contains(number.column); });
  std::erase_if(schema.categorical_features,
                [&](const CategoricalFeature& category) { return empty_names.contains(category.name); });
  std::erase_if(schema.sparse_features,
                [&](const SparseFeature& feature) { return empty_names.contains(feature.name); });
  diagnostics.notes.push_back(
      fmt::format("Left out {}, which no training row has a value for.", format_list(quoted_names)));
}

Schema restrict_schema_to_rows(const Dataset& data, Rows rows) {
  const Inputs& inputs = data.inputs;
  Schema schema = data.schema;
  schema.numeric_features.clear();
  for (std::size_t index = 0; index < data.schema.numeric_features.size(); ++index) {
    const NumericFeature& number = data.schema.numeric_features[index];
    if (number.derivation == Derivation::value || number.derivation == Derivation::elapsed_days ||
        has_multiple_values(rows.size(),
                            [&](std::size_t i) { return inputs.numeric_values(rows[i], index); }))
      schema.numeric_features.push_back(number);
  }
  for (std::size_t index = 0; index < schema.categorical_features.size(); ++index) {
    CategoricalFeature& category = schema.categorical_features[index];
    category = select_used_levels(category, rows, [&](Row row) { return inputs.codes(row, index); }).category;
  }
  if (!schema.series.name.empty())
    schema.series =
        select_used_levels(schema.series, rows, [&](Row row) { return inputs.series[row]; }).category;
  return schema;
}

ColumnsByName::ColumnsByName(const Table& table) {
  for (const Column& column : table.columns) columns_.emplace(column.name, &column);
}

const Column* ColumnsByName::find(const std::string& name) const {
  const auto found = columns_.find(name);
  return found != columns_.end() ? found->second : nullptr;
}

void require_columns(const Schema& schema, const Table& table) {
  std::vector<std::string> missing_names = get_source_columns(schema);
  for (const std::string& name : {schema.time, schema.series.name}) {
    if (!name.empty() && !std::ranges::contains(missing_names, name)) missing_names.push_back(name);
  }
  const ColumnsByName columns_by_name(table);
  std::erase_if(missing_names,
                [&](const std::string& name) { return columns_by_name.find(name) != nullptr; });
  if (missing_names.empty()) return;
  for (std::string& name : missing_names) name = quote_text(name);
  throw InputError(fmt::format(
      "{} lacks {} that the model needs: {}. Add or rename {}; cells may be empty.{}{}", table.name,
      format_count(missing_names.size(), "column"), format_list(missing_names),
      missing_names.size() == 1 ? "it" : "them", table.header_hint.empty() ? "" : " ", table.header_hint));
}

std::string resolve_column_name(const Table& table, const std::string& reference) {
  return reference.empty() ? reference : table.get_column(reference).name;
}

void require_non_missing(const Table& table, const Column& column, Rows rows, std::string_view role) {
  const auto first_missing = std::ranges::find_if(rows, [&](Row row) { return column.is_missing(row); });
  if (first_missing == rows.end()) return;
  throw InputError(fmt::format("{}: {} is empty, but every row needs its {}. Fill it in, or remove the row.",
                               table.format_source_location(*first_missing), quote_text(column.name), role));
}

const Column& resolve_time_column(const Table& table, const Options& options, std::string_view flag) {
  if (!options.splits.time.empty()) return require_numeric_column(table, options.splits.time, "a time");
  std::vector<const Column*> dates;
  for (const Column& column : table.columns) {
    // A data frame's index comes after its columns, and counts only if none of them holds dates.
    if (column.kind == ColumnKind::date && (!column.is_index || dates.empty() || dates.front()->is_index))
      dates.push_back(&column);
  }
  if (dates.size() != 1) {
    throw InputError(
        fmt::format("{} needs to know each row's time, and {} has {} of dates. Name one with --time.", flag,
                    table.name, format_count(dates.size(), "column")));
  }
  return *dates.front();
}

std::vector<std::partial_ordering> compare_with_cutoff(const Column& times, Rows rows, std::string_view text,
                                                       std::string_view flag) {
  const bool dates = times.kind == ColumnKind::date;
  const std::optional<double> cutoff = dates ? parse_date(text) : parse_number(text);
  if (!cutoff) {
    throw InputError(fmt::format("{} must be {}, as {} is, not {}.", flag,
                                 dates ? "a date such as 2024-03-31" : "a number", quote_text(times.name),
                                 quote_text(text)));
  }
  const bool is_local = dates && !parse_date_fields(trim_whitespace(text))->utc_offset;
  const NumericArray values = is_local ? times.get_local_times() : times.numbers;
  std::vector<std::partial_ordering> orderings;
  orderings.reserve(rows.size());
  for (const Row row : rows) orderings.push_back(values[row] <=> *cutoff);
  return orderings;
}

}  // namespace foldwise
