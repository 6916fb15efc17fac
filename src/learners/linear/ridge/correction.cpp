#include "learners/linear/ridge/correction.h"

#include <algorithm>
#include <cmath>

#include "core/decompositions.h"
#include "core/eigen.h"
#include "core/products.h"
#include "learners/linear/ridge/column_kernels.h"

namespace foldwise::linear {
namespace {

// A row that holds more than this fraction of a numeric feature's variance would converge slowly, or never.
constexpr double max_variance_fraction = 0.5;
constexpr double min_denominator = 1e-4;
constexpr std::size_t max_steps = 50;

MatrixView as_view(RowMajorMatrix& matrix) {
  return {matrix.data(), static_cast<std::size_t>(matrix.rows()), static_cast<std::size_t>(matrix.cols())};
}

std::span<double> as_span(Eigen::ArrayXd& values) {
  return {values.data(), static_cast<std::size_t>(values.size())};
}

Eigen::ArrayXd compute_column_dots(RowMajorMatrix& a, RowMajorMatrix& b) {
  Eigen::ArrayXd result(a.cols());
  dot_columns(as_view(a), as_view(b), as_span(result));
  return result;
}

}  // namespace

LeftOutRows::LeftOutRows(const Dataset& data, Rows rows, double total_weight, double target_mean)
    : weight(rows.size()), kappa(rows.size()), rho(rows.size()), target(rows.size()) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    weight[i] = data.get_weight(rows[i]);
    kappa[i] = total_weight / (total_weight - weight[i]);
    rho[i] = weight[i] * kappa[i];
    target[i] = data.target[rows[i]] - target_mean;
  }
}

// Every matrix has one column per held-out row, which holds that split's vector.
class PreprocessingCorrection::Iteration {
 public:
  Iteration(const PreprocessingCorrection& full, ConstMatrixView encoded, const LeftOutRows& left_out,
            std::span<char> is_accurate)
      : full_(full),
        left_out_(left_out),
        is_accurate_(is_accurate),
        rows_(as_eigen(encoded).transpose()),
        penalty_change_(RowMajorMatrix::Zero(rows_.rows(), rows_.cols())),
        deltas_(full.missing_columns_.size(), rows_.cols()),
        coordinates_(rows_.rows(), rows_.cols()),
        rotated_(coordinates_),
        inverse_times_rows_(coordinates_),
        step_(coordinates_),
        residual_(coordinates_),
        moved_(deltas_),
        missing_products_(deltas_) {
    for (Eigen::Index i = 0; i < rows_.cols(); ++i) compute_perturbations(i);
    multiply_matrices(full.vectors_, as_view(rows_), as_view(coordinates_));
  }

