// A k-d tree whose leaves are panels of points. A category is one dimension: a box holds a range of its
// levels, and a query whose level lies outside that range differs from every point in the box.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "core/parallel.h"
#include "learners/neighbors/search.h"

namespace foldwise::neighbors {
namespace {

constexpr std::size_t leaf_size = PointPanels::panel_size;
constexpr double infinity = std::numeric_limits<double>::infinity();

// The nearest points so far, in order.
class NearestList {
 public:
  explicit NearestList(NeighborOptions options) : options_(options) {}

  void clear() {
    list_.clear();
    max_distance_ = infinity;
  }

  void insert_neighbor(Neighbor neighbor) {
    if (neighbor.distance > max_distance_) return;
    std::size_t index = list_.size();
    list_.push_back(neighbor);
    for (; index > 0 && list_[index - 1].distance > neighbor.distance; --index)
      list_[index] = list_[index - 1];
    list_[index] = neighbor;
    if (list_.size() < options_.neighbor_count) return;
    max_distance_ = options_.ties.get_tie_limit(list_[options_.neighbor_count - 1].distance);
    while (list_.back().distance > max_distance_) list_.pop_back();
  }

  // A more distant point cannot enter the list.
  [[nodiscard]] double get_max_distance() const { return max_distance_; }
  [[nodiscard]] std::span<const Neighbor> get_neighbors() const { return list_; }

 private:
  NeighborOptions options_;
  std::vector<Neighbor> list_;
  double max_distance_ = infinity;
};

struct KeyedPoint {
  double key;
  Row point;
};

// Quickselect, without the branch on each key that would be mispredicted half the time.
void partition_smallest(std::span<KeyedPoint> items, std::size_t count) {
  for (int round = 0; round < 32 && items.size() > 8; ++round) {
    const auto [low, high] = std::minmax(items[items.size() / 4].key, items[items.size() * 3 / 4].key);
    const double pivot = std::clamp(items[items.size() / 2].key, low, high);
    std::size_t below = 0;
    for (KeyedPoint& item : items) {
      const bool is_below = item.key < pivot;
      // Field by field: a load that spans two recent stores would stall.
      std::swap(item.key, items[below].key);
      std::swap(item.point, items[below].point);
      below += static_cast<std::size_t>(is_below);
    }
    if (below == count) return;
    if (below == 0) break;
    items = below > count ? items.first(below) : items.subspan(below);
    count -= below > count ? 0 : below;
  }
  // What is left is short, or mostly ties.
  std::ranges::nth_element(items, items.begin() + count, {}, &KeyedPoint::key);
}

// Nodes are numbered depth first, so one over n leaves takes 2n - 1 numbers and needs no pointers.
struct Node {
  std::size_t index = 0;
  std::size_t first_leaf = 0;
  std::size_t leaves = 0;

  [[nodiscard]] std::array<Node, 2> get_children() const {
    const std::size_t half = leaves / 2;
    return {Node{index + 1, first_leaf, half}, Node{index + 2 * half, first_leaf + half, leaves - half}};
  }
};

class KdTree final : public NeighborSearch {
 public:
  KdTree(const EncodedFeatures& points, NeighborOptions options)
      : points_(points),
        options_(options),
        order_(make_indices(get_point_count(points))),
        root_{.leaves = divide_round_up(order_.size(), leaf_size)},
        boxes_(2 * root_.leaves - 1, get_dimension_count(points)) {
    build_subtree(root_);
    leaves_.emplace(points, order_);
  }

  void find_neighbors(const EncodedFeatures& queries, ResultCallback on_result) const override {
    NearestList nearest(options_);
    for (std::size_t query = 0; query < get_point_count(queries); ++query) {
      nearest.clear();
      visit_node(root_, get_point(queries, query), nearest);
      on_result(query, nearest.get_neighbors());
    }
  }

 private:
  struct Range {
    double lowest;
    double highest;
  };

  [[nodiscard]] double get_coordinate(Row point, std::size_t dimension) const {
    const std::size_t numeric_count = points_.numeric_values.get_column_count();
    return dimension < numeric_count ? points_.numeric_values(point, dimension)
                                     : points_.one_hot_indices(point, dimension - numeric_count);
  }

  // By variance on a sample: the range of a skewed column says little about most of its points.
  [[nodiscard]] std::size_t find_widest_dimension(Rows members) const {
    constexpr std::size_t pairs = 16;
    const std::size_t step = members.size() / (2 * pairs);
    std::vector<double> spreads(get_dimension_count(points_), 0.0);
    for (std::size_t pair = 0; pair < pairs; ++pair) {
      for (std::size_t dimension = 0; dimension < spreads.size(); ++dimension) {
        const double gap = get_coordinate(members[pair * step], dimension) -
                           get_coordinate(members[(pair + pairs) * step], dimension);
        spreads[dimension] += dimension < points_.numeric_values.get_column_count() ? gap * gap
                              : gap != 0                                            ? 2
                                                                                    : 0;
      }
    }
    return std::ranges::max_element(spreads) - spreads.begin();
  }

