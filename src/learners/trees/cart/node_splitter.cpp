#include "learners/trees/cart/node_splitter.h"

#include <algorithm>
#include <cmath>

#include "learners/trees/cart/parallel_workers.h"
#include "learners/trees/partition.h"
#include "learners/trees/splitting/node_split.h"

namespace foldwise::trees {
namespace {

// The feature values that amortize the overhead of one parallel task.
constexpr std::size_t values_per_task = 1 << 17;

}  // namespace

NodeSplitter::NodeSplitter(const TreeTrainingSet& training)
    : training_(training),
      node_(training),
      search_(training),
      features_(make_indices(training.data.schema.get_feature_count())),
      splits_(features_.size()),
      tied_indices_(features_.size()),
      left_levels_(training.pooled_levels.size()),
      scratch_(training.rows.size()) {}

NodeSplitter::Result NodeSplitter::split_node(std::uint64_t node_key, std::span<Row> rows) {
  search_.get_coarse_search().clear_block();
  const std::size_t index = choose_feature(node_key);
  Result result =
      index == no_limit ? Result() : apply_split(node_key, features_[index], splits_[index], rows);
  for (; !swap_indices_.empty(); swap_indices_.pop_back())
    std::swap(features_[swap_indices_.size() - 1], features_[swap_indices_.back()]);
  return result;
}

void NodeSplitter::draw_feature(std::size_t index, KeyedRandom& random) {
  swap_indices_.push_back(index + random.draw_below(features_.size() - index));
  std::swap(features_[index], features_[swap_indices_.back()]);
}

void NodeSplitter::search_features(std::uint64_t node_key, std::size_t begin, std::size_t end) {
  const auto make_request = [&](std::size_t first, std::size_t count) {
    return SearchRequest{node_, node_key, std::span(features_).subspan(first, count),
                         std::span(splits_).subspan(first, count), left_levels_};
  };
  if (node_.rows.size() * (end - begin) < 4 * values_per_task) {
    search_.search_features(make_request(begin, end - begin));
    return;
  }
  node_.require_amounts();
  std::size_t width = get_max_sortable_ranks(node_) > 0 ? sort_width : 1;
  if (training_.settings.has_random_thresholds) width = block_width;
  const std::size_t block_size =
      width * std::max<std::size_t>(values_per_task / node_.rows.size() / width, 1);
  parallel_for_workers(
      divide_round_up(end - begin, block_size), parallel_searches_,
      [&] { return std::make_unique<FeatureSearch>(training_); },
      [&](FeatureSearch& search, std::size_t block) {
        const std::size_t first = begin + block * block_size;
        search.search_features(make_request(first, std::min(block_size, end - first)));
      });
}

std::size_t NodeSplitter::choose_feature(std::uint64_t node_key) {
  KeyedRandom random(node_key);
  const std::size_t count = std::min(training_.settings.max_features, features_.size());
  if (count < features_.size()) {
    for (std::size_t index = 0; index < count; ++index) draw_feature(index, random);
  }
  search_features(node_key, 0, count);
  double max_score = invalid_score;
  for (std::size_t index = 0; index < count; ++index) max_score = std::max(max_score, splits_[index].score);

  if (max_score > invalid_score) {
    std::size_t tied_count = 0;
    for (std::size_t index = 0; index < count; ++index) {
      tied_indices_[tied_count] = index;
      tied_count += static_cast<std::size_t>(splits_[index].score >= max_score - node_.tie_tolerance);
    }
    if (tied_count == 0) return no_limit;
    return tied_indices_[training_.settings.has_random_ties ? random.draw_below(tied_count) : 0];
  }
  // More than max_features are drawn only while all those drawn are constant in the node.
  const auto is_constant = [&](std::uint32_t feature) { return search_.is_constant(node_, feature); };
  if (count == features_.size() || !std::ranges::all_of(std::span(features_).first(count), is_constant))
    return no_limit;
  for (std::size_t index = count; index < features_.size(); ++index) {
    draw_feature(index, random);
    if (is_constant(features_[index])) continue;
    search_features(node_key, index, index + 1);
    return splits_[index].score > invalid_score ? index : no_limit;
  }
  return no_limit;
}

NodeSplitter::Result NodeSplitter::apply_split(std::uint64_t node_key, std::uint32_t feature,
                                               const FeatureSplit& split, std::span<Row> rows) {
  const Inputs& inputs = training_.data.inputs;
  const std::size_t numeric_count = inputs.numeric_values.get_column_count();
  const bool is_random = training_.settings.has_random_thresholds;
  Result result{.rule = {.feature = feature},
                .impurity_decrease = node_.to_impurity_decrease(split.score + split.penalty)};
  SplitRule& rule = result.rule;
  if (feature >= numeric_count) {
    if (is_random) {
      search_.list_random_levels(node_, node_key, feature, split.threshold, rule.levels);
    } else {
      rule.levels = left_levels_[feature - numeric_count];
    }
    std::ranges::sort(rule.levels);
    const LevelSet left(rule.levels);
    const auto codes = inputs.codes.slice_columns(feature - numeric_count, 1);
    result.left_count =
        partition_rows(rows, scratch_.data(), [&](Row row) { return left.contains(codes(row, 0)); });
    return result;
  }

  const FeatureColumns& columns = training_.columns;
  const FeatureColumns::Column& column = columns.get_column(feature);
  rule.threshold = split.threshold;
  if (split.next_rank > 0) {
    // The cache misses overlap with the partition.
    __builtin_prefetch(column.values.data() + split.last_rank);
    __builtin_prefetch(column.values.data() + split.next_rank);
    result.left_count =
        is_random || split.missing_left
            ? columns.partition_by_rank(feature, split.next_rank, split.missing_left, rows, scratch_.data())
            : search_.get_coarse_search().partition_node(feature, split.last_rank, rows, scratch_.data());
    if (!is_random) {
      rule.threshold = split.next_rank < column.values.size()
                           ? compute_threshold(column.values[split.last_rank], column.values[split.next_rank])
                           : missing_only_threshold;
    }
  } else {
    // The search for random thresholds has just read the values of a dense column.
    const bool has_cached_values = is_random && rows.size() <= 2048 && !column.is_sparse;
    const auto partition =
        has_cached_values ? &FeatureColumns::partition_by_values : &FeatureColumns::partition_by_threshold;
    result.left_count =
        (columns.*partition)(feature, split.threshold, split.missing_left, rows, scratch_.data());
    if (!is_random) {
      const double next_value = columns.find_min_value(feature, rows.subspan(result.left_count));
      rule.threshold =
          std::isinf(next_value) ? missing_only_threshold : compute_threshold(split.threshold, next_value);
    }
  }
  const auto is_missing = [&](Row row) { return std::isnan(inputs.numeric_values(row, feature)); };
  rule.has_missing = column.has_missing && std::ranges::any_of(rows, is_missing);
  rule.missing_left = rule.has_missing ? split.missing_left : 2 * result.left_count > rows.size();
  return result;
}

}  // namespace foldwise::trees
