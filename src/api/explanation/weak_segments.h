// Finds segments on which the selected model is clearly far worse than on the other rows.
//
// Each criterion gives the held-out rows a failure between 0 and 1: a missed positive, a wrong class, the
// fraction of the segment's negatives that outrank a positive, or an absolute error in the largest quarter.
// No test therefore depends on the tails of the errors. A segment is weak if
//  - it is far worse: its loss is 1.8 times that of the other rows, beyond what its own scale explains; and
//  - clearly so: its odds of failure exceed 1.5 times theirs, at a level of 5% over all the segments and
//    criteria tried (Bonferroni), with the design effect of groups or of time. See rate_comparison.h.
#pragma once

#include <vector>

#include "api/explanation/segment_scores.h"

namespace foldwise {

struct WeakSegments {
  // Labels every row of the dataset.
  Segmentation segmentation;
  // The metric by which they are weak.
  const Metric* metric = nullptr;
  // Indices into Segmentation::values, worst first.
  std::vector<Row> labels;
};

// Tries `segmentations`, and the discrete features of other names. Returns at most three, on mostly different
// rows: recall first, and then the most significant.
[[nodiscard]] std::vector<WeakSegments> find_weak_segments(const CrossValidationProblem& problem,
                                                           const OutOfFoldPredictions& predictions,
                                                           std::span<const Segmentation> segmentations);

// The finding of kind "segment", with the scores of the weak segments and of the other rows.
[[nodiscard]] Finding describe_weak_segments(const WeakSegments& weak, const SegmentScorer& scorer,
                                             const Schema& schema);

}  // namespace foldwise
