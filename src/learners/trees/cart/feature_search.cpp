#include "learners/trees/cart/feature_search.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/sorting.h"
#include "learners/trees/cart/binary_search.h"
#include "learners/trees/cart/keyed_random.h"

namespace foldwise::trees {
namespace {

// The indices 0 and 1 derive the keys of the node's children.
std::uint64_t derive_feature_key(std::uint64_t node_key, std::size_t feature) {
  return KeyedRandom::derive_key(node_key, 2 + feature);
}

// Uniform on [lowest, highest).
double draw_threshold(std::uint64_t feature_key, double lowest, double highest) {
  const double fraction = KeyedRandom(feature_key).draw_uniform();
  const double threshold = lowest * (1 - fraction) + highest * fraction;
  return threshold >= lowest && threshold < highest ? threshold : lowest;
}

// A random threshold on these values gives a random subset of the levels.
double draw_level_value(std::uint64_t feature_key, std::int32_t level) {
  return static_cast<double>(static_cast<std::int64_t>(KeyedRandom::derive_key(feature_key, level) >> 11));
}

template <std::size_t Count>
void gather_values(ConstMatrixView matrix, Rows rows, const std::array<std::uint32_t, block_width> features,
                   double* values) {
  for (const Row row : rows) {
    const double* const row_values = &matrix(row, 0);
    for (std::size_t lane = 0; lane < Count; ++lane) values[lane] = row_values[features[lane]];
    values += block_width;
  }
}

// Moves the rows to the left child in `order`, at O(1) for each whatever the class count.
BinSplit scan_sorted_classes(const NodeSample& node, Rows ranks, Rows order) {
  const bool is_gini = node.criterion == Criterion::gini;
  const auto compute_term = [&](double weight) {
    return is_gini ? weight * weight : node.compute_entropy_term(weight);
  };
  // The right child's terms are summed from the other end, since subtracting them would lose digits.
  std::vector<double> class_weights(node.channels.size(), 0.0);
  double weight = 0;
  double terms = 0;
  const auto add_row = [&](Row position) {
    node.visit_amounts(position, [&](std::size_t channel, double amount) {
      if (channel == node.value_channel_count) return;
      terms += compute_term(class_weights[channel] + amount) - compute_term(class_weights[channel]);
      class_weights[channel] += amount;
      weight += amount;
    });
    if (weight < node.min_weight) return invalid_score;
    return is_gini ? terms / weight : terms - compute_term(weight);
  };
  Buffer<double> right_scores(order.size());
  for (std::size_t step = order.size(); step-- > 0;) right_scores[step] = add_row(order[step]);

  std::ranges::fill(class_weights, 0.0);
  weight = terms = 0;
  BinSplit best;
  const auto min_rows = static_cast<std::size_t>(node.min_rows);
  for (std::size_t left_count = 1; left_count + min_rows <= order.size(); ++left_count) {
    const double score = add_row(order[left_count - 1]) + right_scores[left_count];
    const std::uint32_t rank = ranks[order[left_count - 1]];
    if (score > best.score + node.tie_tolerance && left_count >= min_rows && rank != ranks[order[left_count]])
      best = {score, rank};
  }
  return best;
}

struct RankCountRange {
  std::size_t min = 1;
  std::size_t max = 0;

