#include "api/preparation/study_dataset.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "api/preparation/calendar_time.h"
#include "api/preparation/columns.h"
#include "api/preparation/missing_keys.h"
#include "api/preparation/target.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "foldwise/error.h"
#include "io/levels.h"

namespace foldwise {
namespace {

// Removes the rows for which `is_excluded` is true, and returns a note: "Left out 3 rows <reason>."
std::string exclude_rows(std::vector<Row>& rows, std::string_view reason, const auto& is_excluded) {
  const std::size_t count = std::erase_if(rows, is_excluded);
  return count > 0 ? fmt::format("Left out {} {}.", format_count(count, "row"), reason) : "";
}

void add_note(Diagnostics& diagnostics, std::string note) {
  if (!note.empty()) diagnostics.notes.push_back(std::move(note));
}

void exclude_zero_weight_rows(const Table& table, const Column& weights, std::vector<Row>& rows,
                              Diagnostics& diagnostics) {
  require_non_missing(table, weights, rows, "weight");
  const auto negative = std::ranges::find_if(rows, [&](Row row) { return weights.numbers[row] < 0; });
  if (negative != rows.end()) {
    throw InputError(fmt::format("{}: the weight {} is negative. Weights must be zero or more.",
                                 table.format_source_location(*negative), weights.format_field(*negative)));
  }
  add_note(diagnostics,
           exclude_rows(rows, "of weight zero", [&](Row row) { return weights.numbers[row] == 0; }));
  require_weight_scale(table, weights, rows);
}

// The rows that can be scored.
std::vector<Row> find_usable_rows(const Table& table, std::string_view target, const Options& options,
                                  Diagnostics& diagnostics) {
  std::vector<Row> rows = make_indices(table.get_row_count());
  if (!target.empty()) {
    const Column& column = table.get_column(target);
    const std::string note = exclude_rows(rows, "with no " + quote_text(column.name),
                                          [&](Row row) { return column.is_missing(row); });
    if (!note.empty()) diagnostics.findings.push_back({"missing_target", column.name, note});
  }
  if (!options.columns.weight.empty()) {
    exclude_zero_weight_rows(table, require_numeric_column(table, options.columns.weight, "a weight"), rows,
                             diagnostics);
  }
  return rows;
}

void exclude_incomplete_rows(const Table& table, const Schema& schema, std::vector<Row>& rows,
                             Diagnostics& diagnostics) {
  std::vector<char> incomplete(table.get_row_count(), 0);
  const ColumnsByName columns(table);
  for (const std::string& name : get_source_columns(schema)) {
    const Column& column = *columns.find(name);
    for (const Row row : rows) incomplete[row] |= column.is_missing(row) ? 1 : 0;
  }
  add_note(diagnostics,
           exclude_rows(rows, "with a missing feature", [&](Row row) { return incomplete[row] != 0; }));
}

void exclude_early_rows(const Table& table, const Options& options, std::vector<Row>& rows,
                        Diagnostics& diagnostics) {
  const Column& times = resolve_time_column(table, options, "--train-from");
  const std::vector<std::partial_ordering> orderings = compare_with_cutoff(
      times, make_indices(table.get_row_count()), options.columns.train_from, "--train-from");
  add_note(diagnostics, exclude_rows(rows, "from before " + options.columns.train_from,
                                     [&](Row row) { return std::is_lt(orderings[row]); }));
}

// In features and groups, "Yes" and "yes" remain distinct levels.
void report_similar_levels(const Table& table, const Schema& schema, const SplitOptions& splits,
                           Diagnostics& diagnostics) {
  constexpr std::size_t max_levels = 100;
  constexpr std::size_t max_listed = 3;
  std::vector<std::string> found;
  const auto check_levels = [&](const std::string& name, std::span<const std::string> levels) {
    const std::string similar_levels = levels.size() <= max_levels ? find_similar_levels(levels) : "";
    if (!similar_levels.empty())
      found.push_back(fmt::format("{} as different values in {}", similar_levels, quote_text(name)));
  };
  for (const CategoricalFeature& category : schema.categorical_features)
    check_levels(category.name, category.levels);
  if (!splits.group.empty()) {
    const Column& groups = table.get_column(splits.group);
    if (!std::ranges::contains(schema.categorical_features, groups.name, &CategoricalFeature::name))
      check_levels(groups.name, groups.levels);
  }
  if (!found.empty())
    diagnostics.notes.push_back(fmt::format("Read {}.", format_list(found, "and", max_listed)));
}

Labels read_labels(const Table& table, std::string_view reference, Rows rows, std::string_view role) {
  const Column column = table.get_column(reference).as_category();
  require_non_missing(table, column, rows, role);
  const std::vector<std::int32_t> codes = gather_elements(column.codes, rows);
  return compact_labels({codes.begin(), codes.end()});
}

StudyDataset gather_dataset(Schema schema, const Table& table, std::vector<Row> rows,
                            const Options& options) {
  StudyDataset dataset{.empty_records = table.empty_records};
  if (!schema.time.empty()) {
    const Column& times = require_numeric_column(table, schema.time, "a time");
    require_non_missing(table, times, rows, "time");
    dataset.has_dates = times.kind == ColumnKind::date;
  } else if (!options.splits.group.empty()) {
    dataset.groups = read_labels(table, options.splits.group, rows, "group");
  }
  if (!options.splits.fold_column.empty())
    dataset.folds = read_labels(table, options.splits.fold_column, rows, "fold");
  if (!options.columns.weight.empty())
    dataset.data.weights = gather_elements(table.get_column(options.columns.weight).numbers, rows);
  dataset.data.target =
      schema.target.empty() ? std::vector(rows.size(), 0.0) : read_target(schema, table, rows);
  dataset.data.inputs = gather_inputs(schema, table, rows);
  dataset.data.schema = std::move(schema);
  dataset.table_rows = std::move(rows);
  return dataset;
}

// `exclusions` explains the excluded rows. It is appended to the error message, or else to `diagnostics`.
void require_rows(const Table& table, Rows rows, std::size_t min_rows, Diagnostics exclusions,
                  Diagnostics& diagnostics) {
  if (rows.size() >= min_rows) return append_diagnostics(diagnostics, std::move(exclusions));
  std::string message =
      fmt::format("{} has {} to use, of {}. It needs at least {}.", table.name,
                  format_count(rows.size(), "row"), format_with_commas(table.get_row_count()), min_rows);
  for (const Finding& finding : exclusions.findings) message += " " + finding.message;
  for (const std::string& note : exclusions.notes) message += " " + note;
  throw InputError(message);
}

}  // namespace

void append_diagnostics(Diagnostics& diagnostics, Diagnostics other) {
  diagnostics.findings.append_range(other.findings | std::views::as_rvalue);
  diagnostics.notes.append_range(other.notes | std::views::as_rvalue);
}

StudyDataset StudyDataset::select_rows(Rows selected_rows) const {
  const auto select_labels = [&](const Labels& labels) {
    return labels.by_row.empty() ? labels : compact_labels(gather_elements(labels.by_row, selected_rows));
  };
  return {data.select_rows(selected_rows),
          gather_elements(table_rows, selected_rows),
          select_labels(groups),
          select_labels(folds),
          has_dates,
          empty_records};
}

StudyDataset make_study_dataset(const Table& table, const Options& options, Diagnostics& diagnostics,
                                FeatureMode features) {
  Diagnostics unusable;
  std::vector<Row> rows = find_usable_rows(table, options.target, options, unusable);
  if (!options.columns.train_from.empty()) exclude_early_rows(table, options, rows, unusable);
  require_rows(table, rows, 2, std::move(unusable), diagnostics);
  Schema schema = choose_features(table, options, diagnostics, features);
  remove_empty_features(table, rows, schema, diagnostics);
  Diagnostics incomplete;
  if (options.columns.drop_incomplete) exclude_incomplete_rows(table, schema, rows, incomplete);
  require_rows(table, rows, 2, std::move(incomplete), diagnostics);
  if (!options.target.empty()) describe_target(table, options, rows, schema, diagnostics);
  report_similar_levels(table, schema, options.splits, diagnostics);
  return gather_dataset(std::move(schema), table, std::move(rows), options);
}

StudyDataset make_scoring_dataset(const Schema& schema, const Table& table, const Options& options,
                                  Diagnostics& diagnostics) {
  if (const auto extended = add_derived_date(table, schema.time))
    return make_scoring_dataset(schema, *extended, options, diagnostics);
  const ColumnsByName columns_by_name(table);
  if (columns_by_name.find(schema.target) == nullptr) {
    throw InputError(fmt::format("{} has no column {} to score against. Without it, use foldwise predict.",
                                 table.name, quote_text(schema.target)));
  }
  require_columns(schema, table);
  Options scoring_options = options;
  scoring_options.splits.fold_column.clear();
  for (const auto& [role, name] :
       {std::pair{"weights", &scoring_options.columns.weight}, {"groups", &scoring_options.splits.group}}) {
    if (name->empty() || columns_by_name.find(*name) != nullptr) continue;
    diagnostics.notes.push_back(fmt::format("Scored without {}: training took them from {}, which {} lacks.",
                                            role, quote_text(*name), table.name));
    name->clear();
  }
  Diagnostics exclusions;
  std::vector<Row> rows = find_usable_rows(table, schema.target, scoring_options, exclusions);
  if (scoring_options.columns.drop_incomplete) exclude_incomplete_rows(table, schema, rows, exclusions);
  require_rows(table, rows, 1, std::move(exclusions), diagnostics);
  return make_dataset_with_missing_keys(
      table, schema.time, scoring_options.splits.group, diagnostics,
      [&](const Table& filled) { return gather_dataset(schema, filled, std::move(rows), scoring_options); });
}

void require_weight_scale(const Table& table, const Column& weights, Rows rows) {
  constexpr double min_scale = 1e-100;
  constexpr double max_scale = 1e100;
  if (rows.empty()) return;
  const Row max_weight_row = std::ranges::max(rows, {}, [&](Row row) { return weights.numbers[row]; });
  const double scale = weights.numbers[max_weight_row];
  if (scale >= min_scale && scale <= max_scale) return;
  throw InputError(fmt::format(
      "{}: the largest weight in column {} is {}, and it must lie between 1e-100 and 1e100. "
      "Divide the column by "
      "that weight.",
      table.format_source_location(max_weight_row), quote_text(weights.name), format_significant(scale)));
}

}  // namespace foldwise
