#include "api/selection/search_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "api/extension_hooks.h"
#include "api/selection/presets.h"
#include "api/selection/run_lags.h"
#include "core/string_format.h"
#include "learners/meta/ensemble.h"
#include "learners/meta/subset/column_subset.h"
#include "learners/meta/subset/subset_learner.h"
#include "learners/meta/variants.h"
#include "learners/registry.h"
#include "model_selection/search.h"

namespace foldwise {
namespace {

bool supports_dataset(const LearnerInfo& learner_info, const Dataset& data) {
  return learner_info.supports_task(data.schema.task) &&
         (!learner_info.needs_time || !data.inputs.times.empty());
}

double compute_skewness(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double second_moment = 0;
  double third_moment = 0;
  for (const double value : values) {
    second_moment += (value - mean) * (value - mean) / count;
    third_moment += (value - mean) * (value - mean) * (value - mean) / count;
  }
  return third_moment / std::pow(second_moment, 1.5);
}

// The variant that takes this target's log: the one that was requested; or, in a default run on a skewed
// target, the one to try beside the plain model; or none.
std::string_view choose_log_variant(const Options& options, const Dataset& data) {
  const bool is_requested = options.task.transform == TargetTransform::log;
  const double min_target = std::ranges::min(data.target);
  if (is_requested && (data.is_classification() || min_target < 0)) {
    throw InputError(
        fmt::format("--target-transform log needs a target of numbers that are never negative, but {} {}.",
                    quote_text(data.schema.target),
                    data.is_classification() ? "holds classes" : "reaches " + format_shortest(min_target)));
  }
  constexpr double min_skewness = 0.6;
  const bool should_try_log = options.task.transform == TargetTransform::automatic &&
                              options.models.empty() && !data.is_classification() && min_target >= 0 &&
                              compute_skewness(data.target) > min_skewness;
  if (!is_requested && !should_try_log) return {};
  return min_target > 0 ? log_variant : log1p_variant;
}

// Costs and thresholds need probabilities, and a default run or an ensemble always provides them for classes.
std::shared_ptr<const Learner> calibrate_if_needed(const std::shared_ptr<const Learner>& learner,
                                                   const Options& options, const Dataset& data) {
  const bool needs_probabilities =
      options.task.costs || options.task.threshold ||
      ((options.models.empty() || options.ensemble.value_or(false)) && data.is_classification());
  return needs_probabilities && !learner->get_info().has_probabilities
             ? wrap_learner(learner, calibrated_variant)
             : learner;
}

// Wraps `learner` in the variants that `options` require, in `lags` unless that is null, and in
// `log_variant_name`.
std::shared_ptr<const Learner> apply_variants(std::shared_ptr<const Learner> learner, const Options& options,
                                              const Dataset& data, const std::shared_ptr<SharedLags>& lags,
                                              std::string_view log_variant_name) {
  const bool is_baseline = learner->get_info().is_baseline;
  // An external estimator reads the user's own rows.
  const bool has_lags = lags && !is_baseline && !learner->get_info().is_external;
  // The hook may run sweeps elsewhere, on the values of a dataset alone. Feature selection needs its column
  // names too, and lags its series, so those two wrappers stay outside the hook.
  const bool has_hook = options.hooks != nullptr && options.hooks->wrap_learner &&
                        !has_variant(learner->get_info(), subset_variant);
  if (options.task.transform != TargetTransform::log) learner = calibrate_if_needed(learner, options, data);
  if (has_lags) learner = make_lag_learner(has_hook ? options.hooks->wrap_learner(learner) : learner, lags);
  if (!is_baseline) learner = wrap_learner(learner, log_variant_name);
  return has_hook && !has_lags ? options.hooks->wrap_learner(learner) : learner;
}

// Throws InputError if the learner rejects a candidate.
ModelSearchSpec make_search_spec(ModelSpec spec, const EvaluationContext& evaluation,
                                 const SearchOptions& search = {}) {
  const bool is_default = spec.grid.empty();
  if (is_default) spec.grid = spec.learner->make_default_grid(evaluation.data, evaluation.context);
  const std::vector<Params> candidates =
      list_search_candidates(spec.learner->get_info(), spec.grid, search, evaluation.context.seed);
  for (const Params& params : candidates) spec.learner->validate_params(evaluation.data, params);
  const CostEstimate cost = spec.learner->estimate_cost(evaluation.data, evaluation.plan, candidates);
  return {spec.learner, {.grid = spec.grid, .is_default = is_default}, cost.seconds};
}

void require_supported_dataset(const ModelSpec& spec, const Dataset& data) {
  const LearnerInfo& learner_info = spec.learner->get_info();
  if (!learner_info.supports_task(data.schema.task)) {
    std::vector<std::string> others;
    for (const auto& other : get_built_in_learners()) {
      if (supports_dataset(other->get_info(), data) && !other->get_info().is_baseline)
        others.push_back(other->get_info().name);
    }
    throw InputError(fmt::format(
        "{} predicts {}, but {} holds {}. Use {}; or say --task.", learner_info.name,
        data.is_classification() ? "numbers" : "classes", quote_text(data.schema.target),
        data.is_classification() ? "classes" : "numbers", format_list(others, "or", others.size())));
  }
  if (!supports_dataset(learner_info, data))
    throw InputError(fmt::format("{} needs a plan by time. Name the column with --time.", learner_info.name));
}

// With --search, the learner's default grid takes the place of its portfolio.
void add_default_model(const std::shared_ptr<const Learner>& learner, const PresetBudget& budget,
                       const SearchOptions& search, const EvaluationContext& evaluation,
                       SearchPlan& search_plan) {
  const LearnerInfo& info = learner->get_info();
  const bool is_log = has_variant(info, log_variant) || has_variant(info, log1p_variant);
  const std::string name = is_log ? info.name + " on the log target" : info.name;
  try {
    std::optional<ModelSearchSpec> spec = budget.make_search_spec(learner);
    if (spec && spec->space.portfolio.empty()) return;
    if (spec && search.method != SearchMethod::grid) {
      const auto grid =
          budget.fit_to_budget(*learner, learner->make_default_grid(evaluation.data, evaluation.context));
      spec = grid ? std::optional(make_search_spec({learner, *grid}, evaluation, search)) : std::nullopt;
      if (spec) spec->space.is_default = true;
    }
    if (spec) {
      search_plan.model_specs.push_back(std::move(*spec));
    } else if (!std::ranges::contains(search_plan.skipped_models, info.name, &SkippedModel::name)) {
      search_plan.skipped_models.push_back(
          {name, fmt::format("it is too slow for this preset on a table of this size; --model {} runs it",
                             info.name)});
    }
  } catch (const InputError& error) {
    search_plan.skipped_models.push_back({name, error.what()});
  }
}

// Lags can make a model worse, so the best linear and nonlinear families also run without them.
bool should_also_run_without_lags(const LearnerInfo& info) {
  constexpr int min_boosting_rank = 4;
  return info.is_least_squares || (info.is_staged && info.memorization_rank >= min_boosting_rank);
}

void add_feature_count_note(const ModelSpec& spec, const Schema& schema, std::vector<std::string>& notes) {
  const std::size_t column_count = list_feature_columns(schema).size();
  const auto axis = std::ranges::find(spec.grid, feature_count_name, &GridAxis::name);
  const auto exceeds_limit = [&](const ParameterValue& value) {
    return std::holds_alternative<double>(value) && std::get<double>(value) > column_count;
  };
  if (!has_variant(spec.learner->get_info(), subset_variant) ||
      std::ranges::none_of(axis->values, exceeds_limit))
    return;
  const std::string note =
      fmt::format("The table has {} to choose from, so a larger n_features keeps them all.",
                  format_count(column_count, "column"));
  if (!std::ranges::contains(notes, note)) notes.push_back(note);
}

}  // namespace

bool is_ensemble_spec(const ModelSpec& spec) {
  return spec.learner->get_info().name == ensemble_name && !spec.learner->get_info().is_external;
}

SearchPlan make_search_plan(const Options& options, const EvaluationContext& evaluation, bool has_dates) {
  const PresetBudget budget(options.preset.value_or(Preset::balanced), evaluation);
  SearchPlan search_plan{.scheduler_options = budget.get_scheduler_options()};
  search_plan.scheduler_options.search = options.search;
  search_plan.scheduler_options.builds_ensemble = options.ensemble.value_or(false);
  const std::string_view log_variant_name = choose_log_variant(options, evaluation.data);
  const std::string_view requested_log =
      options.task.transform == TargetTransform::log ? log_variant_name : "";
  const RunLags lags(options, evaluation, has_dates);
  for (const ModelSpec& spec : options.models) {
    require_supported_dataset(spec, evaluation.data);
    search_plan.model_specs.push_back(make_search_spec(
        {apply_variants(spec.learner, options, evaluation.data, lags.get_lags(spec.grid), requested_log),
         spec.grid},
        evaluation, options.search));
    if (!lags.get_lags()) add_feature_count_note(spec, evaluation.data.schema, search_plan.notes);
  }
  for (const auto& learner : get_built_in_learners()) {
    const LearnerInfo& info = learner->get_info();
    if (!supports_dataset(info, evaluation.data)) continue;
    const auto add_variants = [&](const std::shared_ptr<SharedLags>& shared_lags) {
      add_default_model(apply_variants(learner, options, evaluation.data, shared_lags, requested_log), budget,
                        options.search, evaluation, search_plan);
      if (log_variant_name != requested_log && !info.is_baseline)
        add_default_model(apply_variants(learner, options, evaluation.data, shared_lags, log_variant_name),
                          budget, options.search, evaluation, search_plan);
    };
    if (options.models.empty()) {
      if (lags.get_lags() && should_also_run_without_lags(info)) add_variants(nullptr);
      add_variants(lags.get_lags());
    } else if (info.is_baseline && !std::ranges::contains(options.models, learner, &ModelSpec::learner)) {
      search_plan.references.push_back(make_search_spec({learner, {}}, evaluation));
    }
  }
  const auto has_lags = [](const ModelSearchSpec& spec) {
    return has_variant(spec.learner->get_info(), lags_variant);
  };
  if (std::ranges::any_of(search_plan.model_specs, has_lags) ||
      (!lags.get_lags() && !lags.get_note().empty()))
    search_plan.notes.push_back(lags.get_note());
  return search_plan;
}

}  // namespace foldwise
