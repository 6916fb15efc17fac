// The smooth part of the lasso objective, b' G b / 2 - c' b, with G = X' W X and c = X' W y. A column's
// correlation with the residual is its element of the negative gradient, c - G b.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "learners/linear/columns.h"
#include "learners/parameters.h"

namespace foldwise::linear {

using ColumnList = std::span<const std::uint32_t>;

struct Penalty {
  // Multipliers of sum(|b|) and sum(b^2) / 2, relative to half the weighted sum of squared errors.
  double l1 = 0;
  double l2 = 0;
};

struct Violation {
  std::uint32_t column = 0;
  double correlation = 0;
};

// A solution of the problem restricted to its active columns, to be tested for optimality.
struct ActiveSolution {
  ColumnList columns;
  std::span<const double> values;
  // A column violates the KKT conditions if its |correlation| exceeds `l1_penalty` + `noise` * its norm.
  double l1_penalty = 0;
  double noise = 0;
};

class Quadratic {
 public:
  Quadratic(std::size_t column_count, double norm_of_target)
      : norms(column_count), right_side(column_count), target_norm(norm_of_target) {}
  virtual ~Quadratic() = default;

  // entries(i, j) = G(added[i], others[j]).
  virtual void get_gram_entries(ColumnList added, ColumnList others, MatrixView entries) = 0;
  // KKT violations among the inactive columns of the working set. It may stop at `enough_count` of them, but
  // is empty only if there are none.
  [[nodiscard]] virtual std::vector<Violation> find_violations(const ActiveSolution& solution,
                                                               std::size_t enough_count) = 0;

  // By default the working set is every column, and nothing remains to be verified.
  //
  // Queues the solution that find_violations last received, for verify_solutions.
  virtual void queue_solution() {}
  // Tests the queued solutions against the columns outside the working set, updates that set, and empties the
  // queue. Returns the index of the first solution that is not optimal, or `no_limit`.
  [[nodiscard]] virtual std::size_t verify_solutions() { return no_limit; }

  // Column norms: the square roots of G's diagonal.
  std::vector<double> norms;
  std::vector<double> right_side;
  double target_norm = 0;
};

class GramQuadratic final : public Quadratic {
 public:
  // `gram` has both triangles, and must outlive this.
  GramQuadratic(const Matrix& gram, std::span<const double> correlations, double target_scatter);
  explicit GramQuadratic(const NormalEquations& equations)
      : GramQuadratic(equations.gram, equations.right_sides.get_row(0), equations.target_scatter) {}

  void get_gram_entries(ColumnList added, ColumnList others, MatrixView entries) override;
  [[nodiscard]] std::vector<Violation> find_violations(const ActiveSolution& solution,
                                                       std::size_t enough_count) override;

 private:
  const Matrix& gram_;
};

}  // namespace foldwise::linear
