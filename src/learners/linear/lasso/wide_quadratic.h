// The lasso's quadratic on a wide table, where G is never formed and reading the columns is the main cost.
//
// KKT violations are searched for in three nested sets, each ordered by the margin that was last measured:
//   the near set     at every iteration of the active-set method;
//   the working set  when the near set has no violation, so about once for each penalty;
//   all columns      for a batch of penalties in one pass. A violation there sends the path back.
// Each search reads the 16-bit columns, and computes exactly only what their error bound cannot exclude.
#pragma once

#include <span>
#include <vector>

#include "learners/linear/lasso/quadratic.h"
#include "learners/linear/lasso/wide_columns.h"

namespace foldwise::linear {

class WideQuadratic final : public Quadratic {
 public:
  // `target` is weighted and centred. Every argument must outlive this.
  WideQuadratic(const Dataset& data, Rows rows, const EncodedColumns& encoding,
                std::span<const double> target);

  void get_gram_entries(ColumnList added, ColumnList others, MatrixView entries) override;
  [[nodiscard]] std::vector<Violation> find_violations(const ActiveSolution& solution,
                                                       std::size_t enough_count) override;
  void queue_solution() override;
  [[nodiscard]] std::size_t verify_solutions() override;

 private:
  struct OptimalityTest {
    double l1_penalty = 0;
    double noise = 0;
    std::vector<double> residual;
  };

  // A lower bound on how far a column's |correlation| is below the L1 penalty, divided by its norm.
  struct Margin {
    double value = 0;
    std::uint32_t column = 0;
  };

  // The margins below `max_value`, from the `bounds` that WideColumns gives for `columns`.
  [[nodiscard]] std::vector<Margin> compute_margins(ColumnList columns, std::span<const double> bounds,
                                                    double l1_penalty, double max_value) const;
  // For the current residual. Omits the active columns.
  [[nodiscard]] std::vector<Margin> compute_inactive_margins(ColumnList columns) const;
  // Computes the correlations of the columns with negative `margins`, lowest first, until `enough_count` of
  // them fail `test`.
  [[nodiscard]] std::vector<Violation> confirm_violations(std::vector<Margin> margins,
                                                          const OptimalityTest& test,
                                                          std::size_t enough_count);
  // The active columns, and the `count` others with the lowest `margins`. Keeps only those in `margins`.
  [[nodiscard]] std::vector<std::uint32_t> select_columns(std::vector<Margin>& margins,
                                                          std::size_t count) const;
  void select_near_set(std::vector<Margin> margins);
  // From every column's margin. Also keeps the columns of `retained`.
  void select_working_set(std::vector<Margin> margins, ColumnList retained);

  std::span<const double> target_;
  WideColumns columns_;
  std::vector<double> inverse_norms_;
  // The solution that find_violations last received.
  OptimalityTest current_;
  std::vector<std::uint32_t> active_columns_;
  std::vector<char> is_active_;
  std::vector<OptimalityTest> queue_;
  std::vector<std::uint32_t> near_set_;
  // Ascending.
  std::vector<std::uint32_t> working_set_;
};

}  // namespace foldwise::linear
