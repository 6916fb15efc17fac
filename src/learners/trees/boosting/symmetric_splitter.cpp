#include "learners/trees/boosting/symmetric_splitter.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "learners/trees/boosting/gradient_kernels.h"
#include "learners/trees/boosting/histogram_splitter.h"
#include "learners/trees/boosting/training_set.h"
#include "learners/trees/splitting/categorical_search.h"

namespace foldwise::trees {
namespace {

// One bit of a 32-bit sum is the sign, and one is spare for rounding.
constexpr int sum_bits = 30;

std::size_t pad_slot_count(std::size_t count) { return divide_round_up(count, slot_padding) * slot_padding; }

}  // namespace

SymmetricSplitter::SymmetricSplitter(const BinnedColumns& columns, const TreeOptions& options)
    : columns_(columns),
      options_(options),
      feature_columns_(list_feature_columns(columns)),
      derivatives_(columns.get_row_count()),
      word_stride_(pad_slot_count(columns.get_row_count()) + 2 * slot_padding) {
  for (std::size_t column = 0; column < columns.get_column_count(); ++column) {
    has_missing_.push_back(
        std::ranges::contains(std::span(columns.get_column(column), columns.get_row_count()),
                              static_cast<std::uint8_t>(columns.get_bins(column).get_missing_bin())));
  }
}

void SymmetricSplitter::start_tree(const objectives::Derivatives& derivatives, Random& random) {
  const objectives::DerivativeSums& sums = derivatives.sums;
  const double gradient_step = compute_quantization_step(sums.absolute_gradient, sum_bits);
  hessian_step_ = compute_quantization_step(sums.hessian, sum_bits);
  null_gain_ = sums.get_null_gain() / gradient_step / gradient_step * hessian_step_;
  if (!std::isfinite(null_gain_)) null_gain_ = 0;
  quantize_derivatives(derivatives.gradients, derivatives.hessians, gradient_step, hessian_step_,
                       derivatives_.data());

  candidates_.clear();
  slot_maps_.clear();
  groups_.clear();
  prefix_sum_count_ = 0;
  storage_flips_ = 0;
  const std::size_t feature_count = feature_columns_.size() - 1;
  for (const std::uint32_t feature :
       sample_features(feature_count, options_.count_sampled_features(feature_count), random)) {
    for (std::uint32_t column = feature_columns_[feature]; column < feature_columns_[feature + 1]; ++column)
      add_candidate(column, random);
  }
  if (prefix_sums_.size() < prefix_sum_count_) prefix_sums_.assign(prefix_sum_count_, 0);
  if (words_.size() < groups_.size() * word_stride_)
    words_ = Buffer<std::uint64_t>(groups_.size() * word_stride_);
}

void SymmetricSplitter::add_candidate(std::uint32_t column, Random& random) {
  const std::size_t bin_count = columns_.get_bins(column).get_missing_bin();
  if (bin_count == 0) return;
  const bool is_categorical = columns_.is_categorical(column);
  const std::uint64_t bits = random.draw_bits();
  // Missing numbers join the lowest slot in half of the trees, and have the highest slot in the others.
  const bool has_missing_slot = has_missing_[column] && (is_categorical || bits >> 63 == 0);
  SlotMap map{.bins = columns_.get_column(column), .missing_bin = static_cast<std::uint16_t>(bin_count)};
  const std::size_t max_value_slots =
      get_random_slot_count(columns_.get_row_count()) - (has_missing_slot ? 1 : 0);
  if (options_.has_random_thresholds && !is_categorical && bin_count > max_value_slots) {
    map.scale = (max_value_slots - 1) * 256 / (bin_count - 1);
    map.offset = bits % 256;
  }
  std::size_t slot_count = ((bin_count - 1) * map.scale + map.offset) / 256 + 1;
  if (has_missing_slot) map.missing_slot = slot_count++;
  if (slot_count < 2) return;

  if (groups_.empty() || groups_.back().size == max_group_columns ||
      groups_.back().slot_count + slot_count > max_group_slots)
    groups_.push_back({.first = candidates_.size()});
  map.first_slot = groups_.back().slot_count;
  groups_.back().slot_count += slot_count;
  ++groups_.back().size;
  slot_maps_.push_back(map);
  candidates_.push_back({.column = column, .slot_count = slot_count, .offset = prefix_sum_count_});
  if (is_categorical) candidates_.back().slot_order = make_indices<std::uint8_t>(slot_count);
  prefix_sum_count_ += pad_slot_count(slot_count) << (options_.get_symmetric_depth() - 1);
}

NodeSplit SymmetricSplitter::find_best_split(std::size_t depth, Rows rows, bool is_right_side,
                                             const LeafIndex* leaves) {
  const std::size_t parent_count = depth == 0 ? 1 : std::size_t{1} << (depth - 1);
  const SampledRows sample{rows, leaves, static_cast<LeafIndex>(parent_count - 1), derivatives_.data()};
  const std::size_t groups_per_task = 1 + (1 << 16) / (rows.size() + 256 * parent_count);
  parallel_for_blocks(groups_.size(), groups_per_task, [&](std::size_t begin, std::size_t end) {
    for (std::size_t group = begin; group < end; ++group) search_group(group, depth, sample);
  });
  if (depth > 0 && !is_right_side) storage_flips_ |= parent_count;

  std::optional<std::size_t> best;
  double max_score = 0;
  for (std::size_t index = 0; index < candidates_.size(); ++index) {
    const Candidate& candidate = candidates_[index];
    // The margin is for rounding: repeating a rule gains nothing.
    if (!(candidate.best_score > candidate.unsplit_score * (1 + 1e-5F))) continue;
    const double score =
        candidate.best_score - compute_cardinality_penalty(candidate.slot_order.size(), null_gain_);
    if (best && score <= max_score) continue;
    best = index;
    max_score = score;
  }
  return best ? make_split(*best) : NodeSplit();
}

void SymmetricSplitter::search_group(std::size_t index, std::size_t depth, const SampledRows& sample) {
  const Group& group = groups_[index];
  std::uint64_t* const words = &words_[index * word_stride_];
  if (depth == 0)
    pack_slots(std::span(slot_maps_).subspan(group.first, group.size), columns_.get_row_count(), words);
  Buffer<SlotSum> histogram((sample.leaf_mask + 1) * group.slot_count);
  std::ranges::fill(histogram, 0);
  add_to_slots(words, group.size, group.slot_count, sample, histogram.data());
  for (std::size_t i = group.first; i < group.first + group.size; ++i) {
    const SlotSum* const slots = &histogram[slot_maps_[i].first_slot];
    if (depth == 0 && !candidates_[i].slot_order.empty()) sort_levels(slots, candidates_[i]);
    search_candidate(slots, group.slot_count, depth, candidates_[i]);
  }
}

// Sorts by the Newton step at the root. The slot of the rare levels stays last, so that they go right.
void SymmetricSplitter::sort_levels(const SlotSum* histogram, Candidate& candidate) const {
  const std::size_t level_count = columns_.get_bins(candidate.column).get_missing_bin();
  const double smoothing = categorical_smoothing * options_.mean_row_weight / hessian_step_;
  std::array<std::pair<double, std::uint8_t>, max_group_slots> steps;
  for (std::size_t level = 0; level < level_count; ++level) {
    const SlotSum sum = histogram[level];
    steps[level] = {static_cast<double>(sum >> 32) / (static_cast<std::uint32_t>(sum) + smoothing), level};
  }
  std::sort(steps.begin(), steps.begin() + level_count);
  for (std::size_t rank = 0; rank < level_count; ++rank) candidate.slot_order[rank] = steps[rank].second;
}

void SymmetricSplitter::search_candidate(const SlotSum* histogram, std::size_t leaf_stride, std::size_t depth,
                                         Candidate& candidate) {
  const std::size_t slot_count = candidate.slot_count;
  const PrefixSums sums{&prefix_sums_[candidate.offset], std::size_t{1} << depth, slot_count,
                        pad_slot_count(slot_count)};
  const std::size_t first_leaf = (std::size_t{1} << depth) / 2;
  const std::span<const std::uint8_t> order = candidate.slot_order;
  for (std::size_t parent = 0; parent < std::max<std::size_t>(first_leaf, 1); ++parent) {
    const SlotSum* const slots = histogram + parent * leaf_stride;
    SlotSum* const prefix_sums = sums.values + (first_leaf + (parent ^ storage_flips_)) * sums.stride;
    SlotSum sum = 0;
    if (order.empty()) {
#pragma GCC unroll 4
      for (std::size_t slot = 0; slot < slot_count; ++slot) prefix_sums[slot] = sum += slots[slot];
    } else {
      for (std::size_t rank = 0; rank < slot_count; ++rank) prefix_sums[rank] = sum += slots[order[rank]];
    }
  }
  if (depth > 0) subtract_sibling_sums(sums);

  std::array<float, max_group_slots> scores;
  const double l2 = std::max(options_.l2, options_.get_min_hessian()) / hessian_step_;
  // The limits keep the score's products finite in single precision.
  score_slots(sums, static_cast<float>(std::clamp(l2, 1.0, 1e15)), scores.data());
  candidate.best_slot = std::max_element(scores.begin(), scores.begin() + slot_count - 1) - scores.begin();
  candidate.best_score = scores[candidate.best_slot];
  candidate.unsplit_score = scores[slot_count - 1];
}

NodeSplit SymmetricSplitter::make_split(std::size_t index) const {
  const Candidate& candidate = candidates_[index];
  NodeSplit split{.rule = {.feature = candidate.column},
                  .gain = candidate.best_score - candidate.unsplit_score};
  if (!candidate.slot_order.empty()) {
    split.rule.levels.assign(candidate.slot_order.begin(),
                             candidate.slot_order.begin() + candidate.best_slot + 1);
    std::ranges::sort(split.rule.levels);
    return split;
  }
  const SlotMap& map = slot_maps_[index];
  split.last_bin =
      std::min<std::size_t>((candidate.best_slot * 256 + 255 - map.offset) / map.scale, map.missing_bin - 1);
  split.next_bin = split.last_bin + 1;
  split.rule.has_missing = has_missing_[candidate.column];
  split.rule.missing_left = map.missing_slot == 0;
  return split;
}

}  // namespace foldwise::trees
