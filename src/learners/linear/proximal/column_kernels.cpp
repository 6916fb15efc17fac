#include "learners/linear/proximal/column_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/linear/proximal/column_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::linear::HWY_NAMESPACE::inline proximal_column_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
// Independent sums hide the latency of a multiply-add.
constexpr std::size_t accumulator_count = 4;
using Doubles = hn::CappedTag<double, column_padding / accumulator_count>;

double sum_triple_products_simd(std::span<const double> a, const double* b, const double* c) {
  const Doubles tag;
  hn::Vec<Doubles> sums[accumulator_count];
  for (auto& sum : sums) sum = hn::Zero(tag);
  for (std::size_t i = 0; i < a.size();) {
    for (auto& sum : sums) {
      sum = hn::MulAdd(hn::Mul(hn::LoadU(tag, &a[i]), hn::LoadU(tag, b + i)), hn::LoadU(tag, c + i), sum);
      i += hn::Lanes(tag);
    }
  }
  return hn::GetLane(hn::SumOfLanes(tag, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
}

void add_scaled_products_simd(double factor, const double* a, const double* b, std::span<double> sums) {
  const Doubles tag;
  for (std::size_t i = 0; i < sums.size(); i += hn::Lanes(tag)) {
    const auto products = hn::Mul(hn::LoadU(tag, a + i), hn::LoadU(tag, b + i));
    hn::StoreU(hn::MulAdd(hn::Set(tag, factor), products, hn::LoadU(tag, &sums[i])), tag, &sums[i]);
  }
}

}  // namespace
}  // namespace foldwise::linear::HWY_NAMESPACE::inline proximal_column_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::linear {

HWY_EXPORT(sum_triple_products_simd);
HWY_EXPORT(add_scaled_products_simd);

double sum_triple_products(std::span<const double> a, const double* b, const double* c) {
  return HWY_DYNAMIC_DISPATCH(sum_triple_products_simd)(a, b, c);
}

void add_scaled_products(double factor, const double* a, const double* b, std::span<double> sums) {
  HWY_DYNAMIC_DISPATCH(add_scaled_products_simd)(factor, a, b, sums);
}

}  // namespace foldwise::linear
#endif
