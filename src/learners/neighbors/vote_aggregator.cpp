#include "learners/neighbors/vote_aggregator.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace foldwise::neighbors {
namespace {

// Adding 2^52 leaves no bits for a fraction. Unlike std::round, this needs no call on a baseline x86-64.
double round_probability(double probability) { return (probability * 1e12 + 0x1p52 - 0x1p52) / 1e12; }

// Accumulates one query's neighbours, nearest first. With one output `Amounts` is an array, and every sum
// stays in a register.
template <class Amounts>
class VoteAccumulator {
 public:
  struct QueryInputs {
    const VoteTable& votes;
    std::span<const Neighbor> nearest;
    TieTolerance ties;
    const ExcludedRow* excluded_row;
  };

  VoteAccumulator(QueryInputs inputs, Amounts nearer, Amounts tied)
      : inputs_(inputs), nearer_{nearer}, tied_{tied} {
    reset(false);
  }

  void write_prediction(KnnParameters parameters, Task task, double* outputs) {
    if (parameters.is_distance_weighted != is_distance_weighted_) reset(parameters.is_distance_weighted);
    while (nearer_.rows + tied_.rows < parameters.neighbor_count && next_ < inputs_.nearest.size())
      add_next_group();
    const std::size_t remaining_count = parameters.neighbor_count - nearer_.rows;
    const double fraction = remaining_count == tied_.rows
                                ? 1
                                : static_cast<double>(remaining_count) / static_cast<double>(tied_.rows);
    const double weight = nearer_.weight + fraction * tied_.weight;
    for (std::size_t output = 0; output < tied_.weighted_sums.size(); ++output) {
      const double mean = (nearer_.weighted_sums[output] + fraction * tied_.weighted_sums[output]) / weight;
      outputs[output] = task == Task::classification ? round_probability(mean) : mean;
    }
  }

  // After write_prediction: whether taking some of the tied rows whole could give another prediction.
  [[nodiscard]] bool detect_tie(KnnParameters parameters, Task task) const {
    const std::size_t remaining_count = parameters.neighbor_count - nearer_.rows;
    if (remaining_count >= tied_.rows || tied_.weight == 0) return false;
    if (task == Task::regression || parameters.tie_detection == TieDetection::changed_value)
      return has_mixed_tied_targets();
    return can_change_class(tied_.weight * static_cast<double>(remaining_count) /
                            static_cast<double>(tied_.rows));
  }

 private:
  [[nodiscard]] bool has_mixed_tied_targets() const {
    const WeightedVote& first = inputs_.votes.get_votes(inputs_.nearest[tied_begin_].point).front();
    const double target = first.weighted_sum / first.weight;
    return std::ranges::any_of(
        inputs_.nearest.first(next_).subspan(tied_begin_), [&](const Neighbor& neighbor) {
          const WeightedVote& vote = inputs_.votes.get_votes(neighbor.point).front();
          return inputs_.votes.has_mixed_targets[neighbor.point] || vote.output != first.output ||
                 std::abs(vote.weighted_sum / vote.weight - target) > 1e-14 * std::abs(target);
        });
  }

  // False if one class wins with its fewest votes against the most of any other, when `taken_weight` of the
  // tied rows vote.
  [[nodiscard]] bool can_change_class(double taken_weight) const {
    const bool is_binary = tied_.weighted_sums.size() == 1;
    const std::size_t class_count = is_binary ? 2 : tied_.weighted_sums.size();
    const auto get_votes = [&](const auto& sums, std::size_t label) {
      if (!is_binary) return sums.weighted_sums[label];
      return label == 1 ? sums.weighted_sums[0] : sums.weight - sums.weighted_sums[0];
    };
    const auto compute_min_votes = [&](std::size_t label) {
      return get_votes(nearer_, label) + std::max(0.0, taken_weight - tied_.weight + get_votes(tied_, label));
    };
    const double rounding = 1e-12 * (nearer_.weight + tied_.weight);
    std::size_t best_class = 0;
    for (std::size_t label = 1; label < class_count; ++label) {
      if (compute_min_votes(label) > compute_min_votes(best_class) + rounding) best_class = label;
    }
    for (std::size_t label = 0; label < class_count; ++label) {
      const double lead = compute_min_votes(best_class) - get_votes(nearer_, label) -
                          std::min(taken_weight, get_votes(tied_, label));
      // Equal votes go to the first class.
      if (label != best_class && lead < (label < best_class ? rounding : -rounding)) return true;
    }
    return false;
  }

  struct Sums {
    Amounts weighted_sums;
    std::size_t rows = 0;
    double weight = 0;

    void clear() {
      rows = 0;
      weight = 0;
      std::ranges::fill(weighted_sums, 0.0);
    }
  };

