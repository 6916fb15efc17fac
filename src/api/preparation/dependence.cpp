#include "api/preparation/dependence.h"

#include <algorithm>
#include <cmath>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "api/preparation/calendar_time.h"
#include "api/preparation/columns.h"
#include "core/interruption.h"
#include "core/parallel.h"
#include "core/sorting.h"
#include "diagnostics/identifiers.h"
#include "diagnostics/leaks.h"

namespace foldwise {
namespace {

constexpr std::size_t sample_row_count = 3000;
constexpr std::size_t max_time_candidates = 3;

using Columns = std::vector<const Column*>;

// Every column but the target, the weights and the folds. A dropped column may still identify groups.
Columns get_eligible_columns(const Table& table, const Options& options) {
  Columns columns;
  for (const Column& column : table.columns) columns.push_back(&column);
  for (const std::string& reserved : {options.target, options.columns.weight, options.splits.fold_column}) {
    if (!reserved.empty()) std::erase(columns, &table.get_column(reserved));
  }
  return columns;
}

// Empty unless `column` is a date that was derived from year, month and day columns.
Columns get_components(const Table& table, const Column& column) {
  return column.kind == ColumnKind::date ? find_date_components(table, column.name) : Columns();
}

// The columns that hold part of a row's content, but are not features.
std::vector<ColumnView> get_unused_columns(const Columns& columns, const StudyDataset& full_dataset,
                                           const Table& table, const Options& options) {
  const std::vector<std::string> features = get_source_columns(full_dataset.data.schema);
  std::unordered_set<std::string_view> used(features.begin(), features.end());
  if (!options.splits.group.empty()) used.insert(table.get_column(options.splits.group).name);
  std::vector<ColumnView> unused;
  for (const Column* column : columns) {
    if (!used.contains(column->name) && get_components(table, *column).empty())
      unused.push_back({column, full_dataset.table_rows});
  }
  return unused;
}

// Whether the rows are in time order, or have one row per series at evenly spaced times. A date that merely
// describes each row, such as a car's year and month of registration, has neither property.
bool is_time_index(const TimeStructure& timing, Rows eligible_rows, bool has_one_row_per_time) {
  std::vector<double> times = gather_elements(timing.times, timing.select_rows_with_time(eligible_rows));
  std::size_t rise_count = 0;
  std::size_t fall_count = 0;
  for (std::size_t index = 1; index < times.size(); ++index) {
    rise_count += times[index] > times[index - 1] ? 1 : 0;
    fall_count += times[index] < times[index - 1] ? 1 : 0;
  }
  if (has_one_row_per_time || 10 * std::min(rise_count, fall_count) <= rise_count + fall_count) return true;
  times = gather_elements(times, argsort(times));
  std::vector<double> steps;
  for (std::size_t index = 1; index < times.size(); ++index) {
    if (times[index] > times[index - 1]) steps.push_back(times[index] - times[index - 1]);
  }
  // Months differ in length by up to 11%.
  const double max_step = 1.15 * std::ranges::min(steps);
  return std::ranges::count_if(steps, [&](double step) { return step <= max_step; }) >= 0.7 * times.size();
}

// Dates first. A number is only ever suggested as a time, and only if its name says that it is one.
Columns find_time_candidates(Columns columns, const Table& table) {
  // A derived date is the table's last column, and replaces its components.
  for (const Column* component : get_components(table, table.columns.back())) std::erase(columns, component);
  std::erase_if(columns, [](const Column* column) {
    if (column->kind != ColumnKind::number) return column->kind != ColumnKind::date;
    return is_named_like_attribute(*column) ||
           !is_named_with(
               *column, {"t", "time", "timestamp", "date", "day", "week", "month", "year", "period", "step"});
  });
  std::ranges::stable_partition(columns,
                                [](const Column* column) { return column->kind == ColumnKind::date; });
  columns.resize(std::min(columns.size(), max_time_candidates));
  return columns;
}

// Text and whole numbers, the likeliest first. The count is limited to bound the cost on a large table.
Columns find_group_candidates(Columns columns, const Table& table, const Options& options) {
  for (const std::size_t kept : resolve_columns(table, options.columns.keep))
    std::erase(columns, &table.columns[kept]);
  const std::size_t step = divide_round_up(table.get_row_count(), 50);
  std::erase_if(columns, [&](const Column* column) {
    if (!get_components(table, *column).empty()) return true;
    for (std::size_t row = 0; column->kind != ColumnKind::category && row < table.get_row_count();
         row += step) {
      if (column->numbers[row] > std::floor(column->numbers[row])) return true;
    }
    return false;
  });
  std::ranges::stable_partition(columns,
                                [](const Column* column) { return column->kind == ColumnKind::category; });
  std::ranges::stable_partition(columns, [](const Column* column) { return is_named_like_group(*column); });
  columns.resize(
      std::min(columns.size(), std::clamp<std::size_t>(10'000'000 / table.get_row_count(), 6, 40)));
  return columns;
}

// One row for each set of duplicates, which would otherwise be detected as groups or as autocorrelation.
std::vector<Row> get_distinct_rows(std::size_t row_count, const DuplicateRows& duplicates) {
  std::vector<Row> eligible_rows = make_indices(row_count);
  if (duplicates.evidence == Evidence::none) return eligible_rows;
  std::vector<char> seen(duplicates.sets.count, 0);
  std::erase_if(eligible_rows,
                [&](Row row) { return std::exchange(seen[duplicates.sets.by_row[row]], 1) != 0; });
  return eligible_rows;
}

class DependenceDetector {
 public:
  DependenceDetector(const StudyDataset& full_dataset, std::vector<Row> eligible_rows, Columns candidates,
                     const FitContext& context)
      : full_dataset_(full_dataset),
        eligible_rows_(std::move(eligible_rows)),
        candidates_(std::move(candidates)),
        levels_(candidates_.size()) {
    const std::vector<Row> uniform_sample = sample_rows(eligible_rows_, sample_row_count, context);
    parallel_for(candidates_.size(), [&](std::size_t index) {
      levels_[index] =
          sample_levels(get_column_values(candidates_[index]), eligible_rows_, uniform_sample, context);
    });
  }

