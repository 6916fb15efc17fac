#pragma once

#include <string_view>

#include "learners/learner.h"

namespace foldwise {

struct ModelSpec;

// Every built-in learner, simplest first.
[[nodiscard]] const Learners& get_built_in_learners();

// Throws InputError, which suggests the closest name, if `name` is unknown.
[[nodiscard]] std::shared_ptr<const Learner> find_learner(std::string_view name);

// The learner's index in simplest-first order. External learners rank after all built-in ones.
[[nodiscard]] std::size_t get_simplicity_rank(const LearnerInfo& info);

// Expands `spec.grid`, with the other parameters at their default values.
[[nodiscard]] std::vector<Params> expand_candidates(const ModelSpec& spec);

}  // namespace foldwise
