#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "foldwise/types.h"

namespace foldwise {

// The settings for interpreting and scoring predictions in the layout of Model::predict.
struct MetricContext {
  // Zero for regression.
  std::size_t class_count = 0;
  std::size_t positive_class = 1;
  // The decision threshold on the positive class's probability.
  double threshold = 0.5;
  MisclassificationCosts costs;
  // False for margins and votes.
  bool has_probabilities = true;
  // Any value near the targets. Sums of squares are taken about it, so that no digits cancel.
  double target_centre = 0;
  // The targets' standard deviation: the scale for the tie tolerance of scores in the target's units.
  double target_deviation = 1;

  [[nodiscard]] std::size_t get_output_count() const { return class_count > 2 ? class_count : 1; }

  // With two classes, a prediction above this is class 1.
  [[nodiscard]] double get_decision_threshold() const {
    if (!has_probabilities) return 0;
    return positive_class == 1 ? threshold : 1 - threshold;
  }

  [[nodiscard]] std::size_t predict_label(const double* prediction) const {
    if (class_count == 2) return *prediction > get_decision_threshold() ? 1 : 0;
    return std::max_element(prediction, prediction + class_count) - prediction;
  }

  [[nodiscard]] double get_probability(const double* prediction, std::size_t label) const {
    if (class_count > 2) return prediction[label];
    return label == 1 ? *prediction : 1 - *prediction;
  }
};

}  // namespace foldwise
