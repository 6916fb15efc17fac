#include "learners/neighbors/quantized_filter.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "learners/neighbors/scan_order.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/neighbors/quantized_filter.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::neighbors::HWY_NAMESPACE::inline quantized_filter_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Integers = hn::RebindToSigned<Floats>;
using Shorts = hn::Repartition<std::int16_t, Floats>;
constexpr std::size_t lanes = hn::MaxLanes(Floats());
constexpr std::size_t panel_size = QuantizedPoints::panel_size;
// As many as leave every sum in a register.
constexpr std::size_t vectors = lanes == 16 ? 4 : 2;
constexpr float highest_float = std::numeric_limits<float>::max();

void set_prune_size(CandidateList& list, std::size_t prune_size) {
  list.prune_size = prune_size;
  const std::size_t capacity = prune_size + panel_size + lanes;
  if (list.scores.size() >= capacity) return;
  list.scores.resize(2 * capacity);
  list.indices.resize(2 * capacity);
}

HWY_INLINE void pad_scores(CandidateList& list) {
  hn::StoreU(hn::Set(Floats(), std::numeric_limits<float>::infinity()), Floats(), &list.scores[list.size]);
}

// `list` must be padded.
HWY_INLINE std::size_t count_scores_at_most(const CandidateList& list, float score) {
  const Floats tag;
  std::size_t within = 0;
  for (std::size_t at = 0; at < list.size; at += lanes)
    within += hn::CountTrue(tag, hn::Le(hn::Load(tag, &list.scores[at]), hn::Set(tag, score)));
  return within;
}

// A score that at least `count` entries of `list` do not exceed and, except for ties, at most `max_excess`
// more. Bisection needs no branch on a score.
float find_score_at_rank(const CandidateList& list, std::size_t count, std::size_t max_excess) {
  const Floats tag;
  auto lowest = hn::Set(tag, highest_float);
  auto highest = hn::Neg(lowest);
  for (std::size_t at = 0; at < list.size; at += lanes) {
    const auto scores = hn::Load(tag, &list.scores[at]);
    lowest = hn::Min(lowest, scores);
    highest = hn::Max(highest, hn::IfThenElse(hn::IsInf(scores), highest, scores));
  }
  float low = hn::GetLane(hn::MinOfLanes(tag, lowest));
  float high = hn::GetLane(hn::MaxOfLanes(tag, highest));
  for (int step = 0; step < 48; ++step) {
    const float middle = 0.5F * (low + high);
    if (middle <= low || middle >= high) break;
    const std::size_t within = count_scores_at_most(list, middle);
    if (within - count <= max_excess) return middle;
    low = within < count ? middle : low;
    high = within < count ? high : middle;
  }
  return high;
}

// The highest score of a point that is as near as one that scores `list.kth_score_bound`, or ties with it.
double compute_score_limit(const QuantizedPoints& points, TieTolerance ties, const CandidateList& list) {
  const double rounded =
      std::sqrt((list.kth_score_bound + list.offset + 5 * list.rounding_slack) / (1 - 4 * points.error));
  const double farthest = (rounded + list.distance_error) / (1 - points.quantization_error);
  const double tied = ties.get_tie_limit(farthest * farthest / points.squared_scale) * points.squared_scale;
  const double max_distance = (1 + points.quantization_error) * std::sqrt(tied) + list.distance_error;
  return max_distance * max_distance - list.offset + list.rounding_slack;
}

// Lowers `list.kth_score_bound` to a score of about `rank`, and prunes the list.
HWY_NOINLINE void tighten_limit(const QuantizedPoints& points, TieTolerance ties, std::size_t rank,
                                std::size_t max_excess, CandidateList& list) {
  pad_scores(list);
  if (list.size >= rank)
    list.kth_score_bound = std::min(list.kth_score_bound, find_score_at_rank(list, rank, max_excess));
  const double limit = compute_score_limit(points, ties, list);
  // Rounding to the nearest float cannot pass a float, so it loses no score that is within the limit.
  if (limit < list.limit) list.limit = static_cast<float>(limit);

  std::size_t kept = 0;
  const float highest = list.limit;
  for (std::size_t at = 0; at < list.size; ++at) {
    const float score = list.scores[at];
    list.scores[kept] = score;
    list.indices[kept] = list.indices[at];
    kept += score <= highest ? 1 : 0;
  }
  list.size = kept;
  set_prune_size(list, 2 * list.size + 16);
}

