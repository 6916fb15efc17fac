// Greedy ensemble selection with replacement (Caruana et al., 2004), from held-out predictions.
//
// Each step adds the member that most lowers the loss of the mean, and the best prefix gives the weights. The
// loss is the primary metric for a regression, and log loss for classes, whose other metrics are too coarse
// to choose weights with.
#pragma once

#include <span>
#include <vector>

#include "model_selection/cross_validator.h"

namespace foldwise {

class EnsembleSelector {
 public:
  // Each of `members` covers the same first splits of the plan. Classes must be predicted by probability.
  EnsembleSelector(std::vector<const SplitPredictions*> members, const EvaluationContext& evaluation);

  // One for each member. They sum to 1.
  [[nodiscard]] std::vector<double> select_weights() const;
  // The ensemble's held-out predictions. No row is predicted with weights that were chosen on it.
  [[nodiscard]] SplitPredictions predict_cross_fitted() const;

 private:
  // The weights from the sampled predictions whose rows are not `is_excluded`.
  [[nodiscard]] std::vector<double> select_weights(FunctionRef<bool(Row)> is_excluded) const;

  std::vector<const SplitPredictions*> members_;
  const EvaluationContext& evaluation_;
  // A sample of the held-out rows of all splits.
  std::vector<Row> sampled_rows_;
  // Members by sampled rows: the prediction, or the probability of the row's own class.
  Matrix sampled_values_;
};

}  // namespace foldwise
