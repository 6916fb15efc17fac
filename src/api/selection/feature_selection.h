// Which columns the selected model's `n_features` kept, and how often.
#pragma once

#include <string>
#include <vector>

#include "api/study_result.h"

namespace foldwise {

struct FeatureSelectionSummary {
  struct SelectedColumn {
    std::string column;
    // The fraction of the splits that selected it.
    double frequency = 0;
  };

  // Those of the refit, best first; then those that only some splits selected, most frequent first.
  std::vector<SelectedColumn> columns;
  std::size_t refit_column_count = 0;
};

// Sets `result.feature_selection` and adds its note, if the selected model selects features.
void add_feature_selection(StudyResult& result);

}  // namespace foldwise
