#pragma once

#include <span>

namespace foldwise::linear {

// Converts class log scores to one row's `predictions`, in the layout of Model::predict. Overwrites `scores`.
// A class absent from the training rows has score minus infinity.
void write_probabilities(std::span<double> scores, std::span<double> predictions);

}  // namespace foldwise::linear
