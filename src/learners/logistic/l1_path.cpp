#include "learners/logistic/l1_path.h"

#include <cmath>

#include "learners/class_weight.h"
#include "learners/linear/proximal/proximal_newton.h"
#include "learners/logistic/link.h"
#include "learners/logistic/model.h"

namespace foldwise::logistic {
namespace {

class LogLoss final : public linear::ScoreLoss {
 public:
  LogLoss(std::vector<int> classes, std::vector<double> labels, std::vector<double> weights,
          std::size_t padded_row_count)
      : classes_(std::move(classes)), labels_(std::move(labels)), weights_(std::move(weights)) {
    for (const double weight : weights_) inverse_roots_.push_back(1 / std::sqrt(weight));
    for (std::vector<double>* values : {&labels_, &weights_, &inverse_roots_})
      values->resize(padded_row_count, 0.0);
  }

  [[nodiscard]] std::size_t get_output_count() const override { return count_outputs(classes_.size()); }

  [[nodiscard]] double evaluate(const Matrix& scores, linear::ScoreDerivatives& derivatives) const override {
    derivatives.gradients = scores;
    const double loss = to_derivatives(derivatives.gradients, {classes_, labels_.data(), weights_.data()},
                                       derivatives.curvatures);
    // A coupling is sqrt(weight) * probability, and a gradient is weight * (probability - is_true_class).
    for (std::size_t output = 0; output < derivatives.couplings.get_row_count(); ++output) {
      const double label = classes_[output];
      for (std::size_t row = 0; row < labels_.size(); ++row) {
        derivatives.couplings(output, row) = inverse_roots_[row] * (derivatives.gradients(output, row) +
                                                                    weights_[row] * (labels_[row] == label));
      }
    }
    return loss;
  }

 private:
  std::vector<int> classes_;
  std::vector<double> labels_;
  std::vector<double> weights_;
  std::vector<double> inverse_roots_;
};

class L1PathSolver final : public linear::PathSolver {
 public:
  L1PathSolver(const Dataset& data, Rows rows, const Params& params, const FitContext& context)
      : l1_ratio_(params.get_number("l1_ratio")),
        encoder_(Encoder::fit(data, rows, context.scaling)),
        classes_(list_classes(data, rows)),
        columns_(data, rows, encoder_, linear::Intercept::from_params(params)),
        solver_(columns_, make_log_loss(data, rows, params, columns_.get_padded_row_count()), context) {}

  [[nodiscard]] std::unique_ptr<Model> fit_model(double c) override {
    return make_model({encoder_, classes_, solver_.solve({.l1 = l1_ratio_ / c, .l2 = (1 - l1_ratio_) / c})});
  }

 private:
  double l1_ratio_;
  Encoder encoder_;
  std::vector<int> classes_;
  linear::ColumnMatrix columns_;
  linear::ProximalNewton solver_;
};

}  // namespace

std::vector<int> list_classes(const Dataset& data, Rows rows) {
  const std::vector<double> totals = sum_class_weights(data, rows);
  std::vector<int> classes;
  for (int label = 0; label < std::ssize(totals); ++label) {
    if (totals[label] > 0) classes.push_back(label);
  }
  return classes;
}

std::unique_ptr<linear::ScoreLoss> make_log_loss(const Dataset& data, Rows rows, const Params& params,
                                                 std::size_t padded_row_count) {
  return std::make_unique<LogLoss>(
      list_classes(data, rows), gather_elements(data.target, rows),
      ClassWeight::from_params(data.schema, params).compute_row_weights(data, rows), padded_row_count);
}

bool has_l1_penalty(const Params& params) {
  return params.get_number("l1_ratio") > 0 && !params.has_keyword("C", "none");
}

std::unique_ptr<linear::PathSolver> make_l1_path_solver(const Dataset& data, Rows rows, const Params& params,
                                                        const FitContext& context) {
  return std::make_unique<L1PathSolver>(data, rows, params, context);
}

}  // namespace foldwise::logistic
