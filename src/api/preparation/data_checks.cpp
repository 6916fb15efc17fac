#include "api/preparation/data_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "api/preparation/calendar_time.h"
#include "api/preparation/leak_findings.h"
#include "api/preparation/split_override.h"
#include "core/interruption.h"
#include "core/string_format.h"
#include "diagnostics/change_point.h"
#include "diagnostics/class_balance.h"
#include "diagnostics/drift.h"
#include "diagnostics/duplicates.h"
#include "diagnostics/outliers.h"
#include "diagnostics/oversampling.h"
#include "io/dates.h"

namespace foldwise {
namespace {

// The plan's time, or else the first column of dates that is neither the target nor derived from
// date components. Null if there is neither.
const Column* find_time_column(const Schema& schema, const Table& table) {
  if (!schema.time.empty()) return &table.get_column(schema.time);
  const auto dates = std::ranges::find_if(table.columns, [&](const Column& column) {
    return column.kind == ColumnKind::date && column.name != schema.target &&
           find_date_components(table, column.name).empty();
  });
  return dates == table.columns.end() ? nullptr : &*dates;
}

// The suggested fix for `change`, or an empty string. `has_time_plan` is true if the splits are by time.
std::string format_change_hint(const ChangePoint& change, const std::string& train_from_flag,
                               const Column& times, bool has_time_plan) {
  if (change.is_recent_window_better) {
    return fmt::format("{} helps: it cuts a linear model's error on the latest rows by {:.0f}%.",
                       train_from_flag, 100 * (1 - change.error_ratio));
  }
  if (!change.feature.empty()) return "";
  if (!has_time_plan)
    return fmt::format("To score on later rows, use --time {}.", quote_argument(times.name));
  return std::isnan(change.error_ratio)
             ? fmt::format("Later rows may score worse. Once there are more of them, try {}.",
                           train_from_flag)
             : "";
}

std::optional<Finding> check_change_point(const CrossValidationProblem& problem, const Table& table,
                                          const DiagnosticModel& diagnostic_model) {
  const StudyDataset& dataset = problem.dataset;
  const Schema& schema = dataset.data.schema;
  const Column* times = find_time_column(schema, table);
  if (times == nullptr) return std::nullopt;
  TimeStructure timing{{times, dataset.table_rows}};
  if (!schema.series.name.empty())
    timing.series = {&table.get_column(schema.series.name), dataset.table_rows};
  const std::optional<ChangePoint> change =
      find_change_point(timing, make_indices(dataset.get_row_count()), diagnostic_model);
  if (!change) return std::nullopt;

  const std::string time_text =
      times->kind == ColumnKind::date ? format_date(change->time) : format_shortest(change->time);
  const std::string subject =
      change->feature.empty() ? fmt::format("The way that {} follows the features", quote_text(schema.target))
                              : fmt::format("The level of {}", quote_text(change->feature));
  const std::string flag =
      "--train-from " + (time_text.contains(' ') ? quote_argument(time_text) : time_text);
  const std::string hint = format_change_hint(*change, flag, *times, dataset.has_time());
  if (hint.empty()) return std::nullopt;
  Finding finding{.kind = "drift",
                  .column = times->name,
                  .message = fmt::format("{} changes around {}. {}", subject, time_text, hint),
                  .serious = change->feature.empty() && change->is_recent_window_better,
                  .figures = {{"time", change->time}}};
  if (!std::isnan(change->error_ratio)) finding.figures.emplace_back("error_ratio", change->error_ratio);
  return finding;
}

std::optional<Finding> check_outliers(const CrossValidationProblem& problem, const Table& table,
                                      const DiagnosticModel& diagnostic_model) {
  const MetricStatistic statistic = problem.scoring.metrics.front()->statistic;
  if (statistic != MetricStatistic::squared_error && statistic != MetricStatistic::explained_variance)
    return std::nullopt;
  const std::optional<Outliers> outliers = find_outliers(problem.dataset.data, diagnostic_model);
  if (!outliers) return std::nullopt;
  const bool is_one = outliers->rows.size() == 1;
  return Finding{.kind = "outliers",
                 .column = problem.dataset.data.schema.target,
                 .message = fmt::format(
                     "{} {} up {:.0f}% of a linear model's squared error{} {}. Scores rest on {}, and their "
                     "intervals are less sure. Look for a mistake there, or use --metric mae.",
                     format_count(outliers->rows.size(), "row"), is_one ? "makes" : "make",
                     100 * outliers->fraction, is_one ? ":" : "; the worst is",
                     table.format_source_location(problem.dataset.table_rows[outliers->rows.front()]),
                     is_one ? "it" : "them"),
                 .figures = {{"rows", outliers->rows.size()}, {"share", outliers->fraction}}};
}

}  // namespace

std::vector<Finding> run_data_checks(const CrossValidationProblem& problem, const Table& table) {
  const Dataset& data = problem.dataset.data;
  const FitContext context{.seed = problem.options.seed, .progress = get_current_progress()};
  const LeakageReport leaks = find_leaks(data, problem.dataset.groups, context);
  std::vector<Finding> findings = make_leak_findings(leaks, problem, table);

  const DiagnosticModel diagnostic_model(data, leaks.get_column_names(), context);
  for (const auto& finding :
       {check_oversampling(data, context), check_change_point(problem, table, diagnostic_model),
        check_outliers(problem, table, diagnostic_model)}) {
    if (finding) findings.push_back(*finding);
  }
  const bool has_threshold = problem.options.task.threshold || problem.options.task.costs;
  if (data.is_classification())
    std::ranges::move(check_class_balance(data, *problem.scoring.metrics.front(), has_threshold),
                      std::back_inserter(findings));
  return findings;
}

std::string format_no_features_hint(std::span<const Finding> findings, const Table& table) {
  std::string hint;
  bool has_text = false;
  for (const Finding& finding : findings) {
    if (finding.kind != "identifier") continue;
    hint += finding.message + " ";
    has_text = has_text || table.get_column(finding.column).kind == ColumnKind::category;
  }
  if (hint.empty()) return "Add a feature column, or --drop fewer.";
  // As a category, such a column has a new level in every new row, so --features does not help.
  return hint + (has_text ? "A model could only memorise such values. Add columns that describe each row, or "
                            "name a column of words with --text."
                          : "If such a number is a quantity, name it with --features.");
}

std::vector<Finding> check_test_rows(const StudyDataset& training, const StudyDataset& test) {
  std::vector<Finding> findings = check_drift(profile_features(training.data), test.data, test.groups.count);
  if (const std::size_t duplicate_count = count_train_test_duplicates(training.data, test.data);
      duplicate_count > 0) {
    findings.push_back({.kind = "duplicates",
                        .message = fmt::format(
                            "{} of the {} test rows are copies of training rows, so the test "
                            "score is too good. Remove them from one side.",
                            format_with_commas(duplicate_count), format_with_commas(test.get_row_count())),
                        .serious = true,
                        .figures = {{"copies", duplicate_count}}});
  }
  return findings;
}

}  // namespace foldwise
