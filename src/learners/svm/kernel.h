// A kernel is a function of one pairwise metric (distance or dot product), so one matrix serves every gamma.
#pragma once

#include <compare>
#include <span>

#include "learners/neighbors/points.h"

namespace foldwise::svm {

using neighbors::PairwiseMetric;
using neighbors::PointPanels;

enum class KernelKind { linear, poly, rbf, sigmoid };

inline constexpr std::size_t max_degree = 100;

// rbf is exp(-gamma |a - b|^2), sigmoid is tanh(gamma a.b + coef0), and the others are
// (gamma a.b + coef0)^degree.
// Unused parameters keep their defaults, so equivalent kernels compare equal.
struct Kernel {
  KernelKind kind = KernelKind::linear;
  double gamma = 1;
  double coef0 = 0;
  std::size_t degree = 1;

  [[nodiscard]] PairwiseMetric get_pairwise_metric() const {
    return kind == KernelKind::rbf ? PairwiseMetric::squared_distance : PairwiseMetric::product;
  }
  // `pairwise` and `values` have the same length, a multiple of the panel size. They may be the same span.
  void apply(std::span<const float> pairwise, std::span<float> values) const;
  void apply(std::span<const double> pairwise, std::span<double> values) const;

  friend auto operator<=>(const Kernel&, const Kernel&) = default;
};

[[nodiscard]] constexpr std::size_t round_up_to_panels(std::size_t count) {
  return divide_round_up(count, PointPanels::panel_size) * PointPanels::panel_size;
}

}  // namespace foldwise::svm
