#include "learners/logistic/single_fit.h"

#include <array>

#include "learners/logistic/model.h"

namespace foldwise::logistic {

SingleFit::SingleFit(const Dataset& data, Rows rows, const ObjectiveOptions& options,
                     const FitContext& context)
    : single_block_{.rows = {rows.begin(), rows.end()}, .starts = {0, static_cast<Row>(rows.size())}},
      summary_(summarize_features(data, rows)),
      design_(data, single_block_, summary_),
      problem_(design_, single_block_, std::array{BlockRange{0, 1}}, summary_, context.scaling, options),
      solver_({&problem_, 1}, context) {}

std::unique_ptr<Model> SingleFit::solve(double c, double tolerance_factor) {
  solver_.solve(c, tolerance_factor);
  if (solver_.get_optimizer(0).get_state() != NewtonOptimizer::State::converged) return nullptr;
  return make_model(
      {problem_.get_encoder(), problem_.get_classes(), solver_.get_optimizer(0).get_trial_point()});
}

}  // namespace foldwise::logistic
