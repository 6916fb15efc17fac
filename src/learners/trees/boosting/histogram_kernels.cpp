#include "learners/trees/boosting/histogram_kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/boosting/histogram_kernels.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "learners/trees/ensemble/split_scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline histogram_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

HWY_INLINE std::int64_t* as_words(PackedGradient* packed) { return reinterpret_cast<std::int64_t*>(packed); }
HWY_INLINE const std::int64_t* as_words(const PackedGradient* packed) {
  return reinterpret_cast<const std::int64_t*>(packed);
}

// The address is hidden from the optimizer, which would otherwise use indexed addressing:
// on Intel processors that takes more micro-operations, and a store then competes with loads for a port.
HWY_INLINE std::int64_t* get_bin_words(PackedGradient* bins, std::size_t byte_offset) {
  char* address = reinterpret_cast<char*>(bins) + byte_offset;
  asm("" : "+r"(address));
  return reinterpret_cast<std::int64_t*>(address);
}

// Loads limit the speed, so a row's bins are read a word at a time.
template <std::size_t Width, class Bin>
HWY_INLINE void add_row(const Bin* bins, const PackedGradient& gradient, PackedGradient* const* histograms) {
  static_assert(std::endian::native == std::endian::little && sizeof(PackedGradient) == 1 << 4);
  constexpr std::size_t word_bins = sizeof(std::uint64_t) / sizeof(Bin);
  constexpr std::uint64_t offset_mask = std::uint64_t{std::numeric_limits<Bin>::max()} << 4;
  const hn::CappedTag<std::int64_t, 2> pair;
  for (std::size_t half = 0; half < 2; half += hn::Lanes(pair)) {
    const auto value = hn::Load(pair, as_words(&gradient) + half);
    std::uint64_t word = 0;
    HWY_UNROLL(8)
    for (std::size_t feature = 0; feature < Width; ++feature) {
      if (feature % word_bins == 0) std::memcpy(&word, bins + feature, sizeof(word));
      // One rotation both extracts the bin and scales it to a byte offset.
      const auto shift = static_cast<int>(8 * sizeof(Bin) * (feature % word_bins) + 60) % 64;
      std::int64_t* const sum =
          get_bin_words(histograms[feature], std::rotr(word, shift) & offset_mask) + half;
      hn::Store(hn::Add(value, hn::Load(pair, sum)), pair, sum);
    }
  }
}

// `node` lists its rows. With `Copies`, they are also copied to `copies`.
template <std::size_t Width, bool Copies, class Bin>
HWY_INLINE void add_listed_rows(const Bin* bins, std::size_t stride, const RowGradients node,
                                PackedGradient* const* histograms, RowCopies copies) {
  // Two overlapping parts cover a row, so that no cache line after it is read.
  constexpr std::size_t part_size = max_copied_width / 2;
  const std::size_t second_part = std::max(stride, part_size) - part_size;
  const auto prefetch_row = [&](std::size_t row) HWY_ATTR {
    const Bin* const row_bins = bins + row * stride;
    hwy::Prefetch(row_bins);
    hwy::Prefetch(row_bins + (Copies ? second_part + part_size : Width) - 1);
    hwy::Prefetch(&node.gradients[row]);
  };
  const auto add_listed_row = [&](std::size_t row) HWY_ATTR {
    const Bin* const row_bins = bins + row * stride;
    if constexpr (Copies) {
      *copies.gradients++ = node.gradients[row];
      std::memcpy(copies.bins, row_bins, part_size);
      std::memcpy(copies.bins + second_part, row_bins + second_part, part_size);
      copies.bins += stride;
    }
    add_row<Width>(row_bins, node.gradients[row], histograms);
  };
  constexpr std::size_t prefetch_distance = Copies ? 24 : 48;
  const Rows rows(node.rows, node.row_count);
  const std::size_t lead = std::min(prefetch_distance, rows.size());
  for (const Row row : rows.first(lead)) prefetch_row(row);
  for (const Row* row = rows.data(); row != rows.data() + (rows.size() - lead); ++row) {
    prefetch_row(row[prefetch_distance]);
    add_listed_row(*row);
  }
  for (const Row row : rows.last(lead)) add_listed_row(row);
}

