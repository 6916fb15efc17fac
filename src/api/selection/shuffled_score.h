// The score on shuffled folds, reported for comparison with an automatically chosen split plan.
#pragma once

#include "api/study_result.h"

namespace foldwise {

// Sets `result.plan.shuffled_score`. Leak-free splits often select a simple model, whose score shuffling
// hardly inflates, so the most flexible model is scored too; if shuffled folds prefer it,
// `result.plan.reason` says so. The number of splits is limited by a cost budget.
void add_shuffled_score(const SearchPlan& search_plan, StudyResult& result);

}  // namespace foldwise
