#include "data/number_summaries.h"

#include <algorithm>
#include <array>

#include "core/parallel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/number_summaries.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline number_summaries_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, 8>;
constexpr std::size_t lanes = hn::MaxLanes(Doubles());

// Two passes down one vector of columns, a lane for each. `summaries` may be fewer than the lanes.
void add_columns(ConstMatrixView values, const double* weights, std::span<NumericSummary> summaries) {
  const Doubles tag;
  auto total = hn::Zero(tag);
  auto sum = hn::Zero(tag);
  auto missing_weight = hn::Zero(tag);
  auto min_value = hn::Set(tag, NumericSummary().min_value);
  auto max_value = hn::Set(tag, NumericSummary().max_value);
  for (std::size_t row = 0; row < values.get_row_count(); ++row) {
    const auto value = hn::LoadU(tag, &values(row, 0));
    const auto weight = hn::Set(tag, weights[row]);
    const auto is_present = hn::Eq(value, value);
    total = hn::Add(total, hn::IfThenElseZero(is_present, weight));
    sum = hn::Add(sum, hn::IfThenElseZero(is_present, hn::Mul(weight, value)));
    missing_weight = hn::Max(missing_weight, hn::IfThenZeroElse(is_present, weight));
    min_value = hn::IfThenElse(hn::Lt(value, min_value), value, min_value);
    max_value = hn::IfThenElse(hn::Gt(value, max_value), value, max_value);
  }
  const auto mean = hn::IfThenElseZero(hn::Gt(total, hn::Zero(tag)),
                                       hn::Min(hn::Max(hn::Div(sum, total), min_value), max_value));
  auto scatter = hn::Zero(tag);
  for (std::size_t row = 0; row < values.get_row_count(); ++row) {
    const auto value = hn::LoadU(tag, &values(row, 0));
    const auto distance = hn::IfThenElseZero(hn::Eq(value, value), hn::Sub(value, mean));
    scatter = hn::MulAdd(hn::Mul(hn::Set(tag, weights[row]), distance), distance, scatter);
  }

  std::array<std::array<double, lanes>, 6> parts;
  std::size_t part = 0;
  for (const auto& vector : {total, mean, scatter, min_value, max_value, missing_weight})
    hn::StoreU(vector, tag, parts[part++].data());
  for (std::size_t i = 0; i < summaries.size(); ++i)
    summaries[i].merge({parts[0][i], parts[1][i], parts[2][i], parts[3][i], parts[4][i], parts[5][i] != 0});
}

// A tile of values is copied first: both passes then find it in the cache, padded to whole vectors.
void add_tiles(const Dataset& data, ConstMatrixView values, Rows rows, std::span<NumericSummary> summaries) {
  constexpr std::size_t tile_rows = 128;
  constexpr std::size_t tile_columns = 248;
  const std::size_t width = std::min(tile_columns, summaries.size());
  Matrix tile(std::min(tile_rows, rows.size()), divide_round_up(width, lanes) * lanes, 0.0);
  std::array<double, tile_rows> weights{};
  for (std::size_t first = 0; first < rows.size(); first += tile_rows) {
    const Rows tile_row_indices = rows.subspan(first, std::min(tile_rows, rows.size() - first));
    std::ranges::transform(tile_row_indices, weights.begin(), [&](Row row) { return data.get_weight(row); });
    for (std::size_t begin = 0; begin < summaries.size(); begin += tile_columns) {
      const std::size_t count = std::min(tile_columns, summaries.size() - begin);
      for (std::size_t i = 0; i < tile_row_indices.size(); ++i)
        std::copy_n(&values(tile_row_indices[i], begin), count, &tile(i, 0));
      for (std::size_t column = 0; column < count; column += lanes) {
        if (const std::size_t prefetch_column = begin + count + column; prefetch_column < summaries.size()) {
          for (const Row row : tile_row_indices) __builtin_prefetch(&values(row, prefetch_column), 0, 2);
        }
        add_columns(tile.as_view().slice_rows(0, tile_row_indices.size()).slice_columns(column, lanes),
                    weights.data(), summaries.subspan(begin + column, std::min(lanes, count - column)));
      }
    }
  }
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline number_summaries_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(add_tiles);

void add_numeric_summaries(const Dataset& data, Rows rows, std::span<NumericSummary> summaries) {
  constexpr std::size_t columns_per_task = 2048;
  parallel_for_blocks(summaries.size(), columns_per_task, [&](std::size_t begin, std::size_t end) {
    HWY_DYNAMIC_DISPATCH(add_tiles)
    (data, data.inputs.numeric_values.slice_columns(begin, end - begin), rows,
     summaries.subspan(begin, end - begin));
  });
}

}  // namespace foldwise
#endif
