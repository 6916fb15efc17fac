// The typical size of a regression model's error on a row, up to a constant factor.
//
// It is a product of one-dimensional factors: a power of the prediction, a power of the lead time, and a
// table for each covariate that predicts the size of held-out errors. Tables are added greedily while they
// lower a cross-validated loss, so errors of constant variance get a constant scale. The response is the
// square root of the absolute error, which one outlier cannot dominate.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"
#include "split/split_plan.h"

namespace foldwise {

// Predictions, and what their errors may depend on. Each span has one element for each prediction.
struct PredictedRows {
  const Inputs& inputs;
  // Indices into `inputs`.
  Rows rows;
  // Laid out as Model::predict does.
  std::span<const double> predictions;
  // Under a time plan, the time since the model's last training row. Otherwise empty.
  std::span<const double> lead_times;
};

class ErrorScale {
 public:
  struct Fit;

  // `features` are the candidate covariates among the schema's dense features. `folds` has one label for each
  // residual, and keeps dependent rows together.
  [[nodiscard]] static Fit fit(const Schema& schema, std::span<const std::size_t> features,
                               const PredictedRows& held_out, std::span<const double> residuals,
                               const Labels& folds);
  // Throws InputError for a record that is damaged, or that contradicts `schema`.
  [[nodiscard]] static ErrorScale load(const Record& record, const Schema& schema);
  [[nodiscard]] Record to_record() const;

  [[nodiscard]] double compute_scale(const PredictedRows& predicted, std::size_t index) const;
  [[nodiscard]] bool reads_lead_time() const;
  [[nodiscard]] bool reads_series() const;

  // max(value / reference, 1) ^ exponent.
  struct PowerFactor {
    double reference = 1;
    double exponent = 0;

    [[nodiscard]] double evaluate(double value) const;
  };

  struct TableFactor {
    // The prediction, the lead time, the series, and then the dense features.
    std::size_t covariate = 0;
    // Ascending. Empty for a category.
    std::vector<double> knots;
    // For each knot and then for a missing value, or for each code of a category.
    std::vector<double> log_factors;

    [[nodiscard]] double compute_log_factor(double value) const;
  };

 private:
  // Of the prediction and of the lead time.
  std::array<PowerFactor, 2> powers_;
  std::vector<TableFactor> tables_;
};

struct ErrorScale::Fit {
  ErrorScale model;
  // Each residual's scale, from tables that were fitted without its fold.
  std::vector<double> cross_fitted_scales;
};

}  // namespace foldwise
