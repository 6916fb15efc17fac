#pragma once

#include "learners/learner.h"

namespace foldwise {

// Writes the weighted mean target of `rows` to `means`, one value per output.
void write_mean_target(const Dataset& data, Rows rows, std::span<double> means);

}  // namespace foldwise