  void partition_points(std::span<Row> members, std::size_t left_size) const {
    const std::size_t dimension = find_widest_dimension(members);
    Buffer<KeyedPoint> keyed(members.size());
    std::ranges::transform(members, keyed.begin(),
                           [&](Row point) { return KeyedPoint{get_coordinate(point, dimension), point}; });
    partition_smallest(keyed, left_size);
    std::ranges::transform(keyed, members.begin(), &KeyedPoint::point);
  }

  void build_subtree(Node node) {
    const std::size_t first = node.first_leaf * leaf_size;
    const auto members =
        std::span(order_).subspan(first, std::min(node.leaves * leaf_size, order_.size() - first));
    const std::span<Range> box = boxes_.get_row(node.index);
    if (node.leaves == 1) {
      for (std::size_t dimension = 0; dimension < box.size(); ++dimension) {
        const auto get_position = [&](Row point) { return get_coordinate(point, dimension); };
        const auto [lowest, highest] = std::ranges::minmax(members, {}, get_position);
        box[dimension] = {get_position(lowest), get_position(highest)};
      }
      return;
    }
    const std::array<Node, 2> children = node.get_children();
    partition_points(members, children[0].leaves * leaf_size);
    if (node.leaves >= 1024) {
      parallel_for(2, [&](std::size_t side) { build_subtree(children[side]); });
    } else {
      for (const Node& child : children) build_subtree(child);
    }
    std::ranges::transform(
        boxes_.get_row(children[0].index), boxes_.get_row(children[1].index), box.begin(),
        [](Range a, Range b) { return Range{std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)}; });
  }

  [[nodiscard]] bool is_manhattan() const { return options_.metric == PairwiseMetric::manhattan_distance; }

  [[nodiscard]] double compute_box_distance(Node node, Point query) const {
    const Range* range = boxes_.get_row(node.index).data();
    double sum = 0;
    for (const double number : query.numeric_values) {
      const double gap = number - std::min(std::max(number, range->lowest), range->highest);
      sum += is_manhattan() ? std::abs(gap) : gap * gap;
      ++range;
    }
    for (const std::int32_t one_hot_index : query.one_hot_indices) {
      sum += compute_level_distance(one_hot_index,
                                    std::clamp<std::int32_t>(one_hot_index, range->lowest, range->highest));
      ++range;
    }
    return is_manhattan() ? sum * sum : sum;
  }

  void visit_leaf(std::size_t leaf, Point query, NearestList& nearest) const {
    std::array<double, leaf_size> distances;
    leaves_->compute_distances(options_.metric, leaf, query, distances.data());
    if (is_manhattan()) {
      for (double& distance : distances) distance *= distance;
    }
    // Branchless selection avoids a misprediction for each near point.
    std::array<std::uint8_t, leaf_size> near;
    std::size_t count = 0;
    const double max_distance = nearest.get_max_distance();
    for (std::size_t i = 0; i < std::min(leaf_size, order_.size() - leaf * leaf_size); ++i) {
      near[count] = i;
      count += distances[i] <= max_distance ? 1 : 0;
    }
    for (const std::size_t i : std::span(near).first(count))
      nearest.insert_neighbor({distances[i], order_[leaf * leaf_size + i]});
  }

  void visit_node(Node node, Point query, NearestList& nearest) const {
    if (node.leaves == 1) {
      visit_leaf(node.first_leaf, query, nearest);
      return;
    }
    const std::array<Node, 2> children = node.get_children();
    const std::array distances = {compute_box_distance(children[0], query),
                                  compute_box_distance(children[1], query)};
    const std::size_t nearer = distances[1] < distances[0] ? 1 : 0;
    for (const std::size_t side : {nearer, 1 - nearer}) {
      if (distances[side] <= nearest.get_max_distance()) visit_node(children[side], query, nearest);
    }
  }

  const EncodedFeatures& points_;
  NeighborOptions options_;
  // The points, leaf after leaf.
  std::vector<Row> order_;
  Node root_;
  BasicMatrix<Range> boxes_;
  std::optional<PointPanels> leaves_;
};

}  // namespace

std::unique_ptr<NeighborSearch> make_kd_tree(const EncodedFeatures& points, NeighborOptions options) {
  return std::make_unique<KdTree>(points, options);
}

}  // namespace foldwise::neighbors
