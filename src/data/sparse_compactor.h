// Replaces each sparse feature by a few numeric ones, for learners that need dense rows:
//   - the score of a ridge regression on it, for the target or for each class;
//   - its leading singular vectors (latent semantic analysis);
//   - the columns that are most correlated with the target.
// The training rows' scores are cross-fitted, or the next step would trust them more than new rows deserve.
// A narrow sparse matrix is simply made dense.
#pragma once

#include <cstdint>

#include "data/transformer.h"

namespace foldwise {

// The result of Transformer::transform_schema, but for the names of the features.
[[nodiscard]] Schema make_compact_schema(const Schema& schema);

// Learns from `rows` alone.
[[nodiscard]] FittedTransformer fit_sparse_compactor(const Dataset& data, Rows rows, std::uint64_t seed);

// On one core.
[[nodiscard]] double estimate_compaction_seconds(const Dataset& data, double row_count);

// Throws InputError if `record` is corrupt.
[[nodiscard]] std::shared_ptr<const Transformer> load_sparse_compactor(const Record& record,
                                                                       const Schema& schema);

}  // namespace foldwise