  void predict(double alpha, std::span<double> predictions) {
    const auto values = as_eigen_vector(full_.values_).array();
    const auto rho = as_eigen_vector(left_out_.rho).array();
    const auto target = as_eigen_vector(left_out_.target).array();
    Eigen::ArrayXd filters = (values + alpha > 0).select((values + alpha).inverse(), 0);
    scale_rows(as_span(filters), as_view(coordinates_), as_view(rotated_));
    multiply_matrices(full_.vectors_, as_view(rotated_), as_view(inverse_times_rows_), Transpose::left);
    const Eigen::ArrayXd leverage = compute_column_dots(rotated_, coordinates_);
    const Eigen::ArrayXd denominator = 1 - rho * leverage;
    const Eigen::ArrayXd inverse_denominator = denominator.inverse();
    // By how much a residual can still move the prediction, once its first-order effect is counted; squared.
    apply_perturbation(inverse_times_rows_, alpha, residual_);
    const Eigen::ArrayXd sensitivity = compute_column_dots(residual_, residual_) *
                                       (2 * filters.maxCoeff() * inverse_denominator.square()).square();

    Eigen::ArrayXd solution = as_eigen(full_.vectors_.as_view()).transpose() *
                              as_eigen_vector(full_.projected_).cwiseProduct(filters.matrix());
    Eigen::ArrayXd fitted(rows_.cols());
    multiply_matrices({solution.data(), 1, full_.values_.size()}, as_view(rows_),
                      {fitted.data(), 1, is_accurate_.size()});
    Eigen::ArrayXd step_size = rho * (fitted - target) * inverse_denominator;
    step_columns(as_span(solution), as_span(step_size), as_view(inverse_times_rows_), as_view(step_));
    fitted += step_size * leverage;
    apply_perturbation(step_, alpha, residual_);
    for (std::size_t missing_index = 0; missing_index < full_.missing_columns_.size(); ++missing_index)
      residual_.row(full_.missing_columns_[missing_index]) -=
          deltas_.row(missing_index) * full_.missing_target_sums_[missing_index];

    // Later steps add to the fit, so they start from zero.
    solution.setZero();
    for (std::size_t steps = 1;; ++steps) {
      const Eigen::ArrayXd gain = compute_column_dots(inverse_times_rows_, residual_) * inverse_denominator;
      fitted += gain;
      if (has_converged(denominator, sensitivity * compute_column_dots(residual_, residual_),
                        steps == max_steps))
        break;
      multiply_matrices(full_.vectors_, as_view(residual_), as_view(rotated_));
      scale_rows(as_span(filters), as_view(rotated_), as_view(rotated_));
      step_size = rho * gain;
      step_columns(as_span(solution), as_span(step_size), as_view(inverse_times_rows_), as_view(step_));
      multiply_matrices(full_.vectors_, as_view(rotated_), as_view(step_), Transpose::left, WriteMode::add);
      apply_perturbation(step_, alpha, residual_);
    }
    as_eigen_vector(predictions) =
        full_.target_mean_ + target - as_eigen_vector(left_out_.kappa).array() * (target - fitted);
  }

 private:
  // Fills in row i's changes to the penalty and to the imputed values, and centres the row after the latter.
  void compute_perturbations(Eigen::Index i) {
    const double weight = left_out_.weight[i];
    // A missing value is zero, and so moves nothing.
    const auto compute_mean_change = [&](std::size_t j) {
      return rows_(j, i) == 0 ? 0 : weight * rows_(j, i) / (full_.observed_[j] - weight);
    };
    for (std::size_t j = 0; j < full_.observed_.size(); ++j) {
      const double fraction = compute_mean_change(j) * rows_(j, i) * full_.observed_[j] / full_.scatter_[j];
      if (std::isnan(fraction) || fraction < 0 || fraction > max_variance_fraction) is_accurate_[i] = 0;
      if (full_.scales_) penalty_change_(j, i) = left_out_.kappa[i] * (weight / full_.weight_ - fraction);
    }
    for (std::size_t missing_index = 0; missing_index < full_.missing_columns_.size(); ++missing_index) {
      deltas_(missing_index, i) = compute_mean_change(full_.missing_columns_[missing_index]);
      rows_(full_.missing_columns_[missing_index], i) +=
          full_.missing_fractions_[missing_index] * deltas_(missing_index, i);
    }
  }

  // result = -E * vectors.
  void apply_perturbation(RowMajorMatrix& vectors, double alpha, RowMajorMatrix& result) {
    multiply_elementwise(-alpha, as_view(penalty_change_), as_view(vectors), as_view(result));
    if (!full_.has_missing_values()) return;
    moved_ = deltas_.cwiseProduct(vectors(full_.missing_columns_, Eigen::indexing::all));
    multiply_matrices(full_.missing_sums_, as_view(moved_), as_view(result), Transpose::left, WriteMode::add);
    multiply_matrices(full_.missing_pairs_, as_view(moved_), as_view(missing_products_), Transpose::left);
    missing_products_ = -missing_products_;
    multiply_matrices(full_.missing_sums_, as_view(vectors), as_view(missing_products_), Transpose::neither,
                      WriteMode::add);
    result(full_.missing_columns_, Eigen::indexing::all) += deltas_.cwiseProduct(missing_products_);
  }

