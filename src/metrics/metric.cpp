#include "metrics/metric.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "core/rows.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

using Sums = std::span<const double>;

double compute_mean_loss(Sums sums, const MetricContext& /*metric_context*/) { return sums[1] / sums[0]; }
double compute_root_mean_loss(Sums sums, const MetricContext& metric_context) {
  return std::sqrt(compute_mean_loss(sums, metric_context));
}
double compute_accuracy(Sums sums, const MetricContext& /*metric_context*/) {
  return (sums[0] - sums[1]) / sums[0];
}

double compute_r2(Sums sums, const MetricContext& /*metric_context*/) {
  const double variation = sums[3] - sums[2] * sums[2] / sums[0];
  return variation > 1e-13 * sums[3] ? 1 - sums[1] / variation : missing;
}

double divide_or_zero(double numerator, double denominator) {
  return denominator > 0 ? numerator / denominator : 0;
}

// The positive class's value; or, with more classes, the mean over those that occur or are predicted.
double average_over_classes(Sums sums, const MetricContext& metric_context, const auto& compute_class_score) {
  const ConfusionSums confusion{sums};
  if (metric_context.class_count == 2) return compute_class_score(confusion, metric_context.positive_class);
  double total = 0;
  double class_count = 0;
  for (std::size_t label = 0; label < metric_context.class_count; ++label) {
    if (confusion.get_actual_weight(label) + confusion.get_predicted_weight(label) <= 0) continue;
    const double value = compute_class_score(confusion, label);
    total += std::isnan(value) ? 0 : value;
    ++class_count;
  }
  return total / class_count;
}

double compute_precision(Sums sums, const MetricContext& metric_context) {
  return average_over_classes(sums, metric_context, [](ConfusionSums c, std::size_t label) {
    return divide_or_zero(c.get_true_positives(label), c.get_predicted_weight(label));
  });
}

double compute_recall(Sums sums, const MetricContext& metric_context) {
  return average_over_classes(sums, metric_context, [](ConfusionSums c, std::size_t label) {
    return c.get_true_positives(label) / c.get_actual_weight(label);
  });
}

double compute_specificity(Sums sums, const MetricContext& metric_context) {
  if (metric_context.class_count == 2)
    return ConfusionSums{sums}.get_true_positives(1 - metric_context.positive_class) /
           ConfusionSums{sums}.get_actual_weight(1 - metric_context.positive_class);
  return average_over_classes(sums, metric_context, [](ConfusionSums c, std::size_t label) {
    return 1 - divide_or_zero(c.get_predicted_weight(label) - c.get_true_positives(label),
                              c.get_total() - c.get_actual_weight(label));
  });
}

double compute_f1(Sums sums, const MetricContext& metric_context) {
  return average_over_classes(sums, metric_context, [](ConfusionSums c, std::size_t label) {
    return 2 * c.get_true_positives(label) / (c.get_actual_weight(label) + c.get_predicted_weight(label));
  });
}

double compute_balanced_accuracy(Sums sums, const MetricContext& metric_context) {
  const ConfusionSums confusion{sums};
  double total = 0;
  double class_count = 0;
  for (std::size_t label = 0; label < metric_context.class_count; ++label) {
    if (confusion.get_actual_weight(label) <= 0) continue;
    total += confusion.get_true_positives(label) / confusion.get_actual_weight(label);
    ++class_count;
  }
  return total / class_count;
}

double compute_mcc(Sums sums, const MetricContext& metric_context) {
  const ConfusionSums confusion{sums};
  double covariance = 0;
  double predicted_variance = 1;
  double actual_variance = 1;
  for (std::size_t label = 0; label < metric_context.class_count; ++label) {
    const double predicted = confusion.get_predicted_weight(label) / confusion.get_total();
    const double actual = confusion.get_actual_weight(label) / confusion.get_total();
    covariance += confusion.get_true_positives(label) / confusion.get_total() - predicted * actual;
    predicted_variance -= predicted * predicted;
    actual_variance -= actual * actual;
  }
  constexpr double tolerance = 1e-13;
  if (predicted_variance < tolerance || actual_variance < tolerance) return 0;
  return covariance / std::sqrt(predicted_variance * actual_variance);
}

double compute_mean_cost(Sums sums, const MetricContext& metric_context) {
  const ConfusionSums confusion{sums};
  const double true_positives = confusion.get_true_positives(metric_context.positive_class);
  return (metric_context.costs.false_negative *
              (confusion.get_actual_weight(metric_context.positive_class) - true_positives) +
          metric_context.costs.false_positive *
              (confusion.get_predicted_weight(metric_context.positive_class) - true_positives)) /
         confusion.get_total();
}

constexpr Task classification = Task::classification;
constexpr Task regression = Task::regression;
constexpr bool higher = true;
constexpr bool lower = false;

// `step` is the quantile times pinball_resolution.
constexpr MetricStatistic get_pinball_statistic(int step) {
  return static_cast<MetricStatistic>(std::to_underlying(MetricStatistic::first_pinball) + step - 1);
}

