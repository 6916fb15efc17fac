#include "learners/trees/boosting/symmetric_kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/boosting/symmetric_kernels.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include "learners/objectives/padded_vectors-inl.h"
#include "learners/trees/ensemble/split_scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline symmetric_kernels {
namespace {

using namespace padded::HWY_NAMESPACE;
static_assert(std::endian::native == std::endian::little);

using Shorts = hn::CappedTag<std::uint16_t, 2 * slot_padding>;
constexpr Shorts shorts;

HWY_INLINE hn::Vec<Shorts> compute_slots(std::span<const SlotMap> maps, std::size_t index,
                                         std::size_t row_count, std::size_t row) {
  if (index >= maps.size()) return hn::Zero(shorts);
  const SlotMap& map = maps[index];
  const hn::Rebind<std::uint8_t, Shorts> bytes;
  const auto bins = hn::PromoteTo(shorts, load_padded(bytes, {map.bins, row_count}, row));
  const auto slots =
      hn::ShiftRight<8>(hn::Add(hn::Mul(bins, hn::Set(shorts, map.scale)), hn::Set(shorts, map.offset)));
  const auto is_missing = hn::Eq(bins, hn::Set(shorts, map.missing_bin));
  return hn::Add(hn::IfThenElse(is_missing, hn::Set(shorts, map.missing_slot), slots),
                 hn::Set(shorts, map.first_slot));
}

HWY_INLINE hn::Vec<Shorts> compute_slot_pairs(std::span<const SlotMap> maps, std::size_t index,
                                              std::size_t row_count, std::size_t row) {
  return hn::Or(compute_slots(maps, index, row_count, row),
                hn::ShiftLeft<8>(compute_slots(maps, index + 1, row_count, row)));
}

// Rounds |value| < 2^51 to the nearest integer, which adding the constant leaves in the low bits.
HWY_INLINE std::uint64_t round_to_low_bits(double value) {
  return std::bit_cast<std::uint64_t>(value + 0x1.8p52);
}

HWY_INLINE SlotSum pack_derivatives(double gradient, double hessian) {
  return static_cast<SlotSum>(round_to_low_bits(gradient) << 32 | (round_to_low_bits(hessian) & 0xFFFFFFFF));
}

template <std::size_t Width>
HWY_NOINLINE void add_rows(const std::uint64_t* words, std::size_t column_count, std::size_t slot_count,
                           const SampledRows sample, SlotSum* histogram) {
  if constexpr (Width > 1) {
    if (column_count < Width) return add_rows<Width - 1>(words, column_count, slot_count, sample, histogram);
  }
  const std::size_t leaf_mask = sample.leaf_mask;
  const auto add_row = [&](Row row) HWY_ATTR {
    SlotSum* const leaf = histogram + (sample.leaves[row] & leaf_mask) * slot_count;
    // Loading each byte takes fewer instructions than extracting it from the word.
    const auto* const slots = reinterpret_cast<const std::uint8_t*>(words + row);
    const SlotSum value = sample.derivatives[row];
    HWY_UNROLL(8)
    for (std::size_t column = 0; column < Width; ++column) leaf[slots[column]] += value;
  };
  Rows rows = sample.rows;
  // The arrays of more rows than this exceed the cache, and the hardware does not prefetch a sparse sample.
  constexpr std::size_t max_cached_rows = 1 << 16;
  constexpr std::size_t prefetch_distance = 32;
  if (!rows.empty() && rows.back() > max_cached_rows) {
    for (; rows.size() > prefetch_distance; rows = rows.subspan(1)) {
      const Row upcoming = rows[prefetch_distance];
      hwy::Prefetch(words + upcoming);
      hwy::Prefetch(sample.derivatives + upcoming);
      hwy::Prefetch(sample.leaves + upcoming);
      add_row(rows.front());
    }
  }
#pragma GCC unroll 2
  for (const Row row : rows) add_row(row);
}

}  // namespace

void pack_slots(std::span<const SlotMap> maps, std::size_t row_count, std::uint64_t* words) {
  for (std::size_t row = 0; row < row_count; row += hn::Lanes(shorts)) {
    hn::StoreInterleaved4(
        compute_slot_pairs(maps, 0, row_count, row), compute_slot_pairs(maps, 2, row_count, row),
        compute_slot_pairs(maps, 4, row_count, row), compute_slot_pairs(maps, 6, row_count, row), shorts,
        reinterpret_cast<std::uint16_t*>(words + row));
  }
}

// The loops without Highway operations are vectorized by the compiler, for each target.

