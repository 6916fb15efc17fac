// A weighted mean of other learners' predictions. A study builds one from its own models.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "learners/learner.h"

namespace foldwise {

inline constexpr std::string_view ensemble_name = "ensemble";

struct EnsembleMember {
  std::shared_ptr<const Learner> learner;
  Params params;
  double weight = 0;
  // Their mean is the member's prediction. Empty for a member that is yet to be fitted.
  std::vector<std::shared_ptr<const Model>> models;
};

// Without members, it can only load models.
[[nodiscard]] std::shared_ptr<const Learner> make_ensemble_learner(std::vector<EnsembleMember> members = {});

// Fits each member that has no models on `rows`. Throws FitError.
[[nodiscard]] std::unique_ptr<Model> fit_ensemble(std::vector<EnsembleMember> members, const Dataset& data,
                                                  Rows rows, const FitContext& context);

[[nodiscard]] inline bool is_ensemble_record(const Record& record) { return record.has_field("members"); }

// `find_member` resolves the name of a member's learner. Throws InputError if `record` is corrupt.
[[nodiscard]] std::unique_ptr<Model> load_ensemble(
    const Record& record, const Schema& schema,
    FunctionRef<std::shared_ptr<const Learner>(std::string_view)> find_member);

}  // namespace foldwise
