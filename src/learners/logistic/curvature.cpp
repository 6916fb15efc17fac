#include "learners/logistic/curvature.h"

#include <algorithm>

#include "core/decompositions.h"
#include "core/eigen.h"
#include "core/products.h"
#include "core/rows.h"

namespace foldwise::logistic {
namespace {

// A floor for the curvature of an intercept whose rows are all fitted to machine precision.
constexpr double min_curvature = 1e-100;

// The upper triangle of cross' * diag(inverses) * cross.
Matrix compute_schur_update(ConstMatrixView cross, std::span<const double> inverses) {
  Matrix scaled(cross.get_row_count(), cross.get_column_count());
  as_eigen(scaled.as_view()) = as_eigen_vector(inverses).cwiseSqrt().asDiagonal() * as_eigen(cross);
  Matrix gram(cross.get_column_count(), cross.get_column_count(), 0.0);
  add_gram(scaled, gram);
  return gram;
}

}  // namespace

Curvature::Curvature(Matrix diagonal, std::vector<Block> blocks, bool exact)
    : diagonal_(std::move(diagonal)), blocks_(std::move(blocks)), exact_(exact) {}

Curvature Curvature::from_hessian(Matrix hessian) {
  Matrix diagonal(1, hessian.get_row_count());
  for (std::size_t i = 0; i < hessian.get_row_count(); ++i) diagonal(0, i) = std::abs(hessian(i, i));
  std::vector<Block> blocks(1);
  blocks[0].members = make_indices<std::size_t>(hessian.get_row_count());
  blocks[0].core = std::move(hessian);
  return Curvature(std::move(diagonal), std::move(blocks), true);
}

void Curvature::factorize(std::span<const double> penalties) {
  inverses_.resize(penalties.size());
  std::ranges::transform(
      diagonal_.get_values(), penalties, inverses_.begin(),
      [](double curvature, double penalty) { return 1 / (curvature + penalty + min_curvature); });
  if (std::ranges::all_of(blocks_, [&](Block& block) { return factor_block(block, penalties); })) return;
  blocks_.clear();
  exact_ = false;
}

bool Curvature::factor_block(Block& block, std::span<const double> penalties) const {
  const Matrix schur_update = compute_schur_update(
      block.cross, std::span(inverses_).subspan(block.tail_start, block.cross.get_row_count()));
  const double largest = std::ranges::max(diagonal_.get_values());
  auto core = as_eigen(block.core.as_view());
  // Unpenalised directions may be exactly flat, and rounding then makes them slightly concave.
  for (const double ridge : {1e-12, 1e-9, 1e-6, 1e-3, 1.0}) {
    core.triangularView<Eigen::StrictlyUpper>() = core.transpose();
    for (std::size_t i = 0; i < block.members.size(); ++i) {
      const double curvature = diagonal_.get_values()[block.members[i]];
      core(i, i) =
          curvature + penalties[block.members[i]] + ridge * (curvature + 1e-3 * largest) + min_curvature;
    }
    if (block.cross.get_row_count() > 0)
      core.triangularView<Eigen::Upper>() -= as_eigen(schur_update.as_view());
    if (factor_cholesky(block.core)) return true;
  }
  return false;
}

void Curvature::solve(std::span<double> vector) const {
  std::vector<Eigen::VectorXd> member_values;
  member_values.reserve(blocks_.size());
  for (const Block& block : blocks_) member_values.emplace_back(as_eigen_vector(vector)(block.members));
  as_eigen_vector(vector).array() *= as_eigen_vector(inverses_).array();

  for (std::size_t i = 0; i < blocks_.size(); ++i) {
    const Block& block = blocks_[i];
    Eigen::VectorXd& core = member_values[i];
    const auto cross = as_eigen(block.cross.as_view());
    auto tail = as_eigen_vector(vector).segment(block.tail_start, cross.rows());
    if (tail.size() > 0) core -= cross.transpose() * tail;
    solve_cholesky(block.core, {core.data(), 1, block.members.size()});
    if (tail.size() > 0) {
      tail -= (cross * core).cwiseProduct(as_eigen_vector(inverses_).segment(block.tail_start, cross.rows()));
    }
    as_eigen_vector(vector)(block.members) = core;
  }
}

}  // namespace foldwise::logistic
