#include "api/selection/nested.h"

#include <algorithm>
#include <cmath>

#include "api/selection/selected_model.h"
#include "core/parallel.h"
#include "inference/average_precision.h"

namespace foldwise {
namespace {

// Which splits are nested, and how each is split again.
struct NestedCvPlan {
  SplitPlan outer;
  // Only the first `split_count` splits of `outer` are used.
  std::size_t split_count = 0;
  Options inner;
  RunControl control;
};

// Adapts the split options to the smaller `inner` dataset.
Options make_inner_options(Options options, const StudyDataset& inner) {
  SplitOptions& splits = options.splits;
  splits.repeats = 1;
  if (inner.folds.count < 2) splits.fold_column.clear();
  const std::size_t cluster_count = inner.groups.by_row.empty() ? inner.get_row_count() : inner.groups.count;
  if (inner.has_time() || splits.folds.value_or(0) > cluster_count) splits.folds.reset();
  return options;
}

SplitPlan make_plan_or_throw(const StudyDataset& dataset, const Options& options) {
  try {
    Diagnostics ignored;
    return make_plan(dataset, options, ignored).plan;
  } catch (const InputError&) {
    throw FitError("a split's training rows are too few to split again in the same way");
  }
}

// Throws FitError.
FittedModel select_on_rows(const CrossValidationProblem& problem, SearchPlan search_plan,
                           const NestedCvPlan& nested_plan, Rows rows) {
  StudyDataset dataset = problem.dataset.select_rows(rows);
  Options options = make_inner_options(nested_plan.inner, dataset);
  SplitPlan plan = make_plan_or_throw(dataset, options);
  CrossValidationProblem inner{std::move(options), std::move(dataset), std::move(plan), problem.scoring,
                               nested_plan.control};

  // A default grid follows the rows that it sees, so it is chosen again from the inner ones.
  if (inner.options.models.empty())
    search_plan = make_search_plan(inner.options, inner.get_evaluation_context(), inner.dataset.has_dates);
  for (ModelSearchSpec& model_spec : search_plan.model_specs) {
    if (model_spec.space.is_default && !inner.options.models.empty())
      model_spec.space.grid = model_spec.learner->make_default_grid(inner.dataset.data, inner.get_context());
  }
  const ModelSelectionResult selection = select_best_model(search_plan, inner.get_evaluation_context());
  if (selection.interrupted) throw Interrupted();
  if (!selection.selected_id) throw FitError(selection.models.front().failure);
  return fit_selected_model(inner, selection);
}

// Different splits may select models that predict different things. This puts margins on the scale of
// probabilities, keeping every label and every rank. Metrics that need more never select such a model.
void shift_margins(MetricContext metric_context, std::span<double> predictions) {
  if (metric_context.has_probabilities || metric_context.class_count > 2) return;
  metric_context.has_probabilities = true;
  for (double& margin : predictions) margin += metric_context.get_decision_threshold();
}

// Throws FitError.
NestedCvResult run_nested_selection(const CrossValidationProblem& problem, const SearchPlan& search_plan,
                                    const NestedCvPlan& nested_plan) {
  const Dataset& data = problem.dataset.data;
  const SplitPlan& plan = nested_plan.outer;
  SplitPredictions predictions(nested_plan.split_count);
  // Of several causes, the first split's is reported, regardless of thread timing.
  std::vector<std::string> failures(nested_plan.split_count);
  parallel_for(nested_plan.split_count, [&](std::size_t split) {
    try {
      const FittedModel selected_model =
          select_on_rows(problem, search_plan, nested_plan, plan.get_training_rows(split));
      predictions[split] = predict_rows(*selected_model.model, data.inputs, plan.get_held_out_rows(split),
                                        data.schema.get_output_count());
      shift_margins(selected_model.configured_metric.context, predictions[split]);
    } catch (const FitError& error) {
      failures[split] = error.what();
    }
  });
  std::erase(failures, "");
  if (!failures.empty()) throw FitError(failures.front());

  const ConfiguredMetric primary_metric = problem.scoring.get_primary_metric();
  const Candidate outcome = score_splits(
      predictions, {data, plan, {{primary_metric.metric}, primary_metric.context}, problem.get_context()});
  if (!outcome.failure.empty()) throw FitError(outcome.failure);
  const SamplingDesign design = describe_sampling(data, plan);
  NestedCvResult nested{
      outcome.held_out.front(),
      needs_merged_ranking(primary_metric, plan, design)
          ? estimate_average_precision(primary_metric, data, plan, predictions, design)
          : estimate_score(primary_metric, outcome.cluster_sums, outcome.get_score(), design)};
  if (!plan.is_leave_one_out()) nested.score.by_split.resize(nested_plan.split_count);
  return nested;
}

bool is_small_dataset(const CrossValidationProblem& problem) {
  constexpr double min_labels_per_class = 200;
  const StudyDataset& dataset = problem.dataset;
  if (!dataset.data.is_classification())
    return (dataset.groups.by_row.empty() ? dataset.get_row_count() : dataset.groups.count) <
           2 * min_labels_per_class;
  return std::ranges::any_of(describe_sampling(dataset.data, problem.plan).classes, [](const auto& weight) {
    return weight.total / weight.per_label < min_labels_per_class;
  });
}

// Whether the selected model exceeds chance and every baseline by twice the margin of error.
bool is_significantly_above_baseline(const ModelSelectionResult& selection, const Metric& metric) {
  const Estimate& estimate = selection.estimate;
  if (metric.compute_gain(estimate.value, estimate.chance_score) < 2 * get_margin_of_error(metric, estimate))
    return false;
  const auto is_clearly_worse = [&](const ModelResult& model) {
    if (!model.get_learner_info().is_baseline || !model.difference_from_selected) return true;
    const ScoreDifference& difference = *model.difference_from_selected;
    return difference.interval && 2 * difference.interval->low > difference.score_gap;
  };
  return std::ranges::all_of(selection.models, is_clearly_worse) &&
         std::ranges::all_of(selection.references, is_clearly_worse);
}

// A candidate that is fixed in advance has no selection bias. So the bias is at most about the selected one's
// lead over the worst, and nesting cannot matter if that is a small part of the margin of error.
bool has_negligible_score_spread(const ModelSelectionResult& selection, const Metric& metric) {
  constexpr double max_margin_fraction = 0.3;
  const double max_lead = max_margin_fraction * get_margin_of_error(metric, selection.estimate);
  const double selected_score = selection.get_selected_candidate().get_score();
  const auto is_near_selected = [&](const Candidate& candidate) {
    return candidate.is_selectable() && metric.compute_gain(selected_score, candidate.get_score()) < max_lead;
  };
  return std::ranges::all_of(selection.models, [&](const ModelResult& model) {
    return std::ranges::all_of(model.candidates, is_near_selected);
  });
}

bool needs_nested_cv(const CrossValidationProblem& problem, const ModelSelectionResult& selection) {
  const Metric& metric = *problem.scoring.metrics.front();
  // The cost model knows nothing of an external estimator or scorer.
  const bool has_known_cost =
      metric.custom_metric == nullptr && std::ranges::all_of(selection.models, [](const ModelResult& model) {
        return !model.get_learner_info().is_external;
      });
  return has_known_cost && has_selection_bias(selection) && selection.estimate.interval &&
         is_small_dataset(problem) && !is_significantly_above_baseline(selection, metric) &&
         !has_negligible_score_spread(selection, metric);
}

NestedCvPlan make_low_cost_nested_plan(const CrossValidationProblem& problem) {
  constexpr std::size_t min_split_count = 10;
  Options options = problem.options;
  SplitOptions& splits = options.splits;
  // Leave-one-out would repeat the selection for every row, so the default folds replace it.
  const bool was_leave_one_out = std::exchange(splits.leave_one_out, false);
  NestedCvPlan nested_plan{was_leave_one_out ? make_plan_or_throw(problem.dataset, options) : problem.plan};

  const std::size_t total = nested_plan.outer.get_split_count();
  const std::size_t per_repeat = divide_round_up(total, nested_plan.outer.get_partitions().size());
  nested_plan.split_count = std::min(total, per_repeat * divide_round_up(min_split_count, per_repeat));
  // At most about twice the work of the run itself.
  if (!splits.holdout && splits.fold_column.empty())
    splits.folds = std::clamp<std::size_t>(2 * total / nested_plan.split_count, 3, 5);
  nested_plan.inner = std::move(options);
  // The work is too short to need checkpoints.
  nested_plan.control.progress = problem.control.progress;
  return nested_plan;
}

// In the cost model's seconds.
double estimate_nested_seconds(const CrossValidationProblem& problem, const ModelSelectionResult& selection,
                               const NestedCvPlan& nested_plan) {
  const double outer_count = nested_plan.outer.get_split_count();
  const double inner_count =
      nested_plan.inner.splits.holdout ? 1 : nested_plan.inner.splits.folds.value_or(outer_count);
  double work = 0;
  for (const ModelResult& model : selection.models) {
    if (!model.candidates.empty())
      work += model.learner
                  ->estimate_cost(problem.dataset.data, nested_plan.outer, collect_params(model.candidates))
                  .seconds;
  }
  return work / outer_count * inner_count * nested_plan.split_count;
}

}  // namespace

NestedCvResult run_nested_cv(const CrossValidationProblem& problem, const SearchPlan& search_plan) {
  try {
    return run_nested_selection(
        problem, search_plan,
        {problem.plan, problem.plan.get_split_count(), problem.options, problem.control});
  } catch (const FitError& error) {
    throw InputError(std::string("--nested could not select a model inside every split: ") + error.what() +
                     ". Give each split more rows to train on, or leave out --nested.");
  }
}

std::optional<NestedCvResult> run_nested_cv_if_needed(const CrossValidationProblem& problem,
                                                      const SearchPlan& search_plan,
                                                      const ModelSelectionResult& selection) {
  constexpr double max_work_seconds = 10;
  if (!needs_nested_cv(problem, selection)) return std::nullopt;
  try {
    const NestedCvPlan nested_plan = make_low_cost_nested_plan(problem);
    const double work = estimate_nested_seconds(problem, selection, nested_plan);
    if (work > max_work_seconds) return std::nullopt;
    if (problem.control.progress != nullptr) problem.control.progress->add_expected_work(work);
    return run_nested_selection(problem, search_plan, nested_plan);
  } catch (const FitError&) {
    return std::nullopt;
  }
}

void apply_nested_estimate(const NestedCvResult& nested, const CrossValidationProblem& problem,
                           ModelSelectionResult& selection) {
  const Metric& metric = *problem.scoring.metrics.front();
  Estimate& estimate = selection.estimate;
  const double uncorrected = metric.worsen_score(estimate.value, -estimate.optimism);
  estimate.value = nested.estimate.value;
  estimate.optimism = std::max(0.0, metric.compute_gain(uncorrected, estimate.value));
  if (const auto& interval = nested.estimate.interval; interval && estimate.interval) {
    estimate.interval = {std::min(interval->low, estimate.interval->low),
                         std::max(interval->high, estimate.interval->high)};
  } else {
    estimate.interval = interval;
  }
  selection.exceeds_chance = selection.exceeds_chance && exceeds_chance(metric, nested.estimate);
  compare_with_selected(selection, problem.scoring.get_primary_metric());
}

}  // namespace foldwise
