#include "learners/trees/cart/coarse_kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/cart/coarse_kernels.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline coarse_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using FloatVector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr std::size_t float_lanes = hn::MaxLanes(floats);
static_assert(std::endian::native == std::endian::little);

template <class Tag>
HWY_INLINE std::uint64_t to_mask_bits(Tag tag, hn::Mask<Tag> mask) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(tag, mask, bytes.data());
  return std::bit_cast<std::uint64_t>(bytes);
}

// The class weights of a vector of left children.
struct LeftWeights {
  FloatVector first;
  FloatVector second;

  [[nodiscard]] static HWY_INLINE LeftWeights load_sums(const std::uint64_t* sums) {
    const hn::Repartition<std::uint64_t, Floats> wide;
    const hn::RebindToSigned<Floats> words;
    const auto lower = hn::BitCast(words, hn::LoadU(wide, sums));
    const auto upper = hn::BitCast(words, hn::LoadU(wide, sums + float_lanes / 2));
    return {hn::ConvertTo(
                floats, hn::And(hn::ConcatEven(words, upper, lower), hn::Set(words, CoarseSums::max_weight))),
            hn::ConvertTo(floats,
                          hn::ShiftRight<CoarseSums::second_shift - 32>(hn::ConcatOdd(words, upper, lower)))};
  }
};

// A split's score is the parent's plus 2 / weight × numerator / denominator.
struct GiniGain {
  FloatVector first_total;
  FloatVector second_total;
  FloatVector weight;

  [[nodiscard]] HWY_INLINE FloatVector compute_numerator(FloatVector first, FloatVector second) const {
    const FloatVector excess = hn::MulSub(second, first_total, hn::Mul(first, second_total));
    return hn::Mul(excess, excess);
  }
  // If a child is empty, the numerator is zero.
  [[nodiscard]] HWY_INLINE FloatVector compute_denominator(FloatVector left_weight) const {
    return hn::Max(hn::Mul(left_weight, hn::Sub(weight, left_weight)), hn::Set(floats, 1));
  }
  // Not negative if the ratio is at least `min_ratio`.
  [[nodiscard]] HWY_INLINE FloatVector compare_ratio(FloatVector first, FloatVector second,
                                                     FloatVector min_ratio) const {
    return hn::NegMulAdd(min_ratio, compute_denominator(hn::Add(first, second)),
                         compute_numerator(first, second));
  }
};

}  // namespace

void find_candidate_lanes(const NodeSample& node, std::span<const CoarseHistogram> histograms,
                          double max_score, std::span<CoarseBinSet> bin_sets) {
  const GiniGain gain{hn::Set(floats, static_cast<float>(node.channels[0].total)),
                      hn::Set(floats, static_cast<float>(node.channels[1].total)),
                      hn::Set(floats, static_cast<float>(node.weight))};
  // A child of this weight meets both constraints, since no row weighs more than the mask.
  const double valid_weight =
      std::max(std::ceil(node.min_weight), (node.min_rows - 1) * node.get_weight_mask() + 1);
  const FloatVector min_weight = hn::Set(floats, static_cast<float>(valid_weight));
  FloatVector max_ratios = hn::Zero(floats);
  for (const CoarseHistogram& histogram : histograms) {
    for (std::size_t bin = 0; bin < coarse_bin_count; bin += float_lanes) {
      const LeftWeights left = LeftWeights::load_sums(&histogram[bin]);
      const FloatVector left_weight = hn::Add(left.first, left.second);
      const FloatVector ratios =
          hn::Div(gain.compute_numerator(left.first, left.second), gain.compute_denominator(left_weight));
      const auto is_valid = hn::Ge(hn::Min(left_weight, hn::Sub(gain.weight, left_weight)), min_weight);
      max_ratios = hn::Max(max_ratios, hn::IfThenElseZero(is_valid, ratios));
    }
  }
  const double best = std::max<double>(hn::GetLane(hn::MaxOfLanes(floats, max_ratios)),
                                       (max_score - node.parent_score) * node.weight / 2);
  // The rounding error of a ratio is below 2^-22 × weight².
  const FloatVector min_ratio =
      hn::Set(floats, static_cast<float>(best - 0x1p-20 * node.weight * node.weight));

  for (std::size_t index = 0; index < histograms.size(); ++index) {
    std::array<std::uint64_t, coarse_bin_count / 64> words{};
    for (std::size_t bin = 0; bin < coarse_bin_count; bin += float_lanes) {
      const LeftWeights below = LeftWeights::load_sums(&histograms[index][bin]);
      const LeftWeights through = LeftWeights::load_sums(&histograms[index][bin + 1]);
      const FloatVector edges = hn::Max(gain.compare_ratio(below.first, below.second, min_ratio),
                                        gain.compare_ratio(through.first, through.second, min_ratio));
      const FloatVector corners = hn::Max(gain.compare_ratio(below.first, through.second, min_ratio),
                                          gain.compare_ratio(through.first, below.second, min_ratio));
      words[bin / 64] |= to_mask_bits(floats, hn::Ge(hn::Max(edges, corners), hn::Zero(floats)))
                         << (bin % 64);
    }
    bin_sets[index] = std::bit_cast<CoarseBinSet>(words);
  }
}

