#include "learners/linear/block_products.h"

#include <algorithm>
#include <array>

#include "core/products.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/linear/block_products.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::linear::HWY_NAMESPACE::inline block_products_kernels {
namespace {

#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::ScalableTag<double>;

// A tile has `lanes` rows of up to three vectors. With its loads, that fills 32 registers of eight lanes, or
// 16 of four.
constexpr std::size_t lanes = hn::MaxLanes(Tag());
constexpr std::size_t max_tile_vectors = 3;

// Assigns the upcoming rows evenly to a known number of tiles.
class PrefetchSchedule {
 public:
  PrefetchSchedule(UpcomingRows upcoming, std::size_t tile_count)
      : current_(upcoming),
        remaining_rows_(upcoming.rows),
        rows_per_tile_(divide_round_up(upcoming.rows.size(), tile_count)) {}

  const UpcomingRows& take_rows() {
    current_.rows = remaining_rows_.first(std::min(rows_per_tile_, remaining_rows_.size()));
    remaining_rows_ = remaining_rows_.subspan(current_.rows.size());
    return current_;
  }

 private:
  UpcomingRows current_;
  Rows remaining_rows_;
  std::size_t rows_per_tile_;
};

// tile += left * right, or left' * right. The depth is the row count of `right`.
template <bool IsLeftTransposed, std::size_t Vectors>
void add_tile_product(const ConstMatrixView& left, const ConstMatrixView& right, const MatrixView& tile,
                      const UpcomingRows& upcoming) {
  const Tag tag;
  hn::Vec<Tag> sums[lanes * Vectors];
#pragma GCC unroll 24
  for (auto& sum : sums) sum = hn::Zero(tag);

  const double* factors = left.data();
  const double* panel = right.data();
  const auto add_step = [&]() HWY_ATTR __attribute__((always_inline)) {
    if (IsLeftTransposed && lanes == 8) __builtin_prefetch(factors + 8 * left.get_stride());
#pragma GCC unroll 8
    for (std::size_t row = 0; row < lanes; ++row) {
      const auto factor = hn::Set(tag, factors[IsLeftTransposed ? row : row * left.get_stride()]);
#pragma GCC unroll 3
      for (std::size_t i = 0; i < Vectors; ++i)
        sums[row * Vectors + i] =
            hn::MulAdd(factor, hn::LoadU(tag, panel + i * lanes), sums[row * Vectors + i]);
    }
    factors += IsLeftTransposed ? left.get_stride() : 1;
    panel += right.get_stride();
  };

  // Each upcoming row is prefetched evenly over a run of iterations, which takes no branch within the run.
  // With four lanes, a single step is too short to hide an iteration's own instructions.
  constexpr std::uint32_t steps_per_iteration = lanes == 4 ? 4 : 1;
  auto remaining = static_cast<std::uint32_t>(right.get_row_count() / steps_per_iteration);
  const std::uint32_t run_length =
      std::max<std::uint32_t>(2, remaining / std::max<std::uint32_t>(1, upcoming.rows.size()));
  const auto row_bytes = static_cast<std::uint32_t>(upcoming.table.get_column_count() * sizeof(double));
  const std::uint32_t row_step_bytes = std::min<std::uint32_t>(64, row_bytes / (run_length - 1));
  for (std::size_t run = 0; remaining > 0; ++run) {
    const bool has_row = run < upcoming.rows.size();
    const auto* address =
        reinterpret_cast<const char*>(has_row ? upcoming.table.get_row(upcoming.rows[run]).data() : panel);
    const std::size_t step_bytes = has_row ? row_step_bytes : 0;
    std::uint32_t count = has_row ? std::min(remaining, run_length) : remaining;
    for (remaining -= count; count > 0; --count, address += step_bytes) {
      __builtin_prefetch(address, 0, 2);
#pragma GCC unroll 4
      for (std::size_t step = 0; step < steps_per_iteration; ++step) add_step();
    }
  }
  for (std::size_t step = 0; step < right.get_row_count() % steps_per_iteration; ++step) add_step();

  const MatrixView result = tile;  // A copy that the stores below cannot alias.
#pragma GCC unroll 24
  for (std::size_t i = 0; i < lanes * Vectors; ++i) {
    double* const target = &result(i / Vectors, i % Vectors * lanes);
    hn::StoreU(hn::Add(sums[i], hn::LoadU(tag, target)), tag, target);
  }
}

template <bool IsLeftTransposed>
constexpr std::array tile_products = {add_tile_product<IsLeftTransposed, 1>,
                                      add_tile_product<IsLeftTransposed, 2>,
                                      add_tile_product<IsLeftTransposed, 3>};

// The width of the panel of columns at `first`. Narrower panels come first, where a triangle has few tiles.
std::size_t get_panel_width(std::size_t first, std::size_t column_count) {
  const std::size_t vectors = (column_count - first) / lanes;
  return vectors / divide_round_up(vectors, max_tile_vectors) * lanes;
}

bool try_block_gram(ConstMatrixView block, MatrixView gram, UpcomingRows upcoming) {
  // A wider block overflows the second-level cache, and a deeper panel the first.
  constexpr std::size_t max_width = 512;
  constexpr std::size_t max_depth = 96;
  const std::size_t width = block.get_column_count();
  if (width > max_width) return false;
  std::size_t tile_count = 0;
  for (std::size_t end = 0; end < width; tile_count += end / lanes) end += get_panel_width(end, width);
  PrefetchSchedule schedule(upcoming, tile_count * divide_round_up(block.get_row_count(), max_depth));
  for (std::size_t step = 0; step < block.get_row_count(); step += max_depth) {
    const ConstMatrixView slice = block.slice_rows(step, std::min(max_depth, block.get_row_count() - step));
    for (std::size_t first = 0, end = 0; first < width; first = end) {
      end = first + get_panel_width(first, width);
      for (std::size_t row = 0; row < end; row += lanes) {
        const std::size_t column = std::max(first, row);
        tile_products<true>[(end - column) / lanes - 1](
            slice.slice_columns(row, lanes), slice.slice_columns(column, end - column),
            gram.slice_rows(row, lanes).slice_columns(column, end - column), schedule.take_rows());
      }
    }
  }
  return true;
}

bool try_block_product(ConstMatrixView block, ConstMatrixView right, MatrixView result,
                       UpcomingRows upcoming) {
  const std::size_t width = right.get_column_count();
  PrefetchSchedule schedule(upcoming,
                            block.get_row_count() / lanes * divide_round_up(width, max_tile_vectors * lanes));
  for (std::size_t first = 0, count = 0; first < width; first += count) {
    count = get_panel_width(first, width);
    for (std::size_t row = 0; row < block.get_row_count(); row += lanes) {
      tile_products<false>[count / lanes - 1](block.slice_rows(row, lanes), right.slice_columns(first, count),
                                              result.slice_rows(row, lanes).slice_columns(first, count),
                                              schedule.take_rows());
    }
  }
  return true;
}

#else

bool try_block_gram(ConstMatrixView /*block*/, MatrixView /*gram*/, UpcomingRows /*upcoming*/) {
  return false;
}

bool try_block_product(ConstMatrixView /*block*/, ConstMatrixView /*right*/, MatrixView /*result*/,
                       UpcomingRows /*upcoming*/) {
  return false;
}

#endif

}  // namespace
}  // namespace foldwise::linear::HWY_NAMESPACE::inline block_products_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::linear {

HWY_EXPORT(try_block_gram);
HWY_EXPORT(try_block_product);

void add_block_gram(ConstMatrixView block, MatrixView gram, UpcomingRows upcoming) {
  if (block.get_row_count() == 0 || block.get_column_count() == 0) return;
  if (!HWY_DYNAMIC_DISPATCH(try_block_gram)(block, gram, upcoming)) add_gram(block, gram);
}

void add_block_product(ConstMatrixView block, ConstMatrixView right, MatrixView result,
                       UpcomingRows upcoming) {
  if (block.get_row_count() == 0 || block.get_column_count() == 0 || right.get_column_count() == 0) return;
  if (!HWY_DYNAMIC_DISPATCH(try_block_product)(block, right, result, upcoming))
    multiply_matrices(block, right, result, Transpose::neither, WriteMode::add);
}

}  // namespace foldwise::linear
#endif
