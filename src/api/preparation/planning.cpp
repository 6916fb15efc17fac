#include "api/preparation/planning.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "api/extension_hooks.h"
#include "core/string_format.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

// Repeats then give about this many splits.
constexpr double repeated_split_count = 30;
constexpr std::size_t max_default_repeats = 6;
constexpr std::size_t max_strata = 10;

// A preset fits many models, so it takes fewer folds as the rows make each fold's score more precise.
std::size_t get_default_fold_count(std::optional<Preset> preset, std::size_t row_count) {
  if (!preset) return 10;
  if (preset == Preset::best) return row_count < 20'000 ? 10 : 5;
  if (preset == Preset::fast) return row_count < 500 ? 5 : 3;
  return row_count < 500 ? 10 : row_count < 100'000 ? 5 : 3;
}

// Below this row count, the random fold assignment adds much variance to a score, so the folds are repeated.
std::size_t get_repeat_row_threshold(std::optional<Preset> preset) {
  return preset == Preset::fast ? 0 : preset == Preset::balanced ? 250 : 1000;
}

PlanWithSummary attach_summary(SplitPlan plan, std::string column, std::string description,
                               std::string reason) {
  PlanSummary summary{plan.get_kind(), plan.get_split_count(), std::move(column), std::move(description),
                      std::move(reason)};
  return {std::move(plan), std::move(summary)};
}

PlanWithSummary make_time_series_plan(const StudyDataset& dataset, const SplitOptions& splits) {
  const auto parse_span = [&](const std::string& text, std::string_view flag) {
    return text.empty() ? TimeSpan() : TimeSpan::parse(text, dataset.has_dates, flag);
  };
  const std::span<const double> times = dataset.data.inputs.times;
  SplitPlan plan = make_time_plan(times, {.split_count = splits.folds.value_or(0),
                                          .holdout_fraction = splits.holdout,
                                          .horizon = parse_span(splits.horizon, "--horizon"),
                                          .gap = parse_span(splits.gap, "--gap"),
                                          .window = parse_span(splits.window, "--window")});
  const std::string& column = dataset.data.schema.time;
  const std::string description =
      fmt::format("{} by {}", format_count(plan.get_split_count(), "split"), quote_text(column));
  const std::string horizon = format_duration(compute_max_horizon(plan, times), dataset.has_dates);
  PlanWithSummary plan_with_summary = attach_summary(
      std::move(plan), column, description, "Each split trains on the past and validates on what follows.");
  plan_with_summary.summary.horizon = horizon;
  return plan_with_summary;
}

// Predefined folds are used unchanged, so they may divide a --group between folds.
void report_divided_groups(const StudyDataset& dataset, const SplitOptions& splits,
                           Diagnostics& diagnostics) {
  const Partition members = group_rows(make_indices(dataset.groups.by_row.size()), dataset.groups);
  const std::size_t divided_count = std::ranges::count_if(make_indices(dataset.groups.count), [&](Row group) {
    const auto [first, last] =
        std::ranges::minmax(gather_elements(dataset.folds.by_row, members.get_block_rows(group)));
    return first != last;
  });
  if (divided_count == 0) return;
  diagnostics.findings.push_back(
      {.kind = "group",
       .column = splits.group,
       .message =
           fmt::format("The given folds divide {} of the {} of {}, so these scores are likely to be too "
                       "good. Without --fold-column, each group is held out whole.",
                       format_with_commas(divided_count), format_count(dataset.groups.count, "group"),
                       quote_text(splits.group)),
       .serious = true});
}

PlanWithSummary make_predefined_plan(const StudyDataset& dataset, const Options& options,
                                     Diagnostics& diagnostics) {
  const std::string& column = options.splits.fold_column;
  if (const ExtensionHooks* hooks = options.hooks.get(); hooks != nullptr && !hooks->splits.empty()) {
    SplitPlan plan = hooks->make_split_plan(dataset.table_rows, get_resampling_clusters(dataset, options));
    const std::string description =
        fmt::format("{} given by {}", format_count(plan.get_split_count(), "split"), column);
    return attach_summary(std::move(plan), "", description, "The splitter lists each split's rows.");
  }
  if (dataset.folds.count < 2) {
    throw InputError(
        fmt::format("--fold-column {} has only one value, and folds need two or more.", quote_text(column)));
  }
  report_divided_groups(dataset, options.splits, diagnostics);
  return attach_summary(
      make_predefined_folds_plan(make_fold_constraints(dataset, options, dataset.folds.count), dataset.folds),
      column, fmt::format("{} folds given by {}", dataset.folds.count, quote_text(column)),
      "The table gives each row's fold.");
}

