#include "api/selection/presets.h"

#include <algorithm>
#include <array>

#include "data/sparse_block.h"

namespace foldwise {
namespace {

struct PresetSettings {
  // The budget, as a multiple of estimate_reference_seconds.
  double budget_factor;
  // See SchedulerOptions::min_stage_gain.
  double min_stage_gain;
};

// In the order of Preset.
constexpr std::array<PresetSettings, 3> preset_settings = {{{0.08, 0.01}, {0.5, 0.002}, {4, 0.0003}}};

// Fractions of the budget: for a whole grid on all splits, of which the first round runs a fifth; for the one
// candidate that remains of the smallest grid; and below which a race would save nothing.
constexpr double max_grid_fraction = 0.3;
constexpr double max_candidate_fraction = 0.2;
constexpr double min_raced_fraction = 0.03;
// A staged learner sizes its own portfolio, and seldom reaches its last stage. This only excludes plans with
// so many splits that no such learner is affordable.
constexpr double max_staged_seconds = 400;

// About the time of one well-tuned gradient boosting fit. Categorical features need target statistics.
double estimate_reference_seconds(const Dataset& data) {
  const Schema& schema = data.schema;
  const double width = schema.numeric_features.size() + 6.0 * schema.categorical_features.size();
  return std::min(1 + 3e-5 * (data.get_row_count() * width + count_sparse_values(data.inputs)), 60.0);
}

// Keeps every second value of the longest axis. Returns false if no axis has two.
bool thin_grid(ParameterGrid& grid) {
  const auto longest =
      std::ranges::max_element(grid, {}, [](const GridAxis& axis) { return axis.values.size(); });
  if (longest == grid.end() || longest->values.size() < 2) return false;
  std::vector<ParameterValue> kept;
  for (std::size_t i = longest->values.size() % 2; i < longest->values.size(); i += 2)
    kept.push_back(longest->values[i]);
  longest->values = std::move(kept);
  return true;
}

}  // namespace

PresetBudget::PresetBudget(Preset preset, const EvaluationContext& evaluation)
    : preset_(preset), evaluation_(evaluation) {
  // More splits than 5 make a run longer, and do not change its models.
  const double split_factor = std::clamp(evaluation.plan.get_split_count() / 5.0, 1.0, 40.0);
  seconds_ = preset_settings[static_cast<std::size_t>(preset)].budget_factor * split_factor *
             estimate_reference_seconds(evaluation.data);
}

SchedulerOptions PresetBudget::get_scheduler_options() const {
  return {.min_raced_seconds = min_raced_fraction * seconds_,
          .min_stage_gain = preset_settings[static_cast<std::size_t>(preset_)].min_stage_gain};
}

double PresetBudget::estimate_seconds(const Learner& learner, const ParameterGrid& grid) const {
  return learner
      .estimate_cost(evaluation_.data, evaluation_.plan, expand_grid(learner.get_info().parameters, grid))
      .seconds;
}

std::optional<ParameterGrid> PresetBudget::fit_to_budget(const Learner& learner, ParameterGrid grid) const {
  const LearnerInfo& info = learner.get_info();
  for (const Params& params : expand_grid(info.parameters, grid))
    learner.validate_params(evaluation_.data, params);
  if (info.is_baseline) return grid;
  if (info.is_staged) {
    return estimate_seconds(learner, grid) <= std::max(max_staged_seconds, 10 * seconds_)
               ? std::optional(grid)
               : std::nullopt;
  }
  ParameterGrid smallest = grid;
  while (thin_grid(smallest)) {
  }
  if (estimate_seconds(learner, smallest) > max_candidate_fraction * seconds_) return std::nullopt;
  while (estimate_seconds(learner, grid) > max_grid_fraction * seconds_ && thin_grid(grid)) {
  }
  return grid;
}

std::optional<ModelSearchSpec> PresetBudget::make_search_spec(std::shared_ptr<const Learner> learner) const {
  ModelSearchSpec spec{.learner = std::move(learner), .space = {.is_default = true}};
  const std::vector<ParameterGrid> portfolio =
      spec.learner->make_portfolio(evaluation_.data, evaluation_.context, preset_);
  for (const ParameterGrid& configuration : portfolio) {
    const std::optional<ParameterGrid> grid = fit_to_budget(*spec.learner, configuration);
    if (!grid) continue;
    spec.estimated_seconds += estimate_seconds(*spec.learner, *grid);
    spec.space.portfolio.push_back(*grid);
  }
  if (spec.space.portfolio.empty()) return portfolio.empty() ? std::optional(spec) : std::nullopt;
  spec.space.grid = spec.space.portfolio.front();
  return spec;
}

}  // namespace foldwise