  [[nodiscard]] bool contains(std::size_t rank_count) const { return rank_count >= min && rank_count <= max; }
};

// The rank counts of the features that are searched fastest by sorting. Costs are in cycles.
RankCountRange choose_sorted_range(const NodeSample& node, bool has_coarse_search) {
  if (has_coarse_search) return {coarse_bin_count, get_max_sortable_ranks(node)};
  const auto row_count = static_cast<std::uint32_t>(node.rows.size());
  // In a tiny node it is faster to compare all pairs of rows.
  if (!sorts_labels(node) && row_count <= 14) return {};
  const double bin_cost =
      static_cast<int>(node.channels.size()) * (node.criterion == Criterion::entropy ? 6 : 1.5);
  constexpr double histogram_overhead = 200;
  // What a row costs more than in a histogram.
  const double row_cost =
      0.25 * std::bit_width(node.rows.size()) + (sorts_labels(node) ? 1 + 0.2 * bin_cost : bin_cost - 1);
  const double extra_cost = row_count * row_cost - histogram_overhead;
  return {extra_cost > 0 ? static_cast<std::uint32_t>(extra_cost / bin_cost) : 0,
          get_max_sortable_ranks(node)};
}

}  // namespace

void FeatureSearch::search_features(const SearchRequest& request) {
  const NodeSample& node = request.node;
  const bool is_random = training_.settings.has_random_thresholds;
  const std::size_t numeric_count = training_.data.schema.numeric_features.size();
  const RankCountRange sorted_range =
      is_random ? RankCountRange() : choose_sorted_range(node, coarse_search_.accepts_node(node));
  // Comparing all pairs of rows takes quadratic time, which the features of a block share.
  const bool uses_blocks =
      is_random || node.rows.size() <= 24 + 3 * std::min(request.features.size(), block_width);
  // Ranks take half the memory of values, but a threshold must be converted, and all of a row's values can
  // be copied as vectors.
  const bool draws_on_ranks = is_random && node.rows.size() >= 256 &&
                              training_.settings.max_features < training_.data.schema.get_feature_count();
  const bool gathers_ranks = training_.columns.prefers_row_ranks(node.rows.size());

  double max_score = invalid_score;
  std::array<std::uint32_t, block_width> block;
  std::size_t block_size = 0;
  const auto flush_block = [&] {
    const std::span<const std::uint32_t> indices(block.data(), std::exchange(block_size, 0));
    if (is_random) {
      search_random_thresholds(request, indices);
    } else if (uses_blocks) {
      search_all_thresholds(request, indices);
    } else {
      search_gathered_ranks(request, indices, max_score);
    }
  };
  std::array<std::uint32_t, sort_width> sorted_block;
  std::size_t sorted_count = 0;
  bool is_sort_prepared = false;
  const auto flush_sorted_block = [&] {
    if (!std::exchange(is_sort_prepared, true)) prepare_sorted_search(node, workspace_);
    search_by_sorting(request, {sorted_block.data(), std::exchange(sorted_count, 0)}, max_score);
  };
  if (training_.columns.has_sparse_columns()) {
    for (const std::uint32_t feature :
         request.features.first(std::min<std::size_t>(request.features.size(), 128))) {
      if (feature < numeric_count) __builtin_prefetch(training_.columns.get_column(feature).nonzeros.data());
    }
  }
  for (std::uint32_t index = 0; index < request.features.size(); ++index) {
    const std::uint32_t feature = request.features[index];
    FeatureSplit& split = request.splits[index];
    const bool reads_nonzeros = prefers_nonzeros(node, feature);
    if (feature < numeric_count && !reads_nonzeros &&
        sorted_range.contains(training_.columns.get_column(feature).get_rank_count())) {
      sorted_block[sorted_count++] = index;
      if (sorted_count == sort_width) flush_sorted_block();
      continue;
    }
    node.require_amounts();
    if (feature >= numeric_count && !is_random) {
      const std::size_t category = feature - numeric_count;
      const LevelSplit found =
          level_search_.search_levels(node, category, workspace_, request.left_levels[category]);
      split = {.score = found.score - found.penalty, .penalty = found.penalty};
    } else if (reads_nonzeros) {
      split = search_nonzeros(node, request.node_key, feature);
    } else if (draws_on_ranks && feature < numeric_count) {
      split = search_random_rank(node, request.node_key, feature);
    } else if (uses_blocks || gathers_ranks) {
      block[block_size++] = index;
      if (block_size == block_width) flush_block();
    } else {
      split = search_column(node, feature, training_.columns.get_ranks(feature), node.rows.data(), max_score);
    }
  }
  if (sorted_count > 0) flush_sorted_block();
  if (block_size > 0) flush_block();
}

bool FeatureSearch::is_constant(const NodeSample& node, std::size_t feature) {
  const std::size_t numeric_count = training_.data.schema.numeric_features.size();
  if (feature >= numeric_count)
    return level_search_.list_levels(node.rows, feature - numeric_count).size() < 2;
  if (prefers_nonzeros(node, feature) && list_nonzeros(node, feature).empty()) return true;
  const std::uint32_t* const ranks = training_.columns.get_ranks(feature);
  return std::ranges::all_of(node.rows, [&](Row row) { return ranks[row] == ranks[node.rows.front()]; });
}

void FeatureSearch::list_random_levels(const NodeSample& node, std::uint64_t node_key, std::size_t feature,
                                       double threshold, std::vector<std::int32_t>& left_levels) {
  left_levels = level_search_.list_levels(node.rows, feature - training_.data.schema.numeric_features.size());
  const std::uint64_t key = derive_feature_key(node_key, feature);
  std::erase_if(left_levels, [&](std::int32_t level) { return draw_level_value(key, level) > threshold; });
}

bool FeatureSearch::prefers_nonzeros(const NodeSample& node, std::size_t feature) const {
  if (!training_.columns.has_sparse_columns() || feature >= training_.data.schema.numeric_features.size())
    return false;
  const FeatureColumns::Column& column = training_.columns.get_column(feature);
  return column.is_sparse && column.nonzeros.size() <= 4 + 2 * node.rows.size();
}

std::span<const FeatureSearch::Nonzero> FeatureSearch::list_nonzeros(const NodeSample& node,
                                                                     std::size_t feature) {
  const std::vector<FeatureColumns::Entry>& entries = training_.columns.get_column(feature).nonzeros;
  Nonzero* const nonzeros = SplitWorkspace::reserve_elements(nonzeros_, entries.size());
  // In one loop, each lookup would wait for the store address that the last one decides.
  constexpr std::uint32_t absent = -1;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::uint32_t position = node.find_position(entries[i].row);
    nonzeros[i] = {position | (absent * static_cast<std::uint32_t>(node.rows[position] != entries[i].row)),
                   entries[i].rank};
  }
  std::size_t count = 0;
  for (const Nonzero nonzero : std::span(nonzeros, entries.size())) {
    nonzeros[count] = nonzero;
    count += static_cast<std::size_t>(nonzero.position != absent);
  }
  return {nonzeros, count};
}

