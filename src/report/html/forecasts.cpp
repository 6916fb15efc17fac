// For rows with times: actual and predicted values over time, and the score by steps ahead.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "api/explanation/segment_scores.h"
#include "core/string_format.h"
#include "io/dates.h"
#include "report/axis_range.h"
#include "report/html/blocks.h"
#include "report/html/chart.h"
#include "report/html/sections.h"
#include "report/result_format.h"

namespace foldwise::html {
namespace {

constexpr std::size_t max_timeline_points = 400;

// Weighted sums over the rows of one point in time.
struct TimelineSums {
  double weight = 0;
  double time = 0;
  double actual = 0;
  double predicted = 0;
};

// The means of the held-out rows at each time, or in each of `max_timeline_points` spans. For two classes
// they are the fraction that is positive and its probability.
class Timeline {
 public:
  // Of one series, or of all if `series` is absent.
  Timeline(const StudyResult& result, std::optional<std::int32_t> series) : result_(result) {
    const OutOfFoldPredictions& held_out = *result.out_of_fold;
    const Dataset& data = result.problem->dataset.data;
    const MetricContext& metric_context = held_out.metric_context;
    std::map<double, TimelineSums> sums_by_time;
    const auto [first_time, last_time] =
        std::ranges::minmax(gather_elements(data.inputs.times, held_out.rows));
    const double span =
        choose_span(gather_elements(data.inputs.times, held_out.rows), last_time - first_time);
    for (std::size_t i = 0; i < held_out.rows.size(); ++i) {
      const Row row = held_out.rows[i];
      if (series && data.inputs.series[row] != *series) continue;
      const double time = data.inputs.times[row];
      const double weight = data.get_weight(row);
      TimelineSums& sums = sums_by_time[span > 0 ? std::floor(time / span) : time];
      sums.weight += weight;
      sums.time += weight * time;
      if (data.is_classification()) {
        sums.actual += data.get_class(row) == metric_context.positive_class ? weight : 0;
        sums.predicted +=
            weight * metric_context.get_probability(&held_out.values[i], metric_context.positive_class);
      } else {
        sums.actual += weight * data.target[row];
        sums.predicted += weight * held_out.values[i];
      }
    }
    is_averaged_ = span > 0;
    for (const auto& [key, sums] : sums_by_time) {
      actual_.push_back({sums.time / sums.weight, sums.actual / sums.weight});
      predicted_.push_back({sums.time / sums.weight, sums.predicted / sums.weight});
    }
  }

  [[nodiscard]] bool is_averaged() const { return is_averaged_; }

  [[nodiscard]] Markup render_figure(std::string_view title, std::string_view caption, int height) const {
    if (actual_.size() < 2) return {};
    const Schema& schema = result_.get_schema();
    const bool has_dates = result_.problem->dataset.has_dates;
    std::vector<double> values;
    for (std::size_t i = 0; i < actual_.size(); ++i)
      values.insert(values.end(), {actual_[i].y, predicted_[i].y});
    const Interval times{actual_.front().x, actual_.back().x};
    Chart chart({has_dates ? Scale::make_dates(times) : Scale::make_linear(times), schema.time,
                 Scale::make_linear(compute_axis_range(std::move(values))),
                 schema.classes.empty()
                     ? schema.target
                     : "fraction that is " + quote_text(schema.classes[schema.positive_class]),
                 height});
    chart.add_line(actual_, "thin.actual");
    chart.add_line(predicted_, get_series_color(0));
    chart.add_legend_entry("actual", "actual");
    chart.add_legend_entry(get_series_color(0), "predicted");
    for (std::size_t i = 0; i < actual_.size(); ++i) {
      const double time = is_averaged_ && times.high - times.low > max_timeline_points / 2.0
                              ? std::floor(actual_[i].x)
                              : actual_[i].x;
      chart.add_marker(
          predicted_[i], "unseen." + get_series_color(0),
          fmt::format("{}: actual {}, predicted {}",
                      has_dates ? format_date(time) : format_significant(time, 6),
                      format_significant(actual_[i].y, 4), format_significant(predicted_[i].y, 4)));
    }
    return chart.render_figure(title, caption);
  }

 private:
  // Zero if every time can have a point. A span near a day or more is whole days, so that it averages out a
  // daily cycle instead of aliasing it.
  [[nodiscard]] double choose_span(std::vector<double> times, double extent) const {
    std::ranges::sort(times);
    const std::size_t distinct_count = std::unique(times.begin(), times.end()) - times.begin();
    if (distinct_count <= max_timeline_points) return 0;
    const double span = extent / max_timeline_points;
    return result_.problem->dataset.has_dates && span > 0.1 ? std::ceil(span) : span;
  }

