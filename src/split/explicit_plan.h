// A plan from splits that another tool made, each a list of training rows and a list of held-out rows.
//
// Rows with the same role in every split of a sequence of splits form a block. So k folds become k blocks, as
// in make_kfold_plan, and sweeps share their work in the same way.
#pragma once

#include <span>
#include <vector>

#include "split/split_plan.h"

namespace foldwise {

struct ExplicitSplit {
  std::vector<Row> training;
  std::vector<Row> held_out;
};

// Keeps the order of the splits. `clusters` has a label for every row. Throws InputError for a split with an
// empty side, or with a row that does not exist or is listed twice.
[[nodiscard]] SplitPlan make_explicit_plan(std::span<const ExplicitSplit> splits, Labels clusters);

}  // namespace foldwise