  void reset(bool is_distance_weighted) {
    is_distance_weighted_ = is_distance_weighted;
    next_ = 0;
    tied_.clear();
    nearer_.clear();
  }

  void add_next_group() {
    nearer_.rows += std::exchange(tied_.rows, 0);
    nearer_.weight += std::exchange(tied_.weight, 0);
    for (std::size_t output = 0; output < tied_.weighted_sums.size(); ++output)
      nearer_.weighted_sums[output] += std::exchange(tied_.weighted_sums[output], 0);

    const std::span<const Neighbor> nearest = inputs_.nearest;
    tied_begin_ = next_;
    const double distance = nearest[next_].distance;
    double factor = 1;
    if (is_distance_weighted_ && next_ > 0) {
      // Relative to the nearest group, which keeps whole votes.
      const double min_distance = nearest[0].distance;
      factor = min_distance > inputs_.ties.get_tie_limit(0) ? std::sqrt(min_distance / distance) : 0;
    }
    const double max_distance = inputs_.ties.get_tie_limit(distance);
    do {
      add_point_votes(nearest[next_++].point, factor);
    } while (next_ < nearest.size() && nearest[next_].distance <= max_distance);
  }

  void add_point_votes(std::size_t point_index, double factor) {
    const ExcludedRow* const excluded_row = inputs_.excluded_row;
    for (WeightedVote vote : inputs_.votes.get_votes(point_index)) {
      if (excluded_row != nullptr && excluded_row->point_index == point_index &&
          excluded_row->vote.output == vote.output) {
        vote.row_count -= excluded_row->vote.row_count;
        vote.weight -= excluded_row->vote.weight;
        vote.weighted_sum -= excluded_row->vote.weighted_sum;
      }
      tied_.rows += vote.row_count;
      tied_.weight += factor * vote.weight;
      tied_.weighted_sums[tied_.weighted_sums.size() == 1 ? 0 : vote.output] += factor * vote.weighted_sum;
    }
  }

  QueryInputs inputs_;
  bool is_distance_weighted_ = false;
  // The latest group is nearest[tied_begin_] ... nearest[next_ - 1].
  std::size_t tied_begin_ = 0;
  std::size_t next_ = 0;
  // All the groups before the latest, and the latest.
  Sums nearer_;
  Sums tied_;
};

}  // namespace

std::size_t get_max_neighbors(std::span<const KnnParameters> parameter_sets) {
  return std::ranges::max(parameter_sets, {}, &KnnParameters::neighbor_count).neighbor_count;
}

VoteAggregator::VoteAggregator(const VoteTable& votes, std::span<const KnnParameters> parameter_sets,
                               Task task, std::size_t outputs)
    : votes_(votes),
      parameter_sets_(parameter_sets),
      order_(make_indices<std::size_t>(parameter_sets.size())),
      task_(task),
      has_detected_tie_(parameter_sets.size(), false),
      weighted_sums_(2, outputs) {
  std::ranges::sort(order_, {}, [&](std::size_t i) {
    return std::pair(parameter_sets[i].is_distance_weighted, parameter_sets[i].neighbor_count);
  });
}

std::vector<std::size_t> VoteAggregator::list_detected_ties() const {
  std::vector<std::size_t> indices = order_;
  std::erase_if(indices, [&](std::size_t index) { return !has_detected_tie_[index]; });
  return indices;
}

void VoteAggregator::predict(std::span<const Neighbor> nearest, TieTolerance ties, std::size_t query,
                             MatrixView values, const ExcludedRow* excluded_row) {
  // The votes are scattered in memory, so all are prefetched before the first is read.
  for (const Neighbor& neighbor : nearest) {
    const WeightedVote& vote = votes_.get_votes(neighbor.point).front();
    // A vote may span two cache lines.
    __builtin_prefetch(&vote.row_count);
    __builtin_prefetch(&vote.weighted_sum);
  }
  const auto accumulate_votes = [&]<class Amounts>(Amounts nearer, Amounts tied) {
    VoteAccumulator<Amounts> count({votes_, nearest, ties, excluded_row}, nearer, tied);
    for (const std::size_t index : order_) {
      const KnnParameters parameters = parameter_sets_[index];
      count.write_prediction(parameters, task_, &values(index, query * tied.size()));
      if (parameters.tie_detection != TieDetection::none && count.detect_tie(parameters, task_))
        has_detected_tie_[index] = true;
    }
  };
  if (weighted_sums_.get_column_count() == 1) {
    accumulate_votes(std::array<double, 1>(), std::array<double, 1>());
  } else {
    accumulate_votes(weighted_sums_.get_row(0), weighted_sums_.get_row(1));
  }
}

}  // namespace foldwise::neighbors
