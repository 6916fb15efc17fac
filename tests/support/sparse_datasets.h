// Datasets with a text and a sparse matrix beside their dense features.
#pragma once

#include "support/datasets.h"

namespace foldwise::testing {

// Adds a text, a wide sparse matrix and a narrow one, each with some entries that depend on the target.
[[nodiscard]] Dataset add_sparse_features(Dataset data);

// Gives `rows` other values in every feature that add_sparse_features added. The targets must be unchanged.
// A text gets terms that no other row has, terms that one
// other row has, and the most frequent ones.
void perturb_sparse_rows(Dataset& data, Rows rows);

}  // namespace foldwise::testing
