#include "report/segment_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"

namespace foldwise {
namespace {

// From the median segment, so that one of extreme size or uncertainty does not decide it.
ScoreFormat make_segment_format(std::span<const SegmentScore> segments) {
  std::vector<double> magnitudes = {0};
  std::vector<double> widths = {0};
  for (const SegmentScore& segment : segments) {
    if (std::isfinite(segment.score)) magnitudes.push_back(std::abs(segment.score));
    if (segment.interval && std::isfinite(segment.interval->high))
      widths.push_back(segment.interval->high - segment.interval->low);
  }
  std::ranges::sort(magnitudes);
  std::ranges::sort(widths);
  return {widths[widths.size() / 2], magnitudes[magnitudes.size() / 2]};
}

void add_segment_table(TextWriter& writer, const StudyResult& result, const SegmentedColumn& column) {
  constexpr std::size_t max_requested_count = 50;
  constexpr std::size_t max_series_count = 8;
  constexpr std::size_t max_value_width = 40;
  const SegmentListing listing(
      result, column,
      column.origin == SegmentedColumn::Origin::requested ? max_requested_count : max_series_count);
  const ScoreFormat& format = listing.get_score_format();
  TextTable table{{Align::left},
                  {{column.column, "rows", std::string(result.get_primary_metric().name), "95% interval"}}};
  table.rows[0].append_range(listing.get_figure_names());
  table.alignments.resize(table.rows[0].size() + 1, Align::right);
  for (const SegmentScore* segment : listing.get_segments()) {
    std::vector<std::string> row = {truncate_to_width(segment->value, max_value_width),
                                    format_with_commas(segment->row_count), format(segment->score),
                                    segment->interval ? format(*segment->interval) : "-"};
    row.append_range(listing.format_figures(*segment));
    if (segment->is_weak) row.emplace_back("weak");
    table.rows.push_back(std::move(row));
  }
  writer.add_blank_line();
  const std::string omissions = listing.describe_omissions();
  writer.add_line(fmt::format(
      "Held-out scores by {}{}{}:", quote_text(column.column), omissions.empty() ? "" : ", for " + omissions,
      result.get_schema().task == Task::regression ? " (bias is predicted minus actual)" : ""));
  writer.add_table(table);
}

// At the first, middle and last steps.
std::string describe_steps_ahead(const StudyResult& result) {
  const std::vector<SegmentScore>& steps = result.segments->steps_ahead;
  if (steps.size() < 2) return "";
  const ScoreFormat format = make_segment_format(steps);
  std::vector<std::string> parts;
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (step == 0 || step == steps.size() / 2 || step + 1 == steps.size())
      parts.push_back(fmt::format("{} at {}", format(steps[step].score), steps[step].value));
  }
  return fmt::format("By steps ahead, {} is {}.", result.get_primary_metric().name, format_list(parts));
}

}  // namespace

SegmentListing::SegmentListing(const StudyResult& result, const SegmentedColumn& column,
                               std::size_t max_count)
    : result_(result), column_(column), format_(make_segment_format(column.segments)) {
  for (const SegmentScore& segment : column.segments) segments_.push_back(&segment);
  if (segments_.size() <= max_count) return;
  std::ranges::stable_sort(segments_, {}, [&](const SegmentScore* segment) {
    return std::pair(!segment->is_weak, std::isnan(segment->score)
                                            ? INFINITY
                                            : result.get_primary_metric().compute_gain(segment->score, 0));
  });
  segments_.resize(max_count);
}

std::vector<std::string> SegmentListing::get_figure_names() const {
  if (result_.get_schema().task == Task::regression) return {"mean", "bias"};
  if (result_.get_schema().classes.size() > 2) return {};
  std::vector<std::string> names = {"recall", "precision"};
  std::erase(names, result_.get_primary_metric().name);
  return names;
}

std::vector<std::string> SegmentListing::format_figures(const SegmentScore& segment) const {
  if (result_.get_schema().task == Task::regression) {
    const double deviation = result_.problem->scoring.metric_context.target_deviation;
    const ScoreFormat format(deviation / 20, deviation);
    const std::string bias = format(segment.bias);
    const bool needs_sign = segment.bias > 0 && bias.find_first_not_of("0.") != std::string::npos;
    return {format(segment.target_mean), needs_sign ? "+" + bias : bias};
  }
  std::vector<std::string> figures;
  for (const std::string& name : get_figure_names())
    figures.push_back(ScoreFormat(0, 0.5)(name == "recall" ? segment.recall : segment.precision));
  return figures;
}

std::string SegmentListing::describe_omissions() const {
  if (segments_.size() == column_.segments.size()) return "";
  return fmt::format("the worst {} of {}{} values", segments_.size(),
                     column_.omitted_count > 0 ? "the most frequent " : "",
                     format_with_commas(column_.segments.size()));
}

void add_segment_scores(TextWriter& writer, const StudyResult& result) {
  if (!result.segments || result.curve) return;
  for (const SegmentedColumn& column : result.segments->columns) {
    if (column.origin != SegmentedColumn::Origin::weak) add_segment_table(writer, result, column);
  }
  writer.add_blank_line();
  writer.add_line(describe_steps_ahead(result));
}

}  // namespace foldwise
