#include "learners/svm/margin_loss.h"

#include <algorithm>

#include "learners/class_weight.h"

namespace foldwise::svm {
namespace {

// The constant score of a class that the training rows lack.
constexpr double absent_class_score = -1e6;

// weight * (1 - target * score)^2, which a hinge makes zero beyond the margin.
class SquaredMarginLoss final : public linear::ScoreLoss {
 public:
  SquaredMarginLoss(const SvmDualProblem& problem, bool is_hinge)
      : problem_(problem), min_residual_(is_hinge ? 0 : -std::numeric_limits<double>::infinity()) {}

  [[nodiscard]] std::size_t get_output_count() const override { return 1; }

  [[nodiscard]] double evaluate(const Matrix& scores, linear::ScoreDerivatives& derivatives) const override {
    double loss = 0;
    for (std::size_t row = 0; row < problem_.targets.size(); ++row) {
      const double target = problem_.targets[row];
      const double residual = 1 - target * scores(0, row);
      const double weight = problem_.weights[row] * (residual > min_residual_);
      loss += weight * residual * residual;
      derivatives.gradients(0, row) = -2 * weight * target * residual;
      derivatives.curvatures(0, row) = 2 * weight;
    }
    return loss;
  }

 private:
  const SvmDualProblem& problem_;
  double min_residual_;
};

}  // namespace

std::vector<SvmDualProblem> make_binary_problems(const Dataset& data, Rows rows, const Params& params) {
  const bool is_least_squares = params.has_keyword("loss", "squared_error");
  const std::vector<double> weights =
      ClassWeight::from_params(data.schema, params).compute_row_weights(data, rows);
  std::vector<SvmDualProblem> problems(data.schema.get_output_count());
  for (std::size_t index = 0; index < problems.size(); ++index) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const bool is_positive = data.get_class(rows[i]) == (problems.size() == 1 ? 1 : index);
      problems[index].targets.push_back(is_positive ? 1 : -1);
      // In one-vs-rest, liblinear applies a class's factor only in that class's own problem.
      const bool has_factor = is_positive || problems.size() == 1 || is_least_squares;
      problems[index].weights.push_back(has_factor ? weights[i] : data.get_weight(rows[i]));
    }
  }
  return problems;
}

std::optional<double> find_constant_score(const SvmDualProblem& problem, std::size_t problem_count) {
  const double first_target = problem.targets[0];
  if (std::ranges::contains(problem.targets, -first_target)) return std::nullopt;
  return first_target < 0 && problem_count > 1 ? absent_class_score : first_target;
}

std::unique_ptr<linear::ScoreLoss> make_squared_margin_loss(const SvmDualProblem& problem,
                                                            const Params& params) {
  return std::make_unique<SquaredMarginLoss>(problem, !params.has_keyword("loss", "squared_error"));
}

}  // namespace foldwise::svm
