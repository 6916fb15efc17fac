#include "model_selection/checkpointed_sweep.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "data/sparse_block.h"
#include "model_selection/batches.h"
#include "model_selection/checkpoint_store.h"
#include "model_selection/score_accumulator.h"

namespace foldwise {
namespace {

// Predictions that cost less are computed again when a run resumes.
constexpr double min_stored_prediction_seconds = 0.5;

void hash_dataset(Fingerprint& fingerprint, const Dataset& data) {
  const Inputs& inputs = data.inputs;
  for (std::size_t row = 0; row < data.get_row_count(); ++row)
    fingerprint.add_values(inputs.numeric_values.get_row(row)).add_values(inputs.codes.get_row(row));
  add_sparse_blocks(fingerprint, inputs);
  fingerprint.add_values(inputs.times)
      .add_values(inputs.series)
      .add_values(data.target)
      .add_values(data.weights);
}

void hash_plan(Fingerprint& fingerprint, const SplitPlan& plan) {
  fingerprint.add_values(plan.get_clusters().by_row);
  for (const Partition& partition : plan.get_partitions())
    fingerprint.add_values(partition.rows).add_values(partition.starts);
  for (std::size_t index = 0; index < plan.get_split_count(); ++index) {
    const Split split = plan.get_split(index);
    fingerprint.add(split.partition)
        .add(split.held_out.first)
        .add(split.held_out.last)
        .add(split.training.size());
    for (const BlockRange blocks : split.training) fingerprint.add(blocks.first).add(blocks.last);
  }
}

void hash_scoring(Fingerprint& fingerprint, const Scoring& scoring) {
  for (const Metric* metric : scoring.metrics) fingerprint.add(metric->name);
  const MetricContext& metric_context = scoring.metric_context;
  fingerprint.add(metric_context.class_count).add(metric_context.positive_class);
  fingerprint.add_values(std::array{metric_context.threshold, metric_context.costs.false_negative,
                                    metric_context.costs.false_positive, metric_context.target_centre});
}

void hash_params(Fingerprint& fingerprint, std::span<const Parameter> parameters, const Params& params) {
  for (const auto& [parameter, entry] : std::views::zip(parameters, params.get_entries())) {
    const auto& [name, value] = entry;
    if (parameter.is_keyed_only_if_set) {
      if (value == parameter.default_value) continue;
      fingerprint.add(name);
    }
    if (const double* number = std::get_if<double>(&value)) {
      fingerprint.add_values(std::array{*number});
    } else {
      fingerprint.add(std::get<std::string>(value));
    }
  }
}

// Returns the increments that `work` adds to `accumulators`, and restores their previous values.
Record record_increments(std::span<ScoreAccumulator* const> accumulators, FunctionRef<void()> work) {
  std::vector<ScoreAccumulator> saved;
  saved.reserve(accumulators.size());
  for (ScoreAccumulator* accumulator : accumulators) {
    ScoreAccumulator zeroed{std::vector<ReproducibleSum>(accumulator->by_split.size()),
                            std::vector<ReproducibleSum>(accumulator->by_cluster.size())};
    saved.push_back(std::exchange(*accumulator, std::move(zeroed)));
  }
  work();
  Record increments = serialize_accumulators(accumulators);
  for (std::size_t i = 0; i < accumulators.size(); ++i) *accumulators[i] = std::move(saved[i]);
  return increments;
}

}  // namespace

void CheckpointedSweep::run_request(const SweepRequest& request,
                                    std::span<ScoreAccumulator* const> accumulators) {
  if (evaluation_.checkpoint_store == nullptr) return run_sweep(request);
  const double seconds_per_split =
      learner_.estimate_cost(evaluation_.data, plan_, request.candidates).seconds / plan_.get_split_count();
  const std::size_t batch_size = compute_splits_per_batch(request.splits.size(), seconds_per_split);
  for (std::size_t first = 0; first < request.splits.size(); first += batch_size) {
    evaluation_.context.check_interrupt();
    SweepRequest batch = request;
    batch.splits = request.splits.subspan(first, std::min(batch_size, request.splits.size() - first));
    const bool was_restored = restore_or_run_batch(batch, accumulators);
    // Restored work is subtracted from the progress total, so that it does not distort the remaining time.
    if (Progress* progress = evaluation_.context.progress; was_restored && progress != nullptr)
      progress->add_expected_work(-seconds_per_split * batch.splits.size());
  }
}

void CheckpointedSweep::complete_predictions(const Params& params, SplitPredictions& predictions) {
  CheckpointStore* const checkpoints = evaluation_.checkpoint_store;
  const std::vector<std::size_t> splits = make_indices<std::size_t>(predictions.size());
  if (checkpoints == nullptr ||
      learner_.estimate_cost(evaluation_.data, plan_, {&params, 1}).seconds < min_stored_prediction_seconds)
    return predict_empty_splits(params, predictions);

  const Fingerprint key = compute_batch_key({{&params, 1}, splits}).add("predictions");
  const std::size_t output_count = evaluation_.data.schema.get_output_count();
  if (const std::optional<Record> stored = checkpoints->lookup(key)) {
    for (const std::size_t split : splits) {
      predictions[split] =
          stored->get_numbers(std::to_string(split), plan_.get_held_out_rows(split).size() * output_count);
    }
    return;
  }
  predict_empty_splits(params, predictions);
  Record record;
  for (const std::size_t split : splits) record.set_numbers(std::to_string(split), predictions[split]);
  checkpoints->insert(key, record);
}

void CheckpointedSweep::predict_empty_splits(const Params& params, SplitPredictions& predictions) {
  const std::size_t output_count = evaluation_.data.schema.get_output_count();
  std::vector<std::size_t> splits;
  for (std::size_t split = 0; split < predictions.size(); ++split) {
    if (!predictions[split].empty()) continue;
    if (const std::unique_ptr<Model> model = get_model(split, params)) {
      predictions[split] =
          predict_rows(*model, evaluation_.data.inputs, plan_.get_held_out_rows(split), output_count);
    } else {
      splits.push_back(split);
    }
  }
  if (splits.empty()) return;
  PredictionStore store(output_count);
  // The algorithm that is reported is that of the scores.
  const std::string scored_algorithm = algorithm_;
  run_sweep({{&params, 1}, splits, &store});
  algorithm_ = scored_algorithm;
  SplitPredictions computed = store.gather_predictions(0, plan_);
  for (const std::size_t split : splits) predictions[split] = std::move(computed[split]);
}

void CheckpointedSweep::run_sweep(const SweepRequest& request) {
  if (!sweep_) sweep_ = learner_.make_sweep(evaluation_.data, plan_, evaluation_.context);
  sweep_->run(request);
  algorithm_ = sweep_->get_algorithm_name();
}

bool CheckpointedSweep::restore_or_run_batch(const SweepRequest& batch,
                                             std::span<ScoreAccumulator* const> accumulators) {
  const Fingerprint key = compute_batch_key(batch).add(accumulators.size());
  std::optional<Record> record = evaluation_.checkpoint_store->lookup(key);
  const bool was_restored = record.has_value();
  if (!was_restored) {
    record = record_increments(accumulators, [&] { run_sweep(batch); });
    record->set("shortcut", std::string_view(algorithm_));
    evaluation_.checkpoint_store->insert(key, *record);
  }
  add_serialized_accumulators(*record, accumulators);
  algorithm_ = record->get_text("shortcut");
  return was_restored;
}

Fingerprint CheckpointedSweep::compute_batch_key(const SweepRequest& batch) {
  if (!base_key_) {
    const FitContext& context = evaluation_.context;
    Fingerprint& fingerprint = base_key_.emplace();
    fingerprint.add(learner_.get_info().name).add(learner_.get_info().variant);
    fingerprint.add(context.seed).add(static_cast<std::uint64_t>(context.scaling));
    hash_dataset(fingerprint, evaluation_.data);
    hash_plan(fingerprint, plan_);
    hash_scoring(fingerprint, evaluation_.scoring);
  }
  Fingerprint key = *base_key_;
  key.add_values(batch.splits).add(batch.training_sink != nullptr ? batch.max_training_rows : 0);
  key.add(batch.candidates.size());
  for (const Params& params : batch.candidates) hash_params(key, learner_.get_info().parameters, params);
  return key;
}

}  // namespace foldwise
