#include "api/preparation/split_override.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "api/preparation/columns.h"
#include "core/string_format.h"

namespace foldwise {
namespace {

constexpr std::string_view override_hint = "--shuffle overrides this.";

bool allows_split_override(const SplitOptions& splits) {
  return splits.group.empty() && splits.time.empty() && splits.fold_column.empty() && !splits.shuffle &&
         !splits.in_order && !splits.leave_one_out;
}

// The next three functions set `message` to a clause that states the evidence. Callers complete the sentence.
Finding make_duplicates_finding(const DuplicateRows& duplicates) {
  return {.kind = "duplicates",
          .message = fmt::format("{} of the {} rows are copies of others",
                                 format_with_commas(duplicates.duplicate_count),
                                 format_with_commas(duplicates.sets.by_row.size())),
          .serious = duplicates.evidence == Evidence::clear,
          .figures = {{"copies", duplicates.duplicate_count}}};
}

Finding make_group_finding(const RowDependence& dependence) {
  return {.kind = "group",
          .column = dependence.group->name,
          .message = fmt::format("Rows with the same {} have similar errors (correlation {:.2f})",
                                 quote_text(dependence.group->name), dependence.grouping.correlation),
          .serious = dependence.grouping.evidence == Evidence::clear,
          .figures = {{"correlation", dependence.grouping.correlation}}};
}

Finding make_time_finding(const RowDependence& dependence) {
  const std::string within =
      dependence.series != nullptr ? " within each " + quote_text(dependence.series->name) : "";
  return {.kind = "time",
          .column = dependence.time->name,
          .message =
              fmt::format("Errors carry over from one {} to the next{} (correlation {:.2f})",
                          quote_text(dependence.time->name), within, dependence.autocorrelation.correlation),
          .serious = dependence.autocorrelation.evidence == Evidence::clear,
          .figures = {{"correlation", dependence.autocorrelation.correlation}}};
}

// Moves the evidence in `finding` to the override's `reason`, and adds a warning about shuffled folds in
// other tools.
void record_override_reason(SplitOverride& split_override, Finding finding, std::string_view action,
                            std::string_view consequence) {
  split_override.reason = fmt::format("{}, so {}. {}", finding.message, action, override_hint);
  finding.message = fmt::format(
      "Shuffled folds in any other tool would {}; foldwise split writes folds that do not.", consequence);
  split_override.diagnostics.findings.push_back(std::move(finding));
}

void split_by_time(const RowDependence& dependence, SplitOverride& split_override) {
  SplitOptions& splits = split_override.options.splits;
  splits.time = dependence.time->name;
  if (dependence.series != nullptr) splits.group = dependence.series->name;
  if (splits.repeats.value_or(1) > 1)
    split_override.diagnostics.notes.emplace_back(
        "Ignored --repeats: a plan by time is the same every time.");
  splits.repeats.reset();
  record_override_reason(split_override, make_time_finding(dependence),
                         "each split trains on the past and validates on what follows",
                         "train on the future");
}

void split_by_group(const RowDependence& dependence, const Table& table, SplitOverride& split_override) {
  const std::string& name = dependence.group->name;
  split_override.options.splits.group = name;
  // A column whose groups are held out cannot be a feature.
  std::vector<std::string>& features = split_override.options.columns.features;
  const std::vector<std::size_t> named = resolve_columns(table, features);
  if (named.size() > 1) {
    features.clear();
    for (const std::size_t index : named) features.push_back(table.columns[index].name);
    std::erase(features, name);
  }
  record_override_reason(split_override, make_group_finding(dependence),
                         fmt::format("each {} is held out whole", quote_text(name)),
                         fmt::format("train and validate on the same {}", quote_text(name)));
}

// Whether the splits keep nearly all rows of each of `levels` in one fold.
bool preserves_groups(const Labels& levels, const StudyDataset& dataset, const SplitOptions& splits) {
  const Labels& parts = dataset.folds.by_row.empty() ? dataset.groups : dataset.folds;
  if (parts.by_row.empty()) return splits.in_order && is_contiguous(levels);
  std::vector<std::uint32_t> part_of_level(levels.count, no_block);
  std::size_t separated_count = 0;
  for (Row row = 0; row < dataset.get_row_count(); ++row) {
    std::uint32_t& part = part_of_level[levels.by_row[row]];
    if (part == no_block) part = parts.by_row[row];
    separated_count += part == parts.by_row[row] ? 0 : 1;
  }
  return 100 * separated_count <= dataset.get_row_count() - levels.count;
}

bool holds_out_latest_rows(std::span<const double> times, const SplitOptions& splits) {
  return splits.in_order && splits.holdout && std::ranges::is_sorted(times);
}

}  // namespace

std::optional<SplitOverride> choose_split_override(const RowDependence& dependence, const Table& table,
                                                   const Options& options) {
  SplitOverride split_override{options};
  if (!options.splits.time.empty() && dependence.series != nullptr) {
    split_override.options.splits.group = dependence.series->name;
    split_override.diagnostics.notes.push_back(fmt::format(
        "Took each {} as a series of its own, since it has one row at a time. --group names another column.",
        quote_text(dependence.series->name)));
    return split_override;
  }
  if (!allows_split_override(options.splits)) return std::nullopt;
  if (dependence.autocorrelation.evidence == Evidence::clear) {
    split_by_time(dependence, split_override);
  } else if (dependence.grouping.evidence == Evidence::clear) {
    split_by_group(dependence, table, split_override);
  } else if (dependence.duplicates.evidence == Evidence::clear) {
    split_override.groups = dependence.duplicates.sets;
    record_override_reason(split_override, make_duplicates_finding(dependence.duplicates),
                           "copies stay in one fold", "validate on copies of training rows");
  } else {
    return std::nullopt;
  }
  return split_override;
}

std::vector<Finding> find_unhandled_dependence(const RowDependence& dependence, const StudyDataset& dataset,
                                               const Options& options) {
  std::vector<Finding> findings;
  if (dataset.has_time()) return findings;
  const auto add_finding = [&](Finding finding, std::string_view hint) {
    finding.message += fmt::format(", so these scores {} too good. {}",
                                   finding.serious ? "are likely to be" : "may be", hint);
    findings.push_back(std::move(finding));
  };
  const auto get_column_values = [&](const Column* column) {
    return gather_elements(ColumnView{column, dataset.table_rows}, make_indices(dataset.get_row_count()));
  };

  if (dependence.time != nullptr &&
      !holds_out_latest_rows(get_column_values(dependence.time), options.splits)) {
    const std::string series =
        dependence.series != nullptr ? " --group " + quote_argument(dependence.series->name) : "";
    add_finding(make_time_finding(dependence), fmt::format("To predict later rows, use --time {}{}.",
                                                           quote_argument(dependence.time->name), series));
  }
  const bool is_reported_as_time =
      dependence.autocorrelation.evidence == Evidence::clear && dependence.group == dependence.time;
  if (dependence.group != nullptr && !is_reported_as_time && dependence.group->name != options.splits.group &&
      !preserves_groups(label_by_value(get_column_values(dependence.group)), dataset, options.splits)) {
    add_finding(make_group_finding(dependence),
                fmt::format("To predict for a new {}, use --group {}.", quote_text(dependence.group->name),
                            quote_argument(dependence.group->name)));
  }
  // Rebuilding the dataset can change its rows, which invalidates the row indices of the duplicate sets.
  if (dependence.duplicates.sets.by_row.size() == dataset.get_row_count() &&
      !preserves_groups(dependence.duplicates.sets, dataset, options.splits)) {
    const bool is_users_plan =
        dependence.duplicates.evidence == Evidence::clear && !allows_split_override(options.splits);
    add_finding(make_duplicates_finding(dependence.duplicates),
                is_users_plan ? "Remove them, or give no split flag: copies then stay in one fold."
                              : "Remove them if they are mistakes; the first is " +
                                    dependence.first_duplicate_location + ".");
  }
  return findings;
}

std::string quote_argument(std::string_view name) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == ',';
  };
  return std::ranges::all_of(name, is_plain) ? std::string(name) : fmt::format("\"{}\"", name);
}

}  // namespace foldwise
