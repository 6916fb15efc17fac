// Grids too large to expand, which a random search samples by index.
//
// A range of more than `max_candidates` values is not expanded either. Its axis stores it as one string, such
// as "1..1000000". So a grid from a ModelSpec must pass require_expandable before expand_grid receives it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "learners/learner.h"

namespace foldwise {

// The size of the whole grid, which may exceed any integer type.
[[nodiscard]] double count_candidates(const LearnerInfo& info, const ParameterGrid& grid);

// Throws InputError, with the count, if the grid has more than `max_candidates`.
void require_expandable(const LearnerInfo& info, const ParameterGrid& grid);

// At most `count` different candidates, drawn uniformly, in the grid's order. Throws InputError if that is
// more than `max_candidates`.
[[nodiscard]] std::vector<Params> sample_candidates(const LearnerInfo& info, const ParameterGrid& grid,
                                                    std::size_t count, std::uint64_t seed);

// "124,000 candidates", or "1.2e+20 candidates".
[[nodiscard]] std::string format_candidate_count(double count);

}  // namespace foldwise
