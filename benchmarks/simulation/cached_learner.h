// Runs that differ only in their metric fit the same models on the same rows. This wrapper fits each once and
// replays its predictions. It is not thread-safe.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/fingerprint.h"
#include "learners/learner.h"
#include "learners/prediction_store.h"

namespace foldwise::simulation {

// Keyed by fingerprint.
struct FitCache {
  // Predictions for held-out rows and for training rows.
  std::map<std::string, std::pair<PredictionStore, PredictionStore>> sweeps;
  std::map<std::string, std::shared_ptr<const Model>> models;
};

class SharedModel final : public Model {
 public:
  explicit SharedModel(std::shared_ptr<const Model> model) : model_(std::move(model)) {}

  [[nodiscard]] const Model& get_model() const { return *model_; }
  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    model_->predict(inputs, rows, predictions);
  }
  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return model_->describe(schema);
  }
  [[nodiscard]] Record to_record() const override { return model_->to_record(); }

 private:
  std::shared_ptr<const Model> model_;
};

// The first feature is continuous, so its values identify the set of rows.
inline Fingerprint make_cache_key(const Learner& learner, const Dataset& data,
                                  std::span<const Params> candidates) {
  Fingerprint key;
  key.add(learner.get_info().name).add(learner.get_info().variant);
  std::vector<double> feature(data.get_row_count());
  for (std::size_t row = 0; row < feature.size(); ++row) feature[row] = data.inputs.numeric_values(row, 0);
  key.add_values(feature);
  for (const Params& params : candidates) {
    for (const auto& [name, value] : params.get_entries()) key.add(to_string(value));
  }
  return key;
}

class CachedSweep final : public Sweep {
 public:
  CachedSweep(const Learner& learner, const Dataset& data, const SplitPlan& plan, const FitContext& context,
              FitCache& cache)
      : learner_(learner), data_(data), plan_(plan), context_(context), cache_(cache) {}

  void run(const SweepRequest& request) override {
    Fingerprint key = make_cache_key(learner_, data_, request.candidates);
    for (const std::size_t split : request.splits) key.add_values(plan_.get_held_out_rows(split));
    key.add(request.training_sink != nullptr ? 1 : 0);
    const std::size_t output_count = data_.schema.get_output_count();
    const auto [entry, is_new] =
        cache_.sweeps.try_emplace(std::string(key.get_bytes()), output_count, output_count);
    auto& [held_out, training] = entry->second;
    if (is_new) {
      learner_.make_sweep(data_, plan_, context_)
          ->run({request.candidates, request.splits, &held_out,
                 request.training_sink != nullptr ? &training : nullptr, request.max_training_rows});
    }
    held_out.replay_into(*request.held_out_sink);
    if (request.training_sink != nullptr) training.replay_into(*request.training_sink);
  }
  [[nodiscard]] std::string get_algorithm_name() const override { return "cached"; }

 private:
  const Learner& learner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  FitCache& cache_;
};

class CachedLearner final : public LearnerWrapper {
 public:
  CachedLearner(const std::shared_ptr<const Learner>& inner, FitCache& cache)
      : LearnerWrapper(inner->get_info(), inner), cache_(cache) {}

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    std::shared_ptr<const Model>& model =
        cache_.models[std::string(make_cache_key(*inner_, data, {&params, 1}).add_values(rows).get_bytes())];
    if (!model) model = inner_->fit(data, rows, params, context);
    return std::make_unique<SharedModel>(model);
  }
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<CachedSweep>(*inner_, data, plan, context, cache_);
  }

 private:
  FitCache& cache_;
};

}  // namespace foldwise::simulation