  void find_group(const DiagnosticModel& diagnostic_model, RowDependence& dependence) const {
    std::vector<GroupEvidence> groupings(candidates_.size());
    parallel_for(candidates_.size(), [&](std::size_t index) {
      groupings[index] = assess_grouping(*candidates_[index], levels_[index], diagnostic_model);
    });
    // A column that is constant within groups, such as an age, resembles the group column. It replaces a
    // likelier column only if its correlation is higher by `margin`.
    constexpr double margin = 0.02;
    for (std::size_t index = 0; index < candidates_.size(); ++index) {
      const auto& [evidence, correlation] = groupings[index];
      if (evidence == Evidence::none ||
          std::pair(evidence, correlation - margin) <=
              std::pair(dependence.grouping.evidence, dependence.grouping.correlation))
        continue;
      dependence.group = candidates_[index];
      dependence.grouping = groupings[index];
    }
  }

  [[nodiscard]] const Column* find_series_column(const Column* time) const {
    const Column* series = nullptr;
    double max_strength = 0;
    for (std::size_t index = 0; index < candidates_.size(); ++index) {
      const double strength = score_series_column(levels_[index], get_column_values(time));
      if (strength <= max_strength) continue;
      series = candidates_[index];
      max_strength = strength;
    }
    return series;
  }

  // `given_series` is the user's --group, if any.
  void find_time(const Columns& times, const Table& table, const Column* given_series,
                 const DiagnosticModel& diagnostic_model, RowDependence& dependence) const {
    for (const Column* time : times) {
      const bool is_date = time->kind == ColumnKind::date;
      const Columns components = get_components(table, *time);
      const Column* series = given_series != nullptr ? given_series : find_series_column(time);
      const bool has_series = series != nullptr;
      const bool has_groups = dependence.grouping.evidence == Evidence::clear && dependence.group != time &&
                              !std::ranges::contains(components, dependence.group);
      if (series == nullptr && has_groups) series = dependence.group;
      // In grouped data, a numeric time is often the time since the group's start, and holding out whole
      // groups is safe.
      if (!is_date && (has_groups || given_series != nullptr)) continue;

      TimeStructure timing{get_column_values(time)};
      if (series != nullptr) timing.series = get_column_values(series);
      // The year and the season may then be ordinary features, whose effects are no dependence in time.
      if (!components.empty() && !is_time_index(timing, eligible_rows_, has_series))
        timing.fixed_effects = {get_column_values(components[0]), get_column_values(components[1])};
      ResidualAutocorrelation autocorrelation =
          measure_autocorrelation(timing, eligible_rows_, diagnostic_model);
      if (!timing.fixed_effects.empty() && autocorrelation.evidence != Evidence::clear) continue;
      if (!is_date)
        autocorrelation.evidence =
            autocorrelation.evidence == Evidence::clear ? Evidence::weak : Evidence::none;
      if (autocorrelation.evidence <= dependence.autocorrelation.evidence) continue;
      std::tie(dependence.time, dependence.autocorrelation, dependence.series) =
          std::tie(time, autocorrelation, series);
    }
  }

 private:
  [[nodiscard]] ColumnView get_column_values(const Column* column) const {
    return {column, full_dataset_.table_rows};
  }

  const StudyDataset& full_dataset_;
  std::vector<Row> eligible_rows_;
  Columns candidates_;
  std::vector<LevelSample> levels_;
};

}  // namespace

RowDependence find_dependence(const StudyDataset& full_dataset, const Table& table, const Options& options) {
  const FitContext context{.seed = options.seed, .progress = get_current_progress()};
  const SplitOptions& splits = options.splits;
  const Columns columns = get_eligible_columns(table, options);
  const Columns candidates = find_group_candidates(columns, table, options);
  RowDependence dependence;
  if (full_dataset.has_time()) {
    if (splits.group.empty())
      dependence.series =
          DependenceDetector(full_dataset, make_indices(full_dataset.get_row_count()), candidates, context)
              .find_series_column(&table.get_column(splits.time));
    return dependence;
  }

  dependence.duplicates =
      find_duplicates(full_dataset.data, get_unused_columns(columns, full_dataset, table, options), context);
  std::vector<Row> eligible_rows = get_distinct_rows(full_dataset.get_row_count(), dependence.duplicates);
  if (eligible_rows.size() < full_dataset.get_row_count()) {
    const auto first_duplicate =
        std::ranges::mismatch(eligible_rows, make_indices(full_dataset.get_row_count())).in1 -
        eligible_rows.begin();
    dependence.first_duplicate_location =
        table.format_source_location(full_dataset.table_rows[first_duplicate]);
  }
  const Columns times = find_time_candidates(columns, table);
  if (options.target.empty() || (candidates.empty() && times.empty())) return dependence;
  const DependenceDetector detector(full_dataset, std::move(eligible_rows), candidates, context);
  // Leaking columns are excluded: they would make every residual zero.
  const DiagnosticModel diagnostic_model(
      full_dataset.data, find_leaks(full_dataset.data, full_dataset.groups, context).get_column_names(),
      context);
  detector.find_group(diagnostic_model, dependence);
  detector.find_time(times, table, splits.group.empty() ? nullptr : &table.get_column(splits.group),
                     diagnostic_model, dependence);
  return dependence;
}

}  // namespace foldwise
