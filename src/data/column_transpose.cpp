#include "data/column_transpose.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "data/column_transpose.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline column_transpose_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr std::size_t tile_size = 4;

template <class Tag>
HWY_INLINE hn::Mask<Tag> find_infinite_lanes(Tag tag, hn::Vec<Tag> values) {
  return hn::Eq(hn::Abs(values), hn::Set(tag, INFINITY));
}

bool transpose_values(std::span<const double* const> columns, std::size_t first_row, MatrixView rows) {
  bool has_infinity = false;
  for (std::size_t i = 0; i < rows.get_row_count(); ++i) {
    for (std::size_t j = 0; j < columns.size(); ++j) {
      rows(i, j) = columns[j][first_row + i];
      has_infinity |= std::isinf(columns[j][first_row + i]);
    }
  }
  return has_infinity;
}

#if HWY_MAX_BYTES >= 32 && !HWY_HAVE_SCALABLE
// `rows` has tile_size columns, and a multiple of tile_size rows.
bool transpose_tiles(const double* const* columns, std::size_t first_row, MatrixView rows) {
  const hn::FixedTag<double, tile_size> tag;
  const double* const sources[] = {columns[0] + first_row, columns[1] + first_row, columns[2] + first_row,
                                   columns[3] + first_row};
  auto is_infinite = hn::FirstN(tag, 0);
  for (std::size_t i = 0; i < rows.get_row_count(); i += tile_size) {
    const auto a = hn::LoadU(tag, sources[0] + i);
    const auto b = hn::LoadU(tag, sources[1] + i);
    const auto c = hn::LoadU(tag, sources[2] + i);
    const auto d = hn::LoadU(tag, sources[3] + i);
    is_infinite =
        hn::Or(hn::Or(is_infinite, hn::Or(find_infinite_lanes(tag, a), find_infinite_lanes(tag, b))),
               hn::Or(find_infinite_lanes(tag, c), find_infinite_lanes(tag, d)));
    const auto even_left = hn::InterleaveLower(tag, a, b);
    const auto odd_left = hn::InterleaveUpper(tag, a, b);
    const auto even_right = hn::InterleaveLower(tag, c, d);
    const auto odd_right = hn::InterleaveUpper(tag, c, d);
    hn::StoreU(hn::ConcatLowerLower(tag, even_right, even_left), tag, &rows(i, 0));
    hn::StoreU(hn::ConcatLowerLower(tag, odd_right, odd_left), tag, &rows(i + 1, 0));
    hn::StoreU(hn::ConcatUpperUpper(tag, even_right, even_left), tag, &rows(i + 2, 0));
    hn::StoreU(hn::ConcatUpperUpper(tag, odd_right, odd_left), tag, &rows(i + 3, 0));
  }
  return !hn::AllFalse(tag, is_infinite);
}
#else
bool transpose_tiles(const double* const* columns, std::size_t first_row, MatrixView rows) {
  return transpose_values({columns, tile_size}, first_row, rows);
}
#endif

bool transpose_strips(std::span<const double* const> columns, std::size_t first_row, MatrixView rows) {
  // The destination lines of one strip stay in the first-level cache until the next columns fill them.
  constexpr std::size_t strip_rows = 256;
  constexpr std::size_t values_per_line = 8;
  const std::size_t tiled_rows = rows.get_row_count() / tile_size * tile_size;
  const std::size_t tiled_columns = columns.size() / tile_size * tile_size;
  bool has_infinity = false;
  for (std::size_t row = 0; row < tiled_rows; row += strip_rows) {
    const MatrixView strip = rows.slice_rows(row, HWY_MIN(strip_rows, tiled_rows - row));
    for (std::size_t column = 0; column < tiled_columns; column += tile_size) {
      // A strip is too short for the hardware prefetcher to get ahead of it.
      for (std::size_t next = column + tile_size; next < HWY_MIN(column + 2 * tile_size, columns.size());
           ++next) {
        for (std::size_t i = 0; i < 4 * values_per_line; i += values_per_line)
          hwy::Prefetch(columns[next] + first_row + HWY_MIN(row + i, tiled_rows - 1));
      }
      has_infinity |=
          transpose_tiles(&columns[column], first_row + row, strip.slice_columns(column, tile_size));
    }
    has_infinity |= transpose_values(columns.subspan(tiled_columns), first_row + row,
                                     strip.slice_columns(tiled_columns, columns.size() - tiled_columns));
  }
  return transpose_values(columns, first_row + tiled_rows,
                          rows.slice_rows(tiled_rows, rows.get_row_count() - tiled_rows)) ||
         has_infinity;
}

bool scan_for_infinity(const double* values, std::size_t count) {
  const hn::ScalableTag<double> tag;
  auto is_infinite = hn::FirstN(tag, 0);
  std::size_t i = 0;
  for (; i + hn::Lanes(tag) <= count; i += hn::Lanes(tag))
    is_infinite = hn::Or(is_infinite, find_infinite_lanes(tag, hn::LoadU(tag, values + i)));
  bool has_infinity = !hn::AllFalse(tag, is_infinite);
  for (; i < count; ++i) has_infinity |= std::isinf(values[i]);
  return has_infinity;
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline column_transpose_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(transpose_strips);
HWY_EXPORT(scan_for_infinity);

bool transpose_columns(std::span<const double* const> columns, std::size_t first_row, MatrixView rows) {
  return HWY_DYNAMIC_DISPATCH(transpose_strips)(columns, first_row, rows);
}

bool contains_infinity(ConstMatrixView values) {
  const bool is_contiguous = values.get_stride() == values.get_column_count();
  const std::size_t run_count = is_contiguous ? 1 : values.get_row_count();
  const std::size_t run_length = values.get_column_count() * (is_contiguous ? values.get_row_count() : 1);
  for (std::size_t run = 0; run < run_count; ++run) {
    if (HWY_DYNAMIC_DISPATCH(scan_for_infinity)(values.data() + run * values.get_stride(), run_length))
      return true;
  }
  return false;
}

}  // namespace foldwise
#endif
