// The holdout test set. Its values are inaccessible until a fitted model is evaluated, which consumes it.
#pragma once

#include <optional>

#include "api/preparation/study_dataset.h"
#include "serialization/fitted_model.h"

namespace foldwise {

// The score of one fitted model on unseen rows.
struct TestScore {
  std::size_t row_count = 0;
  double score = missing;
  std::optional<Interval> interval;
};

// `predictions` are for every row of `dataset`, laid out as Model::predict does.
[[nodiscard]] TestScore score_predictions(std::span<const double> predictions,
                                          const ConfiguredMetric& primary_metric, const StudyDataset& dataset,
                                          const Options& options);

class HoldoutTestSet {
 public:
  struct Evaluation {
    TestScore score;
    // For the checks that run after model selection.
    StudyDataset dataset;
  };

  HoldoutTestSet(StudyDataset dataset, bool from_same_table)
      : dataset_(std::move(dataset)), from_same_table_(from_same_table) {}
  HoldoutTestSet(HoldoutTestSet&&) = default;
  HoldoutTestSet& operator=(HoldoutTestSet&&) = default;
  HoldoutTestSet(const HoldoutTestSet&) = delete;
  HoldoutTestSet& operator=(const HoldoutTestSet&) = delete;
  ~HoldoutTestSet() = default;

  // The test rows' indices in the main table. Empty if they come from another table.
  [[nodiscard]] Rows get_table_rows() const { return from_same_table_ ? Rows(dataset_.table_rows) : Rows(); }
  [[nodiscard]] Evaluation evaluate_model(const FittedModel& selected_model, const Options& options) &&;

 private:
  StudyDataset dataset_;
  bool from_same_table_;
};

struct TrainTestSplit {
  StudyDataset training;
  std::optional<HoldoutTestSet> test;
};

// Takes `full_dataset` by value, so that no caller keeps a copy that contains the test rows. The split
// respects its groups or time order.
[[nodiscard]] TrainTestSplit split_train_test(StudyDataset full_dataset, const Table& table,
                                              const Options& options, Diagnostics& diagnostics);

}  // namespace foldwise
