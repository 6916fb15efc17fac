#include "learners/neighbors/byte_filter.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "learners/neighbors/scan_order.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/neighbors/byte_filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::neighbors::HWY_NAMESPACE::inline byte_filter_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Shorts = hn::CappedTag<std::int16_t, 32>;
using ShortVector = hn::Vec<Shorts>;
constexpr std::size_t lanes = hn::MaxLanes(Shorts());
constexpr std::size_t panel_size = BytePoints::panel_size;
// As many as leave every sum in a register.
constexpr std::size_t vectors = lanes == 32 ? 4 : 2;

// One query's scores for a segment, and a bit for each that is below its limit.
struct SegmentScores {
  alignas(64) std::int16_t scores[BytePoints::segment_size];
  alignas(64) std::uint64_t bits[BytePoints::segment_size / 64];
};

// In each lane, the sum of the products of two unsigned bytes with two signed bytes.
HWY_INLINE ShortVector multiply_byte_pairs(ShortVector unsigned_pairs, ShortVector signed_pairs) {
  // Highway has this operation only from version 1.0.5.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  return ShortVector{_mm512_maddubs_epi16(unsigned_pairs.raw, signed_pairs.raw)};
#elif HWY_TARGET == HWY_AVX2
  return ShortVector{_mm256_maddubs_epi16(unsigned_pairs.raw, signed_pairs.raw)};
#else
  const ShortVector low_byte = hn::Set(Shorts(), 0xFF);
  return hn::Add(
      hn::Mul(hn::And(unsigned_pairs, low_byte), hn::ShiftRight<8>(hn::ShiftLeft<8>(signed_pairs))),
      hn::Mul(hn::And(hn::ShiftRight<8>(unsigned_pairs), low_byte), hn::ShiftRight<8>(signed_pairs)));
#endif
}

HWY_INLINE ShortVector broadcast_term(std::uint32_t term) {
  return hn::BitCast(Shorts(), hn::Set(hn::Repartition<std::uint32_t, Shorts>(), term));
}

HWY_INLINE ShortVector broadcast_score(int score) {
  return hn::Set(Shorts(), static_cast<std::int16_t>(score - score_bias));
}

// Scores the points from `begin` to `end`, both multiples of `panel_size`.
template <std::size_t QueryCount>
HWY_NOINLINE void score_segment(const BytePoints& points, std::size_t begin, std::size_t end,
                                const ByteQuery* queries, SegmentScores* HWY_RESTRICT results) {
  const Shorts tag;
  // In Highway's own type, GCC copies each sum between registers at every step.
  using Sum [[gnu::vector_size(sizeof(ShortVector))]] = std::uint16_t;
  const std::size_t pair_count = points.pair_count;
  const std::size_t term_count = 1 + pair_count + 2 * points.category_count;
  // A segment fits only the L2 cache.
  constexpr std::size_t prefetch_offset = 4 * panel_size;
  const std::uint32_t* terms[QueryCount];
  std::uint32_t limits[QueryCount];
  for (std::size_t query = 0; query < QueryCount; ++query) {
    terms[query] = queries[query].terms.data();
    limits[query] = static_cast<std::uint16_t>(queries[query].limit - score_bias) * 0x10001U;
  }
  for (std::size_t first = begin; first < end; first += vectors * lanes) {
    const std::int16_t* column = &points.panels(first / panel_size, first % panel_size);
    Sum sums[QueryCount][vectors];
    const auto for_each_sum = [&](auto visit) HWY_ATTR __attribute__((always_inline)) {
#pragma GCC unroll 4
      for (std::size_t query = 0; query < QueryCount; ++query) {
#pragma GCC unroll 4
        for (std::size_t v = 0; v < vectors; ++v) visit(query, v * lanes, sums[query][v]);
      }
    };
    for_each_sum([&](std::size_t query, std::size_t lane, Sum& sum) HWY_ATTR {
      sum = __builtin_bit_cast(Sum, hn::Add(hn::Load(tag, column + lane), broadcast_term(terms[query][0])));
    });
    for (std::size_t term = 1; term <= pair_count; ++term) {
      column += panel_size;
      for (std::size_t lane = 0; lane < vectors * lanes; lane += 32)
        __builtin_prefetch(column + prefetch_offset + lane);
      for_each_sum([&](std::size_t query, std::size_t lane, Sum& sum) HWY_ATTR {
        sum += __builtin_bit_cast(
            Sum, multiply_byte_pairs(broadcast_term(terms[query][term]), hn::Load(tag, column + lane)));
      });
    }
    for (std::size_t term = 1 + pair_count; term < term_count; term += 2) {
      column += panel_size;
      for_each_sum([&](std::size_t query, std::size_t lane, Sum& sum) HWY_ATTR {
        const auto is_same = hn::Eq(broadcast_term(terms[query][term]), hn::Load(tag, column + lane));
        sum += __builtin_bit_cast(Sum, hn::IfThenZeroElse(is_same, broadcast_term(terms[query][term + 1])));
      });
    }
    const std::size_t offset = first - begin;
    for_each_sum([&](std::size_t query, std::size_t lane, Sum& sum) HWY_ATTR {
      const auto scores = __builtin_bit_cast(ShortVector, sum);
      hn::Store(scores, tag, results[query].scores + offset + lane);
      hn::StoreMaskBits(tag, hn::Lt(scores, broadcast_term(limits[query])),
                        reinterpret_cast<std::uint8_t*>(results[query].bits) + offset / 8 + lane / 8);
    });
  }
}

