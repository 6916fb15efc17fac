#include "learners/trees/stagewise/stage_loss.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/sorting.h"
#include "learners/trees/cart/tree_ensemble.h"

namespace foldwise::trees {

StageLoss::StageLoss(const TreeTrainingSet& training, const Params& params)
    : training_(training), huber_level_(params.get_number("alpha")) {
  if (training.data.is_classification()) {
    kind_ = params.has_keyword("loss", "exponential") ? Kind::exponential : Kind::log_loss;
  } else if (params.has_keyword("loss", "huber")) {
    kind_ = Kind::huber;
  } else if (params.has_keyword("loss", "absolute_error")) {
    kind_ = Kind::quantile;
    quantile_scale_ = 2;
  } else if (params.has_keyword("loss", "quantile")) {
    kind_ = Kind::quantile;
    level_ = params.get_number("alpha");
  }
}

template <class GetValue>
double StageLoss::compute_quantile(Rows rows, double level, GetValue get_value) const {
  std::vector<double> values(rows.size());
  std::ranges::transform(rows, values.begin(), get_value);
  // The level passes through a percentage, so that it rounds as scikit-learn's does.
  const double fraction = 100 * level / 100;
  if (training_.weight_kind == WeightKind::row_counts) {
    const auto nth = values.begin() + std::max<std::ptrdiff_t>(std::ceil(fraction * rows.size()) - 1, 0);
    std::ranges::nth_element(values, nth);
    return *nth;
  }
  const std::vector<Row> order = argsort(values);
  double total = 0;
  for (const Row index : order) total += training_.weights[rows[index]];
  double weight = 0;
  for (const Row index : order) {
    weight += training_.weights[rows[index]];
    if (weight >= fraction * total) return values[index];
  }
  return values[order.back()];
}

// Without weights it interpolates between the two nearest targets.
double StageLoss::compute_initial_quantile() const {
  const std::vector<double>& target = training_.data.target;
  if (training_.weight_kind != WeightKind::row_counts)
    return compute_quantile(training_.rows, level_, [&](Row row) { return target[row]; });
  std::vector<double> values = gather_elements(target, training_.rows);
  std::ranges::sort(values);
  const double position = level_ * static_cast<double>(values.size() - 1);
  const auto lower = static_cast<std::size_t>(position);
  return std::lerp(values[lower], values[std::min(lower + 1, values.size() - 1)], position - lower);
}

std::vector<double> StageLoss::compute_initial_scores() const {
  const Dataset& data = training_.data;
  if (kind_ == Kind::squared_error) return {compute_target_moments(data, training_.rows).mean};
  if (!data.is_classification()) return {compute_initial_quantile()};
  std::vector<double> scores(data.schema.classes.size(), 0.0);
  for (const Row row : training_.rows) scores[data.get_class(row)] += training_.weights[row];
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores)
    score = std::log(std::max(score / total, std::numeric_limits<double>::epsilon()));
  if (scores.size() == 2) return {(scores[1] - scores[0]) / get_score_scale()};
  return scores;
}

void StageLoss::write_gradients(ConstMatrixView scores, MatrixView gradients) {
  if (training_.data.is_classification()) {
    write_class_gradients(scores, gradients);
    return;
  }
  const Rows rows = training_.rows;
  const std::span<double> residuals = gradients.get_row(0);
  for (const Row row : rows) residuals[row] = training_.data.target[row] - scores(0, row);
  if (kind_ == Kind::quantile) {
    for (const Row row : rows) residuals[row] = quantile_scale_ * (residuals[row] >= 0 ? level_ : level_ - 1);
  } else if (kind_ == Kind::huber) {
    huber_delta_ = compute_quantile(rows, huber_level_, [&](Row row) { return std::abs(residuals[row]); });
    for (const Row row : rows) residuals[row] = std::clamp(residuals[row], -huber_delta_, huber_delta_);
  }
}

void StageLoss::write_class_gradients(ConstMatrixView scores, MatrixView gradients) const {
  const std::vector<double>& target = training_.data.target;
  if (scores.get_row_count() == 1) {
    for (const Row row : training_.rows) {
      const double sign = 2 * target[row] - 1;
      const double margin = sign * scores(0, row);
      gradients(0, row) =
          kind_ == Kind::exponential ? sign * std::exp(-margin) : sign / (1 + std::exp(margin));
    }
    return;
  }
  std::vector<double> probabilities(scores.get_row_count());
  for (const Row row : training_.rows) {
    for (std::size_t label = 0; label < probabilities.size(); ++label)
      probabilities[label] = scores(label, row);
    apply_softmax(probabilities);
    for (std::size_t label = 0; label < probabilities.size(); ++label)
      gradients(label, row) = -probabilities[label];
    gradients(training_.data.get_class(row), row) += 1;
  }
}

double StageLoss::compute_leaf_step(Rows rows, double mean_gradient, std::span<const double> scores,
                                    std::span<const double> gradients) const {
  if (kind_ == Kind::squared_error) return mean_gradient;
  const auto compute_mean = [&](auto get_value) {
    double total = 0;
    double sum = 0;
    for (const Row row : rows) {
      total += training_.weights[row];
      sum += training_.weights[row] * get_value(row);
    }
    return sum / total;
  };
  if (!training_.data.is_classification()) {
    const auto get_residual = [&](Row row) { return training_.data.target[row] - scores[row]; };
    const double quantile = compute_quantile(rows, level_, get_residual);
    if (kind_ == Kind::quantile) return quantile;
    return quantile + compute_mean([&](Row row) {
             return std::clamp(get_residual(row) - quantile, -huber_delta_, huber_delta_);
           });
  }
  // Under log loss, a gradient's magnitude is either p or 1 - p.
  const double hessian = compute_mean([&](Row row) {
    const double magnitude = std::abs(gradients[row]);
    return kind_ == Kind::exponential ? magnitude : magnitude * (1 - magnitude);
  });
  const auto class_count = static_cast<double>(training_.data.schema.classes.size());
  const double damping = class_count > 2 ? (class_count - 1) / class_count : 1;
  return hessian < 1e-150 ? 0 : damping * mean_gradient / hessian;
}

}  // namespace foldwise::trees
