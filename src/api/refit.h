// Fits one fixed candidate, or a fixed weighted mean of several, on a table. Nothing is selected.
#pragma once

#include <span>
#include <string>

#include "api/study_result.h"

namespace foldwise {

struct FixedMember {
  // One value for each of its parameters. The others take their defaults.
  ModelSpec spec;
  // As LearnerInfo::variant.
  std::string variant;
  // Relative to the other members'.
  double weight = 1;
};

// Returns a result with a `fitted_model`. It also cross-validates the model if `computes_intervals` or a
// threshold goal needs held-out predictions. `options.models` is ignored. Throws InputError.
[[nodiscard]] StudyResult refit_members(const Table& table, Options options,
                                        std::span<const FixedMember> members, bool computes_intervals,
                                        const RunControl& control = {});

}  // namespace foldwise