// Which points pass is unpredictable, so one loop without inner branches visits the bits of every word.
HWY_INLINE void append_passing_points(const BytePoints& points, std::size_t begin, std::size_t end,
                                      SegmentScores& segment, ByteQuery& query) {
  const hn::CappedTag<std::uint64_t, 8> tag;
  const std::size_t word_count = (end - begin) / 64;
  std::uint64_t nonzero_words = 0;
  for (std::size_t word = 0; word < word_count; word += hn::MaxLanes(tag)) {
    std::uint8_t bits[8];
    hn::StoreMaskBits(tag, hn::Not(hn::Eq(hn::Load(tag, segment.bits + word), hn::Zero(tag))), bits);
    nonzero_words |= std::uint64_t{bits[0]} << word;
  }
  nonzero_words &= (std::uint64_t{1} << word_count) - 1;
  std::size_t size = query.size;
  std::int16_t* const scores = query.scores;
  std::uint32_t* const slots = query.slots;
  for (; nonzero_words != 0; ++size) {
    const std::size_t word = std::countr_zero(nonzero_words);
    const std::uint64_t bits = segment.bits[word];
    const std::size_t index = 64 * word + __builtin_ctzll(bits);
    scores[size] = segment.scores[index];
    slots[size] = begin + index;
    segment.bits[word] = bits & (bits - 1);
    nonzero_words &= nonzero_words - (segment.bits[word] == 0 ? 1 : 0);
  }
  // The last panel is padded.
  while (end > points.point_count && size > 0 && slots[size - 1] >= points.point_count) --size;
  query.size = size;
  if (size > points.max_list_size) query.size = query.limit = 0;
}

template <std::size_t QueryCount>
void scan_points(const BytePoints& points, std::size_t begin, std::size_t end, std::span<ByteQuery> queries) {
  SegmentScores results[QueryCount];
  for (SegmentScores& result : results) std::ranges::fill(result.bits, 0);
  for (std::size_t first = begin; first < end; first += BytePoints::segment_size) {
    const std::size_t last = std::min(end, first + BytePoints::segment_size);
    for (std::size_t tile = 0; tile < queries.size(); tile += QueryCount) {
      score_segment<QueryCount>(points, first, last, &queries[tile], results);
      for (std::size_t i = 0; i < QueryCount; ++i)
        append_passing_points(points, first, last, results[i], queries[tile + i]);
    }
  }
}