// The histogram has a bin for each nonzero value, and one for the zeros, whose sums are what remains.
FeatureSplit FeatureSearch::search_nonzeros(const NodeSample& node, std::uint64_t node_key,
                                            std::size_t feature) {
  const std::span<const Nonzero> nonzeros = list_nonzeros(node, feature);
  if (static_cast<double>(nonzeros.size()) < node.min_rows) return {};
  const std::vector<double>& values = training_.columns.get_column(feature).values;
  const auto is_negative = [&](const Nonzero& nonzero) { return values[nonzero.rank] < 0; };
  const bool is_random = training_.settings.has_random_thresholds;
  double threshold = 0;
  std::size_t zero_bin = std::ranges::find_if_not(nonzeros, is_negative) - nonzeros.begin();
  if (is_random) {
    double lowest = values[nonzeros.front().rank];
    double highest = values[nonzeros.back().rank];
    if (nonzeros.size() < node.rows.size()) {
      lowest = std::min(lowest, 0.0);
      highest = std::max(highest, 0.0);
    }
    threshold = draw_threshold(derive_feature_key(node_key, feature), lowest, highest);
    zero_bin = threshold < 0 ? 1 : 0;
  }

  const MatrixView histogram = workspace_.prepare_histogram(node, is_random ? 2 : nonzeros.size() + 1);
  for (std::size_t channel = 0; channel < node.channels.size(); ++channel)
    histogram(channel, zero_bin) = node.channels[channel].total;
  // Equal values share the bin of the first.
  for (std::size_t index = 0, first = 0; index < nonzeros.size(); ++index) {
    if (nonzeros[index].rank != nonzeros[first].rank) first = index;
    const std::size_t bin = is_random ? static_cast<std::size_t>(values[nonzeros[index].rank] > threshold)
                                      : first + static_cast<std::size_t>(first >= zero_bin);
    node.visit_amounts(nonzeros[index].position, [&](std::size_t channel, double amount) {
      histogram(channel, bin) += amount;
      histogram(channel, zero_bin) -= amount;
    });
  }
  const auto [score, last_bin] = score_histogram(node, histogram, invalid_score, workspace_);
  if (!is_random && last_bin != zero_bin)
    threshold = values[nonzeros[last_bin - (last_bin > zero_bin ? 1 : 0)].rank];
  return {.score = score, .threshold = threshold};
}

