#include "learners/svm/row_arithmetic.h"

#include "learners/svm/kernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/svm/row_arithmetic.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::svm::HWY_NAMESPACE::inline row_arithmetic_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, 8>;
using Narrowed = hn::Rebind<float, Doubles>;
constexpr std::size_t lanes = hn::MaxLanes(Doubles());

void narrow_row(std::span<const double> values, double scale, float* narrowed) {
  const Doubles tag;
  for (std::size_t at = 0; at < values.size(); at += lanes) {
    const auto scaled = hn::Mul(hn::Set(tag, scale), hn::LoadU(tag, &values[at]));
    hn::StoreU(hn::DemoteTo(Narrowed(), scaled), Narrowed(), narrowed + at);
  }
}

void gather_row(const float* row, Rows point_indices, float* values) {
  using Floats = hn::CappedTag<float, 16>;
  for (std::size_t at = 0; at < point_indices.size(); at += hn::Lanes(Floats())) {
    const auto selected = hn::LoadU(hn::RebindToUnsigned<Floats>(), &point_indices[at]);
    hn::StoreU(hn::GatherIndex(Floats(), row, hn::BitCast(hn::RebindToSigned<Floats>(), selected)), Floats(),
               values + at);
  }
}

template <std::size_t Count>
void subtract_row_batch(const float* const* rows, const double* changes, std::span<double> residuals) {
  const Doubles tag;
  for (std::size_t at = 0; at < residuals.size(); at += lanes) {
    auto residual = hn::LoadU(tag, &residuals[at]);
    for (std::size_t i = 0; i < Count; ++i) {
      const auto values = hn::PromoteTo(tag, hn::LoadU(Narrowed(), rows[i] + at));
      residual = hn::NegMulAdd(hn::Set(tag, changes[i]), values, residual);
    }
    hn::StoreU(residual, tag, &residuals[at]);
  }
}

void subtract_rows_simd(std::span<const float* const> rows, std::span<const double> changes,
                        std::span<double> residuals) {
  constexpr std::size_t batch_size = 8;
  std::size_t i = 0;
  for (; i + batch_size <= changes.size(); i += batch_size)
    subtract_row_batch<batch_size>(&rows[i], &changes[i], residuals);
  for (; i < changes.size(); ++i) subtract_row_batch<1>(&rows[i], &changes[i], residuals);
}

void combine_rows_simd(ConstMatrixView features, Rows terms, std::span<const double> coefficients,
                       double bias, double* sums) {
  constexpr std::size_t vectors = PointPanels::panel_size / lanes;
  const Doubles tag;
  hn::Vec<Doubles> totals[vectors];
  for (auto& total : totals) total = hn::Set(tag, bias);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const auto coefficient = hn::Set(tag, coefficients[i]);
    for (std::size_t v = 0; v < vectors; ++v)
      totals[v] = hn::MulAdd(coefficient, hn::LoadU(tag, &features(terms[i], v * lanes)), totals[v]);
  }
  for (std::size_t v = 0; v < vectors; ++v) hn::StoreU(totals[v], tag, sums + v * lanes);
}

}  // namespace
}  // namespace foldwise::svm::HWY_NAMESPACE::inline row_arithmetic_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::svm {

HWY_EXPORT(narrow_row);
HWY_EXPORT(gather_row);
HWY_EXPORT(subtract_rows_simd);
HWY_EXPORT(combine_rows_simd);

void narrow_to_float(std::span<const double> values, double scale, float* narrowed) {
  HWY_DYNAMIC_DISPATCH(narrow_row)(values, scale, narrowed);
}

void gather_values(const float* row, Rows point_indices, float* values) {
  HWY_DYNAMIC_DISPATCH(gather_row)(row, point_indices, values);
}

void subtract_rows(std::span<const float* const> rows, std::span<const double> changes,
                   std::span<double> residuals) {
  HWY_DYNAMIC_DISPATCH(subtract_rows_simd)(rows, changes, residuals);
}

void combine_rows(ConstMatrixView features, Rows terms, std::span<const double> coefficients, double bias,
                  double* sums) {
  HWY_DYNAMIC_DISPATCH(combine_rows_simd)(features, terms, coefficients, bias, sums);
}

}  // namespace foldwise::svm
#endif
