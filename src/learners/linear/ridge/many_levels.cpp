#include "learners/linear/ridge/many_levels.h"

#include <cmath>

#include "core/eigen.h"
#include "core/parallel.h"
#include "core/products.h"

namespace foldwise::linear {
namespace {

class SparseEquations {
 public:
  SparseEquations(const Dataset& data, Rows rows, const EncodedColumns& columns, double target_mean)
      : columns_(columns),
        numeric_count_(columns.numeric_count),
        one_hot_indices_(columns.get_one_hot_indices(data.inputs, rows)),
        weights_(gather_elements(data.weights, data.weights.empty() ? Rows() : rows)),
        numeric_gram_(columns.get_count(), numeric_count_, 0.0),
        level_weights_(Eigen::VectorXd::Zero(columns.get_count())),
        right_side_(Eigen::VectorXd::Zero(columns.get_count())) {
    const MatrixView gram = numeric_gram_.as_view().slice_rows(0, numeric_count_);
    for_each_block(rows, get_cache_block_rows(numeric_count_), [&](std::size_t first, Rows block) {
      Matrix values(block.size(), numeric_count_);
      columns.encode_rows(data.inputs, block, values);
      for (std::size_t i = 0; i < block.size(); ++i) {
        const double weight = data.get_weight(block[i]);
        const double target = weight * (data.target[block[i]] - target_mean);
        auto row = as_eigen_vector(values.get_row(i));
        right_side_.head(numeric_count_) += target * row;
        for (const std::uint32_t level : one_hot_indices_.get_row(first + i)) {
          as_eigen_vector(numeric_gram_.get_row(level)) += weight * row;
          level_weights_[level] += weight;
          right_side_[level] += target;
        }
        row *= std::sqrt(weight);
      }
      add_gram(values, gram);
    });
    mirror_upper_triangle(gram);
    centre_groups(right_side_);
  }

  [[nodiscard]] Eigen::VectorXd solve(double alpha, const FitContext& context) const;

 private:
  // Removes the directions in which a categorical feature's centred levels cancel. No solution has a part
  // along them.
  void centre_groups(Eigen::VectorXd& vector) const {
    for (const auto [first, count] : columns_.groups)
      vector.segment(first, count).array() -= vector.segment(first, count).mean();
  }

  // (X' W X + alpha) * vector.
  void apply_normal_matrix(const Eigen::VectorXd& vector, double alpha, Eigen::VectorXd& product) const;

  const EncodedColumns& columns_;
  std::size_t numeric_count_;
  BasicMatrix<std::uint32_t> one_hot_indices_;
  std::vector<double> weights_;
  // The first columns of X' W X.
  Matrix numeric_gram_;
  // Zero for the numeric features.
  Eigen::VectorXd level_weights_;
  Eigen::VectorXd right_side_;
};

void SparseEquations::apply_normal_matrix(const Eigen::VectorXd& vector, double alpha,
                                          Eigen::VectorXd& product) const {
  const auto numeric_gram = as_eigen(numeric_gram_.as_view());
  const Eigen::Index levels = vector.size() - numeric_count_;
  const double mean = level_weights_.dot(vector) / columns_.weight;
  product.tail(levels).noalias() = numeric_gram.bottomRows(levels) * vector.head(numeric_count_);
  product.head(numeric_count_).noalias() = numeric_gram.transpose() * vector;
  product += alpha * vector;
  if (one_hot_indices_.get_column_count() == 1) {
    product.array() += level_weights_.array() * (vector.array() - mean);
    return;
  }
  for (std::size_t i = 0; i < one_hot_indices_.get_row_count(); ++i) {
    double sum = -mean;
    for (const std::uint32_t level : one_hot_indices_.get_row(i)) sum += vector[level];
    if (!weights_.empty()) sum *= weights_[i];
    for (const std::uint32_t level : one_hot_indices_.get_row(i)) product[level] += sum;
  }
}

Eigen::VectorXd SparseEquations::solve(double alpha, const FitContext& context) const {
  constexpr double tolerance = 1e-13;
  constexpr std::size_t max_steps = 50'000;
  Eigen::VectorXd inverse_norms = level_weights_;
  inverse_norms.head(numeric_count_) = as_eigen(numeric_gram_.as_view()).diagonal();
  inverse_norms = (inverse_norms.array() + alpha).inverse();
  // At alpha = 0 the solution may not be unique, and a preconditioned iteration would miss the minimum-norm
  // one.
  const Eigen::VectorXd preconditioner =
      alpha > 0 ? inverse_norms : Eigen::VectorXd::Ones(inverse_norms.size());
  const double target = tolerance * tolerance * right_side_.cwiseAbs2().dot(inverse_norms);

  Eigen::VectorXd solution = Eigen::VectorXd::Zero(inverse_norms.size());
  Eigen::VectorXd residual = right_side_;
  Eigen::VectorXd direction = solution;
  Eigen::VectorXd product = solution;
  double previous = 1;
  for (std::size_t step = 0; step < max_steps; ++step) {
    if (residual.cwiseAbs2().dot(inverse_norms) <= target) return solution;
    context.check_interrupt();
    const double residual_product = residual.cwiseAbs2().dot(preconditioner);
    if (!std::isfinite(residual_product)) break;
    direction = residual.cwiseProduct(preconditioner) + (residual_product / previous) * direction;
    centre_groups(direction);
    previous = residual_product;
    apply_normal_matrix(direction, alpha, product);
    const double length = residual_product / direction.dot(product);
    solution += length * direction;
    residual -= length * product;
    centre_groups(residual);
  }
  throw FitError("the levels are too nearly dependent to solve for; use ridge with a larger alpha");
}

}  // namespace

Matrix solve_with_many_levels(const Dataset& data, Rows rows, const EncodedColumns& columns,
                              double target_mean, std::span<const double> alphas, const FitContext& context) {
  const SparseEquations equations(data, rows, columns, target_mean);
  Matrix solutions(alphas.size(), columns.get_count());
  parallel_for(alphas.size(), [&](std::size_t i) {
    as_eigen_vector(solutions.get_row(i)) = equations.solve(alphas[i], context);
  });
  return solutions;
}

}  // namespace foldwise::linear
