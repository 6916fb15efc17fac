#include "report/json.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/curve.h"
#include "api/explanation/effects.h"
#include "api/explanation/error_summary.h"
#include "api/explanation/segment_scores.h"
#include "api/selection/feature_selection.h"
#include "api/selection/text_terms.h"
#include "api/selection/threshold_selection.h"
#include "core/string_format.h"
#include "foldwise/version.h"
#include "report/summary_sentences.h"

namespace foldwise {
namespace {

// Serializes NaN and infinity as null.
using Json = nlohmann::ordered_json;

Json interval_to_json(const std::optional<Interval>& interval) {
  return interval ? Json::array({interval->low, interval->high}) : Json();
}

Json to_json_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json params_to_json(const ModelSearchResult& model, const Params& params) {
  Json json = Json::object();
  for (const Parameter& parameter : model.get_learner_info().parameters) {
    if (!std::ranges::contains(model.axes, parameter.name)) continue;
    const ParameterValue& value = params.at(parameter.name);
    if (const double* number = std::get_if<double>(&value)) {
      json[parameter.name] =
          parameter.number_kind == NumberKind::integer ? Json(std::llround(*number)) : Json(*number);
    } else {
      json[parameter.name] = std::get<std::string>(value);
    }
  }
  return json;
}

void add_scores(Json& json, const StudyResult& result, const Candidate& candidate, std::size_t metric) {
  const bool by_split = !result.problem->plan.is_leave_one_out();
  json["score"] = candidate.held_out[metric].mean;
  if (by_split) json["split_scores"] = candidate.held_out[metric].by_split;
  if (candidate.training.empty()) return;
  json["train_score"] = candidate.training[metric].mean;
  if (by_split) json["train_split_scores"] = candidate.training[metric].by_split;
}

Json candidate_to_json(const StudyResult& result, const ModelResult& model, const Candidate& candidate) {
  Json json = {{"params", params_to_json(model, candidate.params)}};
  add_scores(json, result, candidate, 0);
  const std::vector<const Metric*>& metrics = result.problem->scoring.metrics;
  for (std::size_t metric = 0; metrics.size() > 1 && metric < metrics.size(); ++metric) {
    add_scores(json["metrics"][std::string(metrics[metric]->name)], result, candidate, metric);
  }
  if (!candidate.failure.empty()) json["error"] = candidate.failure;
  if (candidate.is_eliminated) json["dropped_after"] = candidate.completed_split_count;
  return json;
}

Json model_result_to_json(const StudyResult& result, const ModelResult& model) {
  const std::optional<ScoreDifference>& difference = model.difference_from_selected;
  Json json = {{"name", model.get_learner_info().name},
               {"best", model.best_index ? Json(*model.best_index) : Json()},
               {"shortcut", to_json_or_null(model.algorithm)},
               {"tied_with_winner", model.best_index && (!difference || difference->is_as_good())}};
  if (!model.get_learner_info().variant.empty()) json["variant"] = model.get_learner_info().variant;
  if (difference) {
    json["behind_winner"] = {{"by", difference->score_gap},
                             {"interval", interval_to_json(difference->interval)},
                             {"outcome", to_string(difference->outcome)}};
  }
  if (!model.failure.empty()) json["error"] = model.failure;
  if (!model.notes.empty()) json["notes"] = model.notes;
  Json& candidates = json["candidates"] = Json::array();
  for (const Candidate& candidate : model.candidates)
    candidates.push_back(candidate_to_json(result, model, candidate));
  return json;
}

Json candidate_summary_to_json(const ModelSelectionResult& selection, CandidateId candidate_id) {
  const ModelResult& model = selection.models[candidate_id.model_index];
  Json json = {{"model", model.get_learner_info().name},
               {"params", params_to_json(model, selection.get_candidate(candidate_id).params)},
               {"score", selection.get_candidate(candidate_id).get_score()}};
  if (!model.get_learner_info().variant.empty()) json["variant"] = model.get_learner_info().variant;
  return json;
}

Json ensemble_members_to_json(const ModelSelectionResult& selection) {
  Json members = Json::array();
  for (const auto& [id, weight] : selection.ensemble_members) {
    members.push_back(candidate_summary_to_json(selection, id));
    members.back()["weight"] = weight;
  }
  return members;
}

void add_description(Json& json, const ModelDescription& description) {
  if (!description.summary.empty()) json["summary"] = description.summary;
  if (!description.rules.empty()) json["rules"] = description.rules;
  for (const auto& [term, values] : description.coefficients) {
    json["coefficients"].push_back(
        {{"term", term}, {"value", values.size() == 1 ? Json(values[0]) : Json(values)}});
  }
}

Json threshold_goal_to_json(const ThresholdSelection& selection) {
  const auto rate_to_json = [](const Estimate& rate) {
    return Json{{"estimate", rate.value}, {"interval", interval_to_json(rate.interval)}};
  };
  constexpr std::array names = {"recall", "precision", "f1"};
  return {{"metric", names.at(std::to_underlying(selection.goal.kind))},
          {"value", selection.goal.kind == ThresholdGoal::Kind::f1 ? missing : selection.goal.value},
          {"recall", rate_to_json(selection.recall)},
          {"precision", rate_to_json(selection.precision)},
          {"f1", rate_to_json(selection.f1)},
          {"calibrated", selection.is_calibrated}};
}

Json effect_to_json(const FeatureEffect& effect) {
  Json predictions = Json::array();
  for (std::size_t value = 0; value < effect.predictions.get_row_count(); ++value) {
    const std::span<const double> outputs = effect.predictions.get_row(value);
    predictions.push_back(outputs.size() == 1 ? Json(outputs[0])
                                              : Json(std::vector(std::from_range, outputs)));
  }
  return {{"column", effect.column},
          {"values", effect.levels.empty() ? Json(effect.numbers) : Json(effect.levels)},
          {"predictions", predictions}};
}

void add_segment_figures(Json& json, const SegmentScore& segment, const Schema& schema) {
  json["rows"] = segment.row_count;
  json["score"] = segment.score;
  json["interval"] = interval_to_json(segment.interval);
  if (schema.task == Task::regression) {
    json["mean"] = segment.target_mean;
    json["bias"] = segment.bias;
  }
  if (schema.classes.size() != 2) return;
  json["recall"] = segment.recall;
  json["precision"] = segment.precision;
}

void add_segments(Json& json, const SegmentScores& scores, const Schema& schema) {
  for (const SegmentedColumn& column : scores.columns) {
    for (const SegmentScore& segment : column.segments) {
      Json entry = {{"column", column.column}, {"value", segment.value}};
      add_segment_figures(entry, segment, schema);
      entry["weak"] = segment.is_weak;
      json["segments"].push_back(std::move(entry));
    }
  }
  for (const SegmentScore& segment : scores.steps_ahead) {
    // The value is "7", or "1 to 24".
    const std::vector<std::string> words = split_string(segment.value, ' ');
    Json entry = {{"first", std::stoul(words.front())}, {"last", std::stoul(words.back())}};
    add_segment_figures(entry, segment, schema);
    json["steps_ahead"].push_back(std::move(entry));
  }
}

Json selected_model_to_json(const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  Json json = candidate_summary_to_json(selection, *selection.selected_id);
  json["optimism"] = selection.estimate.optimism;
  json["estimate"] = selection.estimate.value;
  json["interval"] = interval_to_json(selection.estimate.interval);
  json["recommended"] = is_recommended(result);
  if (selection.is_ensemble_selected()) json["members"] = ensemble_members_to_json(selection);
  if (const auto& decisions = result.decision_metrics) {
    json["threshold"] = decisions->threshold.value_or(missing);
    json["recall"] = decisions->sensitivity;
    json["precision"] = decisions->precision;
    json["sensitivity"] = decisions->sensitivity;
    json["specificity"] = decisions->specificity;
  }
  if (result.threshold) json["threshold_goal"] = threshold_goal_to_json(*result.threshold);
  if (const auto& errors = result.error_summary; errors && result.get_schema().task == Task::regression)
    json["absolute_error"] = {{"median", errors->median_error},
                              {"percentile_90", errors->error_90th_percentile}};
  for (const auto& [column, loss] : result.importance)
    json["importance"].push_back({{"column", column}, {"loss", loss}});
  if (result.feature_selection) {
    for (const auto& [column, frequency] : result.feature_selection->columns)
      json["selected_features"].push_back({{"column", column}, {"frequency", frequency}});
  }
  if (result.effects) {
    Json& effects = json["effects"] = Json::array();
    for (const FeatureEffect& effect : result.effects->columns) effects.push_back(effect_to_json(effect));
  }
  if (result.fitted_model) add_description(json, result.fitted_model->model->describe(result.get_schema()));
  return json;
}

void add_model_selection(Json& json, const StudyResult& result) {
  const ModelSelectionResult& selection = result.selection;
  for (const ModelResult& model : selection.models)
    json["models"].push_back(model_result_to_json(result, model));
  for (const ModelResult& model : selection.references)
    json["baselines"].push_back(model_result_to_json(result, model));
  for (const auto& [name, reason] : result.skipped_models)
    json["left_out"].push_back({{"name", name}, {"reason", reason}});
  if (!selection.selected_id) return;
  json["winner"] = selected_model_to_json(result);
  if (!selection.ensemble_members.empty())
    json["models"].back()["members"] = ensemble_members_to_json(selection);
  if (result.problem->options.ensemble.value_or(false)) {
    json["best_single"] = candidate_summary_to_json(selection, selection.best_single_id);
    json["best_single"]["behind_winner"] = result.get_primary_metric().compute_gain(
        selection.get_selected_candidate().get_score(),
        selection.get_candidate(selection.best_single_id).get_score());
  }
  json["one_se"] = candidate_summary_to_json(selection, selection.one_se_id);
  json["one_se"]["standard_error"] = selection.standard_error;
  if (const auto& nested = result.nested) {
    json["nested"] = {{"score", nested->score.mean},
                      {"interval", interval_to_json(nested->estimate.interval)}};
    if (!result.problem->plan.is_leave_one_out() || nested->score.by_split.size() > 1)
      json["nested"]["split_scores"] = nested->score.by_split;
  }
}

Json curve_trend_to_json(const LearningCurves& curve, const ModelCurve& model) {
  if (!model.trend) return {};
  Json json = {{"helps", model.benefits_from_more_data()},
               {"from_rows", curve.row_counts[model.trend->start_size_index]},
               {"gain", model.trend->gain.score_gap},
               {"interval", interval_to_json(model.trend->gain.interval)},
               {"forecasts", Json::array()}};
  for (const auto& [size_multiplier, score, range] : model.forecasts) {
    json["forecasts"].push_back({{"rows", std::llround(size_multiplier * curve.row_counts.back())},
                                 {"score", score},
                                 {"range", interval_to_json(range)}});
  }
  return json;
}

Json model_curve_to_json(const StudyResult& result, const ModelCurve& model) {
  const ModelResult& model_result = result.selection.models[model.model_index];
  Json json = {{"model", model_result.get_learner_info().name}};
  if (!model_result.get_learner_info().variant.empty())
    json["variant"] = model_result.get_learner_info().variant;
  for (const CurvePoint& point : model.points) {
    json["train"].push_back(point.training_score);
    json["validation"].push_back(point.validation_score);
    json["train_spread"].push_back(point.training_deviation);
    json["validation_spread"].push_back(point.validation_deviation);
    json["standard_error"].push_back(point.standard_error);
    json["params"].push_back(point.failure.empty() ? params_to_json(model_result, point.params) : Json());
  }
  json["verdict"] = get_name(model.diagnosis);
  json["memorises"] = model.can_interpolate;
  json["more_data"] = curve_trend_to_json(*result.curve, model);
  return json;
}

Json learning_curve_to_json(const StudyResult& result) {
  const LearningCurves& curve = *result.curve;
  Json json = {{"rows", curve.row_counts},
               {"shares", curve.fractions},
               {"goal", curve.goal},
               {"goal_model", to_json_or_null(curve.goal_model)}};
  json.update(model_curve_to_json(result, curve.models[curve.selected_index]));
  for (const ModelCurve& model : curve.models) json["models"].push_back(model_curve_to_json(result, model));
  return json;
}

Json make_json_header(const StudyResult& result) {
  const Schema& schema = result.get_schema();
  Json json = {{"schema", json_schema},
               {"version", version()},
               {"command", get_name(result.command)},
               {"task", schema.task == Task::regression ? "regression" : "classification"},
               {"target", schema.target},
               {"metric", result.get_primary_metric().name},
               {"rows", result.get_row_count()},
               {"seed", result.problem->options.seed}};
  if (!schema.classes.empty()) json["classes"] = schema.classes;
  if (schema.classes.size() == 2) json["positive"] = schema.classes[schema.positive_class];
  Json& features = json["features"] = Json::array();
  for (const NumericFeature& number : schema.numeric_features) features.push_back(number.name);
  for (const CategoricalFeature& category : schema.categorical_features) features.push_back(category.name);
  for (const SparseFeature& sparse : schema.sparse_features) features.push_back(sparse.name);
  return json;
}

void add_cv_estimate(Json& test, const Estimate& cv_estimate, double score) {
  test["promised"] = {{"estimate", cv_estimate.value}, {"interval", interval_to_json(cv_estimate.interval)}};
  test["within_promise"] = cv_estimate.interval ? Json(cv_estimate.interval->contains(score)) : Json();
}

Json split_plan_to_json(const PlanSummary& plan) {
  Json json = {{"kind", to_string(plan.kind)},
               {"splits", plan.split_count},
               {"column", to_json_or_null(plan.column)},
               {"reason", plan.reason},
               {"description", plan.description}};
  if (!plan.horizon.empty()) json["horizon"] = plan.horizon;
  if (plan.is_automatic) json["automatic"] = true;
  if (plan.shuffled_score) json["shuffled_score"] = *plan.shuffled_score;
  return json;
}

}  // namespace

std::string to_json(const StudyResult& result) {
  Json json = make_json_header(result);
  json["plan"] = split_plan_to_json(result.plan);
  add_model_selection(json, result);
  if (const auto& test = result.test) {
    json["test"] = {
        {"rows", test->row_count}, {"score", test->score}, {"interval", interval_to_json(test->interval)}};
    if (result.command == Command::test)
      add_cv_estimate(json["test"], result.fitted_model->cv_estimate, test->score);
  }
  if (result.segments) add_segments(json, *result.segments, result.get_schema());
  if (result.curve) json["curve"] = learning_curve_to_json(result);
  Json& findings = json["findings"] = Json::array();
  for (const Finding& finding : result.diagnostics.findings) {
    findings.push_back({{"kind", finding.kind},
                        {"column", to_json_or_null(finding.column)},
                        {"message", finding.message},
                        {"serious", finding.serious}});
    for (const auto& [name, value] : finding.figures) findings.back()[name] = value;
  }
  json["notes"] = result.diagnostics.notes;
  if (result.text_terms) {
    for (const auto& [column, outcome, terms, weights, vocabulary_size] : result.text_terms->rankings) {
      json["text_terms"].push_back({{"column", column},
                                    {"outcome", outcome},
                                    {"terms", terms},
                                    {"weights", weights},
                                    {"vocabulary_size", vocabulary_size}});
    }
  }
  if (result.selection.interrupted) json["interrupted"] = true;
  json["seconds"] = {{"read", result.seconds.read}, {"validate", result.seconds.validate}};
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace foldwise