// The class with the fewest rows (or groups), and that count. Empty classes are skipped.
std::pair<std::size_t, std::size_t> find_rarest_class(const FoldConstraints& constraints) {
  std::vector<std::size_t> counts(constraints.strata.count, 0);
  if (constraints.is_grouped()) {
    const Partition members = group_rows(make_indices(constraints.get_row_count()), constraints.strata);
    std::vector<std::size_t> last_class(constraints.groups.count, constraints.strata.count);
    for (std::size_t label = 0; label < counts.size(); ++label) {
      for (const Row row : members.get_block_rows(label))
        counts[label] += std::exchange(last_class[constraints.groups.by_row[row]], label) != label ? 1 : 0;
    }
  } else {
    for (const std::uint32_t label : constraints.strata.by_row) ++counts[label];
  }
  const auto rarest =
      std::ranges::min_element(counts, {}, [](std::size_t count) { return std::pair(count == 0, count); });
  return {rarest - counts.begin(), *rarest};
}

// Aims for 2 rows of the rarest class in each fold, with at least 5 folds. For a binary target, every fold
// has both classes.
std::size_t limit_folds_by_class(const FoldConstraints& constraints, const Schema& schema,
                                 std::size_t default_fold_count, Diagnostics& diagnostics) {
  const std::size_t min_folds = std::min<std::size_t>(5, default_fold_count);
  const auto [label, count] = find_rarest_class(constraints);
  std::size_t folds = std::clamp(count / 2, min_folds, default_fold_count);
  if (schema.classes.size() == 2 && count > 1) folds = std::min(folds, count);
  if (folds < default_fold_count) {
    diagnostics.notes.push_back(fmt::format("Used {} folds, not {}: the class {} has only {}.", folds,
                                            default_fold_count, quote_text(schema.classes[label]),
                                            format_count(count, constraints.is_grouped() ? "group" : "row")));
  }
  return folds;
}

std::size_t choose_fold_count(const FoldConstraints& constraints, const Schema& schema,
                              const SplitOptions& splits, std::size_t default_fold_count,
                              Diagnostics& diagnostics) {
  const std::string_view item_name = constraints.is_grouped() ? "groups" : "rows";
  const std::string source_name = splits.group.empty() ? "the table" : quote_text(splits.group);
  if (splits.folds && *splits.folds > constraints.get_item_count()) {
    throw InputError(fmt::format("{0} folds need {0} {1}, but {2} has {3}. Use --folds {4}.",
                                 format_with_commas(*splits.folds), item_name, source_name,
                                 format_with_commas(constraints.get_item_count()),
                                 constraints.get_item_count()));
  }
  if (splits.folds) return *splits.folds;
  if (constraints.get_item_count() < default_fold_count) {
    diagnostics.notes.push_back(fmt::format("Used {0} folds, not {1}: {2} has only {0} {3}.",
                                            constraints.get_item_count(), default_fold_count, source_name,
                                            item_name));
    return constraints.get_item_count();
  }
  return schema.classes.empty() ? default_fold_count
                                : limit_folds_by_class(constraints, schema, default_fold_count, diagnostics);
}

std::size_t get_default_repeats(std::size_t folds) {
  return std::min<std::size_t>(std::lround(repeated_split_count / folds), max_default_repeats);
}

std::string format_plan_reason(const FoldConstraints& constraints) {
  if (constraints.is_grouped()) return "Each group is held out whole.";
  return constraints.is_ordered ? "Rows are taken in the file's order." : "Rows are treated as independent.";
}

