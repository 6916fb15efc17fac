#include "split/time_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "core/interruption.h"
#include "core/sorting.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

constexpr std::size_t default_splits = 5;
constexpr std::size_t max_default_splits = 50;
// Errors close in time are correlated, so the clusters are few and long.
constexpr std::size_t max_time_clusters = 20;

// The distinct timestamps, ascending.
struct Timeline {
  std::vector<double> timestamps;
  std::vector<std::uint32_t> timestamp_by_row;
  double min_step = INFINITY;

  explicit Timeline(std::span<const double> times) : timestamp_by_row(times.size()) {
    for (const Row row : argsort(times)) {
      if (timestamps.empty() || times[row] != timestamps.back()) timestamps.push_back(times[row]);
      timestamp_by_row[row] = timestamps.size() - 1;
    }
    for (std::size_t i = 1; i < timestamps.size(); ++i)
      min_step = std::min(min_step, timestamps[i] - timestamps[i - 1]);
  }

  // The number of timestamps at or before `time`, with a tolerance for the rounding of fractions of a day.
  // The tolerance is at most min_step / 4, so it never includes the next timestamp.
  [[nodiscard]] std::size_t count_timestamps_up_to(double time) const {
    const double tolerance = std::min(1e-14 * std::abs(time), min_step / 4);
    return std::ranges::upper_bound(timestamps, time + tolerance) - timestamps.begin();
  }

  // Equal spans of the timestamps from `first` on. Earlier rows are never scored, so their cluster does not
  // matter.
  [[nodiscard]] Labels make_clusters_from(std::size_t first) const {
    const std::size_t scored_count = timestamps.size() - first;
    Labels clusters{timestamp_by_row, std::min(scored_count, max_time_clusters)};
    for (std::uint32_t& cluster : clusters.by_row)
      cluster = cluster < first ? 0 : (cluster - first) * clusters.count / scored_count;
    return clusters;
  }
};

// Timestamps first ... last - 1 are held out, and `origin` is the time from which they are predicted.
struct Period {
  std::size_t first;
  std::size_t last;
  double origin;
};

std::vector<Period> make_equal_periods(const Timeline& timeline, std::size_t requested_count) {
  const std::size_t timestamp_count = timeline.timestamps.size();
  if (requested_count >= timestamp_count) {
    throw InputError(fmt::format("{} by time need {} different times, but there are {}. Use --folds {}.",
                                 format_count(requested_count, "split"),
                                 format_with_commas(requested_count + 1), format_with_commas(timestamp_count),
                                 timestamp_count - 1));
  }
  const std::size_t count =
      requested_count > 0 ? requested_count : std::min(default_splits, timestamp_count / 2);
  const std::size_t held_out = std::max(count, timestamp_count / 2);
  std::vector<Period> periods;
  for (std::size_t split = 0; split < count; ++split) {
    const std::size_t first = timestamp_count - held_out + split * held_out / count;
    periods.push_back(
        {first, timestamp_count - held_out + (split + 1) * held_out / count, timeline.timestamps[first - 1]});
  }
  return periods;
}

// Counted back from the last timestamp. A period with no rows is skipped.
std::vector<Period> make_horizon_periods(const Timeline& timeline, const TimeSpan& horizon,
                                         std::size_t requested_count) {
  const double end = timeline.timestamps.back();
  const std::size_t max_periods = requested_count > 0 ? requested_count : max_default_splits;
  std::vector<Period> periods;
  std::size_t last = timeline.timestamps.size();
  constexpr int max_steps = 10'000'000;
  for (int step = 1; periods.size() < max_periods && step < max_steps; ++step) {
    check_interruption();
    const double origin = horizon.subtract_from(end, step);
    const std::size_t first = timeline.count_timestamps_up_to(origin);
    if (first == 0 || (requested_count == 0 && !periods.empty() && 2 * first < timeline.timestamps.size()))
      break;
    if (first < last) periods.push_back({first, last, origin});
    last = first;
  }
  if (periods.empty()) throw InputError("--horizon leaves no earlier rows to train on. Use a shorter one.");
  if (periods.size() < requested_count) {
    throw InputError(
        fmt::format("the time range fits only {} of that --horizon. Use --folds {}, or a shorter horizon.",
                    format_count(periods.size(), "split"), periods.size()));
  }
  std::ranges::reverse(periods);
  return periods;
}

