#include "learners/drop_in/sparse_tree.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "core/interruption.h"

namespace foldwise::drop_in {
namespace {

// Rows in an order in which each node's are adjacent.
struct RowOrder {
  std::vector<Row> rows;
  // Each row's index in `rows`, or beyond their end.
  std::vector<std::uint32_t> positions;

  RowOrder(std::vector<Row> included, std::size_t row_count)
      : rows(std::move(included)), positions(row_count, row_count) {
    for (std::uint32_t position = 0; position < rows.size(); ++position) positions[rows[position]] = position;
  }

  [[nodiscard]] bool is_in_range(Row row, std::uint32_t begin, std::uint32_t end) const {
    return positions[row] - begin < end - begin;
  }

  // Moves the range's rows that are on the other side of `threshold` than zero to its end, and returns their
  // start.
  std::uint32_t separate_rows(std::span<const ColumnEntry> column, double threshold, std::uint32_t begin,
                              std::uint32_t end) {
    for (const auto& [value, row] : column) {
      if ((value <= threshold) == (0 <= threshold) || !is_in_range(row, begin, end)) continue;
      const Row displaced = rows[--end];
      std::swap(rows[positions[row]], rows[end]);
      std::swap(positions[row], positions[displaced]);
    }
    return end;
  }
};

struct SideTotals {
  std::vector<double> sums;
  double weight = 0;
  std::size_t row_count = 0;
};

class SparseTreeGrower {
 public:
  SparseTreeGrower(const SparseTreeInputs& inputs, std::span<const double> weights,
                   const trees::SplitSettings& settings)
      : inputs_(inputs),
        weights_(weights),
        settings_(settings),
        training_({std::from_range, make_indices(weights.size()) |
                                        std::views::filter([&](Row row) { return weights[row] > 0; })},
                  weights.size()),
        predicted_(make_indices(inputs.predicted_row_count), inputs.predicted_row_count),
        stamps_(inputs.feature_count, 0),
        side_{std::vector<double>(inputs.sum_count)} {}

  RoutedTree grow_tree(const trees::TreeSizeLimits& limits, std::uint64_t key) && {
    tree_.nodes.push_back({.end = static_cast<std::uint32_t>(inputs_.predicted_row_count)});
    samples_.push_back({.key = key, .end = static_cast<std::uint32_t>(training_.rows.size())});
    tree_.sums.resize(inputs_.sum_count, 0.0);
    summarize_node(0);
    for (node_ = 0; node_ < tree_.nodes.size(); ++node_) {
      if (node_ % 256 == 0) check_interruption();
      const RoutedTree::Node& node = tree_.nodes[node_];
      // A node without rows to predict needs no subtree.
      if (node.begin == node.end || node.depth >= limits.max_depth ||
          node.row_count < std::max(limits.min_split_rows, 2 * settings_.min_leaf_rows) || is_pure())
        continue;
      search_node();
      if (best_.score > -INFINITY) split_node();
    }
    tree_.predicted_rows = std::move(predicted_.rows);
    return std::move(tree_);
  }

 private:
  struct NodeSample {
    std::uint64_t key = 0;
    // Its range of the training rows.
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::size_t value_count = 0;
    double sum_of_squares = 0;
  };
  struct BestSplit {
    double score = -INFINITY;
    std::uint32_t column = 0;
    double threshold = 0;
  };

  [[nodiscard]] std::span<double> get_sums(std::size_t node) {
    return std::span(tree_.sums).subspan(node * inputs_.sum_count, inputs_.sum_count);
  }

  void summarize_node(std::size_t index) {
    RoutedTree::Node& node = tree_.nodes[index];
    NodeSample& sample = samples_[index];
    node.row_count = sample.end - sample.begin;
    for (const Row row : Rows(training_.rows).subspan(sample.begin, node.row_count)) {
      node.weight += weights_[row];
      get_sums(index)[inputs_.sum_indices[row]] += weights_[row] * inputs_.targets[row];
      sample.sum_of_squares += weights_[row] * inputs_.targets[row] * inputs_.targets[row];
      sample.value_count += get_sparse_row(inputs_.training, row).size();
    }
  }

