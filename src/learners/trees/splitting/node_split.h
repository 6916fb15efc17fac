// Scoring a node's candidate splits in histogram boosting. A Newton step ranks a split by
//
//   score = |left sums|^2 / (left weight + l2) + |right sums|^2 / (right weight + l2),
//
// where the sums are of gradients. The gain is the score minus the
// parent's score. Splits are tried in tie-breaking order, and a later one must be better by more than the
// rounding tolerance.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "learners/trees/tree.h"

namespace foldwise::trees {

// A weight and a weighted target.
struct alignas(16) Response {
  double weight;
  double value;
};

// The row count, total weight and weighted response sum of a set of rows.
struct NodeStatistics {
  double row_count = 0;
  double weight = 0;
  double sum = 0;

  NodeStatistics& operator+=(const NodeStatistics& other) {
    row_count += other.row_count;
    weight += other.weight;
    sum += other.sum;
    return *this;
  }
};

// Accumulates the left child of a split.
class ScalarAccumulator {
 public:
  explicit ScalarAccumulator(double node_sum) : node_sum_(node_sum) {}

  void add(const NodeStatistics& statistics) { left_ += statistics; }

  [[nodiscard]] const NodeStatistics& get_left_statistics() const { return left_; }
  [[nodiscard]] double get_left_squares() const { return left_.sum * left_.sum; }
  [[nodiscard]] double get_right_squares() const { return (node_sum_ - left_.sum) * (node_sum_ - left_.sum); }

 private:
  double node_sum_;
  NodeStatistics left_;
};

// The minimum size of each child, and the L2 penalty on its value.
struct SplitConstraints {
  double min_rows = 1;
  double min_weight = 0;
  double l2 = 0;
};

// Scores the candidate splits of one node against the best score so far.
class SplitEvaluator {
 public:
  // `squares` is |sums|^2 of the node. `max_score` is the score of a split with two pure children, or zero if
  // sums are exact. Rounding errors in a score are proportional to it.
  SplitEvaluator(const NodeStatistics& node, double squares, const SplitConstraints& constraints,
                 double max_score)
      : node_(node),
        constraints_(constraints),
        parent_score_(squares / (node.weight + constraints.l2)),
        max_score_(max_score) {}

  // Without this call, a split with zero gain is accepted.
  void require_positive_gain() { score_to_beat_ = min_score_to_beat_ = parent_score_ + get_tie_tolerance(0); }

  void shift_score_to_beat(double delta) {
    score_to_beat_ = std::max(score_to_beat_ + delta, min_score_to_beat_);
  }

  [[nodiscard]] const NodeStatistics& get_node_statistics() const { return node_; }
  [[nodiscard]] const SplitConstraints& get_constraints() const { return constraints_; }
  // Gains that differ by no more than this are tied.
  [[nodiscard]] double get_tie_tolerance(double gain) const {
    return 1e-12 * (max_score_ + parent_score_ + gain);
  }

  // Avoids divisions, since it runs for every candidate split.
  template <class Side>
  [[nodiscard]] bool is_improved_by(const Side& side) const {
    const double left = side.get_left_statistics().weight + constraints_.l2;
    const double right = node_.weight - side.get_left_statistics().weight + constraints_.l2;
    return side.get_left_squares() * right + side.get_right_squares() * left >
               score_to_beat_ * left * right &&
           meets_constraints(side.get_left_statistics());
  }

  [[nodiscard]] bool is_improved_by_score(double score) const { return score > score_to_beat_; }

  // Both record a split as the best so far, and return its gain.
  template <class Side>
  double accept_split(const Side& side) {
    return accept_score(side.get_left_squares() / (side.get_left_statistics().weight + constraints_.l2) +
                        side.get_right_squares() /
                            (node_.weight - side.get_left_statistics().weight + constraints_.l2));
  }
  double accept_score(double score) {
    const double gain = std::max(score - parent_score_, 0.0);
    score_to_beat_ = score + get_tie_tolerance(gain);
    return gain;
  }

 private:
  [[nodiscard]] bool meets_constraints(const NodeStatistics& left) const {
    return std::min(left.row_count, node_.row_count - left.row_count) >= constraints_.min_rows &&
           std::min(left.weight, node_.weight - left.weight) >= constraints_.min_weight;
  }

  NodeStatistics node_;
  SplitConstraints constraints_;
  double parent_score_;
  double max_score_;
  double score_to_beat_ = -1;
  double min_score_to_beat_ = std::numeric_limits<double>::lowest();
};

struct NodeSplit {
  // On binned columns, its feature is a column and its levels are bins.
  SplitRule rule;
  // On binned columns, these encode a numeric threshold: the last bin that goes left, and the node's next
  // occupied bin, which may be the missing-value bin.
  std::uint32_t last_bin = 0;
  std::uint32_t next_bin = 0;
  // Negative until a split is found.
  double gain = -1;
  // Subtracted from `gain` when this split is compared with those of other features.
  double penalty = 0;

  [[nodiscard]] bool is_found() const { return gain >= 0; }
  void set_bin_boundary(std::uint32_t feature, std::uint32_t lower, std::uint32_t upper) {
    rule.feature = feature;
    last_bin = lower;
    next_bin = upper;
  }
};

// The threshold that separates missing values from all others.
inline constexpr double missing_only_threshold = std::numeric_limits<double>::max();

// The midpoint of `lower` and `upper`. It is below `upper` even when no double lies between them.
[[nodiscard]] inline double compute_threshold(double lower, double upper) {
  const double middle = lower / 2 + upper / 2;
  return middle >= lower && middle < upper ? middle : lower;
}

}  // namespace foldwise::trees
