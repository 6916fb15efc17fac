#include "learners/baseline/target_history.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/sorting.h"
#include "learners/baseline/constant.h"
#include "split/split_plan.h"

namespace foldwise {
namespace {

// The number of leading `times` that satisfy `is_before`, which changes near `time`. Most series have regular
// steps, so interpolation finds it without a binary search.
std::size_t count_leading_times(std::span<const double> times, double time, const auto& is_before) {
  if (times.empty() || !is_before(times.front())) return 0;
  if (is_before(times.back())) return times.size();
  const double fraction = (time - times.front()) / (times.back() - times.front());
  const std::size_t guess =
      fraction >= 0 && fraction < 1 ? static_cast<std::size_t>(fraction * (times.size() - 1)) : 0;
  if (guess + 1 < times.size() && is_before(times[guess]) && !is_before(times[guess + 1])) return guess + 1;
  return std::ranges::partition_point(times, is_before) - times.begin();
}

// Most groups are of one row, whose mean needs no sums.
void write_group_target(const Dataset& data, Rows rows, std::span<double> means) {
  if (rows.size() != 1) return write_mean_target(data, rows, means);
  for (std::size_t output = 0; output < means.size(); ++output)
    means[output] = means.size() == 1 ? data.target[rows[0]] : data.get_class(rows[0]) == output ? 1 : 0;
}

}  // namespace

double estimate_time_step(std::span<const double> times) {
  const std::vector<double> sorted = gather_elements(times, argsort(times));
  std::vector<double> steps;
  for (std::size_t i = 1; i < sorted.size(); ++i) {
    if (sorted[i] > sorted[i - 1]) steps.push_back(sorted[i] - sorted[i - 1]);
  }
  if (steps.empty()) return 0;
  std::ranges::sort(steps);
  const auto end = std::ranges::lower_bound(steps, 1.5 * steps[steps.size() / 2]);
  return std::accumulate(steps.begin(), end, 0.0) / static_cast<double>(end - steps.begin());
}

std::size_t SeriesHistory::count_up_to(double time) const {
  return count_leading_times(times, time, [&](double other) { return !(time < other); });
}

std::optional<std::size_t> SeriesHistory::find_index(double time, double tolerance) const {
  const std::size_t index =
      count_leading_times(times, time - tolerance, [&](double other) { return other < time - tolerance; });
  if (index == times.size() || !(times[index] <= time + tolerance)) return std::nullopt;
  return index;
}

double SeriesHistory::compute_mean(std::size_t first, std::size_t last, std::size_t output) const {
  if (last == first + 1) return values(first, output);
  return (running_sums(last - 1, output) - (first > 0 ? running_sums(first - 1, output) : 0)) /
         static_cast<double>(last - first);
}

double SeriesHistory::compute_recent_mean(std::size_t count, std::size_t output) const {
  return compute_mean(size() - std::min(count, size()), size(), output);
}

std::optional<std::size_t> SeriesHistory::find_seasonal_index(double time, double period,
                                                              double tolerance) const {
  constexpr int max_seasons = 3;
  const double first_season = std::max(1.0, std::ceil((time - times.back() - tolerance) / period));
  for (int season = 0; season < max_seasons; ++season) {
    if (const auto index = find_index(time - (first_season + season) * period, tolerance)) return index;
  }
  return std::nullopt;
}

double SeriesHistory::apply_growth(std::size_t index, double time, std::size_t window, double tolerance,
                                   std::size_t output) const {
  constexpr double max_ratio = 2;
  const double value = values(index, output);
  const double shift = time - times[index];
  // The window keeps only the observations whose earlier counterparts are within the series.
  const std::size_t first =
      std::max(size() - std::min(window, size()), count_up_to(times.front() + shift - tolerance));
  if (first == size()) return value;
  const std::size_t earlier_first = count_up_to(times[first] - shift - tolerance);
  const std::size_t earlier_last = count_up_to(times.back() - shift + tolerance);
  if (earlier_first >= earlier_last) return value;
  const double recent = compute_mean(first, size(), output);
  const double earlier = compute_mean(earlier_first, earlier_last, output);
  const bool has_moderate_ratio = value >= 0 && recent < max_ratio * earlier && earlier < max_ratio * recent;
  return has_moderate_ratio ? value * (recent / earlier) : value + (recent - earlier);
}

TargetHistory::TargetHistory(const Dataset& data, Rows rows) : series_offsets_(1, 0) {
  const Inputs& inputs = data.inputs;
  const std::vector<double> times = gather_elements(inputs.times, rows);
  const Partition by_series =
      group_rows(gather_elements(rows, argsort(times)),
                 {{inputs.series.begin(), inputs.series.end()}, data.schema.series.get_code_count()});

  std::vector<Rows> time_groups;
  for (std::size_t series = 0; series < by_series.get_block_count(); ++series) {
    for (Rows remaining_rows = by_series.get_block_rows(series); !remaining_rows.empty();
         remaining_rows = remaining_rows.subspan(time_groups.back().size())) {
      times_.push_back(inputs.times[remaining_rows.front()]);
      time_groups.emplace_back(remaining_rows.begin(), std::ranges::find_if(remaining_rows, [&](Row row) {
                                 return inputs.times[row] != times_.back();
                               }));
    }
    series_offsets_.push_back(static_cast<int>(times_.size()));
  }
  time_groups.push_back(rows);
  values_ = Matrix(time_groups.size(), data.schema.get_output_count());
  for (std::size_t group = 0; group < time_groups.size(); ++group)
    write_group_target(data, time_groups[group], values_.get_row(group));
  step_ = estimate_time_step(times);
  summarize_values();
}

TargetHistory::TargetHistory(const Record& record, const Schema& schema)
    : times_(record.get_numbers("times")),
      values_(record.get_matrix("values", times_.size() + 1, schema.get_output_count())),
      step_(record.get_number("step")) {
  series_offsets_ = record.get_integers("starts", 0, times_.size() + 1);
  Record::require_valid_field(
      series_offsets_.size() == schema.series.get_code_count() + 1 && std::ranges::is_sorted(series_offsets_),
      "starts");
  Record::require_valid_field(!schema.time.empty(), "time");
  summarize_values();
}

void TargetHistory::summarize_values() {
  running_sums_ = values_;
  for (std::size_t series = 0; series + 1 < series_offsets_.size(); ++series) {
    for (int index = series_offsets_[series] + 1; index < series_offsets_[series + 1]; ++index) {
      for (std::size_t output = 0; output < values_.get_column_count(); ++output)
        running_sums_(index, output) += running_sums_(index - 1, output);
    }
  }
  if (times_.empty()) return;
  first_time_ = std::ranges::min(times_);
  last_time_ = std::ranges::max(times_);
}

SeriesHistory TargetHistory::get_series(std::size_t series) const {
  const std::span<const double> times = get_series_times(series);
  return {times, values_.as_view().slice_rows(series_offsets_[series], times.size()),
          running_sums_.as_view().slice_rows(series_offsets_[series], times.size())};
}

Record TargetHistory::to_record() const {
  return Record()
      .set_numbers("starts", series_offsets_)
      .set("times", times_)
      .set("values", values_.as_view())
      .set("step", step_);
}

std::span<const double> TargetHistory::get_series_times(std::size_t series) const {
  return std::span(times_).subspan(series_offsets_[series],
                                   series_offsets_[series + 1] - series_offsets_[series]);
}

std::span<const double> TargetHistory::find_last_value(std::size_t series, double time) const {
  const std::span<const double> times = get_series_times(series);
  const std::size_t earlier_count =
      std::isnan(time) ? times.size() : std::ranges::lower_bound(times, time) - times.begin();
  return values_.get_row(earlier_count > 0 ? series_offsets_[series] + earlier_count - 1 : times_.size());
}

std::span<const double> TargetHistory::find_seasonal_value(std::size_t series, double time,
                                                           double period) const {
  const std::span<const double> times = get_series_times(series);
  if (!times.empty()) {
    const double tolerance = std::min(step_, period) / 2;
    const double lagged_time =
        time - period * std::max(1.0, std::ceil((time - times.back() - tolerance) / period));
    if (const auto index = get_series(series).find_index(lagged_time, tolerance))
      return values_.get_row(series_offsets_[series] + *index);
  }
  return find_last_value(series, time);
}

}  // namespace foldwise