const Row* FeatureSearch::get_positions(const NodeSample& node) {
  if (positions_.size() < node.rows.size()) positions_ = make_indices(node.rows.size());
  return positions_.data();
}

void FeatureSearch::search_by_sorting(const SearchRequest& request, std::span<const std::uint32_t> indices,
                                      double& max_score) {
  const NodeSample& node = request.node;
  const FeatureColumns& columns = training_.columns;
  std::array<std::uint32_t, sort_width> features;
  const auto make_block = [&](std::span<const std::uint32_t> block_indices) {
    RankBlock block{.feature_count = block_indices.size()};
    for (std::size_t i = 0; i < sort_width; ++i) {
      features[i] = request.features[block_indices[std::min(i, block_indices.size() - 1)]];
      const View<const std::uint32_t> ranks = columns.view_ranks(features[i], node.rows.size());
      block.ranks[i] = ranks.data();
      block.stride = ranks.get_stride();
    }
    return block;
  };
  // Missing values have the last rank, so they go right.
  RankBlock block = make_block(indices);
  RankSplits found;
  if (!coarse_search_.accepts_node(node) ||
      !coarse_search_.search_block(node, features, block, max_score, found))
    search_sorted_ranks(node, block, max_score, found, workspace_);
  for (std::size_t i = 0; i < indices.size(); ++i)
    request.splits[indices[i]] = {
        .score = found[i].score, .last_rank = found[i].last_rank, .next_rank = found[i].next_rank};
  if (!columns.has_missing_values()) return;

  std::array<std::uint32_t, sort_width> missing_indices;
  std::array<std::uint32_t, sort_width> missing_ranks;
  std::size_t count = 0;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const FeatureColumns::Column& column = columns.get_column(request.features[indices[i]]);
    const auto is_missing = [&](Row row) {
      return block.ranks[i][row * block.stride] == column.values.size();
    };
    if (!column.has_missing || std::ranges::none_of(node.rows, is_missing)) continue;
    missing_indices[count] = indices[i];
    std::fill(missing_ranks.begin() + count++, missing_ranks.end(), column.values.size());
  }
  if (count == 0) return;
  block = make_block({missing_indices.data(), count});
  block.leading_ranks = missing_ranks.data();
  search_sorted_ranks(node, block, max_score, found, workspace_);
  for (std::size_t i = 0; i < count; ++i) {
    FeatureSplit& split = request.splits[missing_indices[i]];
    // The missing values alone on the left are the same split as alone on the right.
    if (found[i].score > split.score + node.tie_tolerance && found[i].last_rank > 0)
      split = {.score = found[i].score,
               .missing_left = true,
               .last_rank = found[i].last_rank - 1,
               .next_rank = found[i].next_rank - 1};
  }
}

void FeatureSearch::search_gathered_ranks(const SearchRequest& request,
                                          std::span<const std::uint32_t> indices, double& max_score) {
  const NodeSample& node = request.node;
  std::array<std::uint32_t, block_width> features;
  for (std::size_t i = 0; i < indices.size(); ++i) features[i] = request.features[indices[i]];
  const View<std::uint32_t> ranks(
      SplitWorkspace::reserve_elements(gathered_ranks_, indices.size() * node.rows.size()), indices.size(),
      node.rows.size());
  training_.columns.gather_ranks(std::span(features).first(indices.size()), node.rows, ranks);
  for (std::size_t i = 0; i < indices.size(); ++i)
    request.splits[indices[i]] =
        search_column(node, features[i], &ranks(i, 0), get_positions(node), max_score);
}

