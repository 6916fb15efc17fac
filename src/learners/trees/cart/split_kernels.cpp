#include "learners/trees/cart/split_kernels.h"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/cart/split_kernels.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/highway.h>

#include "learners/trees/cart/criterion_scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels {
namespace {

// The cumulative sums of the lanes, in log2(lane_count) steps.
template <std::int64_t Shift = 1>
HWY_INLINE Vector compute_prefix_sums(Vector values) {
  if constexpr (Shift >= static_cast<std::int64_t>(lane_count)) {
    return values;
  } else {
    // Highway 1.0 builds Iota in memory, which GCC does not always hoist out of a loop.
    alignas(64) static constexpr std::array<std::int64_t, 12> sources = {0, 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7};
    alignas(64) static constexpr std::array<double, 12> factors = {0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    const Vector shifted = hn::TableLookupLanes(values, hn::SetTableIndices(doubles, &sources[4 - Shift]));
    return compute_prefix_sums<2 * Shift>(
        hn::MulAdd(shifted, hn::LoadU(doubles, &factors[4 - Shift]), values));
  }
}

// Replaces each channel's bins by their cumulative sums. As part of the scoring loop, this would make its
// dependency chains too long for iterations to overlap.
HWY_INLINE void accumulate_bins(const MatrixView histogram) {
  const auto last_lane = hn::IndicesFromVec(doubles, hn::Set(integers, lane_count - 1));
  for (std::size_t channel = 0; channel < histogram.get_row_count(); ++channel) {
    double* const bins = &histogram(channel, 0);
    Vector earlier = hn::Zero(doubles);
    for (std::size_t offset = 0; offset < histogram.get_column_count(); offset += lane_count) {
      const Vector sums = compute_prefix_sums(hn::Load(doubles, bins + offset));
      hn::Store(hn::Add(earlier, sums), doubles, bins + offset);
      earlier = hn::Add(earlier, hn::TableLookupLanes(sums, last_lane));
    }
  }
}

// Reads a matrix of channels by splits, and zeroes what it has read if it is a histogram.
template <bool IsHistogram>
struct LeftSumSource {
  MatrixView left_sums;
  std::size_t offset = 0;

  [[nodiscard]] HWY_INLINE Vector read_left_sums(std::size_t channel) const {
    const Vector sums = hn::Load(doubles, &left_sums(channel, offset));
    if constexpr (IsHistogram) hn::Store(hn::Zero(doubles), doubles, &left_sums(channel, offset));
    return sums;
  }
};

// For `Count` thresholds at once, the channel's sum over the rows whose value is at most the threshold. All
// three arrays have a stride of block_width.
template <std::size_t Count>
HWY_INLINE void sum_left_amounts(const Channel channel, const double* values, const double* thresholds,
                                 double* left_sums) {
  Vector limits[Count];
  Vector sums[Count];
  for (std::size_t i = 0; i < Count; ++i) {
    limits[i] = hn::Load(doubles, thresholds + i * block_width);
    sums[i] = hn::Zero(doubles);
  }
  for (std::size_t position = channel.begin; position < channel.end; ++position) {
    const Vector value = hn::Load(doubles, values + position * block_width);
    const Vector amount = broadcast(channel.amounts[position]);
    for (std::size_t i = 0; i < Count; ++i) sums[i] = add_where(hn::Le(value, limits[i]), sums[i], amount);
  }
  for (std::size_t i = 0; i < Count; ++i) hn::Store(sums[i], doubles, left_sums + i * block_width);
}

// Functors, because a lambda would not inherit the target's instruction set.
struct RankBins {
  const std::uint32_t* ranks;
  const Row* indices;

  HWY_INLINE std::size_t operator()(std::size_t position) const { return ranks[indices[position]]; }
};

// Additions to one bin form a dependency chain, so with few bins the rows go round-robin to replicas.
constexpr std::size_t replica_count = 4;
constexpr std::size_t max_replicated_bins = 24;

struct ReplicatedBins {
  RankBins ranks;
  std::size_t replica_stride;

  HWY_INLINE std::size_t operator()(std::size_t position) const {
    return ranks(position) + position % replica_count * replica_stride;
  }
};

// A rank's index among those that occur in the node.
struct OccupiedBins {
  const std::uint32_t* ranks;
  const std::uint64_t* bitmap;
  const std::uint32_t* word_offsets;

  HWY_INLINE std::size_t operator()(std::size_t position) const {
    const std::uint32_t rank = ranks[position];
    return word_offsets[rank / 64] +
           hwy::PopCount(bitmap[rank / 64] & ((std::uint64_t{1} << (rank % 64)) - 1));
  }
};

// Calls update(position, get_index(position)) for each position in [begin, end).
//
// Updates often hit the same address, so the processor stops running loads ahead of earlier stores. Reading a
// batch of indices before any of its updates lets those loads overlap, which halves the time.
template <class GetIndex, class Update>
HWY_INLINE void scatter_rows(std::size_t begin, std::size_t end, const GetIndex get_index,
                             const Update update) {
  constexpr std::size_t batch_size = 8;
  for (; begin + batch_size <= end; begin += batch_size) {
    std::size_t indices[batch_size];
#pragma GCC unroll 8
    for (std::size_t i = 0; i < batch_size; ++i) indices[i] = get_index(begin + i);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < batch_size; ++i) update(begin + i, indices[i]);
  }
  for (; begin < end; ++begin) update(begin, get_index(begin));
}

// Adds a row's amounts to one or two channels, and 1 to the count channel if there is one.
template <bool HasSecond, bool HasCounts>
struct AddAmounts {
  const double* first_amounts;
  double* first_sums;
  double* counts;
  const double* second_amounts = nullptr;
  double* second_sums = nullptr;

