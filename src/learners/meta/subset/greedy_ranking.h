// Ranks columns by adding them to a fit one at a time: at each step, the one that leaves the least residual
// variance. That is the squared error over its degrees of freedom, so a category pays for each level.
//
// The responses are the target, or a 0/1 indicator of each class, and their squared errors are summed.
#pragma once

#include <span>
#include <vector>

#include "learners/learner.h"

namespace foldwise {

// What adding a column would change.
struct ColumnGain {
  // The decrease of the weighted squared error.
  double error_decrease = 0;
  // Zero for a column that is constant, or that the fit already spans.
  std::size_t degrees_of_freedom = 0;
};

class GreedyFit {
 public:
  virtual ~GreedyFit() = default;
  // Writes one gain for each column. Those of added columns are ignored.
  virtual void evaluate_columns(std::span<ColumnGain> gains) = 0;
  virtual void add_column(std::size_t column) = 0;
  [[nodiscard]] virtual double get_squared_error() const = 0;
};

// When the steps end. The remaining columns are then ranked by their gains in the first step.
enum class StoppingRule {
  // No column can improve the fit.
  saturation,
  // The best gain is within what the best of that many noise columns would have.
  significance,
};

struct RankingRequest {
  // How many columns to rank. A shorter ranking is a prefix of a longer one.
  std::size_t count = 0;
  StoppingRule stopping_rule = StoppingRule::saturation;
  FitContext context;
};

// Column indices, best first. Ties go to the earlier column.
[[nodiscard]] std::vector<Row> rank_greedily(GreedyFit& fit, std::size_t row_count, std::size_t column_count,
                                             const RankingRequest& request);

}  // namespace foldwise
