#include "api/refit.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "api/runner.h"
#include "api/selection/threshold_selection.h"
#include "core/interruption.h"
#include "core/string_format.h"
#include "learners/meta/ensemble.h"
#include "learners/meta/variants.h"
#include "learners/registry.h"

namespace foldwise {
namespace {

// The search plan applies the wrappers, because they depend on the rows: log or log1p, and which lags.
EnsembleMember resolve_member(const FixedMember& member, const CrossValidationProblem& problem) {
  const LearnerInfo requested{.variant = member.variant};
  Options options = problem.options;
  options.models = {member.spec};
  const bool has_log = has_variant(requested, log_variant) || has_variant(requested, log1p_variant);
  options.task.transform = has_log ? TargetTransform::log : TargetTransform::none;
  options.columns.lags = options.columns.lags && has_variant(requested, lags_variant);
  if (options.columns.lags && !problem.dataset.has_time()) {
    throw InputError(
        fmt::format("{} has lag features, which need each row's time. Name the column with --time, or use "
                    "--lags \"none\".",
                    member.spec.learner->get_info().name));
  }
  const SearchPlan search_plan =
      make_search_plan(options, problem.get_evaluation_context(), problem.dataset.has_dates);
  const std::shared_ptr<const Learner>& learner = search_plan.model_specs.front().learner;
  return {learner, expand_candidates({learner, member.spec.grid}).front(), member.weight};
}

// The only member, or else the ensemble of all.
EnsembleMember combine_members(std::span<const FixedMember> members, const CrossValidationProblem& problem) {
  std::vector<EnsembleMember> resolved;
  double total_weight = 0;
  for (const FixedMember& member : members) {
    if (!std::isfinite(member.weight) || member.weight <= 0)
      throw InputError(fmt::format("a member's weight must be a positive number, not {}.", member.weight));
    resolved.push_back(resolve_member(member, problem));
    total_weight += member.weight;
  }
  if (resolved.size() == 1) return resolved.front();
  for (EnsembleMember& member : resolved) member.weight /= total_weight;
  return {make_ensemble_learner(std::move(resolved))};
}

FittedModel fit_once(const EnsembleMember& candidate, const CrossValidationProblem& problem) {
  const Dataset& data = problem.dataset.data;
  const LearnerInfo& info = candidate.learner->get_info();
  const std::vector<Row> rows = get_refit_rows(problem);
  try {
    return {.schema = data.schema,
            .learner = candidate.learner,
            .params = candidate.params,
            .model = candidate.learner->fit(data, rows, candidate.params, problem.get_context()),
            .configured_metric = make_learner_scoring(info, problem.scoring).get_primary_metric()};
  } catch (const FitError& error) {
    throw InputError(fmt::format("{} cannot be fitted on {}: {}.", info.name,
                                 format_count(rows.size(), "row"), error.what()));
  }
}

void cross_validate_and_fit(const EnsembleMember& candidate, StudyResult& result) {
  ParameterGrid grid;
  for (const auto& [name, value] : candidate.params.get_entries()) grid.push_back({name, {value}});
  EvaluationContext evaluation = result.problem->get_evaluation_context();
  evaluation.keeps_predictions = true;
  run_model_selection({.model_specs = {{candidate.learner, {.grid = grid}}}}, evaluation, result);
  if (result.selection.interrupted) throw Interrupted();
  select_threshold(result);
  add_optional_outputs({.fitted_model = true, .out_of_fold = true}, result);
}

}  // namespace

StudyResult refit_members(const Table& table, Options options, std::span<const FixedMember> members,
                          bool computes_intervals, const RunControl& control) {
  const bool needs_held_out_predictions = computes_intervals || options.task.threshold_goal.has_value();
  resolve_threshold_goal(options.task);
  // It decides the number of folds alone.
  options.preset = Preset::balanced;
  return run_study(Command::compare, table, options, [&](StudyResult& result) {
    move_into_result(prepare_study(table, options, control), result);
    const EnsembleMember candidate = combine_members(members, *result.problem);
    run_interruptibly(control.progress, [&] {
      if (needs_held_out_predictions) {
        cross_validate_and_fit(candidate, result);
      } else {
        result.fitted_model = fit_once(candidate, *result.problem);
      }
    });
  });
}

}  // namespace foldwise
