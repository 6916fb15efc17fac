// The encoded and binned training rows of one split, which all configurations with equal BinningOptions
// share.
#pragma once

#include <memory>
#include <vector>

#include "core/random.h"
#include "learners/trees/boosting/boosting_options.h"
#include "learners/trees/ensemble/bins.h"

namespace foldwise::trees {

struct TrainingSet {
  // Null without target encoding.
  std::shared_ptr<const Transformer> transformer;
  // The values that `columns` was binned from, and the training rows among them.
  Inputs inputs;
  std::vector<Row> rows;
  BinnedColumns columns;
  std::vector<double> targets;
  // Empty when every weight is 1.
  std::vector<double> weights;

  [[nodiscard]] std::size_t get_size_in_bytes() const;
};

// `data` outlives the result. `sorted` covers `rows`, or is null.
[[nodiscard]] TrainingSet make_training_set(const Dataset& data, const SortedColumns* sorted,
                                            std::vector<Row> rows, const BinningOptions& options,
                                            const FitContext& context);

// The first column of each feature, followed by the column count.
[[nodiscard]] std::vector<std::uint32_t> list_feature_columns(const BinnedColumns& columns);

// `sample_size` different features, ascending.
[[nodiscard]] std::vector<std::uint32_t> sample_features(std::size_t feature_count, std::size_t sample_size,
                                                         Random& random);

}  // namespace foldwise::trees
