// Partitions of a study's rows into segments: by a column's values, by series, or by steps ahead.
#pragma once

#include <string>
#include <vector>

#include "api/preparation/preparation.h"

namespace foldwise {

struct Segmentation {
  std::string column;
  // For each row of the study's dataset: an index into `values`, or no_block.
  Labels labels;
  std::vector<std::string> values;
};

// One segment for each value. A continuous number or date is divided at its quintiles.
[[nodiscard]] Segmentation segment_by_column(const Column& column, Rows table_rows);

// A categorical feature, or a numeric one with few distinct values.
struct DiscreteFeature {
  bool is_categorical = false;
  // Into the schema's categorical or numeric features.
  std::size_t index = 0;
  // Of a numeric feature, ascending.
  std::vector<double> distinct_values;
};

[[nodiscard]] std::vector<DiscreteFeature> find_discrete_features(const Dataset& data);

// Labels only `rows`, in their order.
[[nodiscard]] Segmentation segment_by_feature(const Dataset& data, const DiscreteFeature& feature, Rows rows);

// Requires Schema::series.
[[nodiscard]] Segmentation segment_by_series(const Dataset& data);

// Under a time plan: by the number of distinct times from a split's last training row to the held-out row.
// Many steps are merged into ranges, such as "1 to 24".
[[nodiscard]] Segmentation segment_by_steps_ahead(const CrossValidationProblem& problem);

// Labels `rows`, which are held out and have times, with 5 to 10 consecutive periods: whole splits if the
// plan has enough. Forecasts from one origin share much of their error.
[[nodiscard]] Labels assign_periods(const CrossValidationProblem& problem, Rows rows);

}  // namespace foldwise
