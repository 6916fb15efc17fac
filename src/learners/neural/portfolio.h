// The cost model of training, and the configurations that it selects for a dataset's shape.
#pragma once

#include <vector>

#include "learners/neural/trainer.h"

namespace foldwise::neural {

struct TrainingCost {
  double setup_seconds = 0;
  double epoch_seconds = 0;
  // For one row.
  double prediction_seconds = 0;
  double bytes = 0;
};

[[nodiscard]] TrainingCost estimate_training_cost(const Schema& schema, double row_count,
                                                  const TrainingOptions& options);

// In each grid, max_iter is ascending and is the only axis with several values.
[[nodiscard]] ParameterGrid make_default_mlp_grid(const Dataset& data);
[[nodiscard]] std::vector<ParameterGrid> make_mlp_portfolio(const Dataset& data, Preset preset);

}  // namespace foldwise::neural
