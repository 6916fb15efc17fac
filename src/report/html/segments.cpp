#include <fmt/core.h>

#include <algorithm>

#include "core/string_format.h"
#include "report/html/blocks.h"
#include "report/html/interval_table.h"
#include "report/html/sections.h"
#include "report/segment_text.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_segment_tables = 12;
constexpr std::size_t max_requested_segments = 50;
constexpr std::size_t max_unrequested_segments = 12;
constexpr std::size_t max_segment_name_width = 80;

IntervalRow make_segment_row(const SegmentListing& listing, const SegmentScore& segment) {
  const std::vector<std::string> names = listing.get_figure_names();
  const std::vector<std::string> figures = listing.format_figures(segment);
  Markup remark = segment.is_weak ? Markup{make_element("b", "weak"), " "} : Markup();
  for (std::size_t i = 0; i < names.size(); ++i)
    remark += Markup{make_element("span", fmt::format("{} {}", names[i], figures[i])), " "};
  return {.selector = segment.is_weak ? "tr.weak" : "tr",
          .name = {truncate_to_width(segment.value, max_segment_name_width), " ",
                   make_element("small", format_count(segment.row_count, "row"))},
          .score = segment.score,
          .interval = segment.interval,
          .score_text = listing.get_score_format()(segment.score),
          .remark = remark};
}

Markup render_segment_figure(const StudyResult& result, const SegmentedColumn& column) {
  const SegmentListing listing(result, column,
                               column.origin == SegmentedColumn::Origin::requested
                                   ? max_requested_segments
                                   : max_unrequested_segments);
  std::vector<IntervalRow> rows;
  for (const SegmentScore* segment : listing.get_segments())
    rows.push_back(make_segment_row(listing, *segment));
  const double overall_score = result.selection.selected_id
                                   ? result.selection.get_selected_candidate().get_score()
                                   : result.test->score;
  const std::string omissions = listing.describe_omissions();
  return make_element(
      "figure",
      {make_element("h3", "By " + quote_text(column.column)),
       render_interval_table({"table.scores.segments", "", "", overall_score}, result.get_primary_metric(),
                             rows),
       omissions.empty() ? Markup() : make_element("figcaption", fmt::format("These are {}.", omissions))});
}

}  // namespace

Markup render_segments_section(const StudyResult& result) {
  if (!result.segments) return {};
  const std::span<const SegmentedColumn> columns = result.segments->columns;
  Markup figures;
  for (const SegmentedColumn& column : columns.first(std::min(columns.size(), max_segment_tables)))
    figures += render_segment_figure(result, column);
  if (columns.size() > max_segment_tables)
    figures += make_element("p.detail", fmt::format("{} of {} columns are shown. --json has the rest.",
                                                    max_segment_tables, columns.size()));
  return render_section(
      "Segments",
      fmt::format("Held-out {} with its 95% interval. The dotted line is that of all "
                  "rows.{}",
                  result.get_primary_metric().name,
                  result.get_schema().task == Task::regression
                      ? " The mean is that of the actual values, and bias is that of predicted minus actual."
                      : ""),
      figures);
}

}  // namespace foldwise::html
