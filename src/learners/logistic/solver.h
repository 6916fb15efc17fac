// Solves several problems on one design together, for one C after another.
//
// Each iteration is one pass over the rows for all unconverged problems. A Hessian is recomputed only once
// the passes made without a fresh one have cost about as much as computing it (the ski-rental rule). So easy
// problems never compute one, hard ones use Newton's method, and problems with nearby solutions share the
// cost.
#pragma once

#include <vector>

#include "learners/learner.h"
#include "learners/logistic/cost_model.h"
#include "learners/logistic/newton_optimizer.h"

namespace foldwise::logistic {

class Solver {
 public:
  // `problems` must outlive the solver. Each starts from the solution of `warm_start`, if that has the same
  // classes.
  Solver(std::span<const Problem> problems, const FitContext& context,
         const NewtonOptimizer* warm_start = nullptr);

  // Warm-starts from the solutions for the previous `c`, which should preferably be smaller.
  void solve(double c, double tolerance_factor = 1);
  [[nodiscard]] const NewtonOptimizer& get_optimizer(std::size_t index) const {
    return members_[index].optimizer;
  }

 private:
  struct ProblemState {
    NewtonOptimizer optimizer;
    CostModel cost_model;
    // Spent on passes that a fresh Hessian might have saved.
    double stale_hessian_cost = 0;
  };
  // Problems whose Hessians are evaluated at the same coefficients.
  struct HessianGroup {
    Matrix coefficients;
    // The member whose coefficients and class weights they are.
    const Problem* reference = nullptr;
    std::vector<ProblemState*> members;
  };

  [[nodiscard]] std::vector<ProblemState*> list_running();
  void run_iteration(std::span<ProblemState* const> members);
  [[nodiscard]] static std::vector<HessianGroup> make_hessian_groups(std::vector<ProblemState*> members);
  void update_hessians(const HessianGroup& group) const;

  FitContext context_;
  std::vector<ProblemState> members_;
};

}  // namespace foldwise::logistic
