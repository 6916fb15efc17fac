// `logistic` and `linear_svm` on sparse rows.
#include <algorithm>

#include "core/parallel.h"
#include "data/sparse_products.h"
#include "learners/linear/proximal/path_sweep.h"
#include "learners/logistic/l1_path.h"
#include "learners/sparse/hinge_solver.h"
#include "learners/sparse/linear_learner.h"
#include "learners/sparse/many_levels.h"
#include "learners/sparse/objective.h"
#include "learners/svm/margin_loss.h"

namespace foldwise::sparse {
namespace {

constexpr NewtonOptions classifier_options{.tolerance = 1e-4};

class SparseLogisticLearner final : public SparseLinearLearner {
 public:
  explicit SparseLogisticLearner(const LearnerPointer& dense)
      : SparseLinearLearner(dense->get_info(), dense, "C") {}

  // A row of unit length needs a weaker penalty than one of standardized features.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const double unit = linear::compute_c_unit(data);
    return {{"C", make_log_spaced_values(1e-2 * unit, 1e3 * unit, 11)}};
  }

  [[nodiscard]] PathFit make_path_fit(const PathInputs& inputs) const override {
    std::vector<int> classes = logistic::list_classes(inputs.data, inputs.rows);
    if (classes.size() == 1) {
      return [classes, width = inputs.matrix.column_count](const Params& /*params*/) {
        return LinearFunctions{{width, 1, 0.0}, classes};
      };
    }
    auto solve = make_penalized_solver(
        inputs,
        logistic::make_log_loss(inputs.data, inputs.rows, inputs.params, pad_row_count(inputs.rows.size())),
        logistic::has_l1_penalty(inputs.params), classifier_options);
    return [solve = std::move(solve), classes = std::move(classes)](const Params& params) mutable {
      const double strength = params.has_keyword("C", "none") ? 0 : 1 / params.get_number("C");
      const double ratio = params.get_number("l1_ratio");
      return LinearFunctions{solve({.l1 = ratio * strength, .l2 = (1 - ratio) * strength}), classes};
    };
  }

  [[nodiscard]] double estimate_pass_count(const Params& params) const override {
    return logistic::has_l1_penalty(params) || params.has_keyword("C", "none") ? 400 : 40;
  }
};

class OneVsRestFit {
 public:
  explicit OneVsRestFit(const PathInputs& inputs)
      : inputs_(inputs),
        problems_(svm::make_binary_problems(inputs.data, inputs.rows, inputs.params)),
        solvers_(problems_.size()) {}

  LinearFunctions operator()(const Params& params) {
    const std::size_t width = inputs_.matrix.column_count;
    Matrix coefficients(width, round_up_to_lanes(problems_.size()), 0.0);
    parallel_for(problems_.size(), [&](std::size_t output) {
      if (const auto score = svm::find_constant_score(problems_[output], problems_.size())) {
        if (inputs_.intercept.column_value != 0)
          coefficients(width - 1, output) = *score / inputs_.intercept.column_value;
        return;
      }
      const Matrix solution = solve_output(output, params);
      for (std::size_t column = 0; column < width; ++column)
        coefficients(column, output) = solution(column, 0);
    });
    return {std::move(coefficients)};
  }

 private:
  Matrix solve_output(std::size_t output, const Params& params) {
    const double c = params.get_number("C");
    if (params.has_keyword("loss", "hinge"))
      return solve_hinge(inputs_.matrix, problems_[output], c, inputs_.intercept.is_penalized,
                         inputs_.context);
    const bool is_l1 = params.has_keyword("penalty", "l1");
    if (!solvers_[output])
      solvers_[output] = make_penalized_solver(
          inputs_, svm::make_squared_margin_loss(problems_[output], params), is_l1, classifier_options);
    return solvers_[output](is_l1 ? linear::Penalty{.l1 = 1 / c} : linear::Penalty{.l2 = 1 / c});
  }

  const PathInputs& inputs_;
  std::vector<svm::SvmDualProblem> problems_;
  std::vector<std::move_only_function<Matrix(linear::Penalty)>> solvers_;
};

class SparseLinearSvmLearner final : public SparseLinearLearner {
 public:
  explicit SparseLinearSvmLearner(const LearnerPointer& dense)
      : SparseLinearLearner(dense->get_info(), dense, "C") {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const double unit = linear::compute_c_unit(data);
    return {{"C", make_log_spaced_values(1e-3 * unit, 1e1 * unit, 9)}};
  }

  [[nodiscard]] PathFit make_path_fit(const PathInputs& inputs) const override {
    return OneVsRestFit(inputs);
  }

  [[nodiscard]] double estimate_pass_count(const Params& params) const override {
    return params.has_keyword("penalty", "l1") || params.has_keyword("loss", "hinge") ? 300 : 40;
  }
};

}  // namespace

LearnerPointer add_sparse_logistic(const LearnerPointer& dense) {
  const auto sparse = std::make_shared<const SparseLogisticLearner>(dense);
  return dispatch_by_storage(dispatch_by_level_count(dense, sparse), sparse);
}

LearnerPointer add_sparse_linear_svm(const LearnerPointer& dense) {
  return dispatch_by_storage(dense, std::make_shared<SparseLinearSvmLearner>(dense));
}

}  // namespace foldwise::sparse
