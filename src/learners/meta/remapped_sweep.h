// Runs part of a request on a sweep that numbers its candidates, splits or rows differently.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "learners/sweep.h"

namespace foldwise {

// From the inner sweep's indices to the outer request's. An empty member is the identity.
struct SweepRemapping {
  // For each inner candidate, the outer candidates that it evaluates: at least one.
  std::span<const std::vector<std::size_t>> candidates;
  std::span<const std::size_t> splits;
  Rows rows;
  // Rewrites one candidate's predictions in place. The block and the candidate have the inner indices.
  std::function<void(const PredictionBlock& block, std::size_t candidate, std::span<double> values)>
      map_values;
};

// `request` has the inner sweep's candidates and splits, and the outer request's sinks.
void run_remapped_sweep(Sweep& inner, SweepRequest request, const SweepRemapping& remapping,
                        std::size_t output_count);

}  // namespace foldwise
