#include "finite.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "core/parallel.h"

namespace foldwise::python {
namespace {

// A sum is finite only if its terms are. Independent lanes let the compiler use vectors.
bool has_finite_sum(std::span<const double> values) {
  std::array<double, 8> lanes = {};
  std::size_t i = 0;
  for (; i + lanes.size() <= values.size(); i += lanes.size()) {
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += values[i + lane];
  }
  double sum = 0;
  for (; i < values.size(); ++i) sum += values[i];
  for (const double lane : lanes) sum += lane;
  return std::isfinite(sum);
}

}  // namespace

NonFiniteFlags find_non_finite(ConstMatrixView values) {
  std::atomic<bool> has_missing = false;
  std::atomic<bool> has_infinite = false;
  const auto scan_values = [&](std::span<const double> part) {
    if (has_finite_sum(part)) return;
    if (std::ranges::any_of(part, [](double value) { return std::isnan(value); })) has_missing = true;
    if (std::ranges::any_of(part, [](double value) { return std::isinf(value); })) has_infinite = true;
  };
  constexpr std::size_t block_size = 1 << 16;
  if (values.get_stride() == values.get_column_count()) {
    parallel_for_blocks(
        values.get_row_count() * values.get_column_count(), block_size,
        [&](std::size_t begin, std::size_t end) { scan_values({values.data() + begin, end - begin}); });
  } else {
    parallel_for_blocks(values.get_row_count(), 1 + block_size / (1 + values.get_column_count()),
                        [&](std::size_t begin, std::size_t end) {
                          for (std::size_t row = begin; row < end; ++row) scan_values(values.get_row(row));
                        });
  }
  return {has_missing, has_infinite};
}

}  // namespace foldwise::python