FeatureSplit FeatureSearch::search_column(const NodeSample& node, std::size_t feature,
                                          const std::uint32_t* ranks, const Row* indices, double& max_score) {
  const FeatureColumns::Column& column = training_.columns.get_column(feature);
  const std::uint32_t missing_rank = column.values.size();
  const std::size_t rank_count = column.get_rank_count();
  if (rank_count < 2) return {};
  const double min_score = max_score - node.tie_tolerance;
  // Missing values have the last rank, so they go right.
  BinSplit best = search_any_ranks(node, ranks, indices, rank_count, min_score);
  bool missing_left = false;
  if (column.has_missing) {
    std::uint32_t* const rotated = SplitWorkspace::reserve_elements(rotated_ranks_, node.rows.size());
    bool has_missing = false;
    for (std::size_t position = 0; position < node.rows.size(); ++position) {
      const std::uint32_t rank = ranks[indices[position]];
      rotated[position] = rank == missing_rank ? 0 : rank + 1;
      has_missing |= rank == missing_rank;
    }
    const BinSplit left = has_missing
                              ? search_any_ranks(node, rotated, get_positions(node), rank_count, min_score)
                              : BinSplit();
    // The missing values alone on the left are the same split as alone on the right.
    missing_left = left.score > best.score + node.tie_tolerance && left.last_bin > 0;
    if (missing_left) best = {left.score, left.last_bin - 1};
  }
  if (best.score < min_score) return {.score = best.score};
  max_score = std::max(max_score, best.score);
  return {.score = best.score,
          .threshold = column.values[std::min(best.last_bin, missing_rank - 1)],
          .missing_left = missing_left};
}

BinSplit FeatureSearch::search_any_ranks(const NodeSample& node, const std::uint32_t* ranks,
                                         const Row* indices, std::size_t rank_count, double min_score) {
  const std::size_t row_count = node.rows.size();
  // Sorting costs about as much for each row as 30 histogram cells, or 10 words of a bitmap.
  const bool has_many_classes = node.value_channel_count * std::min(rank_count, row_count) > 30 * row_count;
  if (!has_many_classes && rank_count <= 10 * 64 * row_count)
    return search_ranks(node, ranks, indices, rank_count, min_score, workspace_);

  const std::span node_ranks(SplitWorkspace::reserve_elements(node_ranks_, row_count), row_count);
  for (std::size_t position = 0; position < row_count; ++position)
    node_ranks[position] = ranks[indices[position]];
  const std::vector<Row> order = argsort(Rows(node_ranks));
  if (has_many_classes) return scan_sorted_classes(node, node_ranks, order);

  const MatrixView histogram = workspace_.prepare_histogram(node, row_count);
  // Equal values share the bin of the first.
  for (std::size_t step = 0, bin = 0; step < row_count; ++step) {
    if (node_ranks[order[step]] != node_ranks[order[bin]]) bin = step;
    node.visit_amounts(order[step],
                       [&](std::size_t channel, double amount) { histogram(channel, bin) += amount; });
  }
  const BinSplit split = score_histogram(node, histogram, min_score, workspace_);
  return {split.score, node_ranks[order[split.last_bin]]};
}

FeatureBlock FeatureSearch::gather_block(const SearchRequest& request,
                                         std::span<const std::uint32_t> indices) {
  const Rows rows = request.node.rows;
  const Inputs& inputs = training_.data.inputs;
  const std::size_t numeric_count = inputs.numeric_values.get_column_count();
  double* const values = SplitWorkspace::reserve_elements(block_values_, (rows.size() + 3) * block_width);

  // Any numeric feature can fill a lane that is unused or categorical.
  std::array<std::uint32_t, block_width> features{};
  std::size_t numeric_lanes = 0;
  bool is_contiguous = indices.size() == block_width;
  for (std::size_t lane = 0; lane < indices.size(); ++lane) {
    const std::uint32_t feature = request.features[indices[lane]];
    if (feature < numeric_count) {
      features[lane] = feature;
      numeric_lanes = lane + 1;
    }
    is_contiguous &= features[lane] == features[0] + lane;
  }
  if (is_contiguous) {
    for (std::size_t position = 0; position < rows.size(); ++position)
      std::memcpy(values + position * block_width, &inputs.numeric_values(rows[position], features[0]),
                  sizeof(BlockValues));
  } else if (numeric_lanes > block_width / 2) {
    gather_values<block_width>(inputs.numeric_values, rows, features, values);
  } else if (numeric_lanes > 0) {
    gather_values<block_width / 2>(inputs.numeric_values, rows, features, values);
  }
  if (inputs.codes.get_column_count() == 0) return {values, indices.size()};

  for (std::size_t lane = 0; lane < indices.size(); ++lane) {
    const std::uint32_t feature = request.features[indices[lane]];
    if (feature < numeric_count) continue;
    const std::uint64_t key = derive_feature_key(request.node_key, feature);
    const auto codes = inputs.codes.slice_columns(feature - numeric_count, 1);
    for (std::size_t position = 0; position < rows.size(); ++position)
      values[position * block_width + lane] = draw_level_value(key, codes(rows[position], 0));
  }
  return {values, indices.size()};
}