template <std::size_t Width, class Bin>
HWY_NOINLINE void add_rows(const Bin* bins, std::size_t stride, const RowGradients& node,
                           std::span<PackedGradient* const> histograms, const RowCopies& copies) {
  if constexpr (Width > 1) {
    if (histograms.size() < Width) return add_rows<Width - 1>(bins, stride, node, histograms, copies);
  }
  if (node.rows == nullptr) {
    // A local copy stays in registers. The other loops have too few of those.
    std::array<PackedGradient*, Width> starts;
    std::copy_n(histograms.begin(), Width, starts.begin());
    for (const PackedGradient& gradient : std::span(node.gradients, node.row_count)) {
      add_row<Width>(bins, gradient, starts.data());
      bins += stride;
    }
    return;
  }
  if constexpr (sizeof(Bin) == 1) {
    if (copies.bins != nullptr)
      return add_listed_rows<Width, true>(bins, stride, node, histograms.data(), copies);
  }
  add_listed_rows<Width, false>(bins, stride, node, histograms.data(), copies);
}

using Doubles = hn::CappedTag<double, ThresholdCandidates::max_lanes>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles doubles;

using Integers = hn::RebindToSigned<Doubles>;
constexpr Integers integers;

// GradientQuantization::unpack_statistics for a vector of each word of PackedGradient.
HWY_INLINE void unpack_words(hn::Vec<Integers> gradient, hn::Vec<Integers> hessian_and_count,
                             const GradientQuantization& quantization, Vector& rows, Vector& weights,
                             Vector& sums) {
  rows = hn::ConvertTo(doubles, hn::And(hessian_and_count, hn::Set(integers, quantization.get_row_mask())));
  // No hessian is negative, and AVX2 has no signed shift of whole words.
  const auto hessian = hn::ShiftRightSame(hn::BitCast(hn::RebindToUnsigned<Doubles>(), hessian_and_count),
                                          quantization.row_bits);
  weights = hn::Mul(hn::ConvertTo(doubles, hn::BitCast(integers, hessian)),
                    hn::Set(doubles, quantization.hessian_step));
  sums = hn::Mul(hn::ConvertTo(doubles, gradient), hn::Set(doubles, quantization.gradient_step));
}

HWY_INLINE void unpack_statistics(const PackedGradient* bins, const GradientQuantization& quantization,
                                  Vector& rows, Vector& weights, Vector& sums) {
  hn::Vec<Integers> gradient;
  hn::Vec<Integers> hessian_and_count;
  hn::LoadInterleaved2(integers, as_words(bins), gradient, hessian_and_count);
  unpack_words(gradient, hessian_and_count, quantization, rows, weights, sums);
}

// Infinite for a nonzero gradient with a zero hessian.
HWY_INLINE Vector compute_leaf_score(Vector sums, Vector weights) {
  return hn::IfThenZeroElse(hn::Eq(sums, hn::Zero(doubles)), hn::Mul(sums, hn::Div(sums, weights)));
}

// The maximum score of the splits whose left child is `left` plus a prefix of `bins`, which may be empty.
//
// A vector holds k consecutive prefix sums, and those k bins later exceed them by the sum of k unaligned
// loads. So no shuffle is needed, and the additions overlap the divisions of the scores.
HWY_INLINE double find_max_prefix_score(std::span<const PackedGradient> bins, PackedGradient left,
                                        const GradientQuantization quantization,
                                        const SplitEvaluator& evaluator) {
  const Vector node_weight = hn::Set(doubles, evaluator.get_node_statistics().weight);
  const Vector node_sum = hn::Set(doubles, evaluator.get_node_statistics().sum);
  const Vector l2 = hn::Set(doubles, evaluator.get_constraints().l2);
  Vector max_score = hn::Zero(doubles);
  const auto score_prefixes = [&](hn::Vec<Integers> gradient, hn::Vec<Integers> hessian_and_count) HWY_ATTR {
    Vector rows;
    Vector weights;
    Vector sums;
    unpack_words(gradient, hessian_and_count, quantization, rows, weights, sums);
    max_score = hn::Max(max_score, compute_split_scores(sums, hn::Add(weights, l2), hn::Sub(node_sum, sums),
                                                        hn::Add(hn::Sub(node_weight, weights), l2)));
  };

  // The first prefixes are summed one at a time: at least k, and so many that whole steps remain.
  const std::size_t step = hn::Lanes(doubles);
  const std::size_t vector_bins = step / 2;
  const std::size_t head_count =
      step == 1 || bins.size() < vector_bins ? bins.size() : vector_bins + (bins.size() - vector_bins) % step;
  std::array<PackedGradient, HWY_TARGET == HWY_SCALAR ? 257 : 2 * hn::MaxLanes(doubles)> head;
  const std::size_t padded_count = divide_round_up(head_count + 1, step) * step;
  for (std::size_t i = 0; i < padded_count; ++i) {
    head[i] = left;
    if (i < head_count) left += bins[i];
  }
#if HWY_TARGET != HWY_SCALAR
  if (head_count < bins.size()) {
    const auto sum_windows = [&](std::size_t last_bin) HWY_ATTR {
      auto sum = hn::LoadU(integers, as_words(&bins[last_bin]));
      for (std::size_t lag = 1; lag < vector_bins; ++lag)
        sum = hn::Add(sum, hn::LoadU(integers, as_words(&bins[last_bin - lag])));
      return sum;
    };
    auto prefixes = hn::LoadU(integers, as_words(&head[head_count + 1 - vector_bins]));
    for (std::size_t bin = head_count; bin < bins.size(); bin += step) {
      const auto earlier = hn::Add(prefixes, sum_windows(bin));
      prefixes = hn::Add(earlier, sum_windows(bin + vector_bins));
      score_prefixes(hn::InterleaveLower(integers, earlier, prefixes),
                     hn::InterleaveUpper(integers, earlier, prefixes));
    }
  }
#endif
  for (std::size_t i = 0; i < padded_count; i += step) {
    hn::Vec<Integers> gradient;
    hn::Vec<Integers> hessian_and_count;
    hn::LoadInterleaved2(integers, as_words(&head[i]), gradient, hessian_and_count);
    score_prefixes(gradient, hessian_and_count);
  }
  return hn::GetLane(hn::MaxOfLanes(doubles, max_score));
}

