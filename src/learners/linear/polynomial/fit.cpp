#include "learners/linear/polynomial/fit.h"

#include "learners/linear/ridge/direct.h"
#include "learners/linear/ridge/solve.h"
#include "learners/linear/ridge/spectrum.h"

namespace foldwise::linear {
namespace {

// Least squares in the orthogonal basis, if no term is dependent: only then is the basis free to choose.
std::optional<Coefficients> fit_orthogonal(const Dataset& data, Rows rows, std::size_t degree) {
  if (count_polynomial_terms(data.schema.numeric_features.size(), degree) >= rows.size() ||
      Design(data.schema).get_level_count() > max_dense_levels)
    return std::nullopt;
  const Design design = make_orthogonal_design(data, rows, degree);
  const NormalEquations equations(design, compute_moments(data, design, rows), Scaling::none);
  const EncodedColumns& columns = equations.columns;
  if (columns.numeric_count < design.get_numeric_count()) return std::nullopt;
  std::optional<Matrix> solution =
      solve_directly(make_deflated_gram(equations), equations.right_sides.get_row(0), no_penalty);
  if (!solution) {
    const Spectrum spectrum = compute_spectrum(data, rows, equations);
    if (spectrum.rank + columns.groups.size() < columns.get_count()) return std::nullopt;
    solution = spectrum.solve(no_penalty);
  }
  return columns.make_coefficients(*solution, equations.target_mean);
}

}  // namespace

Coefficients fit_polynomial(const Dataset& data, Rows rows, std::size_t degree,
                            std::span<const double> alphas, FitContext context) {
  if (alphas.size() == 1 && alphas[0] == 0) {
    if (std::optional<Coefficients> fitted = fit_orthogonal(data, rows, degree)) return std::move(*fitted);
  }
  const Design design = make_power_design(data.schema, Encoder::fit(data, rows, context.scaling), degree);
  context.scaling = Scaling::none;
  return fit_ridge(data, design, rows, alphas, context);
}

Design make_power_design(const Schema& schema, const Encoder& encoder, std::size_t degree) {
  return Design(schema, std::make_shared<PolynomialTerms>(PolynomialTerms::make_powers(encoder, degree)));
}

Design make_orthogonal_design(const Dataset& data, Rows rows, std::size_t degree) {
  return Design(data.schema,
                std::make_shared<PolynomialTerms>(PolynomialTerms::make_orthogonal(data, rows, degree)));
}

}  // namespace foldwise::linear