  HWY_INLINE void operator()(std::size_t position, std::size_t bin) const {
    first_sums[bin] += first_amounts[position];
    if constexpr (HasSecond) second_sums[bin] += second_amounts[position];
    if constexpr (HasCounts) counts[bin] += 1;
  }
};

struct MarkRank {
  std::uint32_t* ranks;
  std::uint64_t* bitmap;

  HWY_INLINE void operator()(std::size_t position, std::size_t rank) const {
    ranks[position] = rank;
    bitmap[rank / 64] |= std::uint64_t{1} << (rank % 64);
  }
};

template <bool HasCounts, class GetBin>
HWY_INLINE void add_rows(const NodeSample& node, const GetBin get_bin, const MatrixView histogram) {
  double* const counts = &histogram(histogram.get_row_count() - 1, 0);
  if (!is_class_criterion(node.criterion)) {
    scatter_rows(0, node.rows.size(), get_bin,
                 AddAmounts<true, HasCounts>{node.channels[0].amounts, &histogram(0, 0), counts,
                                             node.channels[1].amounts, &histogram(1, 0)});
    return;
  }
  for (std::size_t index = 0; index < node.value_channel_count; ++index) {
    const Channel channel = node.channels[index];
    scatter_rows(channel.begin, channel.end, get_bin,
                 AddAmounts<false, HasCounts>{channel.amounts, &histogram(index, 0), counts});
  }
}

template <class GetBin>
HWY_NOINLINE MatrixView build_histogram(const NodeSample& node, const GetBin get_bin, std::size_t bin_count,
                                        SplitWorkspace& workspace) {
  const MatrixView histogram = workspace.prepare_histogram(node, bin_count);
  if (node.has_count_channel()) {
    add_rows<true>(node, get_bin, histogram);
  } else {
    add_rows<false>(node, get_bin, histogram);
  }
  return histogram;
}

MatrixView build_replicated_histogram(const NodeSample& node, RankBins ranks, std::size_t bin_count,
                                      SplitWorkspace& workspace) {
  const std::size_t stride = divide_round_up(bin_count, block_width) * block_width;
  const MatrixView histogram =
      build_histogram(node, ReplicatedBins{ranks, stride}, replica_count * stride, workspace);
  for (std::size_t channel = 0; channel < histogram.get_row_count(); ++channel) {
    for (std::size_t offset = 0; offset < bin_count; offset += lane_count) {
      double* const bins = &histogram(channel, offset);
      Vector sum = hn::Zero(doubles);
      for (std::size_t replica = 0; replica < replica_count; ++replica) {
        sum = hn::Add(sum, hn::Load(doubles, bins + replica * stride));
        hn::Store(hn::Zero(doubles), doubles, bins + replica * stride);
      }
      hn::Store(sum, doubles, bins);
    }
  }
  return histogram.slice_columns(0, bin_count);
}

}  // namespace

