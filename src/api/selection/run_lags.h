// The lag features that the models of one run share.
#pragma once

#include <memory>
#include <string>

#include "foldwise/options.h"
#include "learners/meta/lags/lag_learner.h"
#include "model_selection/cross_validator.h"

namespace foldwise {

class RunLags {
 public:
  RunLags(const Options& options, const EvaluationContext& evaluation, bool has_dates);

  // For a learner that searches `grid`. Null if the run has no lags.
  [[nodiscard]] const std::shared_ptr<SharedLags>& get_lags(const ParameterGrid& grid = {}) const;
  // Which features were added, or why none. Empty if the plan is not by time, or the options rule out lags.
  [[nodiscard]] const std::string& get_note() const { return note_; }

 private:
  std::shared_ptr<SharedLags> lags_;
  std::shared_ptr<SharedLags> lags_without_anchor_;
  std::string note_;
};

}  // namespace foldwise
