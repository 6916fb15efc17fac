#include "report/summary_sentences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "api/preparation/training_overlap.h"
#include "api/selection/threshold_selection.h"
#include "core/string_format.h"
#include "learners/registry.h"
#include "report/curve_sentences.h"
#include "report/model_ranking.h"
#include "report/performance_sentences.h"

namespace foldwise {
namespace {

bool is_leak(const Finding& finding) { return finding.kind == "leak" && finding.serious; }

bool has_changed_split_plan(const StudyResult& result, const Finding& finding) {
  const bool is_dependence =
      finding.kind == "time" || finding.kind == "group" || finding.kind == "duplicates";
  // Only the first finding of its kind changed the plan: duplicates in the test set are detected later.
  const auto has_same_kind = [&](const Finding& other) { return other.kind == finding.kind; };
  return result.plan.is_automatic && is_dependence && finding.column == result.plan.column &&
         &finding == &*std::ranges::find_if(result.diagnostics.findings, has_same_kind);
}

// Each leaking column has a finding. Skips the columns that the first message already names.
std::vector<std::string> describe_leaks(const StudyResult& result) {
  std::vector<std::string> sentences;
  for (const Finding& finding : result.diagnostics.findings) {
    const bool is_named = !sentences.empty() && sentences.front().contains(quote_text(finding.column));
    if (is_leak(finding) && !is_named) sentences.push_back(finding.message);
  }
  return sentences;
}

// Of many hyperparameters, only those that a search of the user's varied, if they are few.
std::vector<std::string> select_inline_hyperparameters(const StudyResult& result, const ModelResult& model) {
  if (model.axes.size() <= max_inline_hyperparameters) return model.axes;
  if (result.problem->options.preset) return {};
  std::vector<std::string> axes = find_varying_parameters(model);
  if (axes.size() > max_inline_hyperparameters && result.command != Command::tune) axes.clear();
  return axes;
}

std::string format_candidate_by_id(const StudyResult& result, CandidateId candidate_id) {
  const ModelResult& model = result.selection.models[candidate_id.model_index];
  return format_candidate_name(model.get_learner_info(), result.selection.get_candidate(candidate_id).params,
                               select_inline_hyperparameters(result, model));
}

bool has_only_baselines(const ModelSelectionResult& selection) {
  return std::ranges::all_of(selection.models,
                             [](const ModelResult& model) { return model.get_learner_info().is_baseline; });
}

// Empty unless the selected model fails to beat a baseline or chance.
std::string describe_baseline_comparison(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  if (has_only_baselines(selection)) return "";
  if (const ModelResult* baseline = find_competitive_baseline(selection)) {
    const std::string& name = baseline->get_learner_info().name;
    const bool is_behind =
        baseline->difference_from_selected &&
        baseline->difference_from_selected->score_gap > baseline->difference_from_selected->tie_tolerance;
    const std::string_view qualifier = is_behind ? "clearly " : "";
    return baseline->get_learner_info().needs_time
               ? fmt::format("No model {}beats the baseline {}, which only looks back in time.", qualifier,
                             name)
               : fmt::format("No model {}beats the baseline, which ignores the features.", qualifier);
  }
  if (selection.exceeds_chance) return "";
  return fmt::format(
      "No model clearly beats the baseline of chance: predictions unrelated to {} score {} {}.",
      quote_text(result.get_schema().target), result.get_primary_metric().name,
      format_significant(selection.estimate.chance_score, 2));
}

std::string describe_selected_model(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  const std::string rows =
      result.plan.horizon.empty() ? " on new rows" : " up to " + result.plan.horizon + " ahead";
  const bool predicts_new_groups = result.plan.kind == PlanKind::group && !result.plan.column.empty();
  const std::string scope = predicts_new_groups ? " on a new " + quote_text(result.plan.column) : rows;
  const std::string choice =
      fmt::format("{} {}", is_recommended(result) && !result.curve ? "Use" : "The best tried is",
                  format_candidate_by_id(result, *selection.selected_id));
  if (result.threshold) {
    return fmt::format("{} with a threshold of {:.3g}. {}", choice, result.threshold->threshold,
                       describe_goal_rates(result, scope));
  }
  return fmt::format("{}. Expect {} {}.", choice, result.get_primary_metric().name,
                     format_with_interval(selection.estimate.value, selection.estimate.interval, scope));
}

std::string describe_ensemble(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  if (!selection.is_ensemble_selected()) return "";
  // The configurations of one model are summed.
  std::vector<std::pair<std::string, double>> weights;
  for (const auto& [id, weight] : selection.ensemble_members) {
    const std::string name = format_model_name(selection.models[id.model_index].get_learner_info());
    auto entry = std::ranges::find(weights, name, &std::pair<std::string, double>::first);
    if (entry == weights.end()) entry = weights.emplace(weights.end(), name, 0);
    entry->second += weight;
  }
  std::ranges::stable_sort(weights, std::greater(), &std::pair<std::string, double>::second);
  std::vector<std::string> parts;
  parts.reserve(weights.size());
  // Rounding the running total keeps the sum at 100%.
  double total = 0;
  for (const auto& [name, weight] : weights) {
    const double previous_total = std::exchange(total, total + 100 * weight);
    parts.push_back(fmt::format("{}% {}", std::lround(total) - std::lround(previous_total), name));
  }
  const double gap =
      result.get_primary_metric().compute_gain(selection.get_selected_candidate().get_score(),
                                               selection.get_candidate(selection.best_single_id).get_score());
  return fmt::format(
      "The ensemble is {}. The best single model is {}, {} behind; --no-ensemble selects among single "
      "models.",
      format_list(parts, "and", parts.size()), format_candidate_by_id(result, selection.best_single_id),
      format_significant(gap, 2));
}

std::string describe_tied_models(const StudyResult& result) {
  // Ties are not reported if no model beats the baselines and chance.
  if (!has_signal(result.selection)) return "";
  std::vector<std::string> names;
  const ModelResult* simplest = &result.selection.get_selected_model();
  for (const ModelResult* model_result : rank_models(result)) {
    if (!is_tied(*model_result) || model_result->get_learner_info().is_baseline) continue;
    names.push_back(format_unique_model_name(result, *model_result));
    if (get_simplicity_rank(model_result->get_learner_info()) <
        get_simplicity_rank(simplest->get_learner_info()))
      simplest = model_result;
  }
  if (names.empty()) return "";
  const std::string tie =
      fmt::format("{} {} too close to call", format_list(names), names.size() == 1 ? "is" : "are");
  if (simplest == &result.selection.get_selected_model() ||
      result.problem->options.search.selection_rule == SelectionRule::one_se)
    return tie + ".";
  if (names.size() == 1) return tie + ", and is the simplest.";
  return fmt::format("{}; {} is the simplest.", tie, format_unique_model_name(result, *simplest));
}

// Explains a visible difference between the estimate and the selected model's score in the ranking table.
std::string explain_estimate(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  const Estimate& estimate = selection.estimate;
  const double score = selection.get_selected_candidate().get_score();
  const double width = estimate.interval ? estimate.interval->high - estimate.interval->low : 0;
  const double min_visible_difference = std::min(0.05 * width, 0.01 * std::abs(score));
  const ScoreFormat headline_format(width, std::abs(estimate.value));
  const bool differs = std::abs(estimate.value - score) > min_visible_difference &&
                       headline_format(score) != headline_format(estimate.value);
  const std::string prefix =
      fmt::format("The estimate is not the table's {}: it", make_score_format(result)(score));
  if (differs && result.threshold && result.threshold->has_updated_estimate)
    return prefix + " is of the winner as delivered, with its chosen threshold and any calibration.";
  if (result.nested) {
    return (differs ? prefix : "The estimate") +
           " comes from nested cross-validation, which repeats the selection inside each split to remove its "
           "bias.";
  }
  if (!differs) return "";

  std::vector<std::string> reasons;
  if (std::abs(result.get_primary_metric().worsen_score(estimate.value, -estimate.optimism) - score) >
      min_visible_difference / 2) {
    reasons.emplace_back(result.get_primary_metric().statistic == MetricStatistic::average_precision
                             ? "is corrected for the upward bias of average precision on few rows"
                             : "scores all held-out rows together, where the table averages the splits");
  }
  if (estimate.optimism > min_visible_difference / 2) {
    reasons.push_back(fmt::format("allows {} for selection bias: the best of many scores is partly chance",
                                  format_significant(estimate.optimism, 2)));
  }
  return fmt::format("{} {}.", prefix,
                     reasons.size() > 1 ? reasons[0] + ", and " + reasons[1] : reasons.at(0));
}

std::string describe_one_se_candidate(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  if (result.problem->options.search.selection_rule == SelectionRule::one_se)
    return "It is the simplest candidate within one standard error of the best.";
  if (result.command != Command::tune) return "";
  if (selection.one_se_id == *selection.selected_id)
    return "It is also the simplest candidate within one standard error of the best.";
  return fmt::format(
      "The simplest candidate within one standard error of the best is {}; --pick one-se takes it.",
      format_candidate_by_id(result, selection.one_se_id));
}

std::string describe_shuffled_score(const StudyResult& result) {
  if (!result.plan.shuffled_score) return "";
  const double cv_score = result.selection.get_selected_candidate().get_score();
  const double shuffling_gain =
      result.get_primary_metric().compute_gain(*result.plan.shuffled_score, cv_score);
  const double error = result.selection.standard_error;
  const ScoreFormat format = make_score_format(result);
  if (shuffling_gain <= 0 || format(*result.plan.shuffled_score) == format(cv_score)) return "";
  return fmt::format("On shuffled folds the winner scores {}, against {} here{}.",
                     format(*result.plan.shuffled_score), format(cv_score),
                     shuffling_gain > 4 * error   ? ": far too good"
                     : shuffling_gain > 2 * error ? ": too good"
                                                  : "");
}

std::string describe_holdout_score(const StudyResult& result) {
  if (!result.test) return "";
  return fmt::format("On the {} the winner scored {}.",
                     format_count(result.test->row_count, "holdout test row"),
                     format_with_interval(result.test->score, result.test->interval));
}

std::string describe_check_outcome(const StudyResult& result) {
  if (!result.problem->options.checks) return "Nothing was checked, because of --no-checks.";
  const std::vector<Finding>& findings = result.diagnostics.findings;
  if (const std::size_t serious_count = std::ranges::count_if(findings, &Finding::serious);
      serious_count > 0) {
    return fmt::format("An ordinary cross-validation of this table would mislead: {}.",
                       format_count(serious_count, "serious finding"));
  }
  const std::size_t warning_count = std::ranges::count_if(findings, [](const Finding& finding) {
    return finding.kind != "identifier" && finding.kind != "missing_target";
  });
  if (warning_count > 0)
    return fmt::format("Found nothing serious, but {} below.",
                       format_count(warning_count, "milder finding is", "milder findings are"));
  return "Found nothing that would make cross-validation mislead on this table.";
}

std::string describe_test_against_cv(const StudyResult& result) {
  const Estimate& cv_estimate = result.fitted_model->cv_estimate;
  const TestScore& test = *result.test;
  std::string sentence = fmt::format(
      "On {}, {} scored {} {}.", format_count(test.row_count, has_duplicate_rows(result) ? "row" : "new row"),
      format_model_name(result.fitted_model->learner->get_info()), result.get_primary_metric().name,
      format_with_interval(test.score, test.interval));
  if (!cv_estimate.interval || std::isnan(test.score)) return sentence;
  const bool is_better = result.get_primary_metric().compute_gain(test.score, cv_estimate.value) > 0;
  const std::string_view relation = cv_estimate.interval->contains(test.score) ? "inside"
                                    : is_better                                ? "outside, and better than,"
                                                                               : "outside, and worse than,";
  sentence += fmt::format(" That is {} the cross-validation estimate: {}.", relation,
                          format_with_interval(cv_estimate.value, cv_estimate.interval));
  if (cv_estimate.interval->contains(test.score) || !test.interval) return sentence;
  const auto get_distance = [](double from, Interval interval, double other_score) {
    return from < other_score ? interval.high - from : from - interval.low;
  };
  const double sampling_error = std::hypot(get_distance(cv_estimate.value, *cv_estimate.interval, test.score),
                                           get_distance(test.score, *test.interval, cv_estimate.value));
  return std::abs(test.score - cv_estimate.value) > sampling_error
             ? sentence
             : sentence + " The sampling error of the two scores explains the difference.";
}

std::vector<std::string> describe_winning_margin(const StudyResult& result) {
  return {describe_one_se_candidate(result), describe_ensemble(result), describe_tied_models(result),
          explain_estimate(result)};
}

std::vector<std::string> describe_model_selection(const StudyResult& result) {
  std::vector<std::string> sentences =
      result.curve ? describe_learning_curve(result) : std::vector<std::string>();
  sentences.push_back(describe_baseline_comparison(result));
  const bool has_alternatives =
      result.selection.models.size() > 1 || result.selection.get_selected_model().candidates.size() > 1;
  const bool names_winner = !result.curve || has_alternatives;
  sentences.insert(sentences.end(),
                   {names_winner ? describe_selected_model(result) : "", describe_performance(result),
                    describe_threshold_selection(result), describe_holdout_score(result)});
  if (names_winner) sentences.append_range(describe_winning_margin(result));
  return sentences;
}

}  // namespace

bool is_recommended(const StudyResult& result) {
  const auto invalidates_scores = [](const Finding& finding) {
    return is_leak(finding) || finding.kind == "oversampling";
  };
  return std::ranges::none_of(result.diagnostics.findings, invalidates_scores) &&
         !result.selection.interrupted && has_signal(result.selection);
}

bool is_summary_finding(const StudyResult& result, const Finding& finding) {
  return is_performance_finding(finding) || (finding.serious && !has_changed_split_plan(result, finding));
}

bool is_performance_finding(const Finding& finding) {
  return finding.kind == "segment" || finding.kind == "forecast_bias";
}

std::string describe_remaining_hyperparameters(const StudyResult& result) {
  if (!result.selection.selected_id) return "";
  const ModelResult& model = result.selection.get_selected_model();
  if (select_inline_hyperparameters(result, model).size() == model.axes.size()) return "";
  return fmt::format("The winner's hyperparameters are {}.",
                     format_hyperparameters(result.selection.get_selected_candidate().params, model.axes));
}

std::vector<std::string> describe_selection_details(const StudyResult& result) {
  if (!result.selection.selected_id) return {};
  std::vector<std::string> sentences = describe_winning_margin(result);
  if (result.plan.is_automatic)
    sentences.insert(sentences.end(), {result.plan.reason, describe_shuffled_score(result)});
  std::erase(sentences, "");
  return sentences;
}

std::vector<std::string> make_summary_sentences(const StudyResult& result) {
  // Data leakage invalidates every score, so it is reported first.
  std::vector<std::string> sentences = describe_leaks(result);
  if (result.selection.interrupted)
    sentences.emplace_back("Interrupted: this covers only the work that had finished.");
  if (result.command == Command::test) {
    sentences.insert(sentences.end(), {describe_test_against_cv(result), describe_performance(result)});
  } else if (result.command == Command::check) {
    sentences.push_back(describe_check_outcome(result));
  } else if (result.selection.selected_id) {
    std::ranges::move(describe_model_selection(result), std::back_inserter(sentences));
  }
  if (result.plan.is_automatic)
    sentences.insert(sentences.end(), {result.plan.reason, describe_shuffled_score(result)});
  for (const Finding& finding : result.diagnostics.findings) {
    if (is_summary_finding(result, finding) && !is_leak(finding)) sentences.push_back(finding.message);
  }
  std::erase(sentences, "");
  return sentences;
}

}  // namespace foldwise