BinSplit score_bins(const NodeSample& node, MatrixView histogram, double min_score,
                    SplitWorkspace& workspace) {
  const std::size_t bin_count = histogram.get_column_count();
  double* const scores = SplitWorkspace::reserve_elements(workspace.scores, bin_count + block_width);
  accumulate_bins(histogram);
  const Vector max_scores = write_scores(node, LeftSumSource<true>{histogram}, bin_count, lane_count, scores);
  const double max_score = hn::GetLane(hn::MaxOfLanes(doubles, max_scores));
  if (max_score < min_score || max_score == invalid_score) return {max_score};

  const Vector min_tied_score = broadcast(max_score - node.tie_tolerance);
  for (std::size_t offset = 0; offset < bin_count; offset += lane_count) {
    const auto lane = hn::FindFirstTrue(doubles, hn::Ge(hn::Load(doubles, scores + offset), min_tied_score));
    if (lane >= 0) return {max_score, static_cast<std::uint32_t>(offset + lane)};
  }
  // A score has overflowed.
  return {};
}

// Gives bins only to the ranks that occur in the node, which a bitmap sorts in linear time.
BinSplit search_occupied_ranks(const NodeSample& node, RankBins get_rank, std::size_t rank_count,
                               double min_score, SplitWorkspace& workspace) {
  const std::size_t word_count = divide_round_up(rank_count, 64);
  std::uint64_t* const bitmap = SplitWorkspace::reserve_elements(workspace.bitmap, word_count);
  std::uint32_t* const word_offsets = SplitWorkspace::reserve_elements(workspace.word_offsets, word_count);
  std::uint32_t* const ranks = SplitWorkspace::reserve_elements(workspace.bins, node.rows.size());
  scatter_rows(0, node.rows.size(), get_rank, MarkRank{ranks, bitmap});
  std::uint32_t bin_count = 0;
  for (std::size_t word = 0; word < word_count; ++word) {
    word_offsets[word] = bin_count;
    bin_count += hwy::PopCount(bitmap[word]);
  }
  const MatrixView histogram =
      build_histogram(node, OccupiedBins{ranks, bitmap, word_offsets}, bin_count, workspace);
  BinSplit split = score_bins(node, histogram, min_score, workspace);
  if (split.score >= min_score) {
    const std::size_t word =
        std::upper_bound(word_offsets, word_offsets + word_count, split.last_bin) - word_offsets - 1;
    std::uint64_t bits = bitmap[word];
    for (std::size_t bin = word_offsets[word]; bin < split.last_bin; ++bin) bits &= bits - 1;
    split.last_bin = word * 64 + std::countr_zero(bits);
  }
  std::fill_n(bitmap, word_count, 0);
  return split;
}

BinSplit search_rank_bins(const NodeSample& node, const std::uint32_t* ranks, const Row* indices,
                          std::size_t rank_count, double min_score, SplitWorkspace& workspace) {
  const RankBins get_rank{ranks, indices};
  const std::size_t row_count = node.rows.size();
  if (rank_count <= max_replicated_bins && row_count >= 128)
    return score_bins(node, build_replicated_histogram(node, get_rank, rank_count, workspace), min_score,
                      workspace);
  // In cycles: an empty bin costs about one for each channel, and the bitmap about four for each row.
  const std::size_t bin_cost = node.channels.size() * (node.criterion == Criterion::entropy ? 3 : 1);
  if (rank_count * bin_cost > row_count * (4 + bin_cost / 2))
    return search_occupied_ranks(node, get_rank, rank_count, min_score, workspace);
  return score_bins(node, build_histogram(node, get_rank, rank_count, workspace), min_score, workspace);
}

