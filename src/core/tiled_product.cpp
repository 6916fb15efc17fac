#include "core/tiled_product.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "core/rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/tiled_product.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline tiled_product_kernels {
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;
using Vector = hn::Vec<Tag>;

constexpr std::size_t lanes = hn::MaxLanes(Tag());
// A tile's sums, its loads and one broadcast fit the registers: 32 of eight lanes, or 16 of four.
constexpr std::size_t tile_rows = 6;
constexpr std::size_t tile_vectors = lanes / 2;
constexpr std::size_t tile_width = tile_vectors * lanes;
constexpr std::size_t panel_width = 4 * lanes;
// A panel stays in the first-level cache, and a band of the left side in the second.
constexpr std::size_t panel_depth = 128;
constexpr std::size_t band_rows = 64 * tile_rows;
// With four lanes, copying a panel does not pay for so few rows, or for so compact a right side.
constexpr std::size_t max_unpacked_rows = lanes == 4 ? 2 * tile_rows : 0;
constexpr std::size_t max_unpacked_values = lanes == 4 ? panel_depth * panel_width : 0;
// With four lanes, BLAS is faster on larger results.
constexpr std::size_t max_side_length = lanes == 4 ? 255 : SIZE_MAX;

// Masks are free with eight lanes, but slow with four, where whole vectors go without them.
template <class AnyTag>
HWY_INLINE auto load_first_lanes(AnyTag tag, std::size_t count, const double* source) {
  if (lanes == 4 && count == hn::Lanes(tag)) return hn::LoadU(tag, source);
  return hn::MaskedLoad(hn::FirstN(tag, count), tag, source);
}

template <class AnyTag>
HWY_INLINE void store_first_lanes(AnyTag tag, std::size_t count, hn::Vec<AnyTag> sums, bool should_accumulate,
                                  double* target) {
  if (should_accumulate) sums = hn::Add(sums, load_first_lanes(tag, count, target));
  if (lanes == 4 && count == hn::Lanes(tag)) return hn::StoreU(sums, tag, target);
  hn::BlendedStore(sums, hn::FirstN(tag, count), tag, target);
}

// Transposes a square of lanes x lanes elements into a panel, by swapping ever larger corners.
HWY_INLINE void pack_square(const double* source, std::size_t stride, double* HWY_RESTRICT target) {
  const Tag tag;
  Vector singles[lanes];
#pragma GCC unroll 4
  for (std::size_t i = 0; i < lanes; i += 2) {
    const Vector even = hn::LoadU(tag, source + i * stride);
    const Vector odd = hn::LoadU(tag, source + (i + 1) * stride);
    singles[i] = hn::InterleaveLower(tag, even, odd);
    singles[i + 1] = hn::InterleaveUpper(tag, even, odd);
  }
#if HWY_TARGET <= HWY_AVX3
  Vector halves[lanes];
#pragma GCC unroll 4
  for (const std::size_t i : {0, 1, 4, 5}) {
    halves[i] = hn::OddEvenBlocks(hn::SwapAdjacentBlocks(singles[i + 2]), singles[i]);
    halves[i + 2] = hn::OddEvenBlocks(singles[i + 2], hn::SwapAdjacentBlocks(singles[i]));
  }
#else
  const Vector* const halves = singles;
#endif
#pragma GCC unroll 4
  for (std::size_t i = 0; i < lanes / 2; ++i) {
    const std::size_t other = i + lanes / 2;
    hn::Store(hn::ConcatLowerLower(tag, halves[other], halves[i]), tag, target + i * panel_width);
    hn::Store(hn::ConcatUpperUpper(tag, halves[other], halves[i]), tag, target + other * panel_width);
  }
}

// Copies depth x width elements into rows of panel_width, padding the last vector with zeros.
void pack_panel(ProductOperand right, std::size_t depth, std::size_t width, double* HWY_RESTRICT panel) {
  const Tag tag;
  for (std::size_t first = 0; first < width; first += lanes) {
    const std::size_t count = std::min(lanes, width - first);
    std::size_t step = 0;
    for (; right.row_stride == 1 && count == lanes && step + lanes <= depth; step += lanes)
      pack_square(right.offset_by(step, first).data, right.column_stride, panel + step * panel_width + first);
    const double* source = right.offset_by(step, first).data;
    double* target = panel + step * panel_width + first;
    for (; step < depth; ++step, source += right.row_stride, target += panel_width) {
      if (right.column_stride == 1) {
        hn::Store(load_first_lanes(tag, count, source), tag, target);
        // The hardware prefetcher cannot track this many long rows.
        __builtin_prefetch(source + panel_width, 0, 2);
      } else {
        hn::Store(hn::Zero(tag), tag, target);
        for (std::size_t lane = 0; lane < count; ++lane) target[lane] = source[lane * right.column_stride];
      }
    }
  }
}

