#include "api/selection/selected_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "api/selection/ensemble.h"
#include "api/selection/threshold_selection.h"
#include "core/sorting.h"
#include "core/string_format.h"
#include "data/summary.h"
#include "learners/meta/recalibration.h"
#include "model_selection/cross_validator.h"
#include "split/time_plan.h"

namespace foldwise {
namespace {

Scoring get_selected_scoring(const CrossValidationProblem& problem, const ModelSelectionResult& selection) {
  Scoring scoring = make_learner_scoring(selection.get_selected_model().get_learner_info(), problem.scoring);
  if (selection.decision_rule) scoring.metric_context.threshold = selection.decision_rule->threshold;
  return scoring;
}

std::optional<Sigmoid> get_selected_calibration(const ModelSelectionResult& selection) {
  return selection.decision_rule ? selection.decision_rule->calibration : std::nullopt;
}

constexpr std::size_t min_degree = 3;

}  // namespace

DecisionMetrics compute_decision_metrics(const CrossValidationProblem& problem,
                                         const ModelSelectionResult& selection) {
  const MetricContext metric_context = get_selected_scoring(problem, selection).metric_context;
  const std::vector<double>& sums = selection.get_selected_candidate().confusion;
  return {metric_context.has_probabilities ? std::optional(metric_context.threshold) : std::nullopt,
          find_metric("recall").compute_from_sums(sums, metric_context),
          find_metric("specificity").compute_from_sums(sums, metric_context),
          find_metric("precision").compute_from_sums(sums, metric_context)};
}

std::vector<Row> get_refit_rows(const CrossValidationProblem& problem) {
  const StudyDataset& dataset = problem.dataset;
  const std::string& window = problem.options.splits.window;
  const TimeSpan span = window.empty() ? TimeSpan() : TimeSpan::parse(window, dataset.has_dates, "--window");
  return span.is_zero() ? make_indices(dataset.get_row_count())
                        : find_latest_rows(dataset.data.inputs.times, span);
}

FittedModel fit_selected_model(const CrossValidationProblem& problem, const ModelSelectionResult& selection) {
  const Dataset& data = problem.dataset.data;
  const std::shared_ptr<const Learner>& learner = selection.get_selected_model().learner;
  const Params& params = selection.get_selected_candidate().params;
  std::shared_ptr<const Model> model = fit_selected_candidate(selection, problem.get_evaluation_context(),
                                                              get_refit_rows(problem), std::nullopt);
  if (const auto calibration = get_selected_calibration(selection))
    model = make_recalibrated_model(std::move(model), *calibration);
  return {.schema = data.schema,
          .learner = learner,
          .params = params,
          .model = std::move(model),
          .configured_metric = get_selected_scoring(problem, selection).get_primary_metric(),
          .cv_estimate = selection.estimate};
}

FittedModel refit_selected_model(const CrossValidationProblem& problem,
                                 const ModelSelectionResult& selection) {
  try {
    return fit_selected_model(problem, selection);
  } catch (const FitError& error) {
    throw InputError(fmt::format("{} won, but cannot be refitted on {}: {}. Choose another --model.",
                                 selection.get_selected_model().get_learner_info().name,
                                 format_count(get_refit_rows(problem).size(), "row"), error.what()));
  }
}

OutOfFoldPredictions predict_out_of_fold(const CrossValidationProblem& problem,
                                         const ModelSelectionResult& selection) {
  const SplitPlan& plan = problem.plan;
  const std::size_t output_count = problem.dataset.data.schema.get_output_count();
  const auto by_split = get_selected_predictions(selection, problem.get_evaluation_context());

  std::vector<Row> rows;
  std::vector<Row> partitions;
  std::vector<std::uint32_t> splits;
  for (std::uint32_t split = 0; split < plan.get_split_count(); ++split) {
    rows.insert(rows.end(), plan.get_held_out_rows(split).begin(), plan.get_held_out_rows(split).end());
    partitions.resize(rows.size(), plan.get_split(split).partition);
    splits.resize(rows.size(), split);
  }
  const std::vector<Row> order = group_rows(argsort(rows), {partitions, plan.get_partitions().size()}).rows;

  OutOfFoldPredictions predictions{.rows = gather_elements(rows, order),
                                   .splits = gather_elements(splits, order),
                                   .metric_context = get_selected_scoring(problem, selection).metric_context};
  const std::vector<double> values = get_selected_calibration(selection)
                                         ? selection.decision_rule->cross_fitted_probabilities
                                         : std::vector(std::from_range, std::views::join(*by_split));
  predictions.values.resize(order.size() * output_count);
  for (std::size_t i = 0; i < order.size(); ++i)
    std::copy_n(&values[order[i] * output_count], output_count, &predictions.values[i * output_count]);
  return predictions;
}

std::optional<Finding> check_extrapolation(const CrossValidationProblem& problem,
                                           const ModelSelectionResult& selection) {
  const Dataset& data = problem.dataset.data;
  const std::size_t degree = selection.get_selected_model().learner->get_extrapolation_degree(
      selection.get_selected_candidate().params);
  if (degree < min_degree) return std::nullopt;

  const std::optional<HeavyTail> tail = find_heaviest_tail(data);
  if (!tail) return std::nullopt;
  const std::string& column = data.schema.numeric_features[tail->feature_index].column;
  return Finding{.kind = "extrapolation",
                 .column = column,
                 .message = fmt::format(
                     "{} has a long tail, which reaches {:.1f} deviations from its mean. Beyond that, a "
                     "polynomial of degree {} can miss by far more than the interval allows. Take the "
                     "column's log, or choose a model that levels off, such as boosting.",
                     quote_text(column), tail->max_z_score, degree),
                 .figures = {{"deviations", tail->max_z_score}}};
}

}  // namespace foldwise
