// Forward selection for least squares: a Cholesky factorization of the centred Gram matrix, pivoted on the
// column that most improves the fit. A step reads one row of that matrix for each slot of the added column.
#pragma once

#include "learners/linear/moments.h"
#include "learners/meta/subset/greedy_ranking.h"

namespace foldwise {

// Whether the whole Gram matrix costs less than computing only the rows of it that the steps read.
[[nodiscard]] bool should_form_gram_matrix(const linear::Design& design, std::size_t row_count);

// `schema` has no sparse feature. `moments` are of `row_count` rows.
[[nodiscard]] std::vector<Row> rank_by_forward_selection(const Schema& schema, const linear::Moments& moments,
                                                         std::size_t row_count,
                                                         const RankingRequest& request);
[[nodiscard]] std::vector<Row> rank_by_forward_selection(const Dataset& data, Rows rows,
                                                         const RankingRequest& request);

}  // namespace foldwise
