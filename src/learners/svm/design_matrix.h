// The design matrix X of a linear SVM: the encoded columns, then a constant column for the bias. One-hot
// columns are never materialized.
#pragma once

#include <span>
#include <vector>

#include "data/encoder.h"
#include "learners/linear/intercept.h"

namespace foldwise::svm {

class DesignMatrix {
 public:
  // If the bias is not penalised, this centres the numeric features, which changes only the bias.
  DesignMatrix(EncodedFeatures points, std::size_t width, linear::Intercept intercept);

  [[nodiscard]] linear::Intercept get_intercept() const { return intercept_; }
  // The penalised columns come first.
  [[nodiscard]] std::size_t get_penalized_count() const { return width_ + (intercept_.is_penalized ? 1 : 0); }
  [[nodiscard]] std::size_t get_row_count() const { return points_.numeric_values.get_row_count(); }
  [[nodiscard]] std::size_t get_column_count() const { return width_ + 1; }
  // The mean that was subtracted from each numeric feature.
  [[nodiscard]] std::span<const double> get_column_means() const { return column_means_; }

  // X weights.
  [[nodiscard]] std::vector<double> multiply_vector(std::span<const double> weights) const;
  // X' values.
  [[nodiscard]] std::vector<double> multiply_transposed(std::span<const double> values) const;
  // The upper triangle of X' diag(weights) X.
  [[nodiscard]] Matrix compute_weighted_gram(std::span<const double> weights) const;

 private:
  void add_row(std::size_t row, double factor, std::span<double> sums) const;

  EncodedFeatures points_;
  std::size_t width_;
  linear::Intercept intercept_;
  std::vector<double> column_means_;
};

}  // namespace foldwise::svm
