// Prediction intervals and prediction sets, from the errors of out-of-fold predictions (cross-conformal).
//
// If a new row is exchangeable with the held-out rows, its error ranks uniformly among their n errors. It
// then falls below the one of rank (n + 1) p with probability p. Dependent rows count as fewer, by their
// design effect.
//
// For a number, the ranked quantity is the residual divided by its ErrorScale. Its quantiles are taken
// separately in a few bins of the prediction, because skew and bias change near the ends of the target's
// range. For classes, a set holds the predicted and the most probable class, and every other whose
// probability reaches a cutoff.
#pragma once

#include <optional>
#include <vector>

#include "conformal/error_scale.h"
#include "conformal/quantile_table.h"
#include "metrics/metric_context.h"

namespace foldwise {

// Out-of-fold predictions of distinct rows of `data`. All are finite.
struct CalibrationSample {
  const Dataset& data;
  MetricContext metric_context;
  PredictedRows held_out;
  // With one label for each prediction. Rows of different folds or clusters are independent.
  Labels folds;
  Labels clusters;
  // The dense features that the scale of errors may depend on.
  std::vector<std::size_t> features;
  bool is_leave_one_out = false;
};

class ConformalPredictor {
 public:
  [[nodiscard]] static ConformalPredictor fit(const CalibrationSample& sample);
  // Throws InputError for a record that is damaged, or that contradicts `schema`.
  [[nodiscard]] static ConformalPredictor load(const Record& record, const Schema& schema);
  [[nodiscard]] Record to_record() const;

  // These two throw InputError if `level` is not between 0 and 1, or is too high for the number of residuals.
  [[nodiscard]] std::vector<Interval> predict_intervals(const PredictedRows& predicted, double level) const;
  // Rows by classes: 1 if the row's set holds the class.
  [[nodiscard]] std::vector<std::uint8_t> predict_sets(std::span<const double> predictions,
                                                       const MetricContext& metric_context,
                                                       double level) const;

  [[nodiscard]] const ErrorScale& get_error_scale() const { return error_scale_; }

 private:
  void fit_residuals(const CalibrationSample& sample, std::span<const double> weights);
  void fit_misclassifications(const CalibrationSample& sample, std::span<const double> weights);
  void require_supported_level(double level, std::size_t tail_count) const;

  std::size_t row_count_ = 0;
  // The number of independent values that the quantiles are worth.
  double effective_count_ = 1;
  // Of the scaled residuals; for classes, of the true class's output where it is not required in the set.
  QuantileTable pooled_quantiles_;

  ErrorScale error_scale_;
  // The median prediction of each bin, and the quantiles of its scaled residuals.
  std::vector<double> bin_centres_;
  std::vector<QuantileTable> bin_quantiles_;
  bool is_target_non_negative_ = false;

  double error_rate_ = 0;
};

}  // namespace foldwise
