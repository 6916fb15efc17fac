#include "report/curve_sentences.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "api/curve/diagnosis.h"
#include "core/string_format.h"
#include "report/model_ranking.h"

namespace foldwise {
namespace {

// Indexed by CurveDiagnosis.
constexpr std::array diagnosis_texts = {
    "meets the goal", "has high variance. It reaches the goal on its training rows, but not on new ones",
    "has both bias and variance. It misses the goal on its training rows, and does worse on new ones",
    "has high bias. It misses the goal even on its training rows"};

std::string describe_next_step(const ModelCurve& model) {
  if (model.diagnosis == CurveDiagnosis::good) return "";
  if (model.diagnosis == CurveDiagnosis::variance)
    return "Try a simpler or more strongly regularised model, or fewer features.";
  if (model.diagnosis == CurveDiagnosis::both)
    return "Closing the gap would not be enough: try another kind of model.";
  return model.benefits_from_more_data()
             ? "The curves have met, though both still improve; a richer model may get there sooner."
             : "The curves have met, so try a richer model or better features.";
}

bool misses_goal_within_error(const StudyResult& result, const ModelCurve& model) {
  return model.diagnosis == CurveDiagnosis::good &&
         result.get_primary_metric().compute_gain(model.points.back().validation_score, result.curve->goal) <
             -result.problem->scoring.get_primary_metric().get_tie_tolerance(result.curve->goal);
}

std::string describe_curve_diagnosis(const StudyResult& result, const ModelCurve& model) {
  return fmt::format("{} {}.", format_curve_name(result, model),
                     misses_goal_within_error(result, model)
                         ? "is good. It is too close to call against the best default model"
                         : diagnosis_texts.at(static_cast<std::size_t>(model.diagnosis)));
}

std::string describe_final_scores(const StudyResult& result, const ModelCurve& model) {
  const LearningCurves& curve = *result.curve;
  const ScoreFormat format = make_score_format(result);
  const CurvePoint& last = model.points.back();
  const std::string goal =
      curve.goal_model.empty()
          ? fmt::format("The goal is {}.", format(curve.goal))
          : fmt::format("With no --goal, the goal is the best default model's score: {}, by {}.",
                        format(curve.goal), curve.goal_model);
  return fmt::format("With {}, {} is {} in training and {} in validation. {}",
                     format_count(curve.row_counts.back(), "training row"), result.get_primary_metric().name,
                     format(last.training_score), format(last.validation_score), goal);
}

std::string describe_memorization(const ModelCurve& model) {
  if (!model.can_interpolate) return "";
  return "This model can memorise its training rows, so its training score is no evidence of what can be "
         "reached.";
}

std::string describe_curve_trend(const StudyResult& result, const ModelCurve& model) {
  if (!model.trend) return "";
  const LearningCurves& curve = *result.curve;
  const ScoreFormat format = make_score_format(result);
  const std::string change = fmt::format("from {} to {} rows, validation went from {} to {}",
                                         format_with_commas(curve.row_counts[model.trend->start_size_index]),
                                         format_with_commas(curve.row_counts.back()),
                                         format(model.points[model.trend->start_size_index].validation_score),
                                         format(model.points.back().validation_score));
  if (model.benefits_from_more_data()) return fmt::format("Would more data help? Yes: {}.", change);
  if (model.trend->is_significant)
    return fmt::format("Would more data help? Not enough: {}, but it has now met the training score.",
                       change);
  // A large but non-significant gain must not be described as "flattened".
  constexpr double large_relative_gain = 0.1;
  if (model.trend->gain.score_gap >
      large_relative_gain * score_to_error(result.get_primary_metric(),
                                           model.points[model.trend->start_size_index].validation_score))
    return fmt::format("Would more data help? Not clearly: {}, which may be chance.", change);
  const bool needs_advice =
      model.diagnosis == CurveDiagnosis::variance || model.diagnosis == CurveDiagnosis::both;
  return fmt::format("Would more data help? No, the curve has flattened: {}, which is {}.{}", change,
                     model.trend->gain.is_worse() ? "too little to matter" : "no clear gain",
                     needs_advice ? " The goal may need better features." : "");
}

std::string describe_score_forecast(const ModelCurve& model) {
  if (!model.benefits_from_more_data()) return "";
  if (model.forecasts.empty())
    return "By how much cannot be said: the curve's early points do not predict its last.";
  std::vector<std::string> parts;
  for (const auto& [size_multiplier, score, range] : model.forecasts) {
    const ScoreFormat format(range.high - range.low, std::abs(score));
    parts.push_back(fmt::format("{} ({}) with {} the rows", format(score), format(range),
                                size_multiplier == 2 ? "twice" : "four times"));
  }
  return fmt::format("If the curve keeps its shape, expect about {}.", format_list(parts));
}

}  // namespace

std::string format_curve_name(const StudyResult& result, const ModelCurve& model) {
  const ModelResult& model_result = result.selection.models[model.model_index];
  if (model_result.candidates.size() > 1) return format_model_name(model_result.get_learner_info());
  return format_candidate_name(model_result.get_learner_info(), model.points.back().params,
                               model_result.axes);
}

std::vector<std::string> describe_learning_curve(const StudyResult& result) {
  const ModelCurve& selected_curve = result.curve->models[result.curve->selected_index];
  std::vector<std::string> sentences = {describe_curve_diagnosis(result, selected_curve),
                                        describe_final_scores(result, selected_curve),
                                        describe_memorization(selected_curve),
                                        describe_next_step(selected_curve),
                                        describe_curve_trend(result, selected_curve),
                                        describe_score_forecast(selected_curve)};
  for (const ModelCurve& model : result.curve->models) {
    if (&model == &selected_curve) continue;
    std::string sentence = describe_curve_diagnosis(result, model);
    if (model.trend)
      sentence +=
          model.benefits_from_more_data() ? " More data would help it." : " More data shows no clear gain.";
    if (model.can_interpolate) sentence += " " + describe_memorization(model);
    sentences.push_back(std::move(sentence));
  }
  return sentences;
}

std::vector<std::string> describe_curve_failures(const StudyResult& result) {
  std::vector<std::string> sentences;
  for (const ModelCurve& model : result.curve->models) {
    std::vector<std::string> sizes;
    std::string cause;
    for (std::size_t size = 0; size < model.points.size(); ++size) {
      if (model.points[size].failure.empty()) continue;
      sizes.push_back(format_with_commas(result.curve->row_counts[size]));
      cause = model.points[size].failure;
    }
    if (sizes.empty()) continue;
    sentences.push_back(fmt::format("{} has no score at {} rows: {}.", format_curve_name(result, model),
                                    format_list(sizes), cause));
  }
  return sentences;
}

}  // namespace foldwise