PlanWithSummary make_resampling_plan(const StudyDataset& dataset, const Options& options,
                                     Diagnostics& diagnostics) {
  const SplitOptions& splits = options.splits;
  const std::size_t default_fold_count = get_default_fold_count(options.preset, dataset.get_row_count());
  const FoldConstraints constraints =
      make_fold_constraints(dataset, options, splits.folds.value_or(default_fold_count));
  if (constraints.get_item_count() < 2)
    throw InputError("every row is in the same group, so no group can be held out. Choose another --group.");
  std::string qualifier = constraints.is_ordered ? " in order" : "";
  if (constraints.is_grouped())
    qualifier +=
        splits.group.empty() ? " that keep copies together" : " grouped by " + quote_text(splits.group);
  if (splits.leave_one_out) {
    return attach_summary(make_leave_one_out_plan(constraints), splits.group, "leave-one-out" + qualifier,
                          format_plan_reason(constraints));
  }

  const std::size_t folds = splits.holdout ? 0
                                           : choose_fold_count(constraints, dataset.data.schema, splits,
                                                               default_fold_count, diagnostics);
  const bool repeats_by_default = !splits.folds && !splits.holdout && !constraints.is_ordered &&
                                  dataset.get_row_count() < get_repeat_row_threshold(options.preset) &&
                                  folds < constraints.get_item_count();
  const std::size_t repeats = splits.repeats.value_or(repeats_by_default ? get_default_repeats(folds) : 1);
  if (repeats > 1) qualifier += fmt::format(", repeated {} times", repeats);
  if (splits.holdout) {
    return attach_summary(
        make_holdout_plan(constraints, *splits.holdout, repeats), splits.group,
        fmt::format("a {:g}/{:g} holdout{}", 100 * (1 - *splits.holdout), 100 * *splits.holdout, qualifier),
        format_plan_reason(constraints));
  }
  SplitPlan plan = make_kfold_plan(constraints, folds, repeats);
  const std::string description =
      fmt::format("{} {}folds{}", format_with_commas(folds),
                  plan.get_kind() == PlanKind::stratified ? "stratified " : "", qualifier);
  return attach_summary(std::move(plan), splits.group, description, format_plan_reason(constraints));
}

FoldConstraints make_group_constraints(const StudyDataset& dataset, const Options& options) {
  return {.strata = {std::vector<std::uint32_t>(dataset.data.get_row_count(), 0), 1},
          .groups = dataset.groups,
          .seed = options.seed,
          .is_ordered = options.splits.in_order};
}

}  // namespace

void validate_split_options(const SplitOptions& splits) {
  struct Flag {
    std::string_view name;
    bool is_set;
  };
  const Flag folds{"--folds", splits.folds || splits.leave_one_out};
  const Flag loo{"--folds loo", splits.leave_one_out};
  const Flag repeats{"--repeats", splits.repeats.value_or(1) > 1};
  const Flag holdout{"--holdout", splits.holdout.has_value()};
  const Flag in_order{"--in-order", splits.in_order};
  const Flag shuffle{"--shuffle", splits.shuffle};
  const Flag group{"--group", !splits.group.empty()};
  const Flag time{"--time", !splits.time.empty()};
  const Flag given{"--fold-column", !splits.fold_column.empty()};
  const Flag horizon{"--horizon", !splits.horizon.empty()};
  const std::initializer_list<std::pair<Flag, Flag>> exclusive = {
      {folds, holdout}, {loo, repeats},    {in_order, repeats}, {in_order, shuffle},
      {shuffle, group}, {time, shuffle},   {time, loo},         {time, repeats},
      {time, in_order}, {given, folds},    {given, holdout},    {given, repeats},
      {given, time},    {given, in_order}, {given, shuffle},    {horizon, holdout}};
  for (const auto& [first, second] : exclusive) {
    if (first.is_set && second.is_set) {
      throw InputError(
          fmt::format("{} and {} cannot be used together. Choose one.", first.name, second.name));
    }
  }
}

FoldConstraints make_fold_constraints(const StudyDataset& dataset, const Options& options,
                                      std::size_t fold_count) {
  const Dataset& data = dataset.data;
  FoldConstraints constraints = make_group_constraints(dataset, options);
  if (data.is_classification()) {
    constraints.strata = {{data.target.begin(), data.target.end()}, data.schema.classes.size()};
  } else if (!data.schema.target.empty() && dataset.folds.by_row.empty()) {
    constraints.strata = make_quantile_strata(
        data.target, std::clamp<std::size_t>(data.get_row_count() / fold_count, 1, max_strata));
  }
  return constraints;
}

PlanWithSummary make_plan(const StudyDataset& dataset, const Options& options, Diagnostics& diagnostics) {
  const SplitOptions& splits = options.splits;
  if (dataset.has_time()) return make_time_series_plan(dataset, splits);
  if (!(splits.horizon + splits.gap + splits.window).empty()) {
    throw InputError("--horizon, --gap and --window belong to a plan by time. Name the column with --time.");
  }
  return splits.fold_column.empty() ? make_resampling_plan(dataset, options, diagnostics)
                                    : make_predefined_plan(dataset, options, diagnostics);
}

Labels get_resampling_clusters(const StudyDataset& dataset, const Options& options) {
  return dataset.has_time() ? make_time_clusters(dataset.data.inputs.times)
                            : assign_clusters(make_group_constraints(dataset, options));
}

}  // namespace foldwise
