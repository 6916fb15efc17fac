// Accumulates a sweep's stream of predictions into each candidate's ScoreAccumulator.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "core/progress.h"
#include "data/dataset.h"
#include "learners/sweep.h"
#include "model_selection/score_accumulator.h"

namespace foldwise {

class Scorer final : public PredictionSink {
 public:
  struct Config {
    const Dataset& data;
    const SplitPlan& plan;
    const MetricContext& metric_context;
    const AccumulatorLayout& layout;
    // How many rows each candidate will predict for a split. Ranking and custom metrics wait for them all.
    std::function<std::size_t(std::size_t split)> count_split_rows;
    Progress* progress = nullptr;
    double seconds_per_prediction = 0;
  };

  // One accumulator for each candidate of the request.
  Scorer(Config config, std::vector<ScoreAccumulator*> accumulators)
      : config_(std::move(config)), accumulators_(std::move(accumulators)) {}

  void consume(const PredictionBlock& block) override;
  void report_failure(std::size_t candidate, std::string_view cause) override;

 private:
  // One candidate's predictions for one split, as they arrived.
  struct SplitBuffer {
    std::vector<Row> rows;
    std::vector<double> values;
  };

  void add_losses(const PredictionBlock& block);
  void buffer_predictions(const PredictionBlock& block);
  void add_split(const SplitBuffer& buffer, std::size_t split, ScoreAccumulator& accumulator);
  // Each returns one row of sums for each cluster of a ScoreAccumulator.
  [[nodiscard]] Matrix compute_ranking_sums(MetricStatistic statistic, Rows rows,
                                            const LabeledPredictions& outcomes) const;
  [[nodiscard]] Matrix compute_custom_metric_sums(const CustomMetric& custom_metric, Rows rows,
                                                  const LabeledPredictions& outcomes, std::size_t split,
                                                  bool use_jackknife) const;

  Config config_;
  std::vector<ScoreAccumulator*> accumulators_;
  std::mutex mutex_;
  std::map<std::pair<std::size_t, std::size_t>, SplitBuffer> pending_splits_;
};

}  // namespace foldwise
