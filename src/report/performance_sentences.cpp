#include "report/performance_sentences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "api/explanation/error_summary.h"
#include "api/selection/threshold_selection.h"
#include "core/string_format.h"
#include "report/result_format.h"

namespace foldwise {
namespace {

std::string quote_positive_class(const Schema& schema) {
  return quote_text(schema.classes[schema.positive_class]);
}

// 18,437 as "18,400".
std::string format_error_size(double error) {
  const double unit =
      error >= 1000 && std::isfinite(error) ? std::pow(10, std::floor(std::log10(error)) - 2) : 0;
  return format_significant(unit > 0 ? std::round(error / unit) * unit : error);
}

// Among the held-out rows, if their predictions are in the result.
std::vector<double> compute_class_fractions(const StudyResult& result) {
  const Dataset& data = result.problem->dataset.data;
  std::vector<double> fractions = result.out_of_fold
                                      ? sum_class_weights(data, result.out_of_fold->rows)
                                      : sum_class_weights(data, make_indices(data.get_row_count()));
  const double total = std::ranges::fold_left(fractions, 0.0, std::plus());
  for (double& fraction : fractions) fraction /= total;
  return fractions;
}

PerformanceHeadline make_binary_headline(const StudyResult& result) {
  const Schema& schema = result.get_schema();
  const DecisionMetrics& decisions = *result.decision_metrics;
  const std::string positive = quote_positive_class(schema);
  const std::string prevalence = format_percentage(compute_class_fractions(result)[schema.positive_class]);
  if (std::isnan(decisions.sensitivity)) return {};
  return {fmt::format("The model finds {} of the rows where {} is {}.",
                      format_percentage(decisions.sensitivity), quote_text(schema.target), positive),
          decisions.sensitivity > 0
              ? fmt::format("Of the rows that it flags, {} are right. Flagging at random would get {} right.",
                            format_percentage(decisions.precision), prevalence)
              : fmt::format("Only {} of all rows are {}. A lower threshold finds more of them.", prevalence,
                            positive)};
}

PerformanceHeadline make_multiclass_headline(const StudyResult& result) {
  const Schema& schema = result.get_schema();
  const bool has_estimate = result.selection.selected_id && result.get_primary_metric().name == "accuracy";
  const std::vector<double> fractions = compute_class_fractions(result);
  const auto max_fraction = std::ranges::max_element(fractions);
  return {fmt::format("The model predicts the right {} for {} of new rows.", quote_text(schema.target),
                      format_percentage(has_estimate ? result.selection.estimate.value
                                                     : result.error_summary->accuracy)),
          fmt::format("The most frequent of the {} classes, {}, has {} of the rows.", schema.classes.size(),
                      quote_text(schema.classes[max_fraction - fractions.begin()]),
                      format_percentage(*max_fraction))};
}

PerformanceHeadline make_regression_headline(const StudyResult& result) {
  const ErrorSummary& errors = *result.error_summary;
  const std::string target = quote_text(result.get_schema().target);
  const std::string subject = result.plan.horizon.empty() ? "Predictions of " + target
                                                          : fmt::format("Forecasts of {} up to {} ahead",
                                                                        target, result.plan.horizon);
  return {fmt::format("{} are typically off by {}{}.", subject, format_error_size(errors.median_error),
                      std::isnan(errors.median_relative_error)
                          ? ""
                          : ", or " + format_percentage(errors.median_relative_error)),
          fmt::format("Half are closer than that, and 9 in 10 are within {}.",
                      format_error_size(errors.error_90th_percentile))};
}

std::string describe_decision_metrics(const StudyResult& result) {
  const DecisionMetrics& decisions = *result.decision_metrics;
  const ScoreFormat format(0, 0.5);
  // External predictions may be class labels, which have no threshold.
  std::string rule = result.command == Command::score ? "" : ", at a margin threshold of 0";
  if (decisions.threshold) rule = fmt::format(", at a probability threshold of {:.3g}", *decisions.threshold);
  return fmt::format("The {} has recall {}, precision {} and specificity {} for {}{}.",
                     result.selection.selected_id ? "winner" : "model", format(decisions.sensitivity),
                     format(decisions.precision), format(decisions.specificity),
                     quote_positive_class(result.get_schema()), rule);
}

}  // namespace

std::string format_percentage(double fraction) {
  if (!std::isfinite(fraction)) return "-";
  const double distance = 100 * std::min(std::abs(fraction), std::abs(1 - fraction));
  const bool is_whole = distance == 0 || distance >= (fraction < 0.5 ? 9.95 : 2);
  const int decimals = is_whole ? 0 : std::clamp<int>(std::ceil(-std::log10(distance)), 1, 4);
  return fmt::format("{:.{}f}%", 100 * fraction, decimals);
}

PerformanceHeadline make_performance_headline(const StudyResult& result) {
  if (result.decision_metrics) return make_binary_headline(result);
  if (!result.error_summary) return {};
  return result.get_schema().task == Task::regression ? make_regression_headline(result)
                                                      : make_multiclass_headline(result);
}

std::string describe_performance(const StudyResult& result) {
  if (result.threshold) return "";
  if (result.decision_metrics) return describe_decision_metrics(result);
  if (!result.error_summary || !result.problem->options.preset ||
      result.get_schema().task != Task::regression)
    return "";
  return fmt::format("Half of its predictions are within {} of the actual {}, and 9 in 10 are within {}.",
                     format_error_size(result.error_summary->median_error),
                     quote_text(result.get_schema().target),
                     format_error_size(result.error_summary->error_90th_percentile));
}

std::string describe_goal_rates(const StudyResult& result, std::string_view scope) {
  const ThresholdSelection& selection = *result.threshold;
  if (std::isnan(selection.recall.value))
    return fmt::format("Too few rows are {} to estimate its recall and precision.",
                       quote_positive_class(result.get_schema()));
  std::vector<std::string> rates;
  const auto add_rate = [&](std::string_view name, const Estimate& rate) {
    rates.push_back(fmt::format("{} {}", name, format_with_interval(rate.value, rate.interval)));
  };
  if (selection.goal.kind == ThresholdGoal::Kind::f1) add_rate("f1", selection.f1);
  add_rate("recall", selection.recall);
  add_rate("precision", selection.precision);
  if (selection.goal.kind == ThresholdGoal::Kind::precision) std::ranges::reverse(rates);
  return fmt::format("Expect {}{}.", format_list(rates), scope);
}

std::string describe_threshold_selection(const StudyResult& result) {
  if (!result.threshold) return "";
  const ThresholdSelection& selection = *result.threshold;
  const ThresholdGoal& goal = selection.goal;
  const Estimate& estimate = result.selection.estimate;
  std::string text = fmt::format(
      "For {}, predict {} above that probability; those rates are from rows that did not set it. Models were "
      "compared by {}: expect {}.",
      goal.kind == ThresholdGoal::Kind::f1
          ? "the best f1"
          : fmt::format("{} {:g}", goal.kind == ThresholdGoal::Kind::recall ? "recall" : "precision",
                        goal.value),
      quote_positive_class(result.get_schema()), result.get_primary_metric().name,
      format_with_interval(estimate.value, estimate.interval));
  if (selection.is_calibrated) {
    text += fmt::format(" The probabilities were recalibrated, which lowers log_loss from {} to {}.",
                        format_significant(selection.uncalibrated_log_loss),
                        format_significant(selection.calibrated_log_loss));
  }
  return text;
}

}  // namespace foldwise
