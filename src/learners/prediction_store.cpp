#include "learners/prediction_store.h"

#include <algorithm>

namespace foldwise {

void PredictionStore::consume(const PredictionBlock& block) {
  Block copy{block.split, {std::from_range, block.candidates}, {std::from_range, block.rows}};
  const std::size_t width = block.rows.size() * output_count_;
  copy.values.reserve(block.candidates.size() * width);
  for (std::size_t i = 0; i < block.candidates.size(); ++i)
    copy.values.append_range(block.values.get_row(i).first(width));
  const std::scoped_lock lock(mutex_);
  blocks_.push_back(std::move(copy));
}

void PredictionStore::report_failure(std::size_t candidate, std::string_view cause) {
  const std::scoped_lock lock(mutex_);
  failures_[candidate] = cause;
}

SplitPredictions PredictionStore::gather_predictions(std::size_t candidate, const SplitPlan& plan) const {
  // Each row's position in each partition.
  std::vector<std::vector<std::uint32_t>> positions;
  for (const Partition& partition : plan.get_partitions()) {
    positions.emplace_back(plan.get_clusters().by_row.size());
    for (std::size_t i = 0; i < partition.rows.size(); ++i) positions.back()[partition.rows[i]] = i;
  }
  SplitPredictions predictions;
  for (std::size_t split = 0; split < plan.get_split_count(); ++split)
    predictions.emplace_back(plan.get_held_out_rows(split).size() * output_count_, missing);

  for (const auto& [split, candidates, rows, values] : blocks_) {
    const std::size_t index = std::ranges::find(candidates, candidate) - candidates.begin();
    if (index == candidates.size() || rows.empty()) continue;
    const bool is_per_row = split == PredictionBlock::per_row_splits;
    const std::vector<std::uint32_t>& position = positions[is_per_row ? 0 : plan.get_split(split).partition];
    const std::size_t first = is_per_row ? 0 : position[plan.get_held_out_rows(split).front()];
    for (std::size_t i = 0; i < rows.size(); ++i) {
      double* const destination = is_per_row
                                      ? predictions[position[rows[i]]].data()
                                      : &predictions[split][(position[rows[i]] - first) * output_count_];
      std::copy_n(&values[(index * rows.size() + i) * output_count_], output_count_, destination);
    }
  }
  return predictions;
}

void PredictionStore::replay_into(PredictionSink& sink) const {
  for (const auto& [split, candidates, rows, values] : blocks_)
    sink.consume({split, candidates, rows, {values.data(), candidates.size(), rows.size() * output_count_}});
  for (const auto& [candidate, cause] : failures_) sink.report_failure(candidate, cause);
}

}  // namespace foldwise