template <std::size_t Height, std::size_t Vectors>
void multiply_tile(const ProductOperand& left, const ProductOperand& right, std::size_t depth,
                   const MatrixView& tile, bool should_accumulate) {
  const Tag tag;
  Vector sums[Height * Vectors];
#pragma GCC unroll 24
  for (Vector& sum : sums) sum = hn::Zero(tag);

  const double* column = left.data;
  const double* panel = right.data;
  for (std::size_t step = 0; step < depth; ++step, column += left.column_stride, panel += right.row_stride) {
#pragma GCC unroll 6
    for (std::size_t row = 0; row < Height; ++row) {
      const Vector factor = hn::Set(tag, column[row * left.row_stride]);
#pragma GCC unroll 4
      for (std::size_t vector = 0; vector < Vectors; ++vector) {
        Vector& sum = sums[row * Vectors + vector];
        sum = hn::MulAdd(factor, hn::LoadU(tag, panel + vector * lanes), sum);
      }
    }
  }

  const MatrixView result = tile;  // A copy that the stores below cannot alias.
#pragma GCC unroll 4
  for (std::size_t vector = 0; vector < Vectors; ++vector) {
    const std::size_t count = vector + 1 < Vectors ? lanes : result.get_column_count() - vector * lanes;
#pragma GCC unroll 6
    for (std::size_t row = 0; row < Height; ++row)
      store_first_lanes(tag, count, sums[row * Vectors + vector], should_accumulate,
                        &result(row, vector * lanes));
  }
}

template <std::size_t Height>
constexpr std::array tiles_of_height = []<std::size_t... Fewer>(std::index_sequence<Fewer...>) {
  return std::array{multiply_tile<Height, Fewer + 1>...};
}(std::make_index_sequence<tile_vectors>());
constexpr std::array tiles = {tiles_of_height<1>, tiles_of_height<2>, tiles_of_height<3>,
                              tiles_of_height<4>, tiles_of_height<5>, tiles_of_height<6>};

// The rows [begin, end) of a product that is no deeper than a panel.
void multiply_band(const ProductProblem& product, std::size_t begin, std::size_t end) {
  HWY_ALIGN double panel[panel_depth * panel_width];
  const std::size_t columns = product.result.get_column_count();
  for (std::size_t first = product.is_upper_only ? begin : 0; first < columns; first += panel_width) {
    const std::size_t width = std::min(panel_width, columns - first);
    const std::size_t last_row = product.is_upper_only ? std::min(end, first + width) : end;
    ProductOperand right = product.right.offset_by(0, first);
    const bool is_worth_packing =
        end - begin > max_unpacked_rows && product.depth * right.row_stride > max_unpacked_values;
    if (right.column_stride != 1 || width < panel_width || is_worth_packing) {
      pack_panel(right, product.depth, width, panel);
      right = {panel, panel_width, 1};
    }
    for (std::size_t row = begin; row < last_row; row += tile_rows) {
      const std::size_t height = std::min(tile_rows, last_row - row);
      const std::size_t skipped = product.is_upper_only && row > first ? (row - first) / lanes * lanes : 0;
      for (std::size_t column_offset = skipped; column_offset < width; column_offset += tile_width) {
        const MatrixView tile =
            product.result.slice_rows(row, height)
                .slice_columns(first + column_offset, std::min(tile_width, width - column_offset));
        tiles[height - 1][divide_round_up(tile.get_column_count(), lanes) - 1](
            product.left.offset_by(row, 0), right.offset_by(0, column_offset), product.depth, tile,
            product.should_accumulate);
      }
    }
  }
}

// With few rows on the left, transposing the right side would cost more than the arithmetic. Each element of
// the result is then taken as the dot product of two rows, without packing.
constexpr std::size_t max_dot_rows = 20;
constexpr std::size_t min_dot_depth = 4 * lanes;
// The left side stays in the second-level cache.
constexpr std::size_t max_dot_depth = 2048;
constexpr std::size_t dot_tile_rows = 5;
constexpr std::size_t dot_tile_columns = lanes / 2;

// For each of a tile's columns, the sum of its vector's lanes.
HWY_INLINE auto reduce_lanes(const Vector* vectors) {
  const hn::Half<Tag> half;
  const auto reduce_pair = [&](Vector first, Vector second) HWY_ATTR {
    const Vector pairs =
        hn::Add(hn::InterleaveLower(Tag(), first, second), hn::InterleaveUpper(Tag(), first, second));
    return hn::Add(hn::LowerHalf(half, pairs), hn::UpperHalf(half, pairs));
  };
  const auto low = reduce_pair(vectors[0], vectors[1]);
  if constexpr (dot_tile_columns == 2) return low;
  const auto high = reduce_pair(vectors[2], vectors[3]);
  return hn::Add(hn::ConcatLowerLower(half, high, low), hn::ConcatUpperUpper(half, high, low));
}