// The maximum score of the splits between `bins`, where the children also hold `left` and `right`. Prefix
// sums are monotonic, so the valid splits are those that remain once each child meets the constraints.
HWY_INLINE double find_max_score_in_range(std::span<const PackedGradient> bins, PackedGradient left,
                                          PackedGradient right, const GradientQuantization quantization,
                                          const SplitEvaluator& evaluator) {
  const auto min_rows = static_cast<std::int64_t>(evaluator.get_constraints().min_rows);
  const auto min_hessian = static_cast<std::int64_t>(
      std::ceil(evaluator.get_constraints().min_weight / quantization.hessian_step));
  const auto is_large_enough = [&](const PackedGradient& side) {
    return (side.hessian_and_rows & quantization.get_row_mask()) >= min_rows &&
           side.hessian_and_rows >= min_hessian << quantization.row_bits;
  };
  const PackedGradient* first = bins.data();
  const PackedGradient* last = first + bins.size();
  while (first != last && !is_large_enough(left)) left += *first++;
  while (first != last && !is_large_enough(right)) right += *--last;
  if (!is_large_enough(left) || !is_large_enough(right)) return -1;

  return find_max_prefix_score({first, last}, left, quantization, evaluator);
}

}  // namespace

double find_max_split_score(std::span<const PackedGradient> histogram,
                            const GradientQuantization& quantization, const SplitEvaluator& evaluator) {
  const std::span<const PackedGradient> bins = histogram.first(histogram.size() - 1);
  const PackedGradient missing = histogram.back();
  const double max_score = find_max_score_in_range(bins, {}, missing, quantization, evaluator);
  if (missing.hessian_and_rows == 0) return max_score;
  return std::max(max_score, find_max_score_in_range(bins, missing, {}, quantization, evaluator));
}

void add_rows_uint8(const std::uint8_t* bins, std::size_t stride, const RowGradients& node,
                    std::span<PackedGradient* const> histograms, const RowCopies& copies) {
  add_rows<max_group_width>(bins, stride, node, histograms, copies);
}

void add_rows_uint16(const std::uint16_t* bins, std::size_t stride, const RowGradients& node,
                     std::span<PackedGradient* const> histograms) {
  add_rows<max_group_width>(bins, stride, node, histograms, {});
}

void subtract_histogram(std::span<PackedGradient> from, const PackedGradient* part) {
  std::int64_t* const words = as_words(from.data());
  std::size_t word = 0;
  for (; word + hn::Lanes(integers) <= 2 * from.size(); word += hn::Lanes(integers)) {
    const auto rest = hn::Sub(hn::LoadU(integers, words + word), hn::LoadU(integers, as_words(part) + word));
    hn::StoreU(rest, integers, words + word);
  }
  for (std::size_t bin = word / 2; bin < from.size(); ++bin) from[bin] = from[bin] - part[bin];
}

