// The training targets, indexed by series and time: the state of the naive forecasters and of lag features.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise {

// The earliest observations of one series, in order of time.
struct SeriesHistory {
  std::span<const double> times;
  // A row for each time, and a column for each output.
  ConstMatrixView values;
  // Row i is the sum of the values up to and including row i.
  ConstMatrixView running_sums;

  [[nodiscard]] std::size_t size() const { return times.size(); }
  // The number of observations at or before `time`.
  [[nodiscard]] std::size_t count_up_to(double time) const;
  [[nodiscard]] SeriesHistory take_first(std::size_t count) const {
    return {times.first(count), values, running_sums};
  }
  // The first observation within `tolerance` of `time`.
  [[nodiscard]] std::optional<std::size_t> find_index(double time, double tolerance) const;

  // The functions below require an observation.
  // Of the last `count` observations, or of all if there are fewer.
  [[nodiscard]] double compute_recent_mean(std::size_t count, std::size_t output) const;
  // The latest observation a whole number of periods before `time`, if one of the latest few seasons has one.
  [[nodiscard]] std::optional<std::size_t> find_seasonal_index(double time, double period,
                                                               double tolerance) const;
  // Observation `index`, moved by the change of level from its time to `time`. That change is measured from
  // the last `window` observations to those as much earlier: as a ratio if it is moderate, or else as a
  // difference.
  [[nodiscard]] double apply_growth(std::size_t index, double time, std::size_t window, double tolerance,
                                    std::size_t output) const;

 private:
  // Of observations first ... last - 1. Requires first < last.
  [[nodiscard]] double compute_mean(std::size_t first, std::size_t last, std::size_t output) const;
};

// Values use the layout of Model::predict. Rows with the same series and time are averaged.
class TargetHistory {
 public:
  TargetHistory(const Dataset& data, Rows rows);
  TargetHistory(const Record& record, const Schema& schema);

  // The last value of `series` before `time`, or the mean of all training rows if there is none.
  [[nodiscard]] std::span<const double> find_last_value(std::size_t series, double time) const;
  // The value at time - k * period, for the smallest k >= 1 within the training range; otherwise
  // find_last_value.
  [[nodiscard]] std::span<const double> find_seasonal_value(std::size_t series, double time,
                                                            double period) const;

  [[nodiscard]] SeriesHistory get_series(std::size_t series) const;
  // The mean of all training rows.
  [[nodiscard]] std::span<const double> get_overall_mean() const { return values_.get_row(times_.size()); }
  [[nodiscard]] double get_first_time() const { return first_time_; }
  [[nodiscard]] double get_last_time() const { return last_time_; }
  [[nodiscard]] double get_time_step() const { return step_; }
  [[nodiscard]] std::size_t get_size_in_bytes() const {
    return sizeof(double) * (times_.size() + 2 * values_.get_values().size());
  }

  [[nodiscard]] Record to_record() const;

 private:
  [[nodiscard]] std::span<const double> get_series_times(std::size_t series) const;
  // Computes the members that are not stored.
  void summarize_values();

  // The offset of each series in `times_`, followed by the total size.
  std::vector<int> series_offsets_;
  std::vector<double> times_;
  // One row per element of `times_`, followed by the overall mean.
  Matrix values_;
  double step_ = 0;
  // Within each series.
  Matrix running_sums_;
  double first_time_ = 0;
  double last_time_ = 0;
};

// The mean interval between consecutive `times`, excluding long gaps, so months average to 30.4 days. Zero if
// there is only one distinct time.
[[nodiscard]] double estimate_time_step(std::span<const double> times);

}  // namespace foldwise