template <std::size_t Height>
void multiply_dot_tile(const ProductProblem& product, std::size_t first_row, std::size_t first_column) {
  const Tag tag;
  const ProductOperand left = product.left.offset_by(first_row, 0);
  const std::size_t width = std::min(dot_tile_columns, product.result.get_column_count() - first_column);
  std::array<const double*, dot_tile_columns> columns;
  for (std::size_t i = 0; i < dot_tile_columns; ++i) {
    columns[i] = product.right.offset_by(0, first_column + std::min(i, width - 1)).data;
  }
  // The right side is often a table streaming in from memory, so later tiles' columns are fetched meanwhile.
  const std::size_t prefetch_offset = product.depth > 512 ? 64 : 8 * product.right.column_stride;

  Vector sums[Height * dot_tile_columns];
#pragma GCC unroll 20
  for (Vector& sum : sums) sum = hn::Zero(tag);
  const auto add_step = [&](std::size_t step, std::size_t count) HWY_ATTR {
    Vector parts[dot_tile_columns];
#pragma GCC unroll 4
    for (std::size_t i = 0; i < dot_tile_columns; ++i) {
      parts[i] = load_first_lanes(tag, count, columns[i] + step);
      __builtin_prefetch(columns[i] + step + prefetch_offset);
    }
#pragma GCC unroll 5
    for (std::size_t row = 0; row < Height; ++row) {
      const Vector factor = load_first_lanes(tag, count, left.data + row * left.row_stride + step);
#pragma GCC unroll 4
      for (std::size_t i = 0; i < dot_tile_columns; ++i) {
        sums[row * dot_tile_columns + i] = hn::MulAdd(factor, parts[i], sums[row * dot_tile_columns + i]);
      }
    }
  };
  std::size_t step = 0;
  for (; step + lanes < product.depth; step += lanes) add_step(step, lanes);
  add_step(step, product.depth - step);

#pragma GCC unroll 5
  for (std::size_t row = 0; row < Height; ++row) {
    store_first_lanes(hn::Half<Tag>(), width, reduce_lanes(&sums[row * dot_tile_columns]),
                      product.should_accumulate, &product.result(first_row + row, first_column));
  }
}

void multiply_by_dots(const ProductProblem& product) {
  constexpr std::array dot_tiles = {multiply_dot_tile<1>, multiply_dot_tile<2>, multiply_dot_tile<3>,
                                    multiply_dot_tile<4>, multiply_dot_tile<5>};
  const std::size_t rows = product.result.get_row_count();
  for (std::size_t column = 0; column < product.result.get_column_count(); column += dot_tile_columns) {
    for (std::size_t row = 0; row < rows; row += dot_tile_rows) {
      dot_tiles[std::min(dot_tile_rows, rows - row) - 1](product, row, column);
    }
  }
}

// Splits the product into equal slices of depth at most `max_depth`, whose results are accumulated.
void for_each_slice(const ProductProblem& product, std::size_t max_depth, const auto& multiply_slice) {
  const std::size_t even_depth = divide_round_up(product.depth, divide_round_up(product.depth, max_depth));
  for (std::size_t step = 0; step < product.depth; step += even_depth) {
    ProductProblem slice = product;
    slice.left = product.left.offset_by(0, step);
    slice.right = product.right.offset_by(step, 0);
    slice.depth = std::min(even_depth, product.depth - step);
    slice.should_accumulate = product.should_accumulate || step > 0;
    multiply_slice(slice);
  }
}

bool multiply_in_tiles(const ProductProblem& product) {
  const std::size_t rows = product.result.get_row_count();
  if (std::min(rows, product.result.get_column_count()) > max_side_length) return false;
  if (product.left.column_stride == 1 && product.right.row_stride == 1 && rows <= max_dot_rows &&
      product.depth >= min_dot_depth) {
    for_each_slice(product, max_dot_depth, multiply_by_dots);
    return true;
  }
  for (std::size_t begin = 0; begin < rows; begin += band_rows) {
    for_each_slice(product, panel_depth, [&](const ProductProblem& slice) {
      multiply_band(slice, begin, std::min(rows, begin + band_rows));
    });
  }
  return true;
}

#else

bool multiply_in_tiles(const ProductProblem& /*product*/) { return false; }

#endif

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline tiled_product_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(multiply_in_tiles);

bool try_tiled_product(const ProductProblem& product) {
  return HWY_DYNAMIC_DISPATCH(multiply_in_tiles)(product);
}

}  // namespace foldwise
#endif
