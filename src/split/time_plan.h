// Plans that train on the past and validate on what follows. No boundary falls between rows with the same
// time.
#pragma once

#include <optional>
#include <span>

#include "split/split_plan.h"
#include "split/time_span.h"

namespace foldwise {

struct TimeSplitOptions {
  // Zero: five, or with a horizon as many as cover the later half.
  std::size_t split_count = 0;
  // One split, on this fraction of the latest rows.
  std::optional<double> holdout_fraction;
  // How long each split's held-out period is. Zero: an equal fraction of the later half.
  TimeSpan horizon;
  // The interval skipped between training and held-out rows.
  TimeSpan gap;
  // How far back training reaches. Zero: to the start.
  TimeSpan window;
};

// Throws InputError if `times` has too few distinct values or too short a range for `options`.
[[nodiscard]] SplitPlan make_time_plan(std::span<const double> times, const TimeSplitOptions& options);

// The earliest time of the latest `fraction` of the rows. Some row is earlier, if any two times differ.
[[nodiscard]] double find_holdout_start_time(std::span<const double> times, double fraction);

// The rows that are less than `span` before the latest one.
[[nodiscard]] std::vector<Row> find_latest_rows(std::span<const double> times, const TimeSpan& span);

// Clusters for rows that are all to be scored: consecutive spans of time.
[[nodiscard]] Labels make_time_clusters(std::span<const double> times);

// The longest interval from a split's last training time to one of its held-out times.
[[nodiscard]] double compute_max_horizon(const SplitPlan& plan, std::span<const double> times);

}  // namespace foldwise
