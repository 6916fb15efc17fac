// Turns a gradient into a Newton-like step. It starts from whatever is known of the loss's curvature, and
// corrects that by the gradient's change over the last few steps (limited-memory BFGS).
#pragma once

#include <deque>
#include <vector>

#include "learners/logistic/curvature.h"

namespace foldwise::logistic {

class Preconditioner {
 public:
  static constexpr std::size_t history_size = 8;

  // For each coefficient.
  void set_penalties(std::vector<double> penalties);
  void set_curvature(Curvature curvature);
  // The gradient is that of the loss with its penalty.
  void add_secant_pair(Matrix step, Matrix gradient_change);

  [[nodiscard]] const Curvature& get_curvature() const { return curvature_; }
  [[nodiscard]] std::span<const double> get_penalties() const { return penalties_; }
  // Replaces `vector` with the inverse curvature times it.
  void solve(std::span<double> vector);

 private:
  struct Secant {
    Matrix step;
    Matrix gradient_change;
    double curvature = 0;
  };

  void invalidate_factorization();
  [[nodiscard]] double compute_initial_scale() const;

  std::vector<double> penalties_;
  Curvature curvature_;
  bool factored_ = false;
  std::deque<Secant> secants_;
};

}  // namespace foldwise::logistic
