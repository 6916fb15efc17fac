#pragma once

#include "api/selection/search_plan.h"
#include "core/memory.h"

namespace foldwise {

// Throws InputError, with the amount and a hint, if `search_plan` cannot fit in memory. A model needs its
// sweep and active accumulators, and the scores of all that ran before it. Raced models need theirs together.
void require_memory(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                    const SearchOptions& search = {});

// The most threads, up to `thread_count`, whose sweeps fit in memory. Each pair of threads may work on splits
// of its own. It is never below the two threads that require_memory assumes.
[[nodiscard]] std::size_t limit_threads_to_memory(const SearchPlan& search_plan,
                                                  const EvaluationContext& evaluation,
                                                  const SearchOptions& search, std::size_t thread_count);

// Throws InputError if the selected model cannot be refitted on `refit_rows`, whichever candidate is
// selected. Only a forest takes far more memory to keep than to validate. Saving needs no more than the
// refit: it streams tree by tree.
void require_refit_memory(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                          const SearchOptions& search, Rows refit_rows);

}  // namespace foldwise