// A limit up to `query.limit` that covers the lowest `rank` of `scores`, and `query.margin` beyond them.
// `scores` is padded to whole vectors.
int estimate_limit(const ByteQuery& query, const std::int16_t* scores, std::size_t size, std::size_t rank,
                   std::size_t max_excess) {
  int low = 0;
  int high = query.limit;
  while (high - low > 1) {
    const int middle = (low + high) / 2;
    std::size_t count = 0;
    for (std::size_t i = 0; i < size; i += lanes)
      count += hn::CountTrue(Shorts(), hn::Lt(hn::LoadU(Shorts(), scores + i), broadcast_score(middle)));
    const int is_too_low = -static_cast<int>(count < rank);
    low += (middle - low) & is_too_low;
    high += (middle - high) & ~is_too_low;
    if (count - rank <= max_excess) break;
  }
  const double distance = std::sqrt(2.0 * high) + query.margin;
  return static_cast<int>(std::min<double>(query.limit, distance * distance / 2 + 2));
}

int estimate_limit_from_list(const ByteQuery& query, std::size_t rank, std::size_t max_excess) {
  hn::StoreU(broadcast_score(max_score_limit), Shorts(), query.scores + query.size);
  return estimate_limit(query, query.scores, query.size, rank, max_excess);
}

void list_neighbors_simd(const BytePoints& points, std::size_t neighbor_count, std::span<ByteQuery> queries) {
  const auto get_rank = [&](std::size_t scanned_count) {
    return bound_count_in_fraction(neighbor_count, static_cast<double>(scanned_count) / points.point_count);
  };
  constexpr std::size_t sample_size = BytePoints::sample_size;
  for (std::size_t tile = 0; tile < queries.size(); tile += byte_query_tile_size) {
    SegmentScores results[byte_query_tile_size];
    score_segment<byte_query_tile_size>(points, 0, sample_size, &queries[tile], results);
    for (std::size_t i = 0; i < byte_query_tile_size; ++i) {
      ByteQuery& query = queries[tile + i];
      query.size = 0;
      query.limit = max_score_limit;
      query.limit = estimate_limit(query, results[i].scores, sample_size, get_rank(sample_size), 1);
    }
  }
  const std::size_t padded_count = points.panels.get_row_count() * panel_size;
  std::size_t begin = 0;
  for (std::size_t end = 2 * sample_size; end < padded_count; begin = end, end *= 2) {
    scan_points<byte_query_tile_size>(points, begin, end, queries);
    const std::size_t rank = get_rank(end);
    for (ByteQuery& query : queries) query.limit = estimate_limit_from_list(query, rank, rank / 8);
  }
  scan_points<byte_query_tile_size>(points, begin, padded_count, queries);
  for (ByteQuery& query : queries)
    query.neighbor_limit = estimate_limit_from_list(query, neighbor_count, neighbor_count / 32);
}

void list_points_simd(const BytePoints& points, ByteQuery& query) {
  query.size = 0;
  scan_points<1>(points, 0, points.panels.get_row_count() * panel_size, {&query, 1});
}

}  // namespace
}  // namespace foldwise::neighbors::HWY_NAMESPACE::inline byte_filter_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::neighbors {

HWY_EXPORT(list_neighbors_simd);
HWY_EXPORT(list_points_simd);

void list_probable_neighbors(const BytePoints& points, std::size_t neighbor_count,
                             std::span<ByteQuery> queries) {
  HWY_DYNAMIC_DISPATCH(list_neighbors_simd)(points, neighbor_count, queries);
}

void list_points_below_limit(const BytePoints& points, ByteQuery& query) {
  HWY_DYNAMIC_DISPATCH(list_points_simd)(points, query);
}

}  // namespace foldwise::neighbors
#endif