  // The Gini impurity is the variance of the class indicators, so one test serves both tasks.
  [[nodiscard]] bool is_pure() {
    const std::span<const double> sums = get_sums(node_);
    const double explained =
        std::inner_product(sums.begin(), sums.end(), sums.begin(), 0.0) / tree_.nodes[node_].weight;
    return samples_[node_].sum_of_squares - explained <= 1e-12 * samples_[0].sum_of_squares;
  }

  // One sum's part of minus a side's weighted impurity, up to a constant.
  [[nodiscard]] double compute_score_term(double sum, double weight) const {
    if (settings_.criterion != trees::Criterion::entropy) return sum * sum / weight;
    return sum > 0 ? sum * std::log2(sum / weight) : 0;
  }

  void clear_side() {
    std::ranges::fill(side_.sums, 0.0);
    side_.weight = 0;
    side_.row_count = 0;
  }

  void add_to_side(Row row) {
    side_.sums[inputs_.sum_indices[row]] += weights_[row] * inputs_.targets[row];
    side_.weight += weights_[row];
    ++side_.row_count;
  }

  // The split of `side_` from the node's other rows.
  void try_split(std::uint32_t column, double threshold) {
    const RoutedTree::Node& node = tree_.nodes[node_];
    const double other_weight = node.weight - side_.weight;
    if (std::min(side_.row_count, node.row_count - side_.row_count) < settings_.min_leaf_rows ||
        other_weight <= 0 ||
        std::min(side_.weight, other_weight) < settings_.min_leaf_weight_fraction * tree_.nodes[0].weight)
      return;
    const std::span<const double> sums = get_sums(node_);
    double score = 0;
    for (std::size_t k = 0; k < sums.size(); ++k)
      score += compute_score_term(side_.sums[k], side_.weight) +
               compute_score_term(sums[k] - side_.sums[k], other_weight);
    if (score > best_.score) best_ = {score, column, threshold};
  }

  // Moves the rows of `entries` to one side in turn, from the extreme value towards zero. `next_value`
  // follows them.
  void scan_towards_zero(std::uint32_t column, const auto& entries, double next_value) {
    clear_side();
    for (std::size_t i = 0; i < entries.size(); ++i) {
      add_to_side(entries[i].row);
      const double next = i + 1 < entries.size() ? entries[i + 1].value : next_value;
      if (next != entries[i].value) try_split(column, entries[i].value / 2 + next / 2);
    }
  }

  // `entries` are the node's non-zeros of `column`, ascending. Returns false if the column is constant there.
  bool search_column(std::uint32_t column, std::span<const ColumnEntry> entries, trees::KeyedRandom& random) {
    if (entries.empty()) return false;
    const bool has_zeros = entries.size() < tree_.nodes[node_].row_count;
    const double low = has_zeros ? std::min(0.0, entries.front().value) : entries.front().value;
    const double high = has_zeros ? std::max(0.0, entries.back().value) : entries.back().value;
    if (low == high) return false;
    if (settings_.has_random_thresholds) {
      const double threshold = std::lerp(low, high, random.draw_uniform());
      clear_side();
      for (const auto& [value, row] : entries) {
        if ((value <= threshold) != (0 <= threshold)) add_to_side(row);
      }
      try_split(column, threshold);
    } else if (has_zeros) {
      const std::size_t negative_count =
          std::ranges::lower_bound(entries, 0.0, {}, &ColumnEntry::value) - entries.begin();
      if (negative_count > 0) scan_towards_zero(column, entries.first(negative_count), 0);
      scan_towards_zero(column, entries.subspan(negative_count) | std::views::reverse, 0);
    } else {
      scan_towards_zero(column, entries, high);
    }
    return true;
  }

  bool search_stored_column(std::uint32_t column, trees::KeyedRandom& random) {
    const std::span<const ColumnEntry> all = inputs_.training_columns.get_column(column);
    if (entries_.size() < all.size()) entries_.resize(all.size());
    const NodeSample sample = samples_[node_];
    std::size_t count = 0;
    for (const ColumnEntry& entry : all) {
      entries_[count] = entry;
      count += training_.is_in_range(entry.row, sample.begin, sample.end) ? 1 : 0;
    }
    return search_column(column, std::span(entries_).first(count), random);
  }

