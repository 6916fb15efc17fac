#include "learners/linear/ridge/slice_kernels.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/linear/ridge/slice_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::linear::HWY_NAMESPACE::inline slice_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
template <class T>
using Tag = hn::CappedTag<T, 64 / sizeof(T)>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr std::size_t lanes = hn::MaxLanes(Tag<T>());
// Vectors of sums for each split. Processors with narrower vectors have half the registers.
constexpr std::size_t depth = lanes<double> == 8 ? 2 : 1;
constexpr std::size_t sum_count = tile_splits * depth;

// Prefetches half of the next slice, from `first_row` on, evenly over the steps of one product. It goes row
// by row, an order that the hardware prefetcher follows.
template <class T>
class SlicePrefetcher {
 public:
  SlicePrefetcher(View<const T> next, std::size_t first_row, std::size_t split_count)
      // A row's first cache line is either aligned or shared with the current slice.
      : address_(reinterpret_cast<const char*>(&next(first_row, 0)) + 63),
        row_bytes_(next.get_column_count() * sizeof(T)),
        row_end_(address_ + row_bytes_),
        stride_bytes_(next.get_stride() * sizeof(T)),
        step_bytes_(sum_count * lanes<T> * sizeof(T) / (2 * split_count)) {}

  HWY_INLINE void prefetch_step() {
    __builtin_prefetch(address_, 0, 2);
    address_ += step_bytes_;
    if (std::is_same_v<T, float> || HWY_LIKELY(address_ < row_end_)) return;
    // The fence keeps this a branch. Conditional moves would add seven instructions to every step.
    HWY_FENCE;
    row_end_ += stride_bytes_;
    address_ = row_end_ - row_bytes_;
  }

 private:
  const char* address_;
  std::size_t row_bytes_;
  const char* row_end_;
  std::size_t stride_bytes_;
  std::size_t step_bytes_;
};

template <class T>
HWY_INLINE Vector<T> load_centred(const T* row, const double* centre, std::size_t column) {
  const Vector<T> values = hn::LoadU(Tag<T>(), row + column);
  if constexpr (std::is_same_v<T, double>) return hn::Sub(values, hn::LoadU(Tag<T>(), centre + column));
  return values;
}

// sums[k, split] += get_split_factor(split) * parts[k].
template <class T>
HWY_INLINE void add_step(const auto& get_split_factor, const Vector<T>* parts, Vector<T>* sums) {
#pragma GCC unroll 10
  for (std::size_t split = 0; split < tile_splits; ++split) {
    const Vector<T> factor = get_split_factor(split);
#pragma GCC unroll 2
    for (std::size_t k = 0; k < depth; ++k)
      sums[k * tile_splits + split] = hn::MulAdd(factor, parts[k], sums[k * tile_splits + split]);
  }
}

// Writes the sum of each vector's lanes to `totals`, which is padded to whole vectors. Adding pairs of lanes
// from two vectors at a time takes a third of the operations of separate reductions.
template <class T, std::size_t Count, std::size_t LanesPerSum = lanes<T>>
HWY_INLINE void reduce_vectors(const Vector<T>* vectors, T* totals) {
  const Tag<T> tag;
  if constexpr (LanesPerSum == 1) {
#pragma GCC unroll 10
    for (std::size_t i = 0; i < Count; ++i) hn::StoreU(vectors[i], tag, totals + i * lanes<T>);
  } else {
#if HWY_TARGET != HWY_SCALAR
    Vector<T> merged[(Count + 1) / 2];
#pragma GCC unroll 10
    for (std::size_t i = 0; i < Count; i += 2) {
      const Vector<T> upper = vectors[std::min(i + 1, Count - 1)];
      merged[i / 2] = hn::Add(hn::ConcatEven(tag, upper, vectors[i]), hn::ConcatOdd(tag, upper, vectors[i]));
    }
    reduce_vectors<T, (Count + 1) / 2, LanesPerSum / 2>(merged, totals);
#endif
  }
}

template <class T>
void sum_weighted_tiles(View<const T> weights, TableSlice<T> slice, View<T> slopes) {
  const Tag<T> tag;
  SlicePrefetcher<T> prefetcher(slice.next, 0, weights.get_column_count());
  for (std::size_t column = 0; column < slice.values.get_column_count(); column += depth * lanes<T>) {
    for (std::size_t first = 0; first < weights.get_column_count(); first += tile_splits) {
      Vector<T> sums[sum_count];
#pragma GCC unroll 20
      for (Vector<T>& sum : sums) sum = hn::Zero(tag);
      for (std::size_t row = 0; row < slice.values.get_row_count(); ++row) {
        prefetcher.prefetch_step();
        Vector<T> parts[depth];
#pragma GCC unroll 2
        for (std::size_t k = 0; k < depth; ++k)
          parts[k] = load_centred(&slice.values(row, 0), slice.centre, column + k * lanes<T>);
        const T* const factors = &weights(row, first);
        add_step<T>([=](std::size_t split) HWY_ATTR { return hn::Set(Tag<T>(), factors[split]); }, parts,
                    sums);
      }
#pragma GCC unroll 20
      for (std::size_t i = 0; i < sum_count; ++i)
        hn::StoreU(sums[i], tag, &slopes(first + i % tile_splits, column + i / tile_splits * lanes<T>));
    }
  }
}

