#include "api/selection/feature_selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "core/string_format.h"
#include "learners/meta/variants.h"

namespace foldwise {
namespace {

// The problem's plan, followed by a split that trains on the refit's rows and holds out none.
SplitPlan append_refit_split(const CrossValidationProblem& problem) {
  SplitPlan plan = problem.plan;
  const std::size_t row_count = problem.dataset.get_row_count();
  const std::vector<Row> rows = get_refit_rows(problem);
  // Where the last partition has just those rows, the new split shares its blocks' statistics.
  if (rows.size() < row_count || plan.get_partitions().back().rows.size() < row_count) {
    Labels blocks{std::vector(row_count, no_block), 1};
    for (const Row row : rows) blocks.by_row[row] = 0;
    plan.add_partition(blocks);
  }
  const auto block_count = static_cast<std::uint32_t>(plan.get_partitions().back().get_block_count());
  plan.add_split(std::array{BlockRange{0, block_count}}, {block_count, block_count});
  return plan;
}

std::string describe_feature_selection(const FeatureSelectionSummary& summary) {
  constexpr std::size_t max_refit_columns = 20;
  constexpr std::size_t max_other_columns = 5;
  std::vector<std::string> items;
  items.reserve(summary.columns.size());
  for (const auto& [column, frequency] : summary.columns)
    items.push_back(fmt::format("{} ({:.0f}%)", quote_text(column), 100 * frequency));
  std::string note =
      fmt::format("The winner's columns, best first, with the fraction of splits that chose each: {}.",
                  format_list(std::span(items).first(summary.refit_column_count), "and", max_refit_columns));
  if (items.size() > summary.refit_column_count) {
    note += fmt::format(
        " Some splits chose {} instead.",
        format_list(std::span(items).subspan(summary.refit_column_count), "or", max_other_columns));
  }
  return note;
}

}  // namespace

void add_feature_selection(StudyResult& result) {
  const Learner& learner = *result.selection.get_selected_model().learner;
  if (!has_variant(learner.get_info(), subset_variant)) return;
  const CrossValidationProblem& problem = *result.problem;
  const std::vector<std::vector<std::string>> columns_by_split =
      learner.list_selected_columns(problem.dataset.data, append_refit_split(problem),
                                    result.selection.get_selected_candidate().params, problem.get_context());
  const std::size_t split_count = problem.plan.get_split_count();
  std::map<std::string, double> counts;
  for (const std::string& column : columns_by_split | std::views::take(split_count) | std::views::join)
    ++counts[column];

  FeatureSelectionSummary summary{.refit_column_count = columns_by_split.back().size()};
  for (const std::string& column : columns_by_split.back()) {
    summary.columns.push_back({column, counts[column] / split_count});
    counts.erase(column);
  }
  for (const auto& [column, count] : counts) summary.columns.push_back({column, count / split_count});
  std::ranges::stable_sort(std::span(summary.columns).subspan(summary.refit_column_count), std::greater(),
                           &FeatureSelectionSummary::SelectedColumn::frequency);
  result.diagnostics.notes.push_back(describe_feature_selection(summary));
  result.feature_selection = std::make_shared<const FeatureSelectionSummary>(std::move(summary));
}

}  // namespace foldwise
