// Replaces categorical features of many levels by target statistics and frequencies, of each feature and of
// pairs of features.
//
// A key (a level, or a pair of levels) is encoded as the mean target of its training rows, shrunk towards
// the overall mean, and as its relative frequency. A training row's own target must not reach its encoding,
// or the next step would learn to read the target from it. So the training rows are cross-fitted:
//   - without times, the means come from the other folds of a random partition;
//   - with times, they come from strictly earlier rows, as they do for the rows of a forecast.
#pragma once

#include <cstdint>

#include "core/progress.h"
#include "data/transformer.h"

namespace foldwise {

struct TargetEncodingOptions {
  // A feature is encoded if the training rows have at least this many of its levels.
  std::size_t min_levels = 2;
  // The maximum number of encoded pairs. At least one feature of each pair is itself encoded.
  std::size_t max_pairs = 0;

  friend auto operator<=>(const TargetEncodingOptions&, const TargetEncodingOptions&) = default;
};

// The number of numeric features that one encoded feature or pair adds.
[[nodiscard]] std::size_t get_target_encoding_width(const Schema& schema);

// Learns from `rows` alone. `progress` may be null.
[[nodiscard]] FittedTransformer fit_target_encoder(const Dataset& data, Rows rows,
                                                   const TargetEncodingOptions& options, std::uint64_t seed,
                                                   Progress* progress);

// Throws InputError if `record` is corrupt.
[[nodiscard]] std::shared_ptr<const Transformer> load_target_encoder(const Record& record,
                                                                     const Schema& schema);

}  // namespace foldwise
