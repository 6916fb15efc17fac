// The selected model's held-out score on each segment of the rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/explanation/segmentation.h"
#include "api/selection/selected_model.h"

namespace foldwise {

struct SegmentScore {
  std::string value;
  // Held-out rows. A row that several repeats hold out counts once.
  std::size_t row_count = 0;
  // NaN where the segment's rows do not define the metric.
  double score = missing;
  // 95%, for the fitted models. It has no correction for selection bias.
  std::optional<Interval> interval;
  // For two classes.
  double recall = missing;
  double precision = missing;
  // For a regression: the mean of the target, and that of predicted minus actual.
  double target_mean = missing;
  double bias = missing;
  // See find_weak_segments.
  bool is_weak = false;
};

struct SegmentedColumn {
  // Why the column is reported.
  enum class Origin { requested, series, weak };

  std::string column;
  Origin origin = Origin::requested;
  // In the order of the column's values. Each has held-out rows.
  std::vector<SegmentScore> segments;
  // The values that were not scored, because the column has too many. They are the least frequent.
  std::size_t omitted_count = 0;
};

struct SegmentScores {
  std::vector<SegmentedColumn> columns;
  // Empty except under a time plan.
  std::vector<SegmentScore> steps_ahead;
};

// Scores subsets of the out-of-fold predictions with the code that scores a whole run. A subset's resampling
// clusters are spans of its own times, else its groups, else its rows.
class SegmentScorer {
 public:
  // The arguments outlive the scorer.
  SegmentScorer(const CrossValidationProblem& problem, const OutOfFoldPredictions& predictions)
      : problem_(problem), predictions_(predictions) {}

  // With the primary metric.
  [[nodiscard]] SegmentedColumn score_segments(const Segmentation& segmentation) const;
  // The held-out rows whose label in `segmentation` has a nonzero entry in `is_included`, together.
  [[nodiscard]] SegmentScore score_union(const Segmentation& segmentation, std::span<const char> is_included,
                                         const Metric& metric) const;

 private:
  // `entries` are ascending indices into the predictions.
  [[nodiscard]] SegmentScore score_entries(Rows entries, const Metric& metric) const;

  const CrossValidationProblem& problem_;
  const OutOfFoldPredictions& predictions_;
};

}  // namespace foldwise