std::vector<Period> make_periods(const Timeline& timeline, std::span<const double> times,
                                 const TimeSplitOptions& options) {
  if (options.holdout_fraction) {
    const std::size_t first =
        timeline.count_timestamps_up_to(find_holdout_start_time(times, *options.holdout_fraction)) - 1;
    return {{first, timeline.timestamps.size(), timeline.timestamps[first - 1]}};
  }
  return options.horizon.is_zero() ? make_equal_periods(timeline, options.split_count)
                                   : make_horizon_periods(timeline, options.horizon, options.split_count);
}

}  // namespace

SplitPlan make_time_plan(std::span<const double> times, const TimeSplitOptions& options) {
  const Timeline timeline(times);
  if (timeline.timestamps.size() < 2)
    throw InputError("every row has the same time, so a time split has no later rows to hold out.");

  // For each split, as timestamps: where training starts and ends, and where the held-out period does.
  std::vector<std::array<std::size_t, 4>> splits;
  std::vector<std::size_t> boundaries = {0};
  for (const Period& period : make_periods(timeline, times, options)) {
    const double end = options.gap.subtract_from(period.origin);
    const std::size_t first =
        options.window.is_zero() ? 0 : timeline.count_timestamps_up_to(options.window.subtract_from(end));
    if (first >= timeline.count_timestamps_up_to(end)) {
      throw InputError(
          "--gap and --window leave a split no rows to train on. Use a shorter gap or a longer window.");
    }
    splits.push_back({first, timeline.count_timestamps_up_to(end), period.first, period.last});
    boundaries.insert(boundaries.end(), splits.back().begin(), splits.back().end());
  }
  std::ranges::sort(boundaries);
  boundaries.erase(std::unique(boundaries.begin(), boundaries.end()), boundaries.end());
  const auto find_block = [&](std::size_t timestamp_index) -> std::uint32_t {
    return std::ranges::upper_bound(boundaries, timestamp_index) - boundaries.begin() - 1;
  };

  SplitPlan plan(PlanKind::time, timeline.make_clusters_from(splits.front()[2]));
  Labels blocks{timeline.timestamp_by_row, boundaries.size() - 1};
  for (std::uint32_t& block : blocks.by_row) block = find_block(block);
  plan.add_partition(blocks);
  for (const auto& [first, last, first_held_out, last_held_out] : splits) {
    plan.add_split(std::array{BlockRange{find_block(first), find_block(last)}},
                   {find_block(first_held_out), find_block(last_held_out)});
  }
  return plan;
}

double find_holdout_start_time(std::span<const double> times, double fraction) {
  const std::vector<double> sorted = gather_elements(times, argsort(times));
  const auto count = std::clamp<std::size_t>(std::ceil(fraction * sorted.size() - 1e-9), 1, sorted.size());
  const double start = sorted[sorted.size() - count];
  const auto second = std::ranges::upper_bound(sorted, sorted.front());
  return start > sorted.front() || second == sorted.end() ? start : *second;
}

std::vector<Row> find_latest_rows(std::span<const double> times, const TimeSpan& span) {
  const Timeline timeline(times);
  const std::size_t first = timeline.count_timestamps_up_to(span.subtract_from(timeline.timestamps.back()));
  std::vector<Row> rows = make_indices(times.size());
  std::erase_if(rows, [&](Row row) { return timeline.timestamp_by_row[row] < first; });
  return rows;
}

Labels make_time_clusters(std::span<const double> times) { return Timeline(times).make_clusters_from(0); }

double compute_max_horizon(const SplitPlan& plan, std::span<const double> times) {
  const auto get_latest_time = [&](Rows rows) { return std::ranges::max(gather_elements(times, rows)); };
  double max_horizon = 0;
  for (std::size_t index = 0; index < plan.get_split_count(); ++index) {
    const Split split = plan.get_split(index);
    const Rows last_trained =
        plan.get_partitions()[split.partition].get_block_rows(split.training.back().last - 1);
    max_horizon =
        std::max(max_horizon, get_latest_time(plan.get_held_out_rows(index)) - get_latest_time(last_trained));
  }
  return max_horizon;
}

}  // namespace foldwise
