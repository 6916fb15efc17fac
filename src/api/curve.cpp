#include "api/curve.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "api/curve/diagnosis.h"
#include "api/curve/forecast.h"
#include "api/curve/scores.h"
#include "api/runner.h"
#include "api/selection/memory_check.h"
#include "api/study.h"
#include "core/interruption.h"
#include "core/string_format.h"
#include "model_selection/batches.h"

namespace foldwise {
namespace {

CurvePoint make_curve_point(const Candidate& candidate, const ConfiguredMetric& primary_metric) {
  if (!candidate.is_selectable()) return {.params = candidate.params, .failure = candidate.failure};
  return {.params = candidate.params,
          .training_score = candidate.training.front().mean,
          .validation_score = candidate.get_score(),
          .training_deviation = compute_standard_deviation(candidate.training.front().by_split),
          .validation_deviation = compute_standard_deviation(candidate.held_out.front().by_split),
          .standard_error = compute_standard_error(primary_metric, candidate.cluster_sums)};
}

void validate_goal(const Metric& metric, double goal) {
  if (metric.range == MetricRange::unknown) return;
  if (score_to_error(metric, goal) >= 0 &&
      (metric.range != MetricRange::proportion || score_to_error(metric, goal) <= 1))
    return;
  const std::string_view values = metric.range == MetricRange::proportion ? "runs from 0 to 1"
                                  : metric.higher_is_better               ? "is at most 1"
                                                                          : "is never below 0";
  throw InputError(fmt::format("--goal {:g} is no possible {}, which {}. Change the goal, or the --metric.",
                               goal, metric.name, values));
}

// Computes learning curves after model selection, whose scores are the curves' points at the full size.
class LearningCurveBuilder {
 public:
  explicit LearningCurveBuilder(const StudyResult& result)
      : problem_(*result.problem),
        selection_(result.selection),
        evaluation_(problem_.get_evaluation_context()),
        primary_metric_(problem_.scoring.get_primary_metric()),
        overlap_factor_(compute_overlap_factor(problem_.plan)) {
    choose_sizes();
  }

  [[nodiscard]] LearningCurves build_curves() && {
    for (const ModelResult& model : selection_.models) {
      if (model.best_index)
        add_expected_work(estimate_subset_seconds(*model.learner, collect_params(model.candidates), subsets_,
                                                  evaluation_.data));
    }
    set_goal();
    for (std::size_t model = 0; model < selection_.models.size(); ++model) {
      if (selection_.models[model].best_index) add_model_curve(model);
    }
    if (curve_.models.empty())
      throw InputError("no model could be scored at the largest of the --sizes. Add a larger one.");
    return std::move(curve_);
  }

 private:
  void add_expected_work(double work_seconds) const {
    if (problem_.control.progress != nullptr) problem_.control.progress->add_expected_work(work_seconds);
  }

  // With few rows or groups, several fractions give the same subsets. Only the largest of them is kept.
  void choose_sizes() {
    std::vector<double> fractions = problem_.options.curve.sizes;
    if (fractions.empty()) fractions = {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1};
    const auto partial = std::span(fractions).first(fractions.size() - (fractions.back() == 1 ? 1 : 0));
    require_available_memory(estimate_subset_bytes(problem_.plan, partial.size()),
                             "a curve of " + format_count(problem_.plan.get_split_count(), "split"),
                             "Use fewer, as with --folds 10.");
    subsets_ =
        make_nested_subsets(problem_.plan, make_fold_constraints(problem_.dataset, problem_.options, 1),
                            evaluation_.data.inputs.times, partial);
    const double full_row_count = problem_.plan.get_mean_training_size();
    const auto get_row_count_at = [&](std::size_t size_index) {
      return size_index < partial.size() ? subsets_.mean_row_counts[size_index] : full_row_count;
    };
    for (std::size_t size_index = 0; size_index < fractions.size(); ++size_index) {
      const std::size_t rows = std::llround(get_row_count_at(size_index));
      if (size_index + 1 < fractions.size() &&
          rows == static_cast<std::size_t>(std::llround(get_row_count_at(size_index + 1))))
        continue;
      curve_.fractions.push_back(fractions[size_index]);
      curve_.row_counts.push_back(rows);
      subset_of_size_.push_back(get_row_count_at(size_index) < full_row_count ? std::optional(size_index)
                                                                              : std::nullopt);
    }
  }

