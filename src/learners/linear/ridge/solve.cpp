#include "learners/linear/ridge/solve.h"

#include "core/products.h"
#include "learners/linear/ridge/direct.h"
#include "learners/linear/ridge/many_levels.h"
#include "learners/linear/ridge/spectrum.h"

namespace foldwise::linear {
namespace {

// (X' X + alpha)^-1 X' y = X' (X X' + alpha)^-1 y, which needs a matrix of rows by rows only.
Matrix solve_dual(const Dataset& data, Rows rows, const EncodedColumns& columns, double target_mean,
                  std::span<const double> alphas) {
  const WeightedRows weighted(data, columns, rows, target_mean);
  const std::optional<Matrix> duals =
      solve_directly(make_deflated_kernel(data, rows, weighted.columns), weighted.target, alphas);
  if (!duals) return compute_wide_spectrum(data, rows, columns, weighted).solve(alphas);
  Matrix solutions(alphas.size(), columns.get_count());
  multiply_matrices(*duals, weighted.columns, solutions);
  return solutions;
}

}  // namespace

Coefficients fit_ridge(const Dataset& data, const Design& design, Rows rows, std::span<const double> alphas,
                       const FitContext& context) {
  const bool wide = is_wide(design, rows.size());
  if (!wide && !has_many_levels(design, rows.size())) {
    return solve_ridge(data, NormalEquations(design, compute_moments(data, design, rows), context.scaling),
                       alphas, [&] { return std::vector(rows.begin(), rows.end()); });
  }
  const EncodedColumns columns(design, design.summarize_rows(data, rows), context.scaling);
  const double mean = compute_target_moments(data, rows).mean;
  return columns.make_coefficients(wide ? solve_dual(data, rows, columns, mean, alphas)
                                        : solve_with_many_levels(data, rows, columns, mean, alphas, context),
                                   mean);
}

Matrix solve_normal_equations(const Dataset& data, const NormalEquations& equations,
                              std::span<const double> alphas, FunctionRef<std::vector<Row>()> list_rows) {
  std::optional<Matrix> solutions =
      solve_directly(make_deflated_gram(equations), equations.right_sides.get_row(0), alphas);
  return solutions ? std::move(*solutions) : compute_spectrum(data, list_rows(), equations).solve(alphas);
}

Coefficients solve_ridge(const Dataset& data, const NormalEquations& equations,
                         std::span<const double> alphas, FunctionRef<std::vector<Row>()> list_rows) {
  return equations.columns.make_coefficients(solve_normal_equations(data, equations, alphas, list_rows),
                                             equations.target_mean);
}

}  // namespace foldwise::linear