void quantize_derivatives(std::span<const double> gradients, std::span<const double> hessians,
                          double gradient_step, double hessian_step, SlotSum* HWY_RESTRICT sums) {
  const double gradient_scale = 1 / gradient_step;
  const double hessian_scale = 1 / hessian_step;
  if (hessians.empty()) {
    for (std::size_t row = 0; row < gradients.size(); ++row)
      sums[row] = pack_derivatives(gradients[row] * gradient_scale, hessian_scale);
  } else {
    for (std::size_t row = 0; row < gradients.size(); ++row)
      sums[row] = pack_derivatives(gradients[row] * gradient_scale, hessians[row] * hessian_scale);
  }
}

void add_signed_values(std::span<const double> values, double sign, double* HWY_RESTRICT sums) {
  for (std::size_t row = 0; row < values.size(); ++row) sums[row] += sign * values[row];
}

void add_to_slots(const std::uint64_t* words, std::size_t column_count, std::size_t slot_count,
                  const SampledRows& sample, SlotSum* histogram) {
  add_rows<max_group_columns>(words, column_count, slot_count, sample, histogram);
}

void subtract_sibling_sums(const PrefixSums& sums) {
  const hn::CappedTag<SlotSum, slot_padding> integers;
  const std::size_t size = sums.row_count / 2 * sums.stride;
  SlotSum* const values = sums.values;
  for (std::size_t offset = 0; offset < size; offset += hn::Lanes(integers)) {
    hn::StoreU(hn::Sub(hn::LoadU(integers, values + offset), hn::LoadU(integers, values + size + offset)),
               integers, values + offset);
  }
}

void score_slots(const PrefixSums sums, float l2, float* scores) {
  const hn::CappedTag<float, slot_padding> floats;
  const hn::RebindToSigned<decltype(floats)> integers;
  const auto penalty = hn::Set(floats, l2);
  for (std::size_t slot = 0; slot < sums.slot_count; slot += hn::Lanes(floats)) {
    auto score = hn::Zero(floats);
    for (std::size_t row = 0; row < sums.row_count; ++row) {
      const SlotSum* const prefix_sums = sums.values + row * sums.stride;
      const SlotSum total = prefix_sums[sums.slot_count - 1];
      if (total == 0) continue;
      hn::Vec<decltype(integers)> hessian;
      hn::Vec<decltype(integers)> gradient;
      hn::LoadInterleaved2(integers, reinterpret_cast<const std::int32_t*>(prefix_sums + slot), hessian,
                           gradient);
      const auto right_hessian = hn::Sub(hn::Set(integers, static_cast<std::int32_t>(total)), hessian);
      const auto right_gradient =
          hn::Sub(hn::Set(integers, static_cast<std::int32_t>(total >> 32)), gradient);
      score = hn::Add(score, compute_split_scores(hn::ConvertTo(floats, gradient),
                                                  hn::Add(hn::ConvertTo(floats, hessian), penalty),
                                                  hn::ConvertTo(floats, right_gradient),
                                                  hn::Add(hn::ConvertTo(floats, right_hessian), penalty)));
    }
    hn::StoreU(score, floats, scores + slot);
  }
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline symmetric_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(pack_slots);
HWY_EXPORT(quantize_derivatives);
HWY_EXPORT(add_signed_values);
HWY_EXPORT(add_to_slots);
HWY_EXPORT(subtract_sibling_sums);
HWY_EXPORT(score_slots);

void pack_slots(std::span<const SlotMap> maps, std::size_t row_count, std::uint64_t* words) {
  HWY_DYNAMIC_DISPATCH(pack_slots)(maps, row_count, words);
}

void quantize_derivatives(std::span<const double> gradients, std::span<const double> hessians,
                          double gradient_step, double hessian_step, SlotSum* sums) {
  HWY_DYNAMIC_DISPATCH(quantize_derivatives)(gradients, hessians, gradient_step, hessian_step, sums);
}

void add_signed_values(std::span<const double> values, double sign, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_signed_values)(values, sign, sums);
}

void add_to_slots(const std::uint64_t* words, std::size_t column_count, std::size_t slot_count,
                  const SampledRows& sample, SlotSum* histogram) {
  HWY_DYNAMIC_DISPATCH(add_to_slots)(words, column_count, slot_count, sample, histogram);
}

void subtract_sibling_sums(const PrefixSums& sums) { HWY_DYNAMIC_DISPATCH(subtract_sibling_sums)(sums); }

void score_slots(const PrefixSums& sums, float l2, float* scores) {
  HWY_DYNAMIC_DISPATCH(score_slots)(sums, l2, scores);
}

}  // namespace foldwise::trees
#endif
