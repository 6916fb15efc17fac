// Platt's map from a margin to a probability: 1 / (1 + exp(-(slope * margin + offset))).
//
// It is a logistic regression on one column, with the labels smoothed to (n+ + 1) / (n+ + 2) and 1 / (n- +
// 2), so that margins which separate the classes still give a finite slope.
#pragma once

#include <span>

namespace foldwise {

struct Sigmoid {
  double slope = 0;
  double offset = 0;

  // `labels` are 0 or 1.
  [[nodiscard]] static Sigmoid fit(std::span<const double> margins, std::span<const double> labels,
                                   std::span<const double> weights);
  void transform(std::span<double> margins) const;
};

}  // namespace foldwise
