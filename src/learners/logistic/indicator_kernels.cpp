#include "learners/logistic/indicator_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/logistic/indicator_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::logistic::HWY_NAMESPACE::inline indicator_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<double, 8>;
constexpr std::size_t width = hn::MaxLanes(Tag());

// Transposes up to one SIMD vector's width of `outputs`, starting at `first`.
Matrix interleave_outputs(ConstMatrixView outputs, std::size_t first) {
  Matrix packed(outputs.get_column_count(), width, 0.0);
  for (std::size_t output = first; output < HWY_MIN(outputs.get_row_count(), first + width); ++output) {
    for (std::size_t column = 0; column < outputs.get_column_count(); ++column)
      packed(column, output - first) = outputs(output, column);
  }
  return packed;
}

void add_deinterleaved(const Matrix& packed, MatrixView outputs, std::size_t first) {
  for (std::size_t output = first; output < HWY_MIN(outputs.get_row_count(), first + width); ++output) {
    for (std::size_t column = 0; column < outputs.get_column_count(); ++column)
      outputs(output, column) += packed(column, output - first);
  }
}

void gather_indicators(const SparseIndicators& rows, ConstMatrixView coefficients, MatrixView scores) {
  const std::size_t skipped = rows.first_column;
  Matrix totals(scores.get_column_count(), width);
  for (std::size_t first = 0; first < scores.get_row_count(); first += width) {
    const Matrix packed = interleave_outputs(
        coefficients.slice_columns(skipped, coefficients.get_column_count() - skipped), first);
    const auto load_indicator = [&](std::size_t index) HWY_ATTR {
      return hn::Load(Tag(), packed.data() + (rows.indicators[index].column - skipped) * width);
    };
    for (std::size_t row = 0; row < totals.get_row_count(); ++row) {
      auto even = hn::Zero(Tag());
      auto odd = hn::Zero(Tag());
      std::size_t index = rows.starts[row];
      for (; index + 1 < rows.starts[row + 1]; index += 2) {
        even = hn::Add(even, load_indicator(index));
        odd = hn::Add(odd, load_indicator(index + 1));
      }
      if (index < rows.starts[row + 1]) even = hn::Add(even, load_indicator(index));
      hn::Store(hn::Add(even, odd), Tag(), &totals(row, 0));
    }
    add_deinterleaved(totals, scores, first);
  }
}

void scatter_indicators(const SparseIndicators& rows, ConstMatrixView values, MatrixView sums) {
  const std::size_t skipped = rows.first_column;
  for (std::size_t first = 0; first < values.get_row_count(); first += width) {
    const Matrix packed = interleave_outputs(values, first);
    Matrix totals(sums.get_column_count() - skipped, width, 0.0);
    double* const start = totals.data();
    for (std::size_t row = 0; row < packed.get_row_count(); ++row) {
      const auto value = hn::Load(Tag(), &packed(row, 0));
      for (const Indicator indicator :
           rows.indicators.first(rows.starts[row + 1]).subspan(rows.starts[row])) {
        double* const total = start + (indicator.column - skipped) * width;
        hn::Store(hn::Add(hn::Load(Tag(), total), value), Tag(), total);
      }
    }
    add_deinterleaved(totals, sums.slice_columns(skipped, totals.get_row_count()), first);
  }
}

}  // namespace
}  // namespace foldwise::logistic::HWY_NAMESPACE::inline indicator_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::logistic {

HWY_EXPORT(gather_indicators);
HWY_EXPORT(scatter_indicators);

void add_indicator_scores(const SparseIndicators& rows, ConstMatrixView coefficients, MatrixView scores) {
  HWY_DYNAMIC_DISPATCH(gather_indicators)(rows, coefficients, scores);
}

void add_indicator_sums(const SparseIndicators& rows, ConstMatrixView values, MatrixView sums) {
  HWY_DYNAMIC_DISPATCH(scatter_indicators)(rows, values, sums);
}

}  // namespace foldwise::logistic
#endif
