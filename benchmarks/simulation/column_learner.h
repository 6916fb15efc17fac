// Least squares on one column, whose index is the hyperparameter. Unlike those of a grid, its candidates are
// independent, which maximizes selection bias.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "learners/learner.h"

namespace foldwise::simulation {

class UnivariateLinearModel final : public Model {
 public:
  UnivariateLinearModel(const Dataset& data, Rows rows, std::size_t column) : column_(column) {
    for (const Row row : rows) {
      feature_mean_ += data.inputs.numeric_values(row, column) / rows.size();
      target_mean_ += data.target[row] / rows.size();
    }
    double scatter = 0;
    for (const Row row : rows) {
      const double offset = data.inputs.numeric_values(row, column) - feature_mean_;
      slope_ += offset * data.target[row];
      scatter += offset * offset;
    }
    slope_ /= scatter;
  }

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    for (std::size_t index = 0; index < rows.size(); ++index)
      predictions[index] =
          target_mean_ + slope_ * (inputs.numeric_values(rows[index], column_) - feature_mean_);
  }
  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override { return {}; }
  [[nodiscard]] Record to_record() const override { return {}; }

 private:
  std::size_t column_;
  double feature_mean_ = 0;
  double target_mean_ = 0;
  double slope_ = 0;
};

class ColumnLearner final : public Learner {
 public:
  ColumnLearner()
      : Learner(
            {.name = "column",
             .supports_regression = true,
             .supports_classification = true,
             .parameters = {{.name = "index", .default_value = 0.0, .number_kind = NumberKind::integer}}}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    return {{"index", make_integer_range(0, data.schema.numeric_features.size() - 1)}};
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& /*data*/, const SplitPlan& /*plan*/,
                                           std::span<const Params> /*candidates*/) const override {
    return {};
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& /*context*/) const override {
    return std::make_unique<UnivariateLinearModel>(data, rows, params.get_count("index"));
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& /*record*/,
                                            const Schema& /*schema*/) const override {
    throw std::logic_error("simulated models are not saved");
  }
};

}  // namespace foldwise::simulation
