// The models that a run evaluates, with their hyperparameter grids.
#pragma once

#include <string>
#include <vector>

#include "foldwise/options.h"
#include "model_selection/search_scheduler.h"

namespace foldwise {

struct SkippedModel {
  std::string name;
  // A clause: "it would take too long on a table of this size".
  std::string reason;
};

struct SearchPlan {
  std::vector<ModelSearchSpec> model_specs;
  // When the user names the models, the baselines are scored beside them for reference, and cannot be
  // selected.
  std::vector<ModelSearchSpec> references;
  std::vector<SkippedModel> skipped_models;
  SchedulerOptions scheduler_options;
  // Sentences that describe the features added to the models.
  std::vector<std::string> notes;
};

[[nodiscard]] bool is_ensemble_spec(const ModelSpec& spec);

// Throws InputError for a model that was requested and does not suit the table. `has_dates` says that
// Inputs::times are dates, whose lag features follow the calendar's seasons.
[[nodiscard]] SearchPlan make_search_plan(const Options& options, const EvaluationContext& evaluation,
                                          bool has_dates = false);

}  // namespace foldwise