// Which points pass is unpredictable, and a branch misprediction stalls the arithmetic. So a panel is scored
// for a block of queries before any list is updated: as many as keep their rows in the L1 cache.
constexpr std::size_t query_block_size = 48;
using ScoreRow = float[panel_size];

// Writes the quantized dot products of a few queries with a few vectors of points.
HWY_INLINE void multiply_tile(const std::int32_t* values, const CandidateList* lists, float* products) {
  const Integers tag;
  using Vector = hn::Vec<Integers>;
  // In Highway's own type, GCC copies each sum between registers at every step.
  using Sum [[gnu::vector_size(sizeof(Vector))]] = std::uint32_t;
  Sum sums[query_tile_size][vectors];
  // Only some processors use these.
  Vector odd_sums[query_tile_size][vectors];
  const auto add_pair = [&](std::size_t pair) HWY_ATTR {
    for (std::size_t query = 0; query < query_tile_size; ++query) {
      const auto query_pair = hn::BitCast(Shorts(), hn::Set(tag, lists[query].pairs[pair]));
      for (std::size_t v = 0; v < vectors; ++v) {
        const auto others = hn::BitCast(Shorts(), hn::Load(tag, values + pair * panel_size + v * lanes));
        if (pair == 0) odd_sums[query][v] = hn::Zero(tag);
        Vector sum = pair == 0 ? hn::Zero(tag) : __builtin_bit_cast(Vector, sums[query][v]);
        sum = hn::ReorderWidenMulAccumulate(tag, query_pair, others, sum, odd_sums[query][v]);
        sums[query][v] = __builtin_bit_cast(Sum, sum);
      }
    }
  };
  add_pair(0);
  for (std::size_t pair = 1; pair < lists->pairs.size(); ++pair) add_pair(pair);
  for (std::size_t query = 0; query < query_tile_size; ++query) {
    for (std::size_t v = 0; v < vectors; ++v) {
      const auto sum =
          hn::RearrangeToOddPlusEven(__builtin_bit_cast(Vector, sums[query][v]), odd_sums[query][v]);
      hn::Store(hn::ConvertTo(Floats(), sum), Floats(), products + query * panel_size + v * lanes);
    }
  }
}

HWY_NOINLINE void multiply_panel(const std::int32_t* values, std::span<const CandidateList> lists,
                                 ScoreRow* score_block) {
  for (std::size_t group = 0; group < lists.size(); group += query_tile_size) {
    for (std::size_t first = 0; first < panel_size; first += vectors * lanes)
      multiply_tile(values + first, &lists[group], &score_block[group][first]);
  }
}

// Turns a row of products into scores, and tells whether any passes.
HWY_INLINE bool score_row(const QuantizedPoints& points, std::size_t panel, const CandidateList& list,
                          float* HWY_RESTRICT row) {
  const Floats tag;
  const Integers integers;
  const float* const norms = &points.norms_and_steps(panel, 0);
  hn::Vec<Floats> scores[panel_size / lanes];
  for (std::size_t at = 0; at < panel_size; at += lanes) {
    const auto product = hn::Mul(hn::Load(tag, row + at), hn::Load(tag, norms + panel_size + at));
    scores[at / lanes] = hn::MulAdd(product, hn::Set(tag, list.factor), hn::Load(tag, norms + at));
  }
  for (std::size_t category = 0; category < list.one_hot_indices.size(); ++category) {
    const std::int32_t* const levels = &points.one_hot_indices(panel, category * panel_size);
    for (std::size_t at = 0; at < panel_size; at += lanes) {
      const auto same =
          hn::Eq(hn::Set(integers, list.one_hot_indices[category]), hn::Load(integers, levels + at));
      const auto mismatch_penalty =
          hn::IfThenZeroElse(hn::RebindMask(tag, same), hn::Set(tag, points.mismatch_penalty));
      scores[at / lanes] = hn::Add(scores[at / lanes], mismatch_penalty);
    }
  }
  auto lowest = scores[0];
  for (std::size_t at = 0; at < panel_size; at += lanes) {
    if (at > 0) lowest = hn::Min(lowest, scores[at / lanes]);
    hn::Store(scores[at / lanes], tag, row + at);
  }
  return !hn::AllFalse(tag, hn::Le(lowest, hn::Set(tag, list.limit)));
}