std::size_t select_position_lanes(const std::uint8_t* bins, std::size_t position_count, std::size_t index,
                                  const CoarseBinSet& bin_set, Row* positions) {
  if (bin_set == CoarseBinSet()) return 0;
  const hn::CappedTag<std::uint8_t, 64> bytes;
  alignas(16) const CoarseBinSet bitmap = bin_set;
  alignas(16) static constexpr std::array<std::uint8_t, 16> powers = {1, 2, 4, 8, 16, 32, 64, 128};
  const auto lower_half = hn::LoadDup128(bytes, bitmap.data());
  const auto upper_half = hn::LoadDup128(bytes, bitmap.data() + 16);
  const auto bit_table = hn::LoadDup128(bytes, powers.data());
  static_assert(sort_width == 4);
  std::size_t count = 0;
  // Bit 4 i + j of `flags` is for position `first` + 16 j + i. A word for 16 positions would be simpler, but
  // the loop over its bits would be mispredicted four times as often.
  for (std::size_t first = 0; first < position_count; first += 64) {
    std::uint64_t flags = 0;
    for (std::size_t offset = 0; offset < 64 * sort_width; offset += hn::MaxLanes(bytes)) {
      const auto lanes = hn::LoadU(bytes, bins + first * sort_width + offset);
      const auto byte_indices = hn::And(hn::ShiftRight<3>(lanes), hn::Set(bytes, 15));
      const auto set_bytes = hn::IfThenElse(hn::TestBit(lanes, hn::Set(bytes, 128)),
                                            hn::TableLookupBytes(upper_half, byte_indices),
                                            hn::TableLookupBytes(lower_half, byte_indices));
      const auto bits = hn::TableLookupBytes(bit_table, hn::And(lanes, hn::Set(bytes, 7)));
      const std::uint64_t lane_flags = to_mask_bits(bytes, hn::TestBit(set_bytes, bits));
      flags |= ((lane_flags >> index) & 0x1111'1111'1111'1111) << (offset % 64 + offset / 64);
    }
    for (; flags != 0; flags &= flags - 1) {
      const std::size_t bit = std::countr_zero(flags);
      const std::size_t position = first + bit % 4 * 16 + bit / 4;
      if (position < position_count) positions[count++] = position;
    }
  }
  return count;
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline coarse_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(find_candidate_lanes);
HWY_EXPORT(select_position_lanes);

void find_candidate_bins(const NodeSample& node, std::span<const CoarseHistogram> histograms,
                         double max_score, std::span<CoarseBinSet> bin_sets) {
  HWY_DYNAMIC_DISPATCH(find_candidate_lanes)(node, histograms, max_score, bin_sets);
}

std::size_t select_positions(const std::uint8_t* bins, std::size_t position_count, std::size_t index,
                             const CoarseBinSet& bin_set, Row* positions) {
  return HWY_DYNAMIC_DISPATCH(select_position_lanes)(bins, position_count, index, bin_set, positions);
}

}  // namespace foldwise::trees
#endif
