#include "data/number_encoding.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/number_encoding.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline number_encoding_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void encode_rows(const Encoder& encoder, ConstMatrixView values, Rows rows, std::size_t first,
                 MatrixView encoded) {
  const double* const fill = encoder.fill_values.data() + first;
  const double* const centre = encoder.centre.data() + first;
  const double* const factor = encoder.scale_factors.data() + first;
  const std::size_t columns = encoded.get_column_count();
  // A fold's rows are scattered, so the hardware prefetcher cannot predict the next.
  const std::size_t prefetch_distance = 2 + 512 / (columns + 8);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double* const source = &values(rows[i], first);
    const double* const prefetch_source =
        &values(rows[HWY_MIN(i + prefetch_distance, rows.size() - 1)], first);
    double* const target = encoded.get_row(i).data();
    std::size_t column = 0;
    const auto encode_vectors = [&](auto tag) HWY_ATTR {
      for (; column + hn::Lanes(tag) <= columns; column += hn::Lanes(tag)) {
        hwy::Prefetch(prefetch_source + column);
        const auto raw_value = hn::LoadU(tag, source + column);
        const auto value = hn::IfThenElse(hn::IsNaN(raw_value), hn::LoadU(tag, fill + column), raw_value);
        hn::StoreU(hn::Mul(hn::Sub(value, hn::LoadU(tag, centre + column)), hn::LoadU(tag, factor + column)),
                   tag, target + column);
      }
    };
    encode_vectors(hn::ScalableTag<double>());
    encode_vectors(hn::CappedTag<double, 1>());
  }
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline number_encoding_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(encode_rows);

void encode_numeric_features(const Encoder& encoder, const Inputs& inputs, Rows rows, std::size_t first,
                             MatrixView encoded) {
  if (encoded.get_column_count() > 0)
    HWY_DYNAMIC_DISPATCH(encode_rows)(encoder, inputs.numeric_values, rows, first, encoded);
}

}  // namespace foldwise
#endif
