// Per-split training statistics for imputation, scaling and encoding.
#pragma once

#include "data/summary.h"
#include "learners/training_statistics.h"

namespace foldwise {

class TrainingSummaries : public linear::TrainingStatistics<FeatureSummary> {
 public:
  TrainingSummaries(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : TrainingStatistics(data, plan, context, count_summary_doubles(data.schema),
                           [&data](Rows rows) { return summarize_features(data, rows); }) {}

 private:
  static std::size_t count_summary_doubles(const Schema& schema) {
    std::size_t size = 1 + schema.numeric_features.size() * sizeof(NumericSummary) / sizeof(double);
    for (const CategoricalFeature& category : schema.categorical_features) size += category.get_code_count();
    return size;
  }
};

}  // namespace foldwise
