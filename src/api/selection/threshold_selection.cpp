#include "api/selection/threshold_selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "api/preparation/scoring.h"
#include "api/selection/cross_fit_folds.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/sorting.h"
#include "core/string_format.h"
#include "learners/meta/recalibration.h"

namespace foldwise {
namespace {

// Each held-out prediction of the selected model, split after split.
struct BinaryPredictions {
  std::vector<Row> rows;
  std::vector<std::uint32_t> folds;
  // Of class 1.
  std::vector<double> probabilities;
  // By fold: see find_cross_fit_sources.
  std::vector<std::vector<char>> sources;
};

SplitPredictions divide_by_split(std::span<const double> values, const SplitPlan& plan) {
  SplitPredictions by_split;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    by_split.emplace_back(std::from_range, values.first(plan.get_held_out_rows(split).size()));
    values = values.subspan(by_split.back().size());
  }
  return by_split;
}

struct HeldOutScore {
  Candidate candidate;
  // Without selection bias.
  Estimate estimate;
};

// `values` are in the order of BinaryPredictions. `data` is the problem's, with a weight of zero for any row
// that is not to be scored.
HeldOutScore score_held_out_values(const CrossValidationProblem& problem, const Dataset& data,
                                   const Metric& metric, std::span<const double> values) {
  const Scoring scoring{{&metric}, problem.scoring.metric_context};
  HeldOutScore score{score_splits(divide_by_split(values, problem.plan), {data, problem.plan, scoring})};
  if (score.candidate.failure.empty()) {
    score.estimate = estimate_score(scoring.get_primary_metric(), score.candidate.cluster_sums,
                                    score.candidate.get_score(), describe_sampling(data, problem.plan));
  }
  return score;
}

// Fits on the predictions whose row `is_source`, or on a sample of them: it has two parameters. Absent unless
// they have both classes.
std::optional<Sigmoid> fit_calibration_on_rows(const CrossValidationProblem& problem,
                                               const BinaryPredictions& held_out, const auto& is_source) {
  constexpr std::size_t max_sample_size = 20'000;
  std::vector<Row> indices = make_indices(held_out.rows.size());
  std::erase_if(indices, [&](Row index) { return !is_source(held_out.rows[index]); });
  if (indices.size() > max_sample_size) {
    indices = gather_elements(
        indices, Random(problem.options.seed, "calibration").sample_indices(indices.size(), max_sample_size));
  }
  const std::vector<Row> rows = gather_elements(held_out.rows, indices);
  const std::vector<double> labels = gather_elements(problem.dataset.data.target, rows);
  if (!std::ranges::contains(labels, 0.0) || !std::ranges::contains(labels, 1.0)) return std::nullopt;
  std::vector<double> weights = gather_weights(problem.dataset.data, rows);
  const double mean_weight = std::ranges::fold_left(weights, 0.0, std::plus()) / weights.size();
  for (double& weight : weights) weight /= mean_weight;
  return fit_recalibration(gather_elements(held_out.probabilities, indices), labels, weights);
}

// What a threshold or a calibration makes of the held-out predictions, when each fold's is fitted on its
// sources.
struct CrossFittedValues {
  // In the order of BinaryPredictions.
  std::vector<double> values;
  // The problem's data. Rows have a weight of zero if nothing could be fitted for their fold, as for the
  // first in time.
  Dataset scored_data;
  std::size_t unscored_row_count = 0;
};

// `by_fold` holds optional values. `apply_to_probability` takes one that is present, and a probability.
CrossFittedValues apply_by_fold(const CrossValidationProblem& problem, const BinaryPredictions& held_out,
                                const auto& by_fold, const auto& apply_to_probability) {
  CrossFittedValues cross_fitted{held_out.probabilities, problem.dataset.data};
  std::vector<double>& weights = cross_fitted.scored_data.weights;
  for (std::size_t i = 0; i < held_out.rows.size(); ++i) {
    if (const auto& fitted = by_fold[held_out.folds[i]]) {
      cross_fitted.values[i] = apply_to_probability(*fitted, held_out.probabilities[i]);
      continue;
    }
    weights.resize(problem.dataset.get_row_count(), 1.0);
    if (std::exchange(weights[held_out.rows[i]], 0) > 0) ++cross_fitted.unscored_row_count;
  }
  return cross_fitted;
}

CrossFittedValues calibrate_cross_fitted(const CrossValidationProblem& problem,
                                         const BinaryPredictions& held_out) {
  std::vector<std::optional<Sigmoid>> sigmoids(held_out.sources.size());
  parallel_for(sigmoids.size(), [&](std::size_t fold) {
    sigmoids[fold] =
        fit_calibration_on_rows(problem, held_out, [&](Row row) { return held_out.sources[fold][row] != 0; });
  });
  return apply_by_fold(problem, held_out, sigmoids, [](const Sigmoid& sigmoid, double probability) {
    recalibrate_probabilities(sigmoid, {&probability, 1});
    return probability;
  });
}

// Whether the calibration lowers the log loss by two standard errors, taken over the plan's clusters.
bool improves_log_loss(const CrossValidationProblem& problem, const BinaryPredictions& held_out,
                       const CrossFittedValues& cross_fitted) {
  // It keeps a few confident errors from making up the whole standard error.
  constexpr double min_probability = 1e-4;
  const Dataset& data = cross_fitted.scored_data;
  const std::vector<double>& calibrated = cross_fitted.values;
  const Labels& clusters = problem.plan.get_clusters();
  std::vector<double> gains(clusters.count, 0.0);
  std::vector<double> weights(clusters.count, 0.0);
  for (std::size_t i = 0; i < calibrated.size(); ++i) {
    const Row row = held_out.rows[i];
    const auto get_likelihood = [&](double probability) {
      return std::max(data.get_class(row) == 1 ? probability : 1 - probability, min_probability);
    };
    gains[clusters.by_row[row]] += data.get_weight(row) * std::log(get_likelihood(calibrated[i]) /
                                                                   get_likelihood(held_out.probabilities[i]));
    weights[clusters.by_row[row]] += data.get_weight(row);
  }
  const double total_weight = std::ranges::fold_left(weights, 0.0, std::plus());
  const double mean_gain = std::ranges::fold_left(gains, 0.0, std::plus()) / total_weight;
  double variance = 0;
  for (std::size_t cluster = 0; cluster < clusters.count; ++cluster)
    variance += std::pow((gains[cluster] - mean_gain * weights[cluster]) / total_weight, 2);
  return clusters.count > 1 && mean_gain > 2 * std::sqrt(variance * clusters.count / (clusters.count - 1));
}

struct RankedPrediction {
  // Of the positive class.
  double probability = 0;
  // In units of a row's mean weight over all repeats, so that sums of weights count rows.
  double weight = 0;
  Row row = 0;
  bool is_positive = false;
};

// By descending probability.
std::vector<RankedPrediction> rank_predictions(const CrossValidationProblem& problem,
                                               const BinaryPredictions& held_out) {
  const Dataset& data = problem.dataset.data;
  const MetricContext& metric_context = problem.scoring.metric_context;
  std::vector<char> is_held_out(data.get_row_count(), 0);
  double total_weight = 0;
  for (const Row row : held_out.rows) {
    is_held_out[row] = 1;
    total_weight += data.get_weight(row);
  }
  const double unit_weight = total_weight / std::ranges::count(is_held_out, 1);
  std::vector<RankedPrediction> ranked;
  ranked.reserve(held_out.rows.size());
  for (const Row i : argsort(held_out.probabilities)) {
    const Row row = held_out.rows[i];
    ranked.push_back(
        {metric_context.get_probability(&held_out.probabilities[i], metric_context.positive_class),
         data.get_weight(row) / unit_weight, row, data.get_class(row) == metric_context.positive_class});
  }
  if (metric_context.positive_class == 1) std::ranges::reverse(ranked);
  return ranked;
}

struct OperatingPoint {
  double threshold = 0.5;
  double true_positives = 0;
  double predicted_positives = 0;
};

struct OperatingCurve {
  // By descending threshold. Each is halfway between two probabilities that differ by more than rounding.
  std::vector<OperatingPoint> points;
  double positives = 0;
};

OperatingCurve trace_operating_curve(std::span<const RankedPrediction> ranked, const auto& includes_row) {
  constexpr double tie_tolerance = 1e-12;
  OperatingCurve curve;
  OperatingPoint point;
  double previous_probability = missing;
  const auto add_point_above = [&](double probability) {
    point.threshold = std::midpoint(previous_probability, probability);
    if (previous_probability - probability > tie_tolerance) curve.points.push_back(point);
    previous_probability = probability;
  };
  for (const RankedPrediction& prediction : ranked) {
    if (!includes_row(prediction.row)) continue;
    add_point_above(prediction.probability);
    point.predicted_positives += prediction.weight;
    point.true_positives += prediction.is_positive ? prediction.weight : 0;
  }
  add_point_above(0);
  curve.positives = point.true_positives;
  return curve;
}

struct ThresholdChoice {
  double threshold = 0.5;
  // Set if the goal is out of reach. `threshold` then gives this value.
  std::optional<double> best_reachable;
};

constexpr double rate_tolerance = 1e-9;

// The highest threshold. A new positive row ranks uniformly among the n held-out ones, so it takes
// recall * (n + 1) of those.
ThresholdChoice choose_recall_threshold(const OperatingCurve& curve, double recall) {
  const OperatingPoint& last = curve.points.back();
  if (last.true_positives < (recall - rate_tolerance) * curve.positives)
    return {last.threshold, last.true_positives / curve.positives};
  const double required =
      std::min(recall * (curve.positives + 1), last.true_positives) * (1 - rate_tolerance);
  return {std::ranges::lower_bound(curve.points, required, {}, &OperatingPoint::true_positives)->threshold};
}

// The lowest threshold. One false positive is added to each count, which offsets the choice of the last point
// that passes; and a precision that rests on a handful of rows does not count.
ThresholdChoice choose_precision_threshold(const OperatingCurve& curve, double precision) {
  const double min_count = std::min(10.0, curve.positives / 2);
  std::optional<OperatingPoint> chosen;
  ThresholdChoice nearest{.best_reachable = 0};
  for (const OperatingPoint& point : curve.points) {
    if (point.predicted_positives < min_count) continue;
    const bool separates_classes =
        point.true_positives == point.predicted_positives && 2 * point.true_positives >= curve.positives;
    const double value = separates_classes ? 1 : point.true_positives / (point.predicted_positives + 1);
    if (value > *nearest.best_reachable) nearest = {point.threshold, value};
    const bool adds_recall = !chosen || point.true_positives > chosen->true_positives;
    if (value >= precision - rate_tolerance && adds_recall) chosen = point;
  }
  return chosen ? ThresholdChoice{chosen->threshold} : nearest;
}

ThresholdChoice choose_threshold(const OperatingCurve& curve, const ThresholdGoal& goal) {
  if (curve.points.empty() || curve.positives == 0) return {.best_reachable = 0};
  if (goal.kind == ThresholdGoal::Kind::recall) return choose_recall_threshold(curve, goal.value);
  if (goal.kind == ThresholdGoal::Kind::precision) return choose_precision_threshold(curve, goal.value);
  return {std::ranges::max(curve.points, {}, [&](const OperatingPoint& point) {
            return point.true_positives / (point.predicted_positives + curve.positives);
          }).threshold};
}

// The values are 1 where class 1 is predicted. A fold has no threshold if its sources have no positive row.
CrossFittedValues decide_cross_fitted(const CrossValidationProblem& problem,
                                      const BinaryPredictions& held_out,
                                      std::span<const RankedPrediction> ranked) {
  std::vector<std::optional<MetricContext>> contexts(held_out.sources.size());
  for (std::size_t fold = 0; fold < contexts.size(); ++fold) {
    problem.get_context().check_interrupt();
    const OperatingCurve curve =
        trace_operating_curve(ranked, [&](Row row) { return held_out.sources[fold][row] != 0; });
    if (curve.positives == 0) continue;
    contexts[fold].emplace(problem.scoring.metric_context).threshold =
        choose_threshold(curve, *problem.options.task.threshold_goal).threshold;
  }
  return apply_by_fold(problem, held_out, contexts, [](const MetricContext& context, double probability) {
    return static_cast<double>(context.predict_label(&probability));
  });
}

std::string_view get_goal_name(const ThresholdGoal& goal) {
  return std::array{"recall", "precision", "f1"}.at(static_cast<std::size_t>(goal.kind));
}

[[noreturn]] void reject_unreachable_goal(const StudyResult& result, double best_reachable) {
  const ThresholdGoal& goal = *result.problem->options.task.threshold_goal;
  const Schema& schema = result.get_schema();
  const std::string& model = result.selection.get_selected_model().get_learner_info().name;
  const std::string positive = quote_text(schema.classes[schema.positive_class]);
  // Rounded down, so that it can be asked for.
  const double best = std::floor(1000 * best_reachable) / 1000;
  if (best == 0) {
    throw InputError(fmt::format(
        "no threshold can be chosen: {} finds no held-out row of {}. Choose another --model, or add rows.",
        model, positive));
  }
  throw InputError(fmt::format(
      "no threshold reaches a {0} of {1} for {2} on held-out rows. The best that {3} reaches is {4}. Use "
      "--threshold {0}={4} or less, or choose another --model.",
      get_goal_name(goal), goal.value, positive, model, best));
}

// The selected model's estimate must describe the model that is delivered.
void update_estimate(const Estimate& estimate, std::string note, ThresholdSelection& selected,
                     StudyResult& result) {
  if (std::isnan(estimate.value)) return;
  ModelSelectionResult& selection = result.selection;
  selection.estimate = subtract_optimism(result.get_primary_metric(), estimate, selection.estimate.optimism);
  selected.has_updated_estimate = true;
  result.diagnostics.notes.push_back(std::move(note));
}

// An overconfident model may trail a baseline that it beats once it is calibrated. `calibrated` was scored
// with the weights of `scored_data`, so the baselines are too.
void compare_baselines_with_calibrated(const Candidate& calibrated, const Dataset& scored_data,
                                       StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const ConfiguredMetric primary_metric = problem.scoring.get_primary_metric();
  ModelSelectionResult& selection = result.selection;
  ComparisonSettings settings = selection.comparison;
  settings.optimism = std::max(settings.optimism, selection.estimate.optimism);
  for (std::vector<ModelResult>* models : {&selection.models, &selection.references}) {
    for (ModelResult& model : *models) {
      if (!model.get_learner_info().is_baseline || !model.difference_from_selected) continue;
      const Candidate baseline = score_splits(
          predict_splits(*model.learner, model.get_best_candidate().params, problem.get_evaluation_context()),
          {scored_data, problem.plan, {{primary_metric.metric}, primary_metric.context}});
      model.difference_from_selected = compare_candidates(primary_metric, calibrated, baseline, settings);
    }
  }
}

// The rule has no calibration unless one lowers the cross-fitted log loss. Its threshold is not yet chosen.
DecisionRule calibrate_if_helpful(const BinaryPredictions& held_out, ThresholdSelection& selected,
                                  StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  // The predictions that `score` reads belong to another tool's model, which the threshold must fit as it is.
  if (result.command == Command::score) return {};
  const CrossFittedValues calibrated = calibrate_cross_fitted(problem, held_out);
  if (!improves_log_loss(problem, held_out, calibrated)) return {};
  const std::optional<Sigmoid> sigmoid = fit_calibration_on_rows(problem, held_out, [](Row) { return true; });
  if (!sigmoid || sigmoid->slope <= 0) return {};

  const auto score_probabilities = [&](const Metric& metric, std::span<const double> probabilities) {
    return score_held_out_values(problem, calibrated.scored_data, metric, probabilities);
  };
  selected.is_calibrated = true;
  selected.uncalibrated_log_loss =
      score_probabilities(find_metric("log_loss"), held_out.probabilities).estimate.value;
  selected.calibrated_log_loss =
      score_probabilities(find_metric("log_loss"), calibrated.values).estimate.value;
  const Metric& metric = result.get_primary_metric();
  if (metric.statistic == MetricStatistic::log_loss || metric.statistic == MetricStatistic::brier) {
    const HeldOutScore score = score_probabilities(metric, calibrated.values);
    update_estimate(
        score.estimate,
        fmt::format("The estimate of {} and its comparison with the baseline are after calibration. The "
                    "models were compared without it.",
                    metric.name),
        selected, result);
    if (selected.has_updated_estimate)
      compare_baselines_with_calibrated(score.candidate, calibrated.scored_data, result);
  }
  return {.calibration = sigmoid, .cross_fitted_probabilities = calibrated.values};
}

BinaryPredictions collect_binary_predictions(const StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  const Labels folds = assign_cross_fit_folds(problem);
  const auto by_split = get_selected_predictions(result.selection, problem.get_evaluation_context());
  BinaryPredictions held_out{.probabilities = {std::from_range, std::views::join(*by_split)}};
  for (std::size_t split = 0; split < problem.plan.get_split_count(); ++split)
    held_out.rows.append_range(problem.plan.get_held_out_rows(split));
  held_out.folds = gather_elements(folds.by_row, held_out.rows);
  for (std::uint32_t fold = 0; fold < folds.count; ++fold)
    held_out.sources.push_back(find_cross_fit_sources(problem, folds, fold));
  return held_out;
}

}  // namespace

