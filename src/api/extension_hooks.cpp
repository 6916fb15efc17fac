#include "api/extension_hooks.h"

#include <algorithm>

namespace foldwise {

SplitPlan ExtensionHooks::make_split_plan(Rows table_rows, Labels clusters) const {
  std::vector<Row> dataset_indices(std::ranges::max(table_rows) + 1, no_block);
  for (Row index = 0; index < table_rows.size(); ++index) dataset_indices[table_rows[index]] = index;
  const auto to_dataset_rows = [&](Rows rows) {
    std::vector<Row> kept;
    for (const Row row : rows) {
      if (row < dataset_indices.size() && dataset_indices[row] != no_block)
        kept.push_back(dataset_indices[row]);
    }
    return kept;
  };
  std::vector<ExplicitSplit> mapped_splits;
  for (const ExplicitSplit& split : splits) {
    ExplicitSplit kept{to_dataset_rows(split.training), to_dataset_rows(split.held_out)};
    if (!kept.training.empty() && !kept.held_out.empty()) mapped_splits.push_back(std::move(kept));
  }
  return make_explicit_plan(mapped_splits, std::move(clusters));
}

}  // namespace foldwise
