// Learners that reproduce a scikit-learn estimator on one sparse matrix, where the built-in learner of that
// name does something else. They serve the sweeps of the Python drop-ins, and no study can name them.
#pragma once

#include <memory>
#include <string_view>

#include "learners/learner.h"
#include "learners/trees/forest/forest_grower.h"

namespace foldwise::drop_in {

// `logistic_lbfgs`: the parameters of `logistic`, then `tol` and `max_iter`. See lbfgs.h.
[[nodiscard]] std::shared_ptr<const Learner> make_lbfgs_logistic_learner();

// `sparse_forest` and `sparse_extra_trees`: they split on the matrix's own columns, not on a compact form.
[[nodiscard]] std::shared_ptr<const Learner> make_sparse_forest_learner(trees::ForestKind kind);

// One of those, or else find_learner(name).
[[nodiscard]] std::shared_ptr<const Learner> find_sweep_learner(std::string_view name);

}  // namespace foldwise::drop_in