void resolve_threshold_goal(TaskOptions& task) {
  if (!task.threshold_goal) return;
  const ThresholdGoal& goal = *task.threshold_goal;
  if (task.costs || task.threshold) {
    throw InputError(fmt::format("{} and a --threshold by {} each set the threshold. Choose one.",
                                 task.costs ? "--cost" : "a fixed threshold", get_goal_name(goal)));
  }
  const bool is_proportion = goal.value > 0 && goal.value <= 1;
  if (goal.kind != ThresholdGoal::Kind::f1 && !is_proportion) {
    throw InputError(
        fmt::format("--threshold needs a {} above 0 and up to 1, not {}.", get_goal_name(goal), goal.value));
  }
  task.threshold = MetricContext().threshold;
}

void select_threshold(StudyResult& result) {
  const CrossValidationProblem& problem = *result.problem;
  if (!problem.options.task.threshold_goal) return;
  if (const LearnerInfo& info = result.selection.get_selected_model().get_learner_info();
      !info.has_probabilities) {
    throw InputError(fmt::format("--threshold chooses among probabilities, but {} holds labels or margins.",
                                 quote_text(info.name)));
  }
  BinaryPredictions held_out = collect_binary_predictions(result);
  std::vector<RankedPrediction> ranked = rank_predictions(problem, held_out);
  // Before the calibration, which is fitted on every fold. It keeps the order of the rows.
  const CrossFittedValues decisions = decide_cross_fitted(problem, held_out, ranked);

  ThresholdSelection selected{.goal = *problem.options.task.threshold_goal};
  DecisionRule rule = calibrate_if_helpful(held_out, selected, result);
  if (rule.calibration) {
    recalibrate_probabilities(*rule.calibration, held_out.probabilities);
    ranked = rank_predictions(problem, held_out);
  }
  const ThresholdChoice choice =
      choose_threshold(trace_operating_curve(ranked, [](Row) { return true; }), selected.goal);
  if (choice.best_reachable) reject_unreachable_goal(result, *choice.best_reachable);
  selected.threshold = rule.threshold = choice.threshold;

  const auto estimate_rate = [&](const Metric& metric) {
    return score_held_out_values(problem, decisions.scored_data, metric, decisions.values).estimate;
  };
  selected.recall = estimate_rate(find_metric("recall"));
  selected.precision = estimate_rate(find_metric("precision"));
  selected.f1 = estimate_rate(find_metric("f1"));
  const Metric& metric = result.get_primary_metric();
  if (depends_on_threshold(metric)) {
    update_estimate(
        estimate_rate(metric),
        fmt::format("The estimate of {} is at the chosen threshold. The models were compared at {:.3g}.",
                    metric.name, problem.scoring.metric_context.threshold),
        selected, result);
  }
  // The deciding metric's estimate also allows for selection bias.
  for (const auto& [name, rate] :
       {std::pair{"recall", &selected.recall}, {"precision", &selected.precision}, {"f1", &selected.f1}}) {
    if (metric.name == name && selected.has_updated_estimate) *rate = result.selection.estimate;
  }
  if (decisions.unscored_row_count > 0) {
    result.diagnostics.notes.push_back(fmt::format(
        "The rates at the threshold leave out {}, for which no {} held-out rows could set one.",
        format_count(decisions.unscored_row_count, "row"), problem.dataset.has_time() ? "earlier" : "other"));
  }

  result.decision_metrics = {.threshold = selected.threshold,
                             .sensitivity = selected.recall.value,
                             .specificity = estimate_rate(find_metric("specificity")).value,
                             .precision = selected.precision.value};
  result.selection.decision_rule = std::make_shared<const DecisionRule>(std::move(rule));
  result.threshold = std::make_shared<const ThresholdSelection>(selected);
}

std::string describe_test_rates(const FittedModel& fitted_model, const StudyDataset& test_dataset,
                                const Options& options) {
  const std::vector<double> predictions = predict_rows(*fitted_model.model, test_dataset.data.inputs,
                                                       make_indices(test_dataset.get_row_count()), 1);
  const auto format_rate = [&](std::string_view name) {
    const ConfiguredMetric metric{&find_metric(name), fitted_model.configured_metric.context};
    const double rate = score_predictions(predictions, metric, test_dataset, options).score;
    return std::isnan(rate) ? std::string("undefined") : format_significant(rate);
  };
  return fmt::format("On the holdout test rows, at the chosen threshold, recall is {} and precision is {}.",
                     format_rate("recall"), format_rate("precision"));
}

}  // namespace foldwise
