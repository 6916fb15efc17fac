#include "learners/linear/lasso/path.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "learners/linear/lasso/active_set.h"
#include "learners/linear/lasso/coordinate_descent.h"
#include "learners/linear/lasso/wide_quadratic.h"

namespace foldwise::linear {
namespace {

// With an L2 penalty a wide table may have many active columns. Above this count, factoring them is too slow.
constexpr std::size_t max_factored_columns = 1200;

Penalty make_penalty(RegularizationPath path, double alpha, double weight) {
  return {weight * alpha * path.l1_ratio, weight * alpha * (1 - path.l1_ratio)};
}

// The largest alpha comes first, and has the fewest columns.
std::vector<std::size_t> order_by_decreasing_alpha(RegularizationPath path) {
  std::vector<std::size_t> order = make_indices<std::size_t>(path.alphas.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return path.alphas[i]; });
  return order;
}

struct PathStep {
  Penalty penalty;
  // The index of its alpha, or `no_limit` for an intermediate step.
  std::size_t alpha_index = no_limit;
};

// Decreases the penalty gradually from `l1_penalty`: a large step would add many columns only to remove them
// again.
std::vector<PathStep> plan_path_steps(RegularizationPath path, double weight, double l1_penalty) {
  std::vector<PathStep> steps;
  for (const std::size_t index : order_by_decreasing_alpha(path)) {
    const Penalty penalty = make_penalty(path, path.alphas[index], weight);
    constexpr double stride = 0.7;
    for (std::size_t step = 0; step < 30 && l1_penalty * stride > penalty.l1; ++step) {
      l1_penalty *= stride;
      steps.push_back({{l1_penalty, penalty.l2}});
    }
    steps.push_back({penalty, index});
    l1_penalty = std::min(l1_penalty, penalty.l1);
  }
  return steps;
}

// The non-zero coefficients at one alpha.
struct SparseSolution {
  std::vector<std::uint32_t> columns;
  std::vector<double> values;
};

// Writes `solutions`, from the largest alpha down, until one needs more than `max_active` columns. Returns
// how many it wrote.
std::size_t solve_active_set_path(Quadratic& quadratic, RegularizationPath path, double weight,
                                  std::size_t max_active, const FitContext& context,
                                  std::span<SparseSolution> solutions) {
  // A batch of steps is verified in one pass over the columns. The working set that the previous pass chose
  // seldom omits a violation while the L1 penalty stays above this fraction of its value then.
  constexpr double min_penalty_ratio = 0.65;
  constexpr std::size_t max_batch_size = 16;
  double max_correlation = 0;
  for (const double correlation : quadratic.right_side)
    max_correlation = std::max(max_correlation, std::abs(correlation));
  const std::vector<PathStep> steps = plan_path_steps(path, weight, max_correlation);
  ActiveSet active(quadratic, context);
  std::size_t first = 0;
  while (first < steps.size()) {
    const double min_penalty = min_penalty_ratio * steps[first > 0 ? first - 1 : 0].penalty.l1;
    std::size_t end = first;
    for (; end < std::min(steps.size(), first + max_batch_size); ++end) {
      const auto [penalty, alpha_index] = steps[end];
      if ((end > first && penalty.l1 < min_penalty) || !active.solve(penalty, max_active)) break;
      quadratic.queue_solution();
      if (alpha_index == no_limit) continue;
      solutions[alpha_index].columns.assign_range(active.get_columns());
      solutions[alpha_index].values.assign_range(active.get_values());
    }
    if (end == first) break;
    first += std::min(end - first, quadratic.verify_solutions());
  }
  return std::ranges::count_if(std::span(steps).first(first),
                               [](const PathStep& step) { return step.alpha_index != no_limit; });
}

void write_dense_solution(const SparseSolution& solution, std::span<double> dense) {
  for (std::size_t i = 0; i < solution.columns.size(); ++i) dense[solution.columns[i]] = solution.values[i];
}

// As EncodedColumns::make_coefficients, without a dense solution for the columns that are never active.
Coefficients make_path_coefficients(const EncodedColumns& columns, std::span<const SparseSolution> solutions,
                                    double target_mean) {
  std::vector<std::size_t> used_indices(columns.get_count(), no_limit);
  for (const SparseSolution& solution : solutions) {
    for (const std::uint32_t column : solution.columns) used_indices[column] = 0;
  }
  EncodedColumns used = columns;
  used.slots.clear();
  used.factors.clear();
  used.groups.clear();
  used.numeric_count = 0;
  for (std::size_t column = 0; column < columns.get_count(); ++column) {
    if (used_indices[column] == no_limit) continue;
    used_indices[column] = used.get_count();
    used.slots.push_back(columns.slots[column]);
    used.factors.push_back(columns.factors[column]);
    if (column < columns.numeric_count) ++used.numeric_count;
  }
  Matrix dense(solutions.size(), used.get_count(), 0.0);
  for (std::size_t row = 0; row < solutions.size(); ++row) {
    for (std::size_t i = 0; i < solutions[row].columns.size(); ++i)
      dense(row, used_indices[solutions[row].columns[i]]) = solutions[row].values[i];
  }
  return used.make_coefficients(dense, target_mean);
}

// The first `count` columns, each as a row, times the square roots of the weights.
Matrix make_transposed_columns(const Dataset& data, Rows rows, const EncodedColumns& columns,
                               std::size_t count) {
  constexpr std::size_t cache_line = 8;
  Matrix transposed(count, rows.size());
  Matrix buffer(cache_line, count);
  for_each_block(rows, cache_line, [&](std::size_t first, Rows block) {
    columns.encode_rows(data.inputs, block, buffer);
    std::array<double, cache_line> sqrt_weights{};
    for (std::size_t i = 0; i < block.size(); ++i) sqrt_weights[i] = std::sqrt(data.get_weight(block[i]));
    for (std::size_t column = 0; column < count; ++column) {
      for (std::size_t i = 0; i < block.size(); ++i)
        transposed(column, first + i) = buffer(i, column) * sqrt_weights[i];
    }
  });
  return transposed;
}

}  // namespace