bool FeatureSearch::send_missing_left(const NodeSample& node, std::size_t feature, std::size_t lane) {
  bool has_missing = false;
  if (feature >= training_.data.inputs.numeric_values.get_column_count() ||
      !training_.columns.get_column(feature).has_missing)
    return has_missing;
  for (std::size_t position = 0; position < node.rows.size(); ++position) {
    double& value = block_values_[position * block_width + lane];
    if (!std::isnan(value)) continue;
    value = -std::numeric_limits<double>::infinity();
    has_missing = true;
  }
  return has_missing;
}

void FeatureSearch::search_all_thresholds(const SearchRequest& request,
                                          std::span<const std::uint32_t> indices) {
  const FeatureBlock block = gather_block(request, indices);
  BlockSplits found;
  search_block(request.node, block, found, workspace_);
  for (std::size_t lane = 0; lane < indices.size(); ++lane)
    request.splits[indices[lane]] = {.score = found.scores[lane], .threshold = found.thresholds[lane]};
  if (!training_.columns.has_missing_values()) return;

  bool has_missing = false;
  for (std::size_t lane = 0; lane < indices.size(); ++lane)
    has_missing |= send_missing_left(request.node, request.features[indices[lane]], lane);
  if (!has_missing) return;
  search_block(request.node, block, found, workspace_);
  for (std::size_t lane = 0; lane < indices.size(); ++lane) {
    FeatureSplit& split = request.splits[indices[lane]];
    if (found.scores[lane] > split.score + request.node.tie_tolerance &&
        std::isfinite(found.thresholds[lane]))
      split = {.score = found.scores[lane], .threshold = found.thresholds[lane], .missing_left = true};
  }
}

FeatureSplit FeatureSearch::search_random_rank(const NodeSample& node, std::uint64_t node_key,
                                               std::size_t feature) {
  const Rows rows = node.rows;
  const std::span ranks(SplitWorkspace::reserve_elements(node_ranks_, rows.size()), rows.size());
  const View<const std::uint32_t> source = training_.columns.view_ranks(feature, rows.size());
#pragma GCC unroll 4
  for (std::size_t position = 0; position < rows.size(); ++position)
    ranks[position] = source(rows[position], 0);
  const std::span<const double> values = training_.columns.get_column(feature).values;
  const std::uint32_t missing_rank = values.size();
  const auto [lowest, highest] = find_rank_range(ranks, missing_rank);
  if (lowest == missing_rank) return {};

  const std::uint64_t key = derive_feature_key(node_key, feature);
  FeatureSplit split{.threshold = draw_threshold(key, values[lowest], values[highest]),
                     .missing_left = key % 2 == 1};
  split.next_rank =
      lowest + count_values_up_to(values.subspan(lowest, highest - lowest + 1), split.threshold);
  const RankRange right_ranks{split.next_rank, split.missing_left ? missing_rank - 1 : missing_rank};
  split.score = score_rank_split(node, ranks, right_ranks, workspace_);
  return split;
}

void FeatureSearch::search_random_thresholds(const SearchRequest& request,
                                             std::span<const std::uint32_t> indices) {
  const FeatureBlock block = gather_block(request, indices);
  BlockValues lowest;
  BlockValues highest;
  find_block_ranges(block, request.node.rows.size(), lowest, highest);
  BlockSplits found{};
  for (std::size_t lane = 0; lane < indices.size(); ++lane) {
    const std::uint32_t feature = request.features[indices[lane]];
    const std::uint64_t key = derive_feature_key(request.node_key, feature);
    found.thresholds[lane] = draw_threshold(key, lowest[lane], highest[lane]);
    request.splits[indices[lane]] = {.threshold = found.thresholds[lane],
                                     .missing_left = training_.columns.has_missing_values() && key % 2 == 1 &&
                                                     send_missing_left(request.node, feature, lane)};
  }
  score_block(request.node, block, found, workspace_);
  for (std::size_t lane = 0; lane < indices.size(); ++lane)
    request.splits[indices[lane]].score = found.scores[lane];
}

}  // namespace foldwise::trees