template <class T>
void add_score_tiles(View<const T> slopes, TableSlice<T> slice, double scale, MatrixView result) {
  const std::size_t row_count = slice.values.get_row_count();
  SlicePrefetcher<T> prefetcher(slice.next, row_count / 2, slopes.get_row_count());
  for (std::size_t row = 0; row < row_count; row += depth) {
    const std::size_t height = std::min(depth, row_count - row);
    const T* const rows[2] = {&slice.values(row, 0), &slice.values(row + height - 1, 0)};
    for (std::size_t first = 0; first < slopes.get_row_count(); first += tile_splits) {
      Vector<T> sums[sum_count];
#pragma GCC unroll 20
      for (Vector<T>& sum : sums) sum = hn::Zero(Tag<T>());
      for (std::size_t column = 0; column < slice.values.get_column_count(); column += lanes<T>) {
        prefetcher.prefetch_step();
        Vector<T> parts[depth];
#pragma GCC unroll 2
        for (std::size_t k = 0; k < depth; ++k) parts[k] = load_centred(rows[k], slice.centre, column);
        const T* const factors = &slopes(first, column);
        add_step<T>([=](std::size_t split)
                        HWY_ATTR { return hn::LoadU(Tag<T>(), factors + split * max_slice_columns<T>); },
                    parts, sums);
      }
      T totals[sum_count + lanes<T>];
      reduce_vectors<T, sum_count>(sums, totals);
      for (std::size_t k = 0; k < height; ++k) {
        double* const target = &result(row + k, first);
        for (std::size_t split = 0; split < tile_splits; ++split)
          target[split] += scale * totals[k * tile_splits + split];
      }
    }
  }
}

void sum_weighted_doubles(ConstMatrixView weights, const TableSlice<double>& slice, MatrixView slopes) {
  sum_weighted_tiles(weights, slice, slopes);
}

void sum_weighted_floats(View<const float> weights, const TableSlice<float>& slice, View<float> slopes) {
  sum_weighted_tiles(weights, slice, slopes);
}

void add_double_scores(ConstMatrixView slopes, const TableSlice<double>& slice, double scale,
                       MatrixView sums) {
  add_score_tiles(slopes, slice, scale, sums);
}

void add_float_scores(View<const float> slopes, const TableSlice<float>& slice, double scale,
                      MatrixView sums) {
  add_score_tiles(slopes, slice, scale, sums);
}

double round_rows(ConstMatrixView values, const double* centre, std::span<const double> factors,
                  View<float> rounded) {
  const Tag<double> tag;
  const hn::Rebind<float, Tag<double>> narrow;
  auto squares = hn::Zero(tag);
  for (std::size_t row = 0; row < values.get_row_count(); ++row) {
    const double* const later_row = &values(std::min(row + 2, values.get_row_count() - 1), 0);
    for (std::size_t column = 0; column < factors.size(); column += lanes<double>) {
      __builtin_prefetch(later_row + column, 0, 2);
      const auto value =
          hn::Mul(load_centred(&values(row, 0), centre, column), hn::LoadU(tag, &factors[column]));
      squares = hn::MulAdd(value, value, squares);
      hn::StoreU(hn::DemoteTo(narrow, value), narrow, &rounded(row, column));
    }
  }
  return hn::GetLane(hn::SumOfLanes(tag, squares));
}

}  // namespace
}  // namespace foldwise::linear::HWY_NAMESPACE::inline slice_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::linear {

HWY_EXPORT(sum_weighted_doubles);
HWY_EXPORT(sum_weighted_floats);
HWY_EXPORT(add_double_scores);
HWY_EXPORT(add_float_scores);
HWY_EXPORT(round_rows);

void sum_weighted_rows(ConstMatrixView weights, const TableSlice<double>& slice, MatrixView slopes) {
  HWY_DYNAMIC_DISPATCH(sum_weighted_doubles)(weights, slice, slopes);
}

void sum_weighted_rows(View<const float> weights, const TableSlice<float>& slice, View<float> slopes) {
  HWY_DYNAMIC_DISPATCH(sum_weighted_floats)(weights, slice, slopes);
}

void add_scores(ConstMatrixView slopes, const TableSlice<double>& slice, double scale, MatrixView sums) {
  HWY_DYNAMIC_DISPATCH(add_double_scores)(slopes, slice, scale, sums);
}

void add_scores(View<const float> slopes, const TableSlice<float>& slice, double scale, MatrixView sums) {
  HWY_DYNAMIC_DISPATCH(add_float_scores)(slopes, slice, scale, sums);
}

double round_to_float(ConstMatrixView values, const double* centre, std::span<const double> factors,
                      View<float> rounded) {
  return HWY_DYNAMIC_DISPATCH(round_rows)(values, centre, factors, rounded);
}

}  // namespace foldwise::linear
#endif
