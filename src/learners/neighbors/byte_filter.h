// An 8-bit scan of all points, which lists those whose score for a query is below a limit.
//
// Points r and queries q have integer coordinates from -B to B. Their *score* is
//   ceil(|r|^2 / 2) + ceil(|q|^2 / 2) - q.r + (a penalty for each category that differs),
// which exceeds half their squared distance by at most 1. One instruction multiplies pairs of unsigned and
// signed bytes into 16-bit sums, so -q.r is computed as (B - q).r - B sum(r). Sums wrap around, which can
// only lower a score: the scan may list a distant point, but never omits a near one.
#pragma once

#include <cstdint>
#include <span>

#include "core/matrix.h"

namespace foldwise::neighbors {

// B. The largest for which the sum of two products, at most 4 B^2, cannot saturate.
inline constexpr int max_byte_coordinate = 90;
// Scores are stored less this, because SIMD comparisons are signed.
inline constexpr int score_bias = 32'768;
inline constexpr int max_score_limit = 65'535;

struct BytePoints {
  static constexpr std::size_t panel_size = 128;
  // The most points that are scored before they are listed.
  static constexpr std::size_t segment_size = 16 * panel_size;
  // The first limits are estimated from this many points. There must be more.
  static constexpr std::size_t sample_size = 2 * panel_size;

  std::size_t point_count = 0;
  std::size_t pair_count = 0;
  std::size_t category_count = 0;
  // A row for each panel, which holds one column after another: ceil(|r|^2 / 2) - B sum(r), each pair of
  // coordinates, and each category's level. Any prefix of the panels is a representative sample.
  BasicMatrix<std::int16_t> panels;
  // A list that grows beyond this size is abandoned.
  std::size_t max_list_size = 0;

  [[nodiscard]] std::size_t get_list_capacity() const { return max_list_size + segment_size + panel_size; }
};

// A query, and the points that are listed for it.
struct ByteQuery {
  // Each has a 16-bit value in both halves: ceil(|q|^2 / 2) - score_bias, each pair of B - q, and each
  // category's level and penalty.
  std::span<std::uint32_t> terms;
  // An estimated limit reaches this distance beyond the score that it is estimated from.
  double margin = 0;

  // Every point with a lower score is listed, and some others. Zero if the list was abandoned.
  int limit = 0;
  // An estimate of the least limit that includes the neighbours. At most `limit`.
  int neighbor_limit = 0;
  std::size_t size = 0;
  // Of get_list_capacity() elements each. A slot is an index into the panels' points.
  std::int16_t* scores = nullptr;
  std::uint32_t* slots = nullptr;
};

inline constexpr std::size_t byte_query_tile_size = 4;

// Fills the lists of `queries`, whose count is a multiple of byte_query_tile_size. Lowers each limit during
// the scan to one that probably still includes the `neighbor_count` nearest points.
void list_probable_neighbors(const BytePoints& points, std::size_t neighbor_count,
                             std::span<ByteQuery> queries);

// Fills the list of `query` for its given limit.
void list_points_below_limit(const BytePoints& points, ByteQuery& query);

}  // namespace foldwise::neighbors
