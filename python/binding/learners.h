// Learners whose predictions come from Python: an external estimator, or a built-in sweep on other machines.
// Python supplies predictions and nothing else; scoring and inference are the engine's.
//
// A *source* has a string `algorithm` and a method predict_splits(request), for a foldwise._types.Request.
// It yields, in any order,
//   (split or None, is_training, candidates, rows, values, ...)   a Block; None is Block::own_splits
//   (candidate, cause)                                            a failure
#pragma once

#include "binding.h"

namespace foldwise::python {

// `source` is a foldwise._sklearn.learner.ExternalLearner.
[[nodiscard]] ModelSpec make_external_spec(nb::handle source);

// For each sparse feature, a column of get_row_keys, by which Python recognises the rows. In datasets.cpp.
[[nodiscard]] nb::tuple view_sparse_keys(const Inputs& inputs);

// For ExtensionHooks::adapt. get_source(name, variant) returns the source that runs a built-in learner's
// sweeps.
[[nodiscard]] decltype(ExtensionHooks::wrap_learner) make_remote_adapter(nb::handle get_source);

}  // namespace foldwise::python
