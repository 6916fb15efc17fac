#include "learners/meta/sigmoid.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace foldwise {
namespace {

double compute_logistic(double logit) { return 1 / (1 + std::exp(-logit)); }

// The loss at a point, with the Newton step from there.
struct NewtonStep {
  double loss = 0;
  Sigmoid step;
};

NewtonStep compute_newton_step(Sigmoid point, std::span<const double> margins, const auto& get_smoothed_label,
                               std::span<const double> weights) {
  // Keeps the Hessian invertible when all margins are equal.
  constexpr double min_curvature = 1e-10;
  double loss = 0;
  Sigmoid gradient;
  double slope_curvature = min_curvature;
  double cross_curvature = 0;
  double offset_curvature = min_curvature;
  for (std::size_t i = 0; i < margins.size(); ++i) {
    const double logit = point.slope * margins[i] + point.offset;
    const double probability = compute_logistic(logit);
    const double error = weights[i] * (probability - get_smoothed_label(i));
    const double curvature = weights[i] * probability * (1 - probability);
    loss += weights[i] *
            (std::max(logit, 0.0) + std::log1p(std::exp(-std::abs(logit))) - get_smoothed_label(i) * logit);
    gradient.slope += error * margins[i];
    gradient.offset += error;
    slope_curvature += curvature * margins[i] * margins[i];
    cross_curvature += curvature * margins[i];
    offset_curvature += curvature;
  }
  const double determinant = slope_curvature * offset_curvature - cross_curvature * cross_curvature;
  return {loss,
          {(cross_curvature * gradient.offset - offset_curvature * gradient.slope) / determinant,
           (cross_curvature * gradient.slope - slope_curvature * gradient.offset) / determinant}};
}

}  // namespace

Sigmoid Sigmoid::fit(std::span<const double> margins, std::span<const double> labels,
                     std::span<const double> weights) {
  const double positive = std::inner_product(labels.begin(), labels.end(), weights.begin(), 0.0);
  const double negative = std::accumulate(weights.begin(), weights.end(), 0.0) - positive;
  const auto get_smoothed_label = [&](std::size_t i) {
    return labels[i] == 1 ? (positive + 1) / (positive + 2) : 1 / (negative + 2);
  };

  constexpr int max_iterations = 200;
  constexpr double tolerance = 1e-13;
  Sigmoid best{0, std::log((positive + 1) / (negative + 1))};
  NewtonStep current = compute_newton_step(best, margins, get_smoothed_label, weights);
  double step_length = 1;
  for (int iteration = 0; iteration < max_iterations; ++iteration) {
    const Sigmoid next{best.slope + step_length * current.step.slope,
                       best.offset + step_length * current.step.offset};
    const NewtonStep proposed = compute_newton_step(next, margins, get_smoothed_label, weights);
    const bool has_converged = std::abs(proposed.loss - current.loss) <= tolerance * current.loss;
    if (proposed.loss <= current.loss) {
      best = next;
      current = proposed;
      step_length = 1;
    } else {
      step_length /= 2;
    }
    if (has_converged) break;
  }
  return best;
}

void Sigmoid::transform(std::span<double> margins) const {
  for (double& margin : margins) margin = compute_logistic(slope * margin + offset);
}

}  // namespace foldwise
