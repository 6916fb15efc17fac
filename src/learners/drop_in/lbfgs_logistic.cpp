#include <algorithm>

#include "foldwise/error.h"
#include "learners/class_weight.h"
#include "learners/drop_in/drop_in_learners.h"
#include "learners/drop_in/lbfgs.h"
#include "learners/logistic/l1_path.h"
#include "learners/registry.h"
#include "learners/sparse/linear_learner.h"

namespace foldwise::drop_in {
namespace {

LearnerInfo make_lbfgs_info(LearnerInfo info) {
  info.name += "_lbfgs";
  info.parameters.push_back({.name = "tol", .default_value = 1e-4, .number_kind = NumberKind::real});
  info.parameters.push_back({.name = "max_iter", .default_value = 100.0, .number_kind = NumberKind::integer});
  return info;
}

class LbfgsLogisticLearner final : public sparse::SparseLinearLearner {
 public:
  explicit LbfgsLogisticLearner(const std::shared_ptr<const Learner>& logistic)
      : SparseLinearLearner(make_lbfgs_info(logistic->get_info()), logistic, "C") {}

  [[nodiscard]] sparse::PathFit make_path_fit(const sparse::PathInputs& inputs) const override {
    return [&inputs](const Params& params) {
      std::vector<int> classes = logistic::list_classes(inputs.data, inputs.rows);
      if (classes.size() < 2) throw FitError("the training rows have one class");
      sparse::SparseObjective objective(inputs.matrix,
                                        logistic::make_log_loss(inputs.data, inputs.rows, params,
                                                                sparse::pad_row_count(inputs.rows.size())),
                                        inputs.intercept.is_penalized);
      objective.set_l2_penalty(params.has_keyword("C", "none") ? 0 : 1 / params.get_number("C"));
      const std::vector<double> weights =
          ClassWeight::from_params(inputs.data.schema, params).compute_row_weights(inputs.data, inputs.rows);
      const LbfgsOptions options{std::ranges::fold_left(weights, 0.0, std::plus()), params.get_number("tol"),
                                 params.get_count("max_iter")};
      return sparse::LinearFunctions{minimize_by_lbfgs(objective, options, inputs.context),
                                     std::move(classes)};
    };
  }

  [[nodiscard]] double estimate_pass_count(const Params& /*params*/) const override { return 50; }
  [[nodiscard]] std::string get_algorithm_name() const override {
    return "sparse rows, the iterates of L-BFGS";
  }
};

}  // namespace

std::shared_ptr<const Learner> make_lbfgs_logistic_learner() {
  return std::make_shared<LbfgsLogisticLearner>(find_learner("logistic"));
}

}  // namespace foldwise::drop_in
