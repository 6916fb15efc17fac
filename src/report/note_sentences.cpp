#include "report/note_sentences.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "report/curve_sentences.h"
#include "report/result_format.h"
#include "report/summary_sentences.h"

namespace foldwise {
namespace {

std::string describe_task(const StudyResult& result) {
  const Schema& schema = result.get_schema();
  const std::string target = quote_text(schema.target);
  if (schema.task == Task::regression) return fmt::format("Regression on {}.", target);
  if (schema.classes.size() > 2)
    return fmt::format("Classification of {} into {} classes.", target, schema.classes.size());
  return fmt::format("Classification of {}; the positive class is {}.", target,
                     quote_text(schema.classes[schema.positive_class]));
}

std::string describe_workload(const StudyResult& result) {
  const std::string rows = format_count(result.get_row_count(), "row");
  const std::string size =
      fmt::format("{}, {}", rows, format_count(result.get_schema().get_total_feature_count(), "feature"));
  if (result.command == Command::test) return size + ".";
  if (result.command == Command::check)
    return fmt::format("{}. compare would use {}.", size, result.plan.description);
  if (result.command == Command::score)
    return fmt::format("{}, {}. {}", rows, result.plan.description, result.plan.reason);
  std::size_t fit_count = result.curve ? result.curve->fit_count : 0;
  for (const ModelResult& model : result.selection.models) {
    for (const Candidate& candidate : model.candidates) fit_count += candidate.completed_split_count;
  }
  return fmt::format("{}, {}, {} in {}.", size, result.plan.description, format_count(fit_count, "fit"),
                     format_elapsed_time(result.seconds.validate));
}

std::string describe_model_failures(const ModelResult& model) {
  const std::string name = format_model_name(model.get_learner_info());
  if (!model.failure.empty()) return fmt::format("{} was not scored: {}.", name, model.failure);
  const auto has_failed = [](const Candidate& candidate) { return !candidate.failure.empty(); };
  const auto first = std::ranges::find_if(model.candidates, has_failed);
  if (first == model.candidates.end()) return "";
  const std::size_t other_failure_count = std::ranges::count_if(model.candidates, has_failed) - 1;
  return fmt::format("{} failed: {}.{}",
                     format_candidate_name(model.get_learner_info(), first->params, model.axes),
                     first->failure,
                     other_failure_count > 0
                         ? fmt::format(" So did {}.", format_count(other_failure_count, "other candidate"))
                         : "");
}

std::string describe_undefined_splits(const StudyResult& result) {
  const std::vector<double>& scores = result.selection.get_selected_candidate().held_out.front().by_split;
  const std::size_t undefined_count =
      std::ranges::count_if(scores, [](double score) { return std::isnan(score); });
  if (undefined_count == 0) return "";
  return fmt::format("{} is not defined on the held-out rows of {}, so scores are means over the other {}.",
                     result.get_primary_metric().name, format_count(undefined_count, "split"),
                     scores.size() - undefined_count);
}

std::vector<std::string> remove_empty_strings(std::vector<std::string> sentences) {
  std::erase(sentences, "");
  return sentences;
}

}  // namespace

std::vector<std::string> describe_method(const StudyResult& result) {
  std::vector<std::string> sentences = {describe_workload(result), describe_task(result),
                                        describe_remaining_hyperparameters(result)};
  for (const std::string& line : split_string(result.reading, '\n')) sentences.push_back(line);
  return remove_empty_strings(sentences);
}

std::vector<std::string> describe_diagnostics(const StudyResult& result) {
  std::vector<std::string> sentences;
  for (const Finding& finding : result.diagnostics.findings) {
    if (!is_summary_finding(result, finding)) sentences.push_back(finding.message);
  }
  sentences.insert(sentences.end(), result.diagnostics.notes.begin(), result.diagnostics.notes.end());
  for (const ModelResult& model : result.selection.models) {
    sentences.push_back(describe_model_failures(model));
    const std::string prefix =
        result.selection.models.size() > 1 ? format_model_name(model.get_learner_info()) + ": " : "";
    for (const std::string& note : model.notes) sentences.push_back(prefix + note);
  }
  if (result.curve) std::ranges::move(describe_curve_failures(result), std::back_inserter(sentences));
  if (result.selection.selected_id) sentences.push_back(describe_undefined_splits(result));
  for (const auto& [name, reason] : result.skipped_models) {
    sentences.push_back(fmt::format("Left out {}: {}{}", name, reason, reason.ends_with('.') ? "" : "."));
  }
  return remove_empty_strings(sentences);
}

}  // namespace foldwise