void list_histogram_thresholds(std::span<const PackedGradient> histogram,
                               const GradientQuantization quantization, ThresholdCandidates& candidates) {
  const std::size_t count = histogram.size() - 1;
  candidates.count = count;
  candidates.missing = quantization.unpack_statistics(histogram.back());

  std::array<PackedGradient, 256 + ThresholdCandidates::max_lanes> prefix_sums;
  PackedGradient sum{};
  HWY_UNROLL(4)
  for (std::size_t bin = 0; bin < count; ++bin) prefix_sums[bin] = sum += histogram[bin];
  std::fill_n(&prefix_sums[count], ThresholdCandidates::max_lanes, sum);

  auto bins = hn::Iota(doubles, 0);
  for (std::size_t offset = 0; offset < count; offset += hn::Lanes(doubles)) {
    Vector rows;
    Vector weights;
    Vector sums;
    unpack_statistics(&prefix_sums[offset], quantization, rows, weights, sums);
    hn::Store(bins, doubles, &candidates.bins[offset]);
    hn::Store(rows, doubles, &candidates.row_counts[offset]);
    hn::Store(weights, doubles, &candidates.weights[offset]);
    hn::Store(sums, doubles, &candidates.sums[offset]);
    bins = hn::Add(bins, hn::Set(doubles, hn::Lanes(doubles)));
  }
}

CategoricalScoreBound compute_categorical_bound(std::span<const PackedGradient> bins,
                                                const GradientQuantization quantization,
                                                double min_level_rows, const NodeStatistics& node) {
  const std::size_t full_vector_end = bins.size() - bins.size() % hn::Lanes(doubles);
  std::array<PackedGradient, ThresholdCandidates::max_lanes> last{};
  std::ranges::copy(bins.subspan(full_vector_end), last.begin());

  std::size_t level_count = 0;
  Vector scores = hn::Zero(doubles);
  Vector level_weights = hn::Zero(doubles);
  Vector level_sums = hn::Zero(doubles);
  for (std::size_t offset = 0; offset < bins.size(); offset += hn::Lanes(doubles)) {
    Vector rows;
    Vector weights;
    Vector sums;
    unpack_statistics(offset < full_vector_end ? &bins[offset] : last.data(), quantization, rows, weights,
                      sums);
    const auto is_level = hn::Ge(rows, hn::Set(doubles, min_level_rows));
    level_count += hn::CountTrue(doubles, is_level);
    sums = hn::IfThenElseZero(is_level, sums);
    scores = hn::Add(scores, compute_leaf_score(sums, weights));
    level_weights = hn::Add(level_weights, hn::IfThenElseZero(is_level, weights));
    level_sums = hn::Add(level_sums, sums);
  }
  const Vector remainder_score =
      compute_leaf_score(hn::Sub(hn::Set(doubles, node.sum), hn::SumOfLanes(doubles, level_sums)),
                         hn::Sub(hn::Set(doubles, node.weight), hn::SumOfLanes(doubles, level_weights)));
  return {level_count, hn::GetLane(hn::Add(hn::SumOfLanes(doubles, scores), remainder_score))};
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline histogram_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(add_rows_uint8);
HWY_EXPORT(add_rows_uint16);
HWY_EXPORT(subtract_histogram);
HWY_EXPORT(list_histogram_thresholds);
HWY_EXPORT(find_max_split_score);
HWY_EXPORT(compute_categorical_bound);

void add_to_histograms(const std::uint8_t* bins, std::size_t stride, const RowGradients& node,
                       std::span<PackedGradient* const> histograms, const RowCopies& copies) {
  HWY_DYNAMIC_DISPATCH(add_rows_uint8)(bins, stride, node, histograms, copies);
}

void add_to_histograms(const std::uint16_t* bins, std::size_t stride, const RowGradients& node,
                       std::span<PackedGradient* const> histograms) {
  HWY_DYNAMIC_DISPATCH(add_rows_uint16)(bins, stride, node, histograms);
}

void subtract_histogram(std::span<PackedGradient> from, const PackedGradient* part) {
  HWY_DYNAMIC_DISPATCH(subtract_histogram)(from, part);
}

void list_thresholds(std::span<const PackedGradient> histogram, const GradientQuantization& quantization,
                     ThresholdCandidates& candidates) {
  HWY_DYNAMIC_DISPATCH(list_histogram_thresholds)(histogram, quantization, candidates);
}

double find_max_split_score(std::span<const PackedGradient> histogram,
                            const GradientQuantization& quantization, const SplitEvaluator& evaluator) {
  return HWY_DYNAMIC_DISPATCH(find_max_split_score)(histogram, quantization, evaluator);
}

CategoricalScoreBound compute_categorical_bound(std::span<const PackedGradient> bins,
                                                const GradientQuantization& quantization,
                                                double min_level_rows, const NodeStatistics& node) {
  return HWY_DYNAMIC_DISPATCH(compute_categorical_bound)(bins, quantization, min_level_rows, node);
}

}  // namespace foldwise::trees
#endif