RankRange reduce_rank_range(std::span<const std::uint32_t> ranks, std::uint32_t missing_rank) {
  const hn::CappedTag<std::uint32_t, 2 * block_width> words;
  const auto missing_ranks = hn::Set(words, missing_rank);
  auto lowest = missing_ranks;
  auto highest = hn::Zero(words);
  std::size_t position = 0;
  for (; position + hn::Lanes(words) <= ranks.size(); position += hn::Lanes(words)) {
    const auto lanes = hn::LoadU(words, &ranks[position]);
    lowest = hn::Min(lowest, lanes);
    highest = hn::Max(highest, hn::IfThenZeroElse(hn::Eq(lanes, missing_ranks), lanes));
  }
  RankRange range{hn::GetLane(hn::MinOfLanes(words, lowest)), hn::GetLane(hn::MaxOfLanes(words, highest))};
  for (const std::uint32_t rank : ranks.subspan(position))
    range = {std::min(range.lowest, rank), std::max(range.highest, rank == missing_rank ? 0 : rank)};
  return range;
}

double score_rank_lanes(const NodeSample& node, std::span<const std::uint32_t> ranks, RankRange right_ranks,
                        SplitWorkspace& workspace) {
  const hn::Rebind<std::uint32_t, Doubles> words;
  const hn::RebindToUnsigned<Doubles> wide_words;
  // Lower ranks wrap around in unsigned arithmetic, so one comparison suffices.
  const std::uint32_t right_count = right_ranks.highest + 1 - right_ranks.lowest;
  const MatrixView histogram = workspace.prepare_histogram(node, 2);
  for (std::size_t index = 0; index < node.channels.size(); ++index) {
    const Channel channel = node.channels[index];
    Vector sums = hn::Zero(doubles);
    std::size_t position = channel.begin;
    for (; position + lane_count <= channel.end; position += lane_count) {
      const auto offsets = hn::Sub(hn::LoadU(words, &ranks[position]), hn::Set(words, right_ranks.lowest));
      const auto is_left = hn::Gt(hn::BitCast(integers, hn::PromoteTo(wide_words, offsets)),
                                  hn::Set(integers, std::int64_t{right_count} - 1));
      sums =
          add_where(hn::RebindMask(doubles, is_left), sums, hn::LoadU(doubles, channel.amounts + position));
    }
    double sum = hn::GetLane(hn::SumOfLanes(doubles, sums));
    for (; position < channel.end; ++position)
      sum += channel.amounts[position] *
             static_cast<double>(ranks[position] - right_ranks.lowest >= right_count);
    histogram(index, 0) = sum;
    histogram(index, 1) = channel.total - sum;
  }
  return score_bins(node, histogram, std::numeric_limits<double>::infinity(), workspace).score;
}

void search_block_lanes(const NodeSample& node, const FeatureBlock& block, BlockSplits& splits,
                        SplitWorkspace& workspace) {
  constexpr std::size_t group_size = 4;
  const std::size_t end = node.rows.size() * block_width;
  const std::size_t stride = end + group_size * block_width;
  const MatrixView left_sums(
      SplitWorkspace::reserve_elements(workspace.left_sums, node.channels.size() * stride),
      node.channels.size(), stride);
  double* const scores = SplitWorkspace::reserve_elements(workspace.scores, end);
  for (std::size_t lane = 0; lane < block.feature_count; lane += lane_count) {
    const double* const values = block.values + lane;
    for (std::size_t channel = 0; channel < left_sums.get_row_count(); ++channel) {
      for (std::size_t offset = 0; offset < end; offset += group_size * block_width)
        sum_left_amounts<group_size>(node.channels[channel], values, values + offset,
                                     &left_sums(channel, offset));
    }
    const Vector max_score = write_scores(node, LeftSumSource<false>{left_sums}, end, block_width, scores);
    const Vector min_tied_score = hn::Sub(max_score, broadcast(node.tie_tolerance));
    Vector threshold = broadcast(std::numeric_limits<double>::infinity());
    for (std::size_t offset = 0; offset < end; offset += block_width) {
      const auto is_tied = hn::Ge(hn::Load(doubles, scores + offset), min_tied_score);
      threshold = hn::IfThenElse(is_tied, hn::Min(threshold, hn::Load(doubles, values + offset)), threshold);
    }
    hn::Store(max_score, doubles, &splits.scores[lane]);
    hn::Store(threshold, doubles, &splits.thresholds[lane]);
  }
}