// clang-format off
constexpr auto metrics = std::to_array<Metric>({
  {"accuracy", "The fraction of rows given the right class.", classification, higher, MetricRange::proportion, MetricStatistic::misclassification, compute_accuracy},
  {"error_rate", "The fraction of rows given a wrong class.", classification, lower, MetricRange::proportion, MetricStatistic::misclassification, compute_mean_loss},
  {"balanced_accuracy", "The mean of each class's recall.", classification, higher, MetricRange::proportion, MetricStatistic::confusion, compute_balanced_accuracy},
  {"precision", "The fraction of rows called positive that are.", classification, higher, MetricRange::proportion, MetricStatistic::confusion, compute_precision},
  {"recall", "The fraction of positive rows that are found (sensitivity).", classification, higher, MetricRange::proportion, MetricStatistic::confusion, compute_recall},
  {"specificity", "The fraction of negative rows that are called negative.", classification, higher, MetricRange::proportion, MetricStatistic::confusion, compute_specificity},
  {"f1", "The harmonic mean of precision and recall.", classification, higher, MetricRange::proportion, MetricStatistic::confusion, compute_f1},
  {"mcc", "Matthews' correlation of predicted and true classes.", classification, higher, MetricRange::correlation, MetricStatistic::confusion, compute_mcc},
  {"roc_auc", "The chance that a positive row outranks a negative one.", classification, higher, MetricRange::proportion, MetricStatistic::roc_auc, compute_mean_loss},
  {"average_precision", "The area under the precision-recall steps.", classification, higher, MetricRange::proportion, MetricStatistic::average_precision, compute_mean_loss},
  {"log_loss", "The mean of minus the log of the true class's probability.", classification, lower, MetricRange::positive, MetricStatistic::log_loss, compute_mean_loss},
  {"brier", "The mean squared error of the probabilities.", classification, lower, MetricRange::positive, MetricStatistic::brier, compute_mean_loss},
  {"cost", "The mean cost of a row's decision, at the prices of --cost.", classification, lower, MetricRange::positive, MetricStatistic::confusion, compute_mean_cost},
  {"mse", "The mean squared error.", regression, lower, MetricRange::positive, MetricStatistic::squared_error, compute_mean_loss},
  {"rmse", "The root of the mean squared error.", regression, lower, MetricRange::positive, MetricStatistic::squared_error, compute_root_mean_loss},
  {"rmsle", "The rmse of log(1 + value).", regression, lower, MetricRange::positive, MetricStatistic::squared_log_error, compute_root_mean_loss},
  {"mae", "The mean absolute error.", regression, lower, MetricRange::positive, MetricStatistic::absolute_error, compute_mean_loss},
  {"mape", "The mean absolute error as a fraction of the target.", regression, lower, MetricRange::positive, MetricStatistic::relative_error, compute_mean_loss},
  {"r2", "The fraction of the target's variance that is explained.", regression, higher, MetricRange::at_most_one, MetricStatistic::explained_variance, compute_r2},
  {"poisson_deviance", "The mean Poisson deviance, for counts and rates.", regression, lower, MetricRange::positive, MetricStatistic::poisson_deviance, compute_mean_loss},
  {"pinball", "The mean pinball loss of the median. pinball_0.9 is that of the quantile 0.9.", regression, lower, MetricRange::positive, get_pinball_statistic(pinball_resolution / 2), compute_mean_loss},
});
// clang-format on

constexpr std::string_view pinball_prefix = "pinball_";

// `name` starts with pinball_prefix.
const Metric& find_pinball_metric(std::string_view name) {
  static const std::map<std::string, Metric, std::less<>> metric_by_name = [] {
    std::map<std::string, Metric, std::less<>> table;
    for (int step = 1; step < pinball_resolution; ++step) {
      const std::string key = fmt::format("{}{}", pinball_prefix, 1.0 * step / pinball_resolution);
      auto& [stored_name, metric] = *table.emplace(key, find_metric("pinball")).first;
      metric.name = stored_name;
      metric.statistic = get_pinball_statistic(step);
    }
    return table;
  }();
  const auto found = metric_by_name.find(name.substr(0, name.find_last_not_of('0') + 1));
  if (found == metric_by_name.end()) {
    throw InputError(fmt::format(
        "the metric {} needs a quantile from 0.001 to 0.999 with at most three decimals, as in pinball_0.9.",
        quote_text(name)));
  }
  return found->second;
}

}  // namespace

double CustomMetric::compute_score_or_nan(const MetricContext& metric_context,
                                          const LabeledPredictions& rows) const {
  try {
    return compute_score(metric_context, rows);
  } catch (const FitError&) {
    return missing;
  }
}

Metric make_custom_metric(std::string_view name, std::optional<Task> task, bool higher_is_better,
                          MetricRange range, const CustomMetric& custom_metric) {
  return {name,          "", task, higher_is_better, range, MetricStatistic::custom, compute_mean_loss,
          &custom_metric};
}

bool Metric::supports_output(const MetricContext& metric_context) const {
  if (custom_metric != nullptr) return custom_metric->supports_output(metric_context);
  if (metric_context.has_probabilities) return true;
  // A margin ranks two classes as well as a probability does; votes do not rank.
  if (is_ranking(statistic)) return metric_context.class_count == 2;
  return statistic != MetricStatistic::log_loss && statistic != MetricStatistic::brier;
}

std::span<const Metric> get_all_metrics() { return metrics; }

const Metric& find_metric(std::string_view name) {
  if (to_lower_case(name).starts_with(pinball_prefix)) return find_pinball_metric(to_lower_case(name));
  std::vector<std::string> names;
  for (const Metric& metric : metrics) {
    if (metric.name == to_lower_case(name)) return metric;
    names.emplace_back(metric.name);
  }
  throw InputError(fmt::format("there is no metric {}.{} The metrics are {}.", quote_text(name),
                               format_suggestion(name, names), format_list(names, "and", names.size())));
}

}  // namespace foldwise