HWY_INLINE void append_passing_points(const float* scores, const std::int32_t* indices, CandidateList& list) {
  const Floats tag;
  std::uint64_t passing = 0;
  for (std::size_t at = 0; at < panel_size; at += lanes) {
    std::array<std::uint8_t, 8> bytes{};
    hn::StoreMaskBits(tag, hn::Le(hn::Load(tag, scores + at), hn::Set(tag, list.limit)), bytes.data());
    // A read that is wider than the write would stall.
    hwy::UnsignedFromSize<(lanes + 7) / 8> bits = 0;
    std::memcpy(&bits, bytes.data(), sizeof bits);
    passing |= std::uint64_t{bits} << at;
  }
  for (; passing != 0; passing &= passing - 1) {
    const int index = std::countr_zero(passing);
    list.scores[list.size] = scores[index];
    list.indices[list.size++] = indices[index];
  }
}

void filter_panel(const QuantizedPoints& points, std::size_t panel, TieTolerance ties, std::size_t rank,
                  std::span<CandidateList> lists) {
  HWY_ALIGN ScoreRow score_block[query_block_size];
  multiply_panel(&points.pairs(panel, 0), lists, score_block);
  std::uint64_t passing_lists = 0;
  for (std::size_t i = 0; i < lists.size(); ++i)
    passing_lists |= std::uint64_t{score_row(points, panel, lists[i], score_block[i])} << i;
  for (; passing_lists != 0; passing_lists &= passing_lists - 1) {
    const int i = std::countr_zero(passing_lists);
    append_passing_points(score_block[i], &points.indices(panel, 0), lists[i]);
    if (lists[i].size >= lists[i].prune_size) tighten_limit(points, ties, rank, 1 + rank / 8, lists[i]);
  }
}

void scan_panels(const QuantizedPoints& points, NeighborOptions options, bool use_estimate,
                 std::span<CandidateList> candidate_lists) {
  for (CandidateList& list : candidate_lists) {
    list.kth_score_bound = list.limit = highest_float;
    list.size = 0;
    set_prune_size(list, 16);
  }
  const std::size_t panels = points.norms_and_steps.get_row_count();
  for (std::size_t panel = 0; panel < panels; ++panel) {
    const std::size_t rank =
        bound_count_in_fraction(options.neighbor_count, use_estimate ? (panel + 1.0) / panels : 1);
    for (std::size_t first = 0; first < candidate_lists.size(); first += query_block_size)
      filter_panel(
          points, panel, options.ties, rank,
          candidate_lists.subspan(first, std::min(query_block_size, candidate_lists.size() - first)));
  }
  for (CandidateList& list : candidate_lists)
    tighten_limit(points, options.ties, options.neighbor_count, options.neighbor_count / 16, list);
}

void filter_points(const QuantizedPoints& points, NeighborOptions options,
                   std::span<CandidateList> candidate_lists) {
  scan_panels(points, options, true, candidate_lists);
  for (std::size_t first = 0; first < candidate_lists.size(); first += query_tile_size) {
    const std::span<CandidateList> group = candidate_lists.subspan(first, query_tile_size);
    bool is_valid = true;
    for (CandidateList& list : group) {
      pad_scores(list);
      is_valid &= list.limit == highest_float ||
                  count_scores_at_most(list, list.kth_score_bound) >= options.neighbor_count;
    }
    if (!is_valid) scan_panels(points, options, false, group);
  }
}

}  // namespace
}  // namespace foldwise::neighbors::HWY_NAMESPACE::inline quantized_filter_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::neighbors {

HWY_EXPORT(filter_points);

void filter_candidates(const QuantizedPoints& points, NeighborOptions options,
                       std::span<CandidateList> candidate_lists) {
  HWY_DYNAMIC_DISPATCH(filter_points)(points, options, candidate_lists);
}

}  // namespace foldwise::neighbors
#endif