void score_block_lanes(const NodeSample& node, const FeatureBlock& block, BlockSplits& splits,
                       SplitWorkspace& workspace) {
  const MatrixView left_sums(
      SplitWorkspace::reserve_elements(workspace.left_sums, node.channels.size() * block_width),
      node.channels.size(), block_width);
  for (std::size_t lane = 0; lane < block.feature_count; lane += lane_count) {
    for (std::size_t channel = 0; channel < left_sums.get_row_count(); ++channel)
      sum_left_amounts<1>(node.channels[channel], block.values + lane, &splits.thresholds[lane],
                          &left_sums(channel, 0));
    write_scores(node, LeftSumSource<false>{left_sums}, 1, 1, &splits.scores[lane]);
  }
}

void find_lane_ranges(const FeatureBlock& block, std::size_t row_count, BlockValues& lowest,
                      BlockValues& highest) {
  const Vector infinity = broadcast(std::numeric_limits<double>::infinity());
  const Vector negative_infinity = hn::Neg(infinity);
  for (std::size_t lane = 0; lane < block.feature_count; lane += lane_count) {
    Vector min_value = infinity;
    Vector max_value = negative_infinity;
    for (std::size_t position = 0; position < row_count; ++position) {
      const Vector value = hn::Load(doubles, block.values + position * block_width + lane);
      const auto is_present = hn::Gt(value, negative_infinity);
      min_value = hn::Min(min_value, hn::IfThenElse(is_present, value, infinity));
      max_value = hn::Max(max_value, hn::IfThenElse(is_present, value, negative_infinity));
    }
    hn::StoreU(min_value, doubles, &lowest[lane]);
    hn::StoreU(max_value, doubles, &highest[lane]);
  }
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline cart_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(score_bins);
HWY_EXPORT(search_rank_bins);
HWY_EXPORT(reduce_rank_range);
HWY_EXPORT(score_rank_lanes);
HWY_EXPORT(search_block_lanes);
HWY_EXPORT(score_block_lanes);
HWY_EXPORT(find_lane_ranges);

BinSplit score_histogram(const NodeSample& node, MatrixView histogram, double min_score,
                         SplitWorkspace& workspace) {
  return HWY_DYNAMIC_DISPATCH(score_bins)(node, histogram, min_score, workspace);
}

BinSplit search_ranks(const NodeSample& node, const std::uint32_t* ranks, const Row* indices,
                      std::size_t rank_count, double min_score, SplitWorkspace& workspace) {
  return HWY_DYNAMIC_DISPATCH(search_rank_bins)(node, ranks, indices, rank_count, min_score, workspace);
}

RankRange find_rank_range(std::span<const std::uint32_t> ranks, std::uint32_t missing_rank) {
  return HWY_DYNAMIC_DISPATCH(reduce_rank_range)(ranks, missing_rank);
}

double score_rank_split(const NodeSample& node, std::span<const std::uint32_t> ranks, RankRange right_ranks,
                        SplitWorkspace& workspace) {
  return HWY_DYNAMIC_DISPATCH(score_rank_lanes)(node, ranks, right_ranks, workspace);
}

void search_block(const NodeSample& node, const FeatureBlock& block, BlockSplits& splits,
                  SplitWorkspace& workspace) {
  HWY_DYNAMIC_DISPATCH(search_block_lanes)(node, block, splits, workspace);
}

void score_block(const NodeSample& node, const FeatureBlock& block, BlockSplits& splits,
                 SplitWorkspace& workspace) {
  HWY_DYNAMIC_DISPATCH(score_block_lanes)(node, block, splits, workspace);
}

void find_block_ranges(const FeatureBlock& block, std::size_t row_count, BlockValues& lowest,
                       BlockValues& highest) {
  HWY_DYNAMIC_DISPATCH(find_lane_ranges)(block, row_count, lowest, highest);
}

}  // namespace foldwise::trees
#endif
