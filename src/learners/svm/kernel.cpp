#include "learners/svm/kernel.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/svm/kernel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::svm::HWY_NAMESPACE::inline evaluation_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Taylor's series for 2^x, as far as it changes a T for |x| <= 1/2.
template <class T>
constexpr auto exp2_coefficients = [] {
  std::array<T, sizeof(T) == sizeof(float) ? 8 : 14> terms{};
  long double term = 1;
  for (std::size_t i = 0; i < terms.size(); term *= std::numbers::ln2_v<long double> / ++i)
    terms[i] = static_cast<T>(term);
  return terms;
}();

// 2^exponent, which must be a normal number. That lets it take half the instructions of Highway's Exp.
template <class Tag>
HWY_INLINE hn::Vec<Tag> compute_exp2(Tag tag, hn::Vec<Tag> exponent) {
  using T = hn::TFromD<Tag>;
  constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
  // Adding this rounds to a whole number, and leaves it in the lowest bits.
  const auto rounder = hn::Set(tag, static_cast<T>(3ULL << (fraction_bits - 1)));
  const auto whole = hn::Add(exponent, rounder);
  const auto rest = hn::Sub(exponent, hn::Sub(whole, rounder));
  auto sum = hn::Set(tag, exp2_coefficients<T>.back());
  HWY_UNROLL(16)
  for (std::size_t i = exp2_coefficients<T>.size() - 1; i > 0; --i)
    sum = hn::MulAdd(sum, rest, hn::Set(tag, exp2_coefficients<T>[i - 1]));
  const hn::RebindToUnsigned<Tag> bits;
  return hn::BitCast(tag,
                     hn::Add(hn::BitCast(bits, sum), hn::ShiftLeft<fraction_bits>(hn::BitCast(bits, whole))));
}

template <class T>
void apply_kernel(const Kernel& kernel, std::span<const T> pairwise, std::span<T> values) {
  const hn::CappedTag<T, 64 / sizeof(T)> tag;
  const auto clamp_to_finite = [](double value) {
    return static_cast<T>(std::min<double>(value, hwy::HighestValue<T>()));
  };
  if (kernel.kind == KernelKind::rbf) {
    const auto exponent_scale = hn::Set(tag, -clamp_to_finite(kernel.gamma * std::numbers::log2e));
    // Smaller values change no sum, and would lead to denormals, which are slow.
    const auto min_exponent = hn::Set(tag, static_cast<T>(sizeof(T) == sizeof(float) ? -58 : -866));
    for (std::size_t at = 0; at < values.size(); at += hn::Lanes(tag)) {
      const auto exponent = hn::Mul(exponent_scale, hn::LoadU(tag, &pairwise[at]));
      hn::StoreU(compute_exp2(tag, hn::Max(exponent, min_exponent)), tag, &values[at]);
    }
    return;
  }
  const auto gamma = hn::Set(tag, clamp_to_finite(kernel.gamma));
  const auto coef0 = hn::Set(tag, static_cast<T>(kernel.coef0));
  if (kernel.kind == KernelKind::sigmoid) {
    for (std::size_t at = 0; at < values.size(); at += hn::Lanes(tag))
      hn::StoreU(hn::Tanh(tag, hn::MulAdd(gamma, hn::LoadU(tag, &pairwise[at]), coef0)), tag, &values[at]);
    return;
  }
  for (std::size_t at = 0; at < values.size(); at += hn::Lanes(tag)) {
    auto base = hn::MulAdd(gamma, hn::LoadU(tag, &pairwise[at]), coef0);
    auto power = hn::Set(tag, T{1});
    for (std::size_t degree = kernel.degree; degree > 0; degree /= 2) {
      if (degree % 2 == 1) power = hn::Mul(power, base);
      base = hn::Mul(base, base);
    }
    hn::StoreU(power, tag, &values[at]);
  }
}

void apply_to_floats(const Kernel& kernel, std::span<const float> pairwise, std::span<float> values) {
  apply_kernel(kernel, pairwise, values);
}

void apply_to_doubles(const Kernel& kernel, std::span<const double> pairwise, std::span<double> values) {
  apply_kernel(kernel, pairwise, values);
}

}  // namespace
}  // namespace foldwise::svm::HWY_NAMESPACE::inline evaluation_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::svm {

HWY_EXPORT(apply_to_floats);
HWY_EXPORT(apply_to_doubles);

void Kernel::apply(std::span<const float> pairwise, std::span<float> values) const {
  HWY_DYNAMIC_DISPATCH(apply_to_floats)(*this, pairwise, values);
}

void Kernel::apply(std::span<const double> pairwise, std::span<double> values) const {
  HWY_DYNAMIC_DISPATCH(apply_to_doubles)(*this, pairwise, values);
}

}  // namespace foldwise::svm
#endif
