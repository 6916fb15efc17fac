#include "learners/linear/ridge/spectrum.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/eigen.h"
#include "core/products.h"
#include "learners/linear/ridge/direct.h"

namespace foldwise::linear {
namespace {

// A combination of unit-norm columns with a smaller norm is treated as rounding error.
constexpr double rank_tolerance = 1e-12;

std::vector<double> multiply_vector(ConstMatrixView matrix, std::span<const double> vector,
                                    Transpose transpose = Transpose::right) {
  std::vector<double> product(
      transpose == Transpose::right ? matrix.get_row_count() : matrix.get_column_count(), 0.0);
  if (!vector.empty())
    multiply_matrices({vector.data(), 1, vector.size()}, matrix, {product.data(), 1, product.size()},
                      transpose);
  return product;
}

// The scale of each column's rounding error. A value's rounding error is proportional to its magnitude, not
// to its distance from the mean.
Eigen::VectorXd compute_rounding_scales(const EncodedColumns& columns, Eigen::VectorXd lengths) {
  for (std::size_t j = 0; j < columns.get_count(); ++j)
    lengths[j] +=
        1e-3 * std::sqrt(columns.weight) * std::abs(columns.means[columns.slots[j]]) * columns.factors[j];
  return lengths;
}

// From independent rows R with R' R = X' W X and R' target = X' W y.
Spectrum decompose_root(const Matrix& root, std::span<const double> target, std::size_t rank) {
  if (root.get_row_count() == 0) return {.vectors = root};
  SvdResult parts = compute_svd(root);
  if (parts.values.back() * max_gram_condition < parts.values.front()) parts = compute_jacobi_svd(root);
  Spectrum spectrum{.vectors = std::move(parts.right),
                    .projected = multiply_vector(parts.left, target, Transpose::neither),
                    .rank = rank};
  for (std::size_t k = 0; k < parts.values.size(); ++k) {
    spectrum.values.push_back(parts.values[k] * parts.values[k]);
    spectrum.projected[k] *= parts.values[k];
  }
  return spectrum;
}

// From the weighted rows, or any rotation of them.
Spectrum decompose_rows(const EncodedColumns& columns, ConstMatrixView rows, std::span<const double> target,
                        std::size_t max_rank) {
  Matrix unit(rows.get_row_count(), rows.get_column_count());
  const Eigen::VectorXd spreads = as_eigen(rows).colwise().norm();
  const Eigen::VectorXd lengths = compute_rounding_scales(columns, spreads);
  as_eigen(unit.as_view()) = as_eigen(rows) * lengths.cwiseInverse().asDiagonal();
  const SvdResult parts = compute_svd(std::move(unit));
  // The rounding errors of all column means accumulate along one direction in row space.
  const double offsets = (lengths - spreads).cwiseQuotient(lengths).norm();
  const double threshold = rank_tolerance * std::max({1.0, offsets, parts.values.front()});
  const std::size_t rank = std::min<std::size_t>(
      max_rank, std::ranges::count_if(parts.values, [&](double value) { return value > threshold; }));
  const ConstMatrixView kept = parts.left.as_view().slice_columns(0, rank);
  Matrix root(rank, rows.get_column_count());
  multiply_matrices(kept, rows, root, Transpose::left);
  Spectrum spectrum = decompose_root(root, multiply_vector(kept, target, Transpose::neither), rank);
  // Rounding gives the smallest singular vectors a component along the sum of a feature's one-hot columns.
  // That affects no training row, but would affect a row with an unseen level.
  for (const auto [first, count] : columns.groups) {
    auto levels = as_eigen(spectrum.vectors.as_view()).middleCols(first, count);
    levels.colwise() -= levels.rowwise().mean().eval();
  }
  return spectrum;
}

// The eigenvectors of a Gram matrix whose columns were first scaled to unit length.
struct NormalizedGram {
  Eigen::VectorXd lengths;
  SymmetricEigen eigen;