  const StudyResult& result_;
  std::vector<Point> actual_;
  std::vector<Point> predicted_;
  bool is_averaged_ = false;
};

// A mean over series hides the errors of each, so the median series and the worst are drawn too.
Markup render_series_figures(const StudyResult& result) {
  const CategoricalFeature& series = result.get_schema().series;
  if (!result.segments) return {};
  const auto column = std::ranges::find(result.segments->columns, series.name, &SegmentedColumn::column);
  if (column == result.segments->columns.end()) return {};
  std::vector<SegmentScore> segments = column->segments;
  std::erase_if(segments, [](const SegmentScore& segment) { return std::isnan(segment.score); });
  if (segments.size() < 2) return {};
  const Metric& metric = result.get_primary_metric();
  std::ranges::stable_sort(
      segments, {}, [&](const SegmentScore& segment) { return metric.compute_gain(segment.score, 0); });
  const auto render_series = [&](const SegmentScore& segment, std::string_view rank) {
    const std::int32_t code = std::ranges::find(series.levels, segment.value) - series.levels.begin();
    return Timeline(result, code)
        .render_figure(fmt::format("{} {}", series.name, quote_text(segment.value)),
                       fmt::format("The series with the {} {}.", rank, metric.name), 170);
  };
  return {render_series(segments[segments.size() / 2], segments.size() == 2 ? "best" : "median"),
          render_series(segments.front(), "worst")};
}

Markup render_steps_ahead_figure(const StudyResult& result) {
  if (!result.segments || result.segments->steps_ahead.size() < 2) return {};
  const std::vector<SegmentScore>& steps = result.segments->steps_ahead;
  const Metric& metric = result.get_primary_metric();
  std::vector<std::string> labels;
  std::vector<Point> scores;
  std::vector<Point> lower;
  std::vector<Point> upper;
  std::vector<double> values;
  for (const SegmentScore& step : steps) {
    const auto position = static_cast<double>(labels.size());
    // The last step of a range labels it.
    labels.push_back(split_string(step.value, ' ').back());
    scores.push_back({position, step.score});
    values.push_back(step.score);
    if (!step.interval) continue;
    lower.push_back({position, step.interval->low});
    upper.push_back({position, step.interval->high});
    values.insert(values.end(), {step.interval->low, step.interval->high});
  }
  Interval extent = compute_axis_range(std::move(values));
  if (metric.range == MetricRange::positive) extent.low = 0;
  const bool has_ranges = labels.front() != steps.front().value;
  Chart chart({Scale::make_categorical(labels), has_ranges ? "steps ahead, up to" : "steps ahead",
               Scale::make_linear(extent), std::string(metric.name), 170});
  chart.add_band(lower, upper, get_series_color(0));
  chart.add_line(scores, get_series_color(0));
  for (std::size_t i = 0; i < steps.size(); ++i) {
    chart.add_marker(
        scores[i], get_series_color(0),
        fmt::format("{} ahead: {}", steps[i].value, format_with_interval(steps[i].score, steps[i].interval)));
  }
  return chart.render_figure("By steps ahead", lower.empty() ? "" : "The band is the 95% interval.");
}

}  // namespace

Markup render_forecasts_section(const StudyResult& result) {
  const StudyDataset& dataset = result.problem->dataset;
  if (!result.out_of_fold || !dataset.has_time()) return {};
  const MetricContext& metric_context = result.out_of_fold->metric_context;
  Markup overall;
  Markup by_series;
  if (metric_context.class_count == 0 ||
      (metric_context.class_count == 2 && metric_context.has_probabilities)) {
    const Timeline timeline(result, std::nullopt);
    const std::string& series = result.get_schema().series.name;
    std::string caption = series.empty() ? "" : fmt::format("The mean over every {}. ", quote_text(series));
    if (timeline.is_averaged()) caption += "Neighbouring times are averaged.";
    overall = timeline.render_figure("Actual and predicted", caption, 260);
    by_series = render_series_figures(result);
  }
  return render_section(
      "Over time",
      result.plan.kind == PlanKind::time ? "Each period is predicted from the rows before it." : "",
      {overall, render_figure_grid({by_series, render_steps_ahead_figure(result)})});
}

}  // namespace foldwise::html
