#include "learners/drop_in/lbfgs.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "data/sparse_products.h"
#include "foldwise/error.h"
#include "learners/drop_in/line_search.h"

namespace foldwise::drop_in {
namespace {

struct Iterate {
  Matrix coefficients;
  Matrix gradient;
  double value = 0;
};

struct CorrectionPair {
  Matrix step;
  Matrix gradient_change;
  // Their inner product.
  double curvature = 0;
};

// The two-loop recursion (Nocedal, 1980).
Matrix compute_lbfgs_direction(const std::deque<CorrectionPair>& pairs, const Matrix& gradient) {
  Matrix direction = gradient;
  std::vector<double> factors(pairs.size());
  for (std::size_t i = pairs.size(); i-- > 0;) {
    factors[i] = sum_products(pairs[i].step, direction) / pairs[i].curvature;
    combine_matrices(-factors[i], pairs[i].gradient_change, 1, direction);
  }
  const double scale = pairs.empty() ? 1
                                     : pairs.back().curvature / sum_products(pairs.back().gradient_change,
                                                                             pairs.back().gradient_change);
  combine_matrices(0, gradient, -scale, direction);
  for (std::size_t i = 0; i < pairs.size(); ++i)
    combine_matrices(-factors[i] - sum_products(pairs[i].gradient_change, direction) / pairs[i].curvature,
                     pairs[i].step, 1, direction);
  return direction;
}

}  // namespace

Matrix minimize_by_lbfgs(sparse::SparseObjective& objective, const LbfgsOptions& options,
                         const FitContext& context) {
  constexpr std::size_t max_pair_count = 10;
  constexpr double epsilon = std::numeric_limits<double>::epsilon();
  const auto evaluate_iterate = [&](Matrix coefficients) {
    context.check_interrupt();
    const double value = objective.evaluate(coefficients, objective.compute_scores(coefficients));
    Matrix gradient = objective.compute_gradient(coefficients);
    combine_matrices(0, coefficients, 1 / options.total_weight, gradient);
    return Iterate{std::move(coefficients), std::move(gradient), value / options.total_weight};
  };
  Iterate current = evaluate_iterate(objective.make_zero_coefficients());
  std::deque<CorrectionPair> pairs;
  bool has_stalled = false;
  for (std::size_t iteration = 0; iteration < options.max_iterations; ++iteration) {
    if (has_stalled || std::ranges::all_of(current.gradient.get_values(), [&](double value) {
          return std::abs(value) <= options.tolerance;
        }))
      return std::move(current.coefficients);
    Matrix direction = compute_lbfgs_direction(pairs, current.gradient);
    const LinePoint origin{.value = current.value, .slope = sum_products(current.gradient, direction)};
    Iterate next;
    LinePoint reached;
    const auto evaluate_step = [&](double step) {
      Matrix coefficients = current.coefficients;
      combine_matrices(step, direction, 1, coefficients);
      next = evaluate_iterate(std::move(coefficients));
      return reached = {step, next.value, sum_products(next.gradient, direction)};
    };
    if (!(origin.slope < 0) ||
        !search_wolfe_step(origin, iteration == 0 ? 1 / std::sqrt(-origin.slope) : 1, evaluate_step))
      throw FitError("the line search of lbfgs failed");
    has_stalled = current.value - next.value <= 64 * epsilon * std::max({current.value, next.value, 1.0});
    const double curvature = (reached.slope - origin.slope) * reached.step;
    if (curvature > -epsilon * origin.slope * reached.step) {
      combine_matrices(0, next.gradient, reached.step, direction);
      combine_matrices(1, next.gradient, -1, current.gradient);
      pairs.push_back({std::move(direction), std::move(current.gradient), curvature});
      if (pairs.size() > max_pair_count) pairs.pop_front();
    }
    current = std::move(next);
  }
  throw FitError("lbfgs reached max_iter");
}

}  // namespace foldwise::drop_in