  // Draws max_features columns without replacement, by Floyd's algorithm.
  bool search_drawn_columns(trees::KeyedRandom& random) {
    ++stamp_;
    columns_.clear();
    for (std::size_t last = inputs_.feature_count - settings_.max_features; last < inputs_.feature_count;
         ++last) {
      const std::size_t drawn = random.draw_below(last + 1);
      const std::size_t column = stamps_[drawn] == stamp_ ? last : drawn;
      stamps_[column] = stamp_;
      if (column < inputs_.training.column_count) columns_.push_back(column);
    }
    bool has_varying_column = false;
    for (const std::uint32_t column : columns_) has_varying_column |= search_stored_column(column, random);
    return has_varying_column;
  }

  // Lists the columns that the node's rows have, in `columns_`.
  void list_node_columns() {
    ++stamp_;
    columns_.clear();
    for (const Row row : Rows(training_.rows).subspan(samples_[node_].begin, tree_.nodes[node_].row_count)) {
      for (const std::uint32_t column : get_sparse_row(inputs_.training, row).columns) {
        if (std::exchange(stamps_[column], stamp_) != stamp_) columns_.push_back(column);
      }
    }
  }

  // Reads the column from the node's rows, if they are far fewer than its entries.
  bool search_listed_column(std::uint32_t column, trees::KeyedRandom& random) {
    constexpr std::size_t lookup_cost = 16;
    const Rows rows = Rows(training_.rows).subspan(samples_[node_].begin, tree_.nodes[node_].row_count);
    if (inputs_.training_columns.get_column(column).size() <= lookup_cost * rows.size())
      return search_stored_column(column, random);
    if (entries_.size() < rows.size()) entries_.resize(rows.size());
    std::size_t count = 0;
    for (const Row row : rows) {
      const SparseRow values = get_sparse_row(inputs_.training, row);
      const auto found = std::ranges::lower_bound(values.columns, column);
      if (found != values.columns.end() && *found == column)
        entries_[count++] = {values.values[found - values.columns.begin()], row};
    }
    std::ranges::sort(std::span(entries_).first(count), {},
                      [](const ColumnEntry& entry) { return std::pair(entry.value, entry.row); });
    return search_column(column, std::span(entries_).first(count), random);
  }

  // As in scikit-learn, a column that is constant in the node counts towards max_features, but draws go on
  // until one is not.
  void search_node() {
    trees::KeyedRandom random(samples_[node_].key);
    best_ = {};
    const double drawn_value_count =
        settings_.max_features * (2 + 1.0 * inputs_.training.values.size() / inputs_.feature_count);
    const bool is_large = 2.0 * samples_[node_].value_count > drawn_value_count;
    if (is_large && search_drawn_columns(random)) return;
    list_node_columns();
    // How many of the listed columns max_features draws would hit.
    std::size_t hit_count = 0;
    for (std::size_t i = 0; !is_large && i < columns_.size(); ++i)
      hit_count += random.draw_below(inputs_.feature_count - i) < settings_.max_features - hit_count ? 1 : 0;
    bool has_varying_column = false;
    for (std::size_t i = 0; i < columns_.size() && (i < hit_count || !has_varying_column); ++i) {
      std::swap(columns_[i], columns_[i + random.draw_below(columns_.size() - i)]);
      has_varying_column |= search_listed_column(columns_[i], random);
    }
  }

