// Which lag features a run has, and how far ahead it forecasts.
#pragma once

#include <string>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise {

// Windows count a series' observations. Periods and leads are in the units of the time column.
struct LagFeature {
  enum class Kind {
    // The `window`-th latest known value.
    lag,
    // The mean of the latest `window` values.
    mean,
    // The latest value a whole number of periods earlier.
    seasonal,
    // The mean of such values of the latest `window` seasons.
    seasonal_mean,
    // The seasonal value, adjusted by the growth of the latest `window` values.
    seasonal_growth,
  };

  Kind kind = Kind::lag;
  std::size_t window = 1;
  double period = 0;

  [[nodiscard]] bool is_seasonal() const { return kind != Kind::lag && kind != Kind::mean; }
  // "mean of last 12".
  [[nodiscard]] std::string get_name() const;
};

// A lead is the time from a forecast's origin to the row that it predicts.
struct LagLayout {
  // The usual interval between times. Positive.
  double step = 1;
  // The leads of the held-out rows, which training rows imitate.
  double min_lead = 1;
  double max_lead = 1;
  // The longest lead that `predict` accepts.
  double supported_lead = 1;
  // Each is computed for each of Schema::get_output_count() outputs. Lags, then means, then seasonal ones.
  std::vector<LagFeature> features;

  [[nodiscard]] Record to_record() const;
  // Throws InputError if `record` is corrupt.
  [[nodiscard]] static LagLayout load(const Record& record);
};

// The features for these seasons' `periods`, ascending, and for the step and leads of `layout`.
[[nodiscard]] std::vector<LagFeature> list_lag_features(const LagLayout& layout,
                                                        std::span<const double> periods,
                                                        std::size_t output_count);

}  // namespace foldwise
