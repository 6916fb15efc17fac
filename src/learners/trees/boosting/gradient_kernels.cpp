#include "learners/trees/boosting/gradient_kernels.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "foldwise/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/boosting/gradient_kernels.cpp"
#include <hwy/foreach_target.h>
// These must follow foreach_target.h.
#include <hwy/highway.h>

#include "learners/objectives/padded_vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline gradient_kernels {
namespace {

using namespace padded::HWY_NAMESPACE;
using Doubles = hn::ScalableTag<double>;
using Integers = hn::RebindToSigned<Doubles>;
using Vector = hn::Vec<Doubles>;
constexpr Doubles doubles;
constexpr Integers integers;
constexpr std::size_t max_lanes = hn::MaxLanes(doubles);

// Rounds |value| <= 2^52 to the nearest integer. Adding 2^52 leaves it in the low bits, whereas a general
// conversion takes about thirty AVX2 instructions.
HWY_INLINE hn::Vec<Integers> round_abs_to_integer(Vector value) {
  const Vector shift = hn::Set(doubles, 0x1p52);
  return hn::Sub(hn::BitCast(integers, hn::Add(hn::Abs(value), shift)), hn::BitCast(integers, shift));
}

HWY_INLINE hn::Vec<Integers> round_to_integer(Vector value) {
  const auto sign = hn::BroadcastSignBit(hn::BitCast(integers, value));
  return hn::Sub(hn::Xor(round_abs_to_integer(value), sign), sign);
}

}  // namespace

PackedGradient pack_gradients(const objectives::Derivatives derivatives,
                              const GradientQuantization quantization, std::span<PackedGradient> gradients) {
  const Vector gradient_scale = hn::Set(doubles, 1 / quantization.gradient_step);
  const Vector hessian_scale = hn::Set(doubles, 1 / quantization.hessian_step);
  auto gradient_total = hn::Zero(integers);
  auto hessian_total = hn::Zero(integers);
  for (std::size_t offset = 0; offset < gradients.size(); offset += hn::Lanes(doubles)) {
    const Vector gradient = load_padded(doubles, derivatives.gradients, offset);
    const Vector hessian = load_padded_or_ones(doubles, derivatives.hessians, gradients.size(), offset);
    const auto integer_gradient = round_to_integer(hn::Mul(gradient, gradient_scale));
    const auto integer_hessian = round_abs_to_integer(hn::Mul(hessian, hessian_scale));
    gradient_total = hn::Add(gradient_total, integer_gradient);
    hessian_total = hn::Add(hessian_total, integer_hessian);

    const auto hessian_and_count =
        hn::Or(hn::ShiftLeftSame(integer_hessian, quantization.row_bits), hn::Set(integers, 1));
    PackedGradient last[max_lanes];
    const bool is_full_vector = offset + hn::Lanes(doubles) <= gradients.size();
    hn::StoreInterleaved2(integer_gradient, hessian_and_count, integers,
                          reinterpret_cast<std::int64_t*>(is_full_vector ? &gradients[offset] : last));
    if (!is_full_vector) std::copy_n(last, gradients.size() - offset, &gradients[offset]);
  }
  const std::int64_t hessian = hn::GetLane(hn::SumOfLanes(integers, hessian_total));
  return {hn::GetLane(hn::SumOfLanes(integers, gradient_total)),
          hessian << quantization.row_bits | static_cast<std::int64_t>(gradients.size())};
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline gradient_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(pack_gradients);

double compute_quantization_step(double sum, int bits) {
  if (!std::isfinite(sum)) throw FitError("the target or the weights are too large to add up");
  return std::ldexp(1.0, std::ilogb(std::max(sum, 1e-280)) + 1 - bits);
}

GradientQuantization choose_quantization(const objectives::DerivativeSums& sums, std::size_t row_count) {
  // One bit is spare in each word, for rounding up.
  const int row_bits = std::bit_width(row_count);
  return {.gradient_step = compute_quantization_step(sums.absolute_gradient, 52),
          .hessian_step = compute_quantization_step(sums.hessian, std::min(52, 62 - row_bits)),
          .row_bits = row_bits,
          .null_gain = sums.get_null_gain()};
}

PackedGradient pack_gradients(const objectives::Derivatives& derivatives,
                              const GradientQuantization& quantization, std::span<PackedGradient> gradients) {
  return HWY_DYNAMIC_DISPATCH(pack_gradients)(derivatives, quantization, gradients);
}

}  // namespace foldwise::trees
#endif
