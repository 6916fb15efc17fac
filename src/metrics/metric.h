// The metric registry.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "data/schema.h"
#include "metrics/metric_statistic.h"

namespace foldwise {

// The values that a metric can take, which decides the scale of its interval.
enum class MetricRange { proportion, positive, at_most_one, correlation, unknown };

// A metric that a program embedding the engine computes, such as a scikit-learn scorer.
class CustomMetric {
 public:
  virtual ~CustomMetric() = default;

  // May be called from any thread. NaN where the rows do not define it. Throws FitError with the callback's
  // cause.
  [[nodiscard]] virtual double compute_score(const MetricContext& metric_context,
                                             const LabeledPredictions& rows) const = 0;
  [[nodiscard]] virtual bool supports_output(const MetricContext& metric_context) const = 0;

  // As compute_score, but returns NaN instead of throwing FitError.
  [[nodiscard]] double compute_score_or_nan(const MetricContext& metric_context,
                                            const LabeledPredictions& rows) const;
};

struct Metric {
  std::string_view name;
  std::string_view help;
  // Absent if the metric applies to both tasks.
  std::optional<Task> task;
  bool higher_is_better;
  MetricRange range;
  MetricStatistic statistic;
  // NaN where the rows do not define it, as for recall without a positive row.
  double (*compute_from_sums)(std::span<const double> sums, const MetricContext& metric_context);
  // Set for MetricStatistic::custom.
  const CustomMetric* custom_metric = nullptr;

  // Whether the metric can be computed from the kind of output that `metric_context` describes.
  [[nodiscard]] bool supports_output(const MetricContext& metric_context) const;
  // How much better `score` is than `other`, taking higher_is_better into account.
  [[nodiscard]] double compute_gain(double score, double other) const {
    return higher_is_better ? score - other : other - score;
  }
  [[nodiscard]] double worsen_score(double score, double amount) const {
    return higher_is_better ? score - amount : score + amount;
  }
};

[[nodiscard]] std::span<const Metric> get_all_metrics();

// Throws InputError, with the nearest name.
[[nodiscard]] const Metric& find_metric(std::string_view name);

// The result refers to `name` and `custom_metric`, which must outlive it.
[[nodiscard]] Metric make_custom_metric(std::string_view name, std::optional<Task> task,
                                        bool higher_is_better, MetricRange range,
                                        const CustomMetric& custom_metric);

// Scores of about 1 that are this close are equal. See ConfiguredMetric::get_tie_tolerance for others.
inline constexpr double score_tie_tolerance = 1e-12;

}  // namespace foldwise
