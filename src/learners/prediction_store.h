// Retains a sweep's predictions, for requests with few candidates.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "learners/sweep.h"

namespace foldwise {

// One entry for each of a plan's first splits, in the layout of Model::predict for the split's held-out rows.
using SplitPredictions = std::vector<std::vector<double>>;

class PredictionStore final : public PredictionSink {
 public:
  struct Block {
    std::size_t split;
    std::vector<std::size_t> candidates;
    std::vector<Row> rows;
    // One row per candidate.
    std::vector<double> values;
  };

  explicit PredictionStore(std::size_t output_count) : output_count_(output_count) {}

  void consume(const PredictionBlock& block) override;
  void report_failure(std::size_t candidate, std::string_view cause) override;

  // The held-out predictions of `candidate` on every split of `plan`. NaN where none was received.
  [[nodiscard]] SplitPredictions gather_predictions(std::size_t candidate, const SplitPlan& plan) const;
  // As they arrived, so that scoring them elsewhere gives bit-identical sums.
  [[nodiscard]] const std::vector<Block>& get_blocks() const { return blocks_; }
  // The cause, by candidate.
  [[nodiscard]] const std::map<std::size_t, std::string>& get_failures() const { return failures_; }
  void replay_into(PredictionSink& sink) const;

 private:
  std::size_t output_count_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::map<std::size_t, std::string> failures_;
};

}  // namespace foldwise
