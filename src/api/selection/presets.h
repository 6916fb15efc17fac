// The budget of a `compare` without named models. All times are in the cost model's seconds.
#pragma once

#include <optional>

#include "model_selection/search_scheduler.h"

namespace foldwise {

class PresetBudget {
 public:
  PresetBudget(Preset preset, const EvaluationContext& evaluation);

  // The configurations of `learner` that fit the budget, with their grids thinned as far as that requires.
  // Absent if it has a portfolio, but none of it fits. Throws InputError if the learner rejects a candidate.
  [[nodiscard]] std::optional<ModelSearchSpec> make_search_spec(std::shared_ptr<const Learner> learner) const;
  // `grid`, thinned as far as the budget requires. Absent if even one candidate exceeds it.
  [[nodiscard]] std::optional<ParameterGrid> fit_to_budget(const Learner& learner, ParameterGrid grid) const;
  [[nodiscard]] SchedulerOptions get_scheduler_options() const;

 private:
  [[nodiscard]] double estimate_seconds(const Learner& learner, const ParameterGrid& grid) const;

  Preset preset_;
  const EvaluationContext& evaluation_;
  double seconds_;
};

}  // namespace foldwise
