#include "learners/logistic/cost_model.h"

#include <algorithm>
#include <numeric>

#include "learners/logistic/preconditioner.h"

namespace foldwise::logistic {
namespace {

constexpr double max_hessian_values = 3e6;
constexpr double multiplications_per_ns = 30;

}  // namespace

CostModel::CostModel(ProblemShape shape) : core_width(1 + shape.numeric_count) {
  const double rows = shape.row_count;
  const double output_count = shape.output_count;
  const double unknowns =
      output_count * std::reduce(shape.level_counts.begin(), shape.level_counts.end(), core_width);
  read_cost = 0.3 * rows * core_width;
  // Past the first few, a row's indicators are added a vector of outputs at a time.
  const double indicators = std::min<double>(shape.level_counts.size(), 3 + 0.25 * shape.level_counts.size());
  step_cost = rows * output_count * (2 + 1.5 * core_width / multiplications_per_ns + indicators) +
              40 * unknowns + 1000;
  bytes = sizeof(double) * unknowns * (2 * Preconditioner::history_size + 20);

  std::ranges::sort(shape.level_counts);
  const double tail = shape.level_counts.empty() ? 0 : shape.level_counts.back();
  const auto count_block_values = [&](double core) { return output_count * core * (core + tail); };
  for (std::size_t category = 0; category + 1 < shape.level_counts.size(); ++category) {
    if (count_block_values(core_width + shape.level_counts[category]) <= max_hessian_values)
      core_width += shape.level_counts[category];
  }

  const double size = unknowns + output_count * shape.incomplete_count;
  const bool mostly_tail = tail > 64 && output_count * tail > 0.7 * unknowns;
  if (size * size <= max_hessian_values && !mostly_tail) {
    kind = HessianKind::full;
    shared_hessian_cost = rows * (10 + size * (1 + size / 2 / multiplications_per_ns));
    per_problem_hessian_cost = size * size * (5 + size / 2 / multiplications_per_ns);
    bytes += sizeof(double) * size * size;
  } else if (count_block_values(core_width) <= max_hessian_values && core_width < shape.row_count) {
    kind = HessianKind::block_diagonal;
    per_problem_hessian_cost = output_count * (rows + tail + core_width) *
                               (20 + core_width * (1.5 + core_width / 2.0 / multiplications_per_ns));
    bytes += sizeof(double) * count_block_values(core_width);
  }
}

}  // namespace foldwise::logistic
