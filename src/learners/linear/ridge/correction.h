// Leave-one-out predictions when removing a row also changes the fitted scaling or imputation.
//
// In the columns of the fit on all rows, the split's equations are (P + E) b = c. P is G + alpha minus the
// row, whose inverse is known. E is small, of order 1 / rows against P, and has two parts:
//   scaling    each numeric feature's penalty is multiplied by (its variance without the row) / (with it);
//   imputing   each numeric feature's missing values move by -delta, which takes delta * (their sums) from G.
// So b = P^-1 (c - E b) converges quickly. Each step is one product for a block of rows, and the iteration
// stops when a bound on the prediction's remaining error is below 1e-10 of the target's deviation.
#pragma once

#include <span>
#include <vector>

#include "learners/linear/ridge/spectrum.h"

namespace foldwise::linear {

// A block of rows, each held out separately. See LeaveOneOut for kappa and rho.
struct LeftOutRows {
  std::vector<double> weight;
  std::vector<double> kappa;
  std::vector<double> rho;
  // Centred on the mean of all rows.
  std::vector<double> target;

  LeftOutRows(const Dataset& data, Rows rows, double total_weight, double target_mean);
};

class PreprocessingCorrection {
 public:
  PreprocessingCorrection(const NormalEquations& equations, const Moments& moments, const Spectrum& spectrum,
                          Scaling scaling);

  [[nodiscard]] bool has_missing_values() const { return !missing_columns_.empty(); }

  // Writes a row of `values` for each of `candidate_indices`, and clears `is_accurate` for the rows whose
  // removal changes the preprocessing too much.
  void predict(ConstMatrixView encoded, const LeftOutRows& left_out, std::span<const double> alphas,
               std::span<const std::size_t> candidate_indices, MatrixView values,
               std::span<char> is_accurate) const;

 private:
  class Iteration;

  void complete_basis(const Spectrum& spectrum);

  bool scales_;
  double weight_;
  double target_mean_;
  double tolerance_;
  // The spectrum, with zeros for the directions that it leaves out.
  std::vector<double> values_;
  std::vector<double> projected_;
  Matrix vectors_;
  // For each numeric feature: the weight of the values that are not missing, and their scatter.
  std::vector<double> observed_;
  std::vector<double> scatter_;
  // The numeric columns that have missing values, and the missing fraction of each.
  std::vector<std::size_t> missing_columns_;
  std::vector<double> missing_fractions_;
  // The centred cross-products of their missing indicators with the columns, the target and each other.
  Matrix missing_sums_;
  std::vector<double> missing_target_sums_;
  Matrix missing_pairs_;
};

}  // namespace foldwise::linear