  explicit NormalizedGram(Matrix gram) : lengths(as_eigen(gram.as_view()).diagonal().cwiseSqrt()) {
    const Eigen::VectorXd inverse_norms = lengths.cwiseInverse();
    as_eigen(gram.as_view()) =
        inverse_norms.asDiagonal() * as_eigen(gram.as_view()) * inverse_norms.asDiagonal();
    eigen = compute_symmetric_eigen(std::move(gram));
  }
};

// The number of eigenvalues (ascending) below `fraction` times the largest.
std::size_t count_eigenvalues_below(const SymmetricEigen& eigen, double fraction) {
  return std::ranges::lower_bound(eigen.values, fraction * eigen.values.back()) - eigen.values.begin();
}

// An inaccurate Gram matrix still gives a T for which X T is nearly orthonormal, and the Gram matrix of X T
// loses nothing. This is as accurate as Householder's QR, and all its work on the rows is matrix products.
Spectrum decompose_by_second_pass(const Dataset& data, Rows rows, const NormalEquations& equations,
                                  const NormalizedGram& first) {
  const std::size_t count = equations.columns.get_count();
  const auto vectors = as_eigen(first.eigen.vectors.as_view());
  const Eigen::VectorXd sqrt_eigenvalues =
      as_eigen_vector(first.eigen.values).cwiseMax(1e-13 * first.eigen.values.back()).cwiseSqrt();
  Matrix whitening(count, count);
  as_eigen(whitening.as_view()) = first.lengths.cwiseInverse().asDiagonal() * vectors.transpose() *
                                  sqrt_eigenvalues.cwiseInverse().asDiagonal();
  Matrix gram(count, count, 0.0);
  Matrix right_side(1, count, 0.0);
  for_each_block(rows, get_cache_block_rows(count), [&](std::size_t /*first*/, Rows block) {
    const WeightedRows weighted(data, equations.columns, block, equations.target_mean);
    Matrix whitened(block.size(), count);
    multiply_matrices(weighted.columns, whitening, whitened);
    add_gram(whitened, gram);
    multiply_matrices({weighted.target.data(), 1, block.size()}, whitened, right_side, Transpose::neither,
                      WriteMode::add);
  });

  const SymmetricEigen second = compute_symmetric_eigen(std::move(gram));
  const std::size_t dropped = count_eigenvalues_below(second, 1e-14);
  const std::size_t kept = count - dropped;
  const ConstMatrixView directions = second.vectors.as_view().slice_rows(dropped, kept);
  const Eigen::VectorXd lengths = as_eigen_vector(second.values).tail(kept).cwiseSqrt();
  Matrix colouring(count, count);
  as_eigen(colouring.as_view()) = sqrt_eigenvalues.asDiagonal() * vectors * first.lengths.asDiagonal();
  Matrix root(kept, count);
  multiply_matrices(directions, colouring, root);
  as_eigen(root.as_view()).array().colwise() *= lengths.array();
  std::vector<double> target = multiply_vector(directions, right_side.get_row(0));
  as_eigen_vector(target).array() /= lengths.array();
  return decompose_rows(equations.columns, root, target, rows.size() - 1);
}

// Whether each of `combinations` of the columns is zero in the rows themselves. A Gram matrix cannot tell
// that from a length of 1e-8.
bool are_null_combinations(const Dataset& data, Rows rows, const NormalEquations& equations,
                           const Matrix& combinations) {
  const Coefficients functions = equations.columns.make_coefficients(combinations, 0);
  Eigen::ArrayXd squares = Eigen::ArrayXd::Zero(combinations.get_row_count());
  for_each_block(rows, 512, [&](std::size_t /*first*/, Rows block) {
    Matrix values(combinations.get_row_count(), block.size());
    functions.predict(data.inputs, block, values);
    for (std::size_t k = 0; k < values.get_row_count(); ++k) {
      for (std::size_t i = 0; i < block.size(); ++i)
        squares[k] += data.get_weight(block[i]) * values(k, i) * values(k, i);
    }
  });
  const Eigen::VectorXd lengths =
      compute_rounding_scales(equations.columns, as_eigen(equations.gram.as_view()).diagonal().cwiseSqrt());
  const Eigen::ArrayXd allowed = (as_eigen(combinations.as_view()) * lengths.asDiagonal()).rowwise().norm();
  return (squares.sqrt() <= rank_tolerance * allowed).all();
}

std::optional<Spectrum> decompose_by_gram_root(const Dataset& data, Rows rows,
                                               const NormalEquations& equations, const NormalizedGram& unit) {
  const auto& [lengths, eigen] = unit;
  const std::size_t count = eigen.values.size();
  const Eigen::VectorXd inverse_norms = lengths.cwiseInverse();
  const auto vectors = as_eigen(eigen.vectors.as_view());
  const std::size_t dependent = count_eigenvalues_below(eigen, 1 / max_gram_condition);
  if (dependent > 0) {
    if (count_eigenvalues_below(eigen, 1e-12) < dependent) return std::nullopt;
    Matrix combinations(dependent, count);
    as_eigen(combinations.as_view()) = vectors.topRows(dependent) * inverse_norms.asDiagonal();
    if (!are_null_combinations(data, rows, equations, combinations)) return std::nullopt;
  }
  const std::size_t kept = count - dependent;
  const Eigen::VectorXd sqrt_eigenvalues = as_eigen_vector(eigen.values).tail(kept).cwiseSqrt();
  Matrix root(kept, count);
  as_eigen(root.as_view()) = sqrt_eigenvalues.asDiagonal() * vectors.bottomRows(kept) * lengths.asDiagonal();
  const Eigen::VectorXd unit_right_side =
      as_eigen_vector(equations.right_sides.get_row(0)).cwiseProduct(inverse_norms);
  const Eigen::VectorXd target = (vectors.bottomRows(kept) * unit_right_side).cwiseQuotient(sqrt_eigenvalues);
  return decompose_root(root, {target.data(), kept}, kept - equations.columns.groups.size());
}

}  // namespace

bool Spectrum::is_well_conditioned() const {
  // The values are sorted, one way or the other.
  return values.empty() || std::min(values.front(), values.back()) * max_gram_condition >
                               std::max(values.front(), values.back());
}

Matrix Spectrum::solve(std::span<const double> alphas) const {
  Matrix rotated(alphas.size(), values.size());
  for (std::size_t i = 0; i < alphas.size(); ++i) {
    for (std::size_t k = 0; k < values.size(); ++k) rotated(i, k) = projected[k] / (values[k] + alphas[i]);
  }
  Matrix solutions(alphas.size(), vectors.get_column_count());
  multiply_matrices(rotated, vectors, solutions);
  return solutions;
}

Spectrum compute_spectrum(const Dataset& data, Rows rows, const NormalEquations& equations) {
  Matrix gram = make_deflated_gram(equations);
  if (std::optional<SymmetricEigen> eigen = decompose_if_well_conditioned(gram)) {
    std::vector<double> projected = multiply_vector(eigen->vectors, equations.right_sides.get_row(0));
    return {std::move(eigen->values), std::move(eigen->vectors), std::move(projected),
            gram.get_row_count() - equations.columns.groups.size()};
  }
  const NormalizedGram unit(std::move(gram));
  std::optional<Spectrum> spectrum = decompose_by_gram_root(data, rows, equations, unit);
  return spectrum ? std::move(*spectrum) : decompose_by_second_pass(data, rows, equations, unit);
}

Spectrum compute_wide_spectrum(const Dataset& data, Rows rows, const EncodedColumns& columns,
                               const WeightedRows& weighted) {
  if (columns.get_count() == 0) return {};
  const std::optional<SymmetricEigen> eigen =
      decompose_if_well_conditioned(make_deflated_kernel(data, rows, weighted.columns));
  if (!eigen) return decompose_rows(columns, weighted.columns, weighted.target, rows.size() - 1);
  // X' u is a right singular vector for each eigenvector u of the kernel, but for the lifted one, where it is
  // zero.
  Matrix directions(rows.size(), columns.get_count());
  multiply_matrices(eigen->vectors, weighted.columns, directions);
  const std::vector<double> projections = multiply_vector(eigen->vectors, weighted.target);
  Spectrum spectrum{.vectors = {rows.size() - 1, columns.get_count()}, .rank = rows.size() - 1};
  const Eigen::VectorXd lengths = as_eigen(directions.as_view()).rowwise().norm();
  Eigen::Index deflated_index = 0;
  // A tie with the lifted eigenvalue would mix their vectors.
  if (lengths.minCoeff(&deflated_index) > 1e-9 * lengths.maxCoeff())
    return decompose_rows(columns, weighted.columns, weighted.target, rows.size() - 1);
  for (Eigen::Index k = 0; k < lengths.size(); ++k) {
    if (k == deflated_index) continue;
    as_eigen_vector(spectrum.vectors.get_row(spectrum.values.size())) =
        as_eigen_vector(directions.get_row(k)) / lengths[k];
    spectrum.values.push_back(lengths[k] * lengths[k]);
    spectrum.projected.push_back(projections[k] * lengths[k]);
  }
  return spectrum;
}

}  // namespace foldwise::linear
