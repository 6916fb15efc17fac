#include "learners/discriminant/posterior.h"

#include <algorithm>
#include <cmath>

namespace foldwise::linear {

void write_probabilities(std::span<double> scores, std::span<double> predictions) {
  const double best = std::ranges::max(scores);
  double total = 0;
  for (double& score : scores) {
    // Below this, exp is slow and underflows to zero.
    constexpr double underflow = -750;
    score = score - best < underflow ? 0 : std::exp(score - best);
    total += score;
  }
  std::ranges::transform(scores.last(predictions.size()), predictions.begin(),
                         [&](double score) { return score / total; });
}

}  // namespace foldwise::linear
