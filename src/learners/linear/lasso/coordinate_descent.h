// Coordinate descent on the residuals, for when thousands of coefficients are not zero and no matrix of
// them can be factored. A level's column is the list of its rows, so a pass over a categorical feature reads
// each row once.
#pragma once

#include <span>
#include <vector>

#include "learners/learner.h"
#include "learners/linear/lasso/quadratic.h"

namespace foldwise::linear {

class CoordinateDescent {
 public:
  // `dense` has a row for each of the first columns, weighted and centred like `target`, and outlives this.
  // Any further ones are levels. Starts from `solution`.
  CoordinateDescent(const Dataset& data, Rows rows, const EncodedColumns& columns, const Matrix& dense,
                    std::span<const double> target, std::span<const double> solution);

  // Warm-starts from the last solution. Throws FitError.
  [[nodiscard]] std::span<const double> solve(Penalty penalty, const FitContext& context);

 private:
  [[nodiscard]] double compute_correlation(std::uint32_t column) const;
  void set_coefficient(std::uint32_t column, double value);
  // Returns the root sum of squares of the steps that the fitted values took.
  double run_pass(ColumnList columns, Penalty penalty);
  void shift_groups(Penalty penalty);

  const EncodedColumns& columns_;
  const Matrix& dense_;
  // For each column after the dense ones, the indices of its rows.
  Partition level_rows_;
  std::vector<double> root_weights_;
  // Each column's entry on the diagonal of G.
  std::vector<double> scatter_;
  std::vector<double> solution_;
  // The true residual is residual_ + offset_ * root_weights_: a level's mean is taken out lazily.
  std::vector<double> residual_;
  double offset_ = 0;
  double tolerance_;
};

}  // namespace foldwise::linear