  // Whether every row is within the tolerance or has been marked inaccurate.
  bool has_converged(const Eigen::ArrayXd& denominator, const Eigen::ArrayXd& squared_errors,
                     bool last_step) {
    bool has_all_converged = true;
    for (Eigen::Index i = 0; i < denominator.size(); ++i) {
      const bool close = squared_errors[i] <= full_.tolerance_ * full_.tolerance_;
      if (!(denominator[i] >= min_denominator) || (last_step && !close)) is_accurate_[i] = 0;
      has_all_converged = has_all_converged && (close || !is_accurate_[i]);
    }
    return has_all_converged;
  }

  const PreprocessingCorrection& full_;
  const LeftOutRows& left_out_;
  std::span<char> is_accurate_;
  RowMajorMatrix rows_;
  RowMajorMatrix penalty_change_;
  RowMajorMatrix deltas_;
  // The rows along the eigenvectors.
  RowMajorMatrix coordinates_;
  RowMajorMatrix rotated_;
  // (G + alpha)^-1 times each row.
  RowMajorMatrix inverse_times_rows_;
  RowMajorMatrix step_;
  RowMajorMatrix residual_;
  RowMajorMatrix moved_;
  RowMajorMatrix missing_products_;
};

PreprocessingCorrection::PreprocessingCorrection(const NormalEquations& equations, const Moments& moments,
                                                 const Spectrum& spectrum, Scaling scaling)
    : scales_(scaling == Scaling::standard),
      weight_(equations.columns.weight),
      target_mean_(equations.target_mean),
      tolerance_(1e-10 * std::sqrt(equations.target_scatter / weight_)) {
  complete_basis(spectrum);
  const EncodedColumns& columns = equations.columns;
  for (std::size_t j = 0; j < columns.numeric_count; ++j) {
    const NumericSummary& number = moments.summary.numeric_features[columns.slots[j]];
    observed_.push_back(number.weight);
    scatter_.push_back(equations.gram(j, j));
    if (!number.has_missing) continue;
    missing_columns_.push_back(j);
    missing_fractions_.push_back(1 - number.weight / weight_);
  }
  const std::size_t missing_column_count = missing_columns_.size();
  missing_sums_ = Matrix(missing_column_count, columns.get_count());
  missing_pairs_ = Matrix(missing_column_count, missing_column_count);
  for (std::size_t missing_index = 0; missing_index < missing_column_count; ++missing_index) {
    const std::size_t slot = columns.slots[missing_columns_[missing_index]];
    missing_target_sums_.push_back(moments.missing_sums(slot, moments.get_response_offset()));
    for (std::size_t j = 0; j < columns.get_count(); ++j)
      missing_sums_(missing_index, j) = moments.missing_sums(slot, columns.slots[j]) * columns.factors[j];
    for (std::size_t other = 0; other < missing_column_count; ++other) {
      missing_pairs_(missing_index, other) =
          moments.missing_pairs(slot, columns.slots[missing_columns_[other]]) -
          weight_ * missing_fractions_[missing_index] * missing_fractions_[other];
    }
  }
}

// A changed penalty moves the solution along dependent columns too.
void PreprocessingCorrection::complete_basis(const Spectrum& spectrum) {
  const std::size_t count = spectrum.vectors.get_column_count();
  const std::size_t known = spectrum.values.size();
  values_ = spectrum.values;
  projected_ = spectrum.projected;
  values_.resize(count, 0.0);
  projected_.resize(count, 0.0);
  vectors_ = Matrix(count, count);
  std::ranges::copy(spectrum.vectors.get_values(), vectors_.data());
  if (known == count) return;
  Matrix projector(count, count, 0.0);
  add_gram(spectrum.vectors, projector);
  const SymmetricEigen eigen = compute_symmetric_eigen(std::move(projector));
  std::copy_n(eigen.vectors.data(), (count - known) * count, vectors_.get_row(known).data());
}

void PreprocessingCorrection::predict(ConstMatrixView encoded, const LeftOutRows& left_out,
                                      std::span<const double> alphas,
                                      std::span<const std::size_t> candidate_indices, MatrixView values,
                                      std::span<char> is_accurate) const {
  Iteration iteration(*this, encoded, left_out, is_accurate);
  for (const std::size_t k : candidate_indices) iteration.predict(alphas[k], values.get_row(k));
}

}  // namespace foldwise::linear
