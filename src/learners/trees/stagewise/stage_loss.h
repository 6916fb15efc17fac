// The losses of gradient boosting with exact trees (Friedman, 2001). A tree is fitted to the negative
// gradient by least squares, and each leaf then takes one Newton step, or the exact minimizer of a robust
// loss.
#pragma once

#include <vector>

#include "learners/trees/cart/training_set.h"

namespace foldwise::trees {

class StageLoss {
 public:
  // Reads `loss` and `alpha`. `training` must outlive this.
  StageLoss(const TreeTrainingSet& training, const Params& params);

  [[nodiscard]] std::vector<double> compute_initial_scores() const;
  // Writes the negative gradients of the training rows. Both matrices are outputs by dataset rows.
  void write_gradients(ConstMatrixView scores, MatrixView gradients);
  // The step of a leaf that holds `rows`, whose weighted mean gradient is `mean_gradient`.
  [[nodiscard]] double compute_leaf_step(Rows rows, double mean_gradient, std::span<const double> scores,
                                         std::span<const double> gradients) const;
  // The factor that converts a score to the unit of the prediction, or of its log-odds.
  [[nodiscard]] double get_score_scale() const { return kind_ == Kind::exponential ? 2 : 1; }

 private:
  enum class Kind { squared_error, quantile, huber, log_loss, exponential };

  // The lowest value at which the cumulative weight of `rows` reaches `level` of the total.
  template <class GetValue>
  [[nodiscard]] double compute_quantile(Rows rows, double level, GetValue get_value) const;
  [[nodiscard]] double compute_initial_quantile() const;
  void write_class_gradients(ConstMatrixView scores, MatrixView gradients) const;

  const TreeTrainingSet& training_;
  Kind kind_ = Kind::squared_error;
  // The quantile that the loss predicts. Absolute error is the quantile loss at 0.5, doubled.
  double level_ = 0.5;
  double quantile_scale_ = 1;
  // Huber's loss is linear beyond `huber_delta_`, which is this quantile of the absolute residuals.
  double huber_level_;
  double huber_delta_ = 0;
};

}  // namespace foldwise::trees