  void set_goal() {
    if (const std::optional<double> goal = problem_.options.curve.goal) {
      validate_goal(*primary_metric_.metric, *goal);
      curve_.goal = *goal;
      return;
    }
    Options defaults = problem_.options;
    defaults.models.clear();
    defaults.search = {};
    const SearchPlan search_plan = make_search_plan(defaults, evaluation_, problem_.dataset.has_dates);
    require_memory(search_plan, evaluation_);
    for (const ModelSearchSpec& model_spec : search_plan.model_specs)
      add_expected_work(model_spec.estimated_seconds);
    default_selection_ = select_best_model(search_plan, evaluation_);
    if (default_selection_.interrupted) throw Interrupted();
    if (!default_selection_.selected_id)
      throw InputError("no default model could be scored to set the goal. Give --goal.");
    estimate_selection_uncertainty(default_selection_, search_plan, evaluation_);
    curve_.goal = default_selection_.get_selected_candidate().get_score();
    curve_.goal_model = default_selection_.get_selected_model().get_learner_info().name;
  }

  [[nodiscard]] bool is_tied_with_goal(const Candidate& candidate) const {
    if (!default_selection_.selected_id) return false;
    return compare_candidates(primary_metric_, default_selection_.get_selected_candidate(), candidate,
                              default_selection_.comparison)
        .is_as_good();
  }

  // The best candidate at each size, or one that failed if all did.
  [[nodiscard]] std::vector<Candidate> select_best_per_size(const ModelResult& model) const {
    const AccumulatorLayout layout(make_learner_scoring(model.get_learner_info(), evaluation_.scoring),
                                   evaluation_.plan);
    const std::size_t group_size = divide_round_up(get_max_active_candidates(layout, true),
                                                   std::max<std::size_t>(subsets_.mean_row_counts.size(), 1));
    const std::vector<Candidate> partial = select_best_on_subsets(
        *model.learner, collect_params(model.candidates), subsets_, evaluation_, group_size);
    std::vector<Candidate> best_candidates;
    best_candidates.reserve(subset_of_size_.size());
    for (const std::optional<std::size_t> subset : subset_of_size_)
      best_candidates.push_back(subset ? partial[*subset] : model.get_best_candidate());
    return best_candidates;
  }

  void add_model_curve(std::size_t index) {
    const ModelResult& model = selection_.models[index];
    const Metric& metric = *primary_metric_.metric;
    const std::vector<Candidate> best_candidates = select_best_per_size(model);
    for (const SubsetPlan& subset_plan : subsets_.plans)
      curve_.fit_count += subset_plan.plan.get_split_count() * model.candidates.size();
    if (!best_candidates.back().is_selectable()) return;

    ModelCurve model_curve{
        .model_index = index,
        .trend = compute_trend(primary_metric_, curve_.fractions, best_candidates, overlap_factor_)};
    for (const Candidate& candidate : best_candidates)
      model_curve.points.push_back(make_curve_point(candidate, primary_metric_));
    const CurvePoint& last = model_curve.points.back();
    model_curve.diagnosis = is_tied_with_goal(best_candidates.back())
                                ? CurveDiagnosis::good
                                : diagnose_curve(primary_metric_, last, curve_.goal);
    model_curve.can_interpolate = can_interpolate(*model.learner, primary_metric_, last);
    if (model_curve.trend && model_curve.trend->is_significant && metric.range != MetricRange::unknown)
      model_curve.forecasts = forecast_scores(metric, curve_.row_counts, model_curve.points);
    if (index == selection_.selected_id->model_index) curve_.selected_index = curve_.models.size();
    curve_.models.push_back(std::move(model_curve));
  }

  const CrossValidationProblem& problem_;
  const ModelSelectionResult& selection_;
  EvaluationContext evaluation_;
  ConfiguredMetric primary_metric_;
  double overlap_factor_;
  TrainingSubsets subsets_;
  // For each of the curve's sizes. Absent for the full size.
  std::vector<std::optional<std::size_t>> subset_of_size_;
  // Has no selected model if the user gave --goal.
  ModelSelectionResult default_selection_;
  LearningCurves curve_;
};

}  // namespace

StudyResult run_curve(const Table& table, Options options, const RunControl& control) {
  if (options.models.empty()) throw InputError("curve needs a --model, such as linear or tree:max_depth=4.");
  if (std::ranges::any_of(options.models, is_ensemble_spec))
    throw InputError("ensemble combines the other models of a run, so only compare takes it.");
  if (options.task.threshold_goal)
    throw InputError("curve needs a fixed --threshold, such as 0.3. Choose one with compare or tune.");
  return run_study(Command::curve, table, options, [&](StudyResult& result) {
    options.extras.training_scores = true;
    result = run_compare(table, options, control);
    result.problem->control = control;
    result.command = Command::curve;
    try {
      if (result.selection.interrupted) return;
      run_interruptibly(control.progress, [&] {
        result.curve = std::make_shared<LearningCurves>(LearningCurveBuilder(result).build_curves());
      });
    } catch (const Interrupted&) {
      result.selection.interrupted = true;
    }
  });
}

}  // namespace foldwise
