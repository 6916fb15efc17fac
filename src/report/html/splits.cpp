#include <fmt/core.h>

#include <algorithm>

#include "core/sorting.h"
#include "core/string_format.h"
#include "io/dates.h"
#include "report/html/blocks.h"
#include "report/html/chart.h"
#include "report/html/sections.h"
#include "split/subsets.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_rows = 150;
constexpr std::size_t max_splits = 30;

// In x-axis order.
std::vector<Row> select_plotted_rows(const CrossValidationProblem& problem) {
  const StudyDataset& sample = problem.dataset;
  const std::vector<Row> order =
      sample.has_time() ? argsort(sample.data.inputs.times) : make_indices(sample.get_row_count());
  std::vector<Row> rows;
  for (const std::size_t index :
       make_evenly_spaced_indices(order.size(), problem.plan.is_leave_one_out() ? max_splits : max_rows))
    rows.push_back(order[index]);
  return rows;
}

// For repeated k-fold, the first repeat's splits. For leave-one-out, the splits that hold out `rows`.
std::vector<std::size_t> select_plotted_splits(const CrossValidationProblem& problem, Rows rows) {
  const SplitPlan& plan = problem.plan;
  if (!plan.is_leave_one_out()) {
    const std::size_t splits_per_repeat = plan.get_split_count() / plan.get_partitions().size();
    return make_indices<std::size_t>(
        std::min(splits_per_repeat > 1 ? splits_per_repeat : plan.get_split_count(), max_splits));
  }
  const std::vector<std::uint32_t> splits = gather_elements(
      make_block_labels(plan.get_partitions()[0], problem.dataset.get_row_count()).by_row, rows);
  return {splits.begin(), splits.end()};
}

std::string format_row_label(const StudyDataset& sample, Row row) {
  if (!sample.has_time()) return format_with_commas(sample.table_rows[row] + 1);
  const double time = sample.data.inputs.times[row];
  return sample.has_dates ? split_string(format_date(time), ' ').front() : fmt::format("{:g}", time);
}

// One box for each run of consecutive plotted rows whose block index is in `ranges`.
std::vector<Box> find_row_runs(std::span<const BlockRange> ranges, Rows block_indices, double strip) {
  constexpr double half_height = 0.4;
  std::vector<Box> runs;
  for (std::size_t index = 0; index < block_indices.size(); ++index) {
    if (std::ranges::none_of(ranges, [&](BlockRange range) { return range.contains(block_indices[index]); }))
      continue;
    if (runs.empty() || runs.back().x.high < index - 0.5)
      runs.push_back({{index - 0.5}, {strip - half_height, strip + half_height}});
    runs.back().x.high = index + 0.5;
  }
  return runs;
}

Chart make_split_chart(const StudyResult& result, Rows rows, std::size_t strip_count) {
  const StudyDataset& sample = result.problem->dataset;
  std::vector<std::string> row_labels;
  for (const Row row : rows) row_labels.push_back(format_row_label(sample, row));
  std::vector<std::string> split_labels;
  for (std::size_t strip = 1; strip <= strip_count; ++strip) split_labels.push_back(std::to_string(strip));
  Scale y_scale = Scale::make_categorical(split_labels);
  std::swap(y_scale.start, y_scale.end);
  return Chart({.x = Scale::make_categorical(row_labels),
                .x_title = sample.has_time() ? result.get_schema().time : "row",
                .y = y_scale,
                .y_title = "split",
                .height = std::clamp(static_cast<int>(strip_count) * 21, 32, 240),
                .has_grid = false});
}

std::string format_split_caption(const StudyResult& result, std::size_t plotted_row_count,
                                 std::size_t plotted_split_count) {
  std::string caption =
      result.problem->dataset.has_time() ? "Rows are in order of time." : "Rows are in the table's order.";
  if (plotted_row_count < result.get_row_count())
    caption += fmt::format(" An even spread of {} is shown.", plotted_row_count);
  if (plotted_split_count < result.plan.split_count)
    caption += fmt::format(" {} of the {} splits are shown.", plotted_split_count,
                           format_with_commas(result.plan.split_count));
  if (result.test) caption += " The holdout test rows are in no split.";
  return caption;
}

}  // namespace

Markup render_splits_section(const StudyResult& result) {
  if (result.command == Command::score || result.command == Command::test) return {};
  const SplitPlan& plan = result.problem->plan;
  const std::vector<Row> rows = select_plotted_rows(*result.problem);
  const std::vector<std::size_t> splits = select_plotted_splits(*result.problem, rows);
  Chart chart = make_split_chart(result, rows, splits.size());
  for (std::size_t strip = 0; strip < splits.size(); ++strip) {
    const Split split = plan.get_split(splits[strip]);
    const std::vector<Row> block_indices = gather_elements(
        make_block_labels(plan.get_partitions()[split.partition], result.get_row_count()).by_row, rows);
    const std::string tooltip = fmt::format("Trains on {} and holds out {}",
                                            format_count(plan.get_training_size(splits[strip]), "row"),
                                            format_with_commas(plan.get_held_out_rows(splits[strip]).size()));
    chart.add_boxes(find_row_runs(split.training, block_indices, strip), "faint", tooltip);
    chart.add_boxes(find_row_runs({&split.held_out, 1}, block_indices, strip), get_series_color(0), tooltip);
  }
  chart.add_legend_entry("swatch." + get_series_color(0), "held out");
  chart.add_legend_entry("swatch.faint", "training");
  const bool is_reason_in_summary =
      result.plan.is_automatic && (is_about_selection(result) || !result.selection.selected_id);
  return render_section(
      "How the rows were split", is_reason_in_summary ? "" : result.plan.reason,
      chart.render_figure(result.plan.description, format_split_caption(result, rows.size(), splits.size())));
}

}  // namespace foldwise::html