bool supports_gram_path(const Design& design, std::size_t rows) {
  if (!has_many_levels(design, rows)) return !is_wide(design, rows);
  return design.get_level_count() <= 4 * max_dense_levels &&
         design.get_level_count() * design.get_level_count() <= rows * design.get_categorical_count();
}

Coefficients solve_path(const NormalEquations& equations, RegularizationPath path,
                        const FitContext& context) {
  GramQuadratic quadratic(equations);
  std::vector<SparseSolution> solutions(path.alphas.size());
  solve_active_set_path(quadratic, path, equations.columns.weight, no_limit, context, solutions);
  return make_path_coefficients(equations.columns, solutions, equations.target_mean);
}

Coefficients solve_path(const Dataset& data, Rows rows, const EncodedColumns& columns,
                        RegularizationPath path, const FitContext& context) {
  const bool wide = is_wide(columns.design, rows.size());
  const double mean = compute_target_moments(data, rows).mean;
  const std::vector<double> target = compute_weighted_target(data, rows, mean);
  std::vector<SparseSolution> sparse_solutions(path.alphas.size());
  std::size_t done = 0;
  if (wide) {
    WideQuadratic quadratic(data, rows, columns, target);
    // Without an L2 penalty, the active columns are hardly more than the rows.
    done =
        solve_active_set_path(quadratic, path, columns.weight,
                              path.l1_ratio < 1 ? max_factored_columns : no_limit, context, sparse_solutions);
  }
  if (done == path.alphas.size()) return make_path_coefficients(columns, sparse_solutions, mean);

  const std::vector<std::size_t> order = order_by_decreasing_alpha(path);
  Matrix solutions(order.size(), columns.get_count(), 0.0);
  for (const std::size_t index : std::span(order).first(done))
    write_dense_solution(sparse_solutions[index], solutions.get_row(index));
  const Matrix dense =
      make_transposed_columns(data, rows, columns, wide ? columns.get_count() : columns.numeric_count);
  CoordinateDescent descent(data, rows, columns, dense, target,
                            solutions.get_row(order[done > 0 ? done - 1 : 0]));
  for (const std::size_t index : std::span(order).subspan(done)) {
    std::ranges::copy(descent.solve(make_penalty(path, path.alphas[index], columns.weight), context),
                      solutions.get_row(index).begin());
  }
  return columns.make_coefficients(solutions, mean);
}

Coefficients fit_path(const Dataset& data, Rows rows, RegularizationPath path, const FitContext& context) {
  const Design design(data.schema);
  if (supports_gram_path(design, rows.size()))
    return solve_path(NormalEquations(design, compute_moments(data, design, rows), context.scaling), path,
                      context);
  return solve_path(data, rows, EncodedColumns(design, design.summarize_rows(data, rows), context.scaling),
                    path, context);
}

}  // namespace foldwise::linear
