// Ranks columns for a nonlinear model, by a stagewise additive fit. Each step fits one column to the
// residuals, so a column that repeats an earlier one gains nothing. A number is fitted by a line, or by the
// means of its quantile bins where that is clearly better; a category by the means of its levels.
#pragma once

#include "learners/meta/subset/greedy_ranking.h"

namespace foldwise {

// `data` has no sparse feature, and no category with more than 65,535 codes.
[[nodiscard]] std::vector<Row> rank_by_additive_fit(const Dataset& data, Rows rows,
                                                    const RankingRequest& request);

}  // namespace foldwise