  // The first child has the rows on the side of zero. They are mostly the many, so its totals are a
  // difference.
  void split_node() {
    const RoutedTree::Node node = tree_.nodes[node_];
    const NodeSample sample = samples_[node_];
    const std::uint32_t middle = training_.separate_rows(inputs_.training_columns.get_column(best_.column),
                                                         best_.threshold, sample.begin, sample.end);
    const std::uint32_t predicted_middle = predicted_.separate_rows(
        inputs_.predicted_columns.get_column(best_.column), best_.threshold, node.begin, node.end);
    const std::size_t first = tree_.nodes[node_].first_child = tree_.nodes.size();
    tree_.nodes.push_back({.depth = node.depth + 1,
                           .row_count = middle - sample.begin,
                           .begin = node.begin,
                           .end = predicted_middle});
    tree_.nodes.push_back({.depth = node.depth + 1, .begin = predicted_middle, .end = node.end});
    samples_.push_back({trees::KeyedRandom::derive_key(sample.key, 0), sample.begin, middle});
    samples_.push_back({trees::KeyedRandom::derive_key(sample.key, 1), middle, sample.end});
    tree_.sums.resize(tree_.nodes.size() * inputs_.sum_count, 0.0);
    summarize_node(first + 1);
    if (middle - sample.begin <= sample.end - middle) {
      summarize_node(first);
    } else {
      tree_.nodes[first].weight = node.weight - tree_.nodes[first + 1].weight;
      samples_[first].value_count = sample.value_count - samples_[first + 1].value_count;
      samples_[first].sum_of_squares = sample.sum_of_squares - samples_[first + 1].sum_of_squares;
      std::ranges::transform(get_sums(node_), get_sums(first + 1), get_sums(first).begin(), std::minus());
    }
    double gain = best_.score;
    for (const double sum : get_sums(node_)) gain -= compute_score_term(sum, node.weight);
    tree_.nodes[node_].gain = std::max(0.0, gain) / tree_.nodes[0].weight;
  }

  const SparseTreeInputs& inputs_;
  std::span<const double> weights_;
  const trees::SplitSettings& settings_;
  RowOrder training_;
  RowOrder predicted_;
  // A column is marked if its element equals `stamp_`.
  std::vector<std::uint32_t> stamps_;
  std::uint32_t stamp_ = 0;
  std::vector<std::uint32_t> columns_;
  std::vector<ColumnEntry> entries_;
  SideTotals side_;
  RoutedTree tree_;
  std::vector<NodeSample> samples_;
  // The node that is being searched.
  std::size_t node_ = 0;
  BestSplit best_;
};

}  // namespace

SortedSparseColumns::SortedSparseColumns(const SparseMatrix& matrix)
    : starts(matrix.column_count + 1, 0), entries(matrix.values.size()) {
  for (const std::uint32_t column : matrix.column_indices) ++starts[column + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<std::size_t> ends = starts;
  for (Row row = 0; row < matrix.get_row_count(); ++row) {
    const SparseRow values = get_sparse_row(matrix, row);
    for (std::size_t i = 0; i < values.size(); ++i)
      entries[ends[values.columns[i]]++] = {values.values[i], row};
  }
  for (std::size_t column = 0; column < matrix.column_count; ++column) {
    std::ranges::sort(entries.begin() + starts[column], entries.begin() + starts[column + 1], {},
                      [](const ColumnEntry& entry) { return std::pair(entry.value, entry.row); });
  }
}

void RoutedTree::add_predictions(const trees::TreeSizeLimits& limits, MatrixView totals) const {
  const std::size_t sum_count = totals.get_column_count();
  for (std::vector<std::uint32_t> pending = {0}; !pending.empty();) {
    const std::uint32_t index = pending.back();
    const Node& node = nodes[index];
    pending.pop_back();
    if (node.first_child != 0 && node.depth < limits.max_depth && node.row_count >= limits.min_split_rows &&
        node.gain >= limits.min_impurity_decrease) {
      pending.insert(pending.end(), {node.first_child, node.first_child + 1});
      continue;
    }
    for (std::size_t k = 0; k < sum_count; ++k) {
      const double mean = sums[index * sum_count + k] / node.weight;
      for (std::size_t i = node.begin; i < node.end && mean != 0; ++i) totals(predicted_rows[i], k) += mean;
    }
  }
}

RoutedTree grow_sparse_tree(const SparseTreeInputs& inputs, std::span<const double> weights,
                            const trees::SplitSettings& settings, const trees::TreeSizeLimits& limits,
                            std::uint64_t key) {
  return SparseTreeGrower(inputs, weights, settings).grow_tree(limits, key);
}

}  // namespace foldwise::drop_in
