#include "api/preparation/scoring.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/extension_hooks.h"
#include "core/string_format.h"

namespace foldwise {
namespace {

std::string_view choose_default_metric(const Dataset& data, const Options& options) {
  if (!data.is_classification()) return "rmse";
  if (options.task.costs) return "cost";
  // Accuracy at another threshold than 0.5 would reward probabilities that are wrong in just that direction.
  if (options.task.threshold) return "log_loss";
  const std::vector<double> weights = sum_class_weights(data, make_indices(data.get_row_count()));
  const bool is_imbalanced =
      weights.size() == 2 && std::ranges::min(weights) < 0.1 * (weights[0] + weights[1]);
  if (!is_imbalanced) return "accuracy";
  return options.splits.leave_one_out ? "log_loss" : "roc_auc";
}

void validate_metric(const Metric& metric, const Dataset& data, const Options& options) {
  const std::string target = quote_text(data.schema.target);
  if (metric.task && metric.task != data.schema.task) {
    throw InputError(fmt::format("{} scores {}, but {} holds {}. Choose another --metric, or say --task.",
                                 metric.name, metric.task == Task::regression ? "numbers" : "classes", target,
                                 data.is_classification() ? "classes" : "numbers"));
  }
  if (is_ranking(metric.statistic) && options.splits.leave_one_out && options.splits.group.empty()) {
    throw InputError(
        fmt::format("{} is biased under leave-one-out: one row cannot be ranked, and pooling the splits "
                    "scores a constant model "
                    "as always wrong. Use repeated stratified folds: --folds 10 --repeats 10.",
                    metric.name));
  }
  if (metric.name == "cost" && !options.task.costs)
    throw InputError("the metric cost needs misclassification costs, as in --cost fn=5,fp=1.");
  if ((metric.name == "rmsle" || metric.statistic == MetricStatistic::poisson_deviance) &&
      std::ranges::min(data.target) < 0) {
    throw InputError(fmt::format("{} needs a target that is never negative, but {} reaches {}. Use rmse.",
                                 metric.name, target, format_shortest(std::ranges::min(data.target))));
  }
  if (metric.statistic == MetricStatistic::squared_error ||
      metric.statistic == MetricStatistic::explained_variance) {
    // Beyond these, a squared error would round to zero or to infinity.
    const auto [lowest, highest] = std::ranges::minmax(data.target);
    if (highest - lowest < 1e-140 || highest - lowest > 1e150) {
      throw InputError(fmt::format("{} spans {:.1g}, which is too {} for {} to square. Change its units.",
                                   target, highest - lowest, highest - lowest < 1 ? "little" : "much",
                                   metric.name));
    }
  }
  if (metric.name == "mape" && std::ranges::contains(data.target, 0.0)) {
    throw InputError(fmt::format("mape divides by the target, but {} is sometimes zero. Use mae.", target));
  }
}

}  // namespace

const Metric& resolve_metric(std::string_view name, const Options& options, const Schema& schema) {
  const ExtensionHooks* const hooks = options.hooks.get();
  return hooks != nullptr && hooks->find_metric ? hooks->find_metric(name, schema) : find_metric(name);
}

Scoring choose_scoring(const Dataset& data, const Options& options) {
  Scoring scoring{.metric_context = {.class_count = data.schema.classes.size(),
                                     .positive_class = data.schema.positive_class}};
  const auto add_metric = [&](std::string_view name) {
    const Metric& metric = resolve_metric(name, options, data.schema);
    validate_metric(metric, data, options);
    if (!std::ranges::contains(scoring.metrics, &metric)) scoring.metrics.push_back(&metric);
  };
  if (options.metrics.empty()) add_metric(choose_default_metric(data, options));
  for (const std::string& name : options.metrics) add_metric(name);
  if (options.task.costs) add_metric("cost");

  MetricContext& metric_context = scoring.metric_context;
  metric_context.costs = options.task.costs.value_or(MisclassificationCosts());
  metric_context.threshold =
      options.task.threshold.value_or(metric_context.costs.compute_optimal_threshold());
  // A goal's threshold is not known yet, and at 0.5 every model of a rare class may score zero. At the
  // class's fraction of the rows, a model's decisions follow its ranking and not its confidence.
  if (options.task.threshold_goal && metric_context.class_count == 2 &&
      depends_on_threshold(*scoring.metrics.front())) {
    const std::vector<double> weights = sum_class_weights(data, make_indices(data.get_row_count()));
    metric_context.threshold = weights[metric_context.positive_class] / (weights[0] + weights[1]);
  }
  if (!data.is_classification()) {
    const TargetMoments spread = compute_target_moments(data, make_indices(data.get_row_count()));
    metric_context.target_centre = spread.mean;
    metric_context.target_deviation = spread.standard_deviation;
  }
  return scoring;
}

}  // namespace foldwise
