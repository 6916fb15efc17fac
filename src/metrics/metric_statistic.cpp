#include "metrics/metric_statistic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <utility>

#include "metrics/squared_errors.h"

namespace foldwise {
namespace {

constexpr double epsilon = std::numeric_limits<double>::epsilon();

// Independent lanes let the compiler use vectors without reordering any one sum.
double compute_weighted_sum(std::span<const double> weights, const auto& compute_term) {
  constexpr std::size_t width = 8;
  double sum = 0;
  std::size_t i = 0;
  if (weights.size() >= width) {
    std::array<double, width> lanes = {};
    for (; i + width <= weights.size(); i += width) {
      for (std::size_t lane = 0; lane < width; ++lane)
        lanes[lane] += weights[i + lane] * compute_term(i + lane);
    }
    for (const double lane : lanes) sum += lane;
  }
  for (; i < weights.size(); ++i) sum += weights[i] * compute_term(i);
  return sum;
}

double compute_square(double value) { return value * value; }

double sum_regression_loss(MetricStatistic statistic, const LabeledPredictions& rows) {
  const double* const truth = rows.targets.data();
  const double* const predicted = rows.predictions;
  if (is_pinball(statistic)) {
    const double quantile =
        (std::to_underlying(statistic) - std::to_underlying(MetricStatistic::first_pinball) + 1.0) /
        pinball_resolution;
    return compute_weighted_sum(rows.weights, [&](std::size_t i) {
      return std::max(quantile * (truth[i] - predicted[i]), (1 - quantile) * (predicted[i] - truth[i]));
    });
  }
  switch (statistic) {
    case MetricStatistic::poisson_deviance:
      // As in log loss, clamping gives an impossible prediction a large but finite loss.
      return compute_weighted_sum(rows.weights, [&](std::size_t i) {
        const double mean = std::max(predicted[i], epsilon);
        return 2 * ((truth[i] > 0 ? truth[i] * std::log(truth[i] / mean) : 0) - truth[i] + mean);
      });
    case MetricStatistic::absolute_error:
      return compute_weighted_sum(rows.weights,
                                  [&](std::size_t i) { return std::abs(predicted[i] - truth[i]); });
    case MetricStatistic::squared_log_error:
      // A target is never negative here, so a negative prediction means zero.
      return compute_weighted_sum(rows.weights, [&](std::size_t i) {
        return compute_square(std::log1p(std::max(predicted[i], 0.0)) - std::log1p(truth[i]));
      });
    case MetricStatistic::relative_error:
      return compute_weighted_sum(rows.weights, [&](std::size_t i) {
        return std::abs(predicted[i] - truth[i]) / std::max(std::abs(truth[i]), epsilon);
      });
    default:
      return compute_weighted_sum(rows.weights,
                                  [&](std::size_t i) { return compute_square(predicted[i] - truth[i]); });
  }
}

// Returns a function of the row index: 1 where the binary prediction is class 1, else 0.
auto make_binary_labeler(const MetricContext& metric_context, const LabeledPredictions& rows) {
  return [threshold = metric_context.get_decision_threshold(), predicted = rows.predictions](std::size_t i) {
    return predicted[i] > threshold ? 1.0 : 0.0;
  };
}

double sum_classification_loss(MetricStatistic statistic, const MetricContext& metric_context,
                               const LabeledPredictions& rows) {
  const auto get_prediction = [&, output_count = metric_context.get_output_count()](std::size_t i) {
    return rows.predictions + i * output_count;
  };
  const auto get_true_label = [&](std::size_t i) { return static_cast<std::size_t>(rows.targets[i]); };
  if (statistic == MetricStatistic::log_loss) {
    return compute_weighted_sum(rows.weights, [&](std::size_t i) {
      return -std::log(std::clamp(metric_context.get_probability(get_prediction(i), get_true_label(i)),
                                  epsilon, 1 - epsilon));
    });
  }
  if (statistic == MetricStatistic::misclassification && metric_context.class_count == 2) {
    const auto label = make_binary_labeler(metric_context, rows);
    return compute_weighted_sum(rows.weights,
                                [&](std::size_t i) { return std::abs(label(i) - rows.targets[i]); });
  }
  if (statistic == MetricStatistic::misclassification) {
    return compute_weighted_sum(rows.weights, [&](std::size_t i) {
      return metric_context.predict_label(get_prediction(i)) != get_true_label(i);
    });
  }
  if (metric_context.class_count == 2) return sum_regression_loss(MetricStatistic::squared_error, rows);
  return compute_weighted_sum(rows.weights, [&](std::size_t i) {
    double brier = 0;
    for (std::size_t label = 0; label < metric_context.class_count; ++label) {
      brier += compute_square(get_prediction(i)[label] - (label == get_true_label(i) ? 1 : 0));
    }
    return brier;
  });
}

void compute_confusion_sums(const MetricContext& metric_context, const LabeledPredictions& rows,
                            std::span<double> sums) {
  std::ranges::fill(sums.subspan(1), 0.0);
  const auto add_weight = [&](std::size_t truth, std::size_t label, double weight) {
    add_to_confusion(sums, truth, label, weight);
  };
  if (metric_context.class_count > 2) {
    for (std::size_t i = 0; i < rows.targets.size(); ++i) {
      add_weight(static_cast<std::size_t>(rows.targets[i]),
                 metric_context.predict_label(rows.predictions + i * metric_context.class_count),
                 rows.weights[i]);
    }
    return;
  }
  // One pass without branches, which the predictions would make unpredictable.
  using Pair [[gnu::vector_size(16)]] = double;
  const double threshold = metric_context.get_decision_threshold();
  Pair true_negatives{};
  Pair false_positives{};
  Pair false_negatives{};
  Pair true_positives{};
  const auto add_pair = [&](Pair predictions, Pair targets, Pair weights) {
    const auto is_predicted_positive = predictions > threshold;
    const Pair positives = weights * targets;
    const Pair negatives = weights - positives;
    true_negatives += is_predicted_positive ? Pair{} : negatives;
    false_positives += is_predicted_positive ? negatives : Pair{};
    false_negatives += is_predicted_positive ? Pair{} : positives;
    true_positives += is_predicted_positive ? positives : Pair{};
  };
  std::size_t i = 0;
  for (; i + 2 <= rows.targets.size(); i += 2) {
    add_pair(Pair{rows.predictions[i], rows.predictions[i + 1]}, Pair{rows.targets[i], rows.targets[i + 1]},
             Pair{rows.weights[i], rows.weights[i + 1]});
  }
  if (i < rows.targets.size())
    add_pair(Pair{rows.predictions[i]}, Pair{rows.targets[i]}, Pair{rows.weights[i]});
  add_weight(0, 0, true_negatives[0] + true_negatives[1]);
  add_weight(0, 1, false_positives[0] + false_positives[1]);
  add_weight(1, 0, false_negatives[0] + false_negatives[1]);
  add_weight(1, 1, true_positives[0] + true_positives[1]);
}

}  // namespace

std::size_t get_statistic_width(MetricStatistic statistic, const MetricContext& metric_context) {
  if (statistic == MetricStatistic::confusion) return 1 + 3 * metric_context.class_count;
  return statistic == MetricStatistic::explained_variance ? 4 : 2;
}

void compute_statistic_sums(MetricStatistic statistic, const MetricContext& metric_context,
                            const LabeledPredictions& rows, std::span<double> sums) {
  if (is_ranking(statistic))
    throw std::logic_error("a ranking statistic cannot be summed by rows: it needs a whole split");
  if (statistic == MetricStatistic::squared_error && metric_context.class_count == 0) {
    const auto [weight, weighted_squares] = sum_squared_errors(rows);
    sums[0] = weight;
    sums[1] = weighted_squares;
    return;
  }
  sums[0] = compute_weighted_sum(rows.weights, [](std::size_t /*i*/) { return 1.0; });
  if (statistic == MetricStatistic::confusion) {
    compute_confusion_sums(metric_context, rows, sums);
    return;
  }
  sums[1] = metric_context.class_count > 0 ? sum_classification_loss(statistic, metric_context, rows)
                                           : sum_regression_loss(statistic, rows);
  if (statistic == MetricStatistic::explained_variance) {
    const auto get_centred_target = [&](std::size_t i) {
      return rows.targets[i] - metric_context.target_centre;
    };
    sums[2] = compute_weighted_sum(rows.weights, get_centred_target);
    sums[3] = compute_weighted_sum(rows.weights,
                                   [&](std::size_t i) { return compute_square(get_centred_target(i)); });
  }
}

}  // namespace foldwise
