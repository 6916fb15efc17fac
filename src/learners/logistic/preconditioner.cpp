#include "learners/logistic/preconditioner.h"

#include <array>

#include "core/eigen.h"

namespace foldwise::logistic {

void Preconditioner::invalidate_factorization() {
  factored_ = false;
  // An exact Hessian supersedes the secant history.
  if (curvature_.is_exact()) secants_.clear();
}

void Preconditioner::set_penalties(std::vector<double> penalties) {
  invalidate_factorization();
  for (Secant& secant : secants_) {
    const auto step = as_eigen_vector(secant.step.get_values());
    auto change = as_eigen_vector(secant.gradient_change.get_values());
    change += (as_eigen_vector(penalties) - as_eigen_vector(penalties_)).cwiseProduct(step);
    secant.curvature = step.dot(change);
  }
  std::erase_if(secants_, [](const Secant& secant) { return !(secant.curvature > 0); });
  penalties_ = std::move(penalties);
}

void Preconditioner::set_curvature(Curvature curvature) {
  curvature_ = std::move(curvature);
  invalidate_factorization();
}

void Preconditioner::add_secant_pair(Matrix step, Matrix gradient_change) {
  const double curvature =
      as_eigen_vector(step.get_values()).dot(as_eigen_vector(gradient_change.get_values()));
  // The problem is convex, so anything else is rounding.
  if (!(curvature > 0)) return;
  if (secants_.size() == history_size) secants_.pop_front();
  secants_.push_back({std::move(step), std::move(gradient_change), curvature});
}

// An approximate Hessian has about the right shape but not the right scale, which the latest secant pair
// estimates.
double Preconditioner::compute_initial_scale() const {
  if (curvature_.is_exact() || secants_.empty()) return 1;
  const Secant& latest = secants_.back();
  Matrix expected_step = latest.gradient_change;
  curvature_.solve(expected_step.get_values());
  return latest.curvature / as_eigen_vector(expected_step.get_values())
                                .dot(as_eigen_vector(latest.gradient_change.get_values()));
}

void Preconditioner::solve(std::span<double> vector) {
  if (!factored_) curvature_.factorize(penalties_);
  factored_ = true;
  auto result = as_eigen_vector(vector);
  std::array<double, history_size> factors{};
  for (std::size_t i = secants_.size(); i-- > 0;) {
    factors[i] = as_eigen_vector(secants_[i].step.get_values()).dot(result) / secants_[i].curvature;
    result -= factors[i] * as_eigen_vector(secants_[i].gradient_change.get_values());
  }
  curvature_.solve(vector);
  result *= compute_initial_scale();
  for (std::size_t i = 0; i < secants_.size(); ++i) {
    const double excess =
        as_eigen_vector(secants_[i].gradient_change.get_values()).dot(result) / secants_[i].curvature;
    result += (factors[i] - excess) * as_eigen_vector(secants_[i].step.get_values());
  }
}

}  // namespace foldwise::logistic
