#include "learners/linear/lasso/quadratic.h"

#include <algorithm>
#include <cmath>

#include "learners/linear/lasso/kernels.h"

namespace foldwise::linear {

GramQuadratic::GramQuadratic(const Matrix& gram, std::span<const double> correlations, double target_scatter)
    : Quadratic(correlations.size(), std::sqrt(target_scatter)), gram_(gram) {
  for (std::size_t j = 0; j < norms.size(); ++j) norms[j] = std::sqrt(std::max(0.0, gram_(j, j)));
  std::ranges::copy(correlations, right_side.begin());
}

void GramQuadratic::get_gram_entries(ColumnList added, ColumnList others, MatrixView entries) {
  for (std::size_t i = 0; i < added.size(); ++i) {
    for (std::size_t j = 0; j < others.size(); ++j) entries(i, j) = gram_(added[i], others[j]);
  }
}

std::vector<Violation> GramQuadratic::find_violations(const ActiveSolution& solution,
                                                      std::size_t /*enough_count*/) {
  std::vector<double> explained(right_side.size(), 0.0);
  add_rows(gram_, solution.columns, solution.values, explained);
  for (const std::uint32_t column : solution.columns) explained[column] = right_side[column];
  std::vector<Violation> violations;
  for (std::uint32_t column = 0; column < right_side.size(); ++column) {
    const double correlation = right_side[column] - explained[column];
    if (std::abs(correlation) > solution.l1_penalty + solution.noise * norms[column])
      violations.push_back({column, correlation});
  }
  return violations;
}

}  // namespace foldwise::linear
