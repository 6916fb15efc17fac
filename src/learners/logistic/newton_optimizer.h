// Minimises one problem by reverse communication: get_trial_point, then consume_evaluation with the loss
// there. One pass over the rows can thus serve many optimizers.
//
// It stops once the remaining error would change no row's score by more than a tolerance:
//  - With an exact Hessian. A row's curvature changes by at most a factor exp(d) when its score moves by d.
//    So if the Hessian's curvatures were taken a distance d away, a step misses the optimum by expm1(d)
//    times its length.
//  - With or without. The penalty alone makes the problem strongly convex, so the gradient bounds the error.
#pragma once

#include "learners/logistic/pass.h"
#include "learners/logistic/preconditioner.h"

namespace foldwise::logistic {

class NewtonOptimizer {
 public:
  enum class State { running, converged, failed };

  // `problem` outlives the descent.
  NewtonOptimizer(const Problem& problem, Matrix start);

  // Sets C, which may be infinite. The first step towards its solution needs no pass: only the penalty's
  // gradient has changed. `tolerance_factor` scales the stopping tolerance.
  void set_c(double c, double tolerance_factor = 1);
  [[nodiscard]] State get_state() const { return state_; }
  // The next point to evaluate; once converged, the solution.
  [[nodiscard]] const Matrix& get_trial_point() const { return trial_; }
  void consume_evaluation(Evaluation at_trial);

  [[nodiscard]] const Problem& get_problem() const { return *problem_; }
  [[nodiscard]] bool has_hessian() const { return preconditioner_.get_curvature().has_blocks(); }
  // The distance from the best point so far, as measured by Problem::estimate_score_change.
  [[nodiscard]] double compute_distance(const Matrix& coefficients) const;
  [[nodiscard]] const Matrix& get_point() const { return point_; }
  // The distance to where the Hessian's curvatures were taken. Infinite without a Hessian.
  [[nodiscard]] double compute_hessian_drift() const;
  // Frees the Hessian's memory until the next set_hessian.
  void release_hessian() { preconditioner_.set_curvature({}); }
  // The Hessian's class weights differ from the problem's by up to a factor exp(`weight_distance`).
  void set_hessian(Curvature hessian, Matrix taken_at, double weight_distance);

 private:
  [[nodiscard]] Matrix add_penalty_gradient(const Matrix& loss_gradient, const Matrix& coefficients) const;
  [[nodiscard]] double compute_penalty(const Matrix& coefficients) const;
  [[nodiscard]] bool has_converged(const Matrix& gradient) const;
  // Whether the objective has stopped falling, so that only rounding errors still move the point.
  [[nodiscard]] bool detect_stagnation(double objective);
  void choose_direction();
  void take_step(double step_size);

  const Problem* problem_;
  double c_ = 1;
  double tolerance_factor_ = 1;
  State state_ = State::running;
  std::size_t evaluations_ = 0;
  // For the current C: the lowest objective so far, and the evaluation that reached it.
  double lowest_objective_ = 0;
  std::size_t last_gain_evaluation_ = 0;
  Preconditioner preconditioner_;
  Matrix hessian_point_;
  double hessian_weight_distance_ = 0;

  // Empty until the start has been evaluated.
  Matrix point_;
  Evaluation at_point_;
  // trial_ = point_ + step_size_ * direction_.
  Matrix trial_;
  Matrix direction_;
  double step_size_ = 0;
  double direction_score_change_ = 0;
  double slope_ = 0;
};

}  // namespace foldwise::logistic
