#include "learners/neural/mlp_sweep.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "core/parallel.h"
#include "learners/neural/trainer.h"

namespace foldwise::neural {
namespace {

// Cache hits do not change predictions.
class MlpSweep final : public Sweep {
 public:
  MlpSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    auto groups = group_candidates_ignoring(request.candidates, {"max_iter"});
    for (std::vector<std::size_t>& group : groups) {
      std::ranges::sort(group, {},
                        [&](std::size_t index) { return request.candidates[index].get_count("max_iter"); });
    }
    parallel_for(request.splits.size() * groups.size(), [&](std::size_t task) {
      evaluate_group(request, request.splits[task / groups.size()], groups[task % groups.size()]);
    });
  }

  [[nodiscard]] std::unique_ptr<Model> get_model(std::size_t split, const Params& params) const override {
    const std::scoped_lock lock(mutex_);
    const auto found = models_.find(make_key(split, params));
    return found == models_.end() ? nullptr : std::make_unique<MlpModel>(found->second);
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return "one fit for all epoch counts"; }

 private:
  using Key = std::pair<std::size_t, std::vector<Params::Entry>>;

  static constexpr std::size_t max_trainer_bytes = std::size_t{64} << 20;
  static constexpr std::size_t max_model_bytes = std::size_t{128} << 20;

  static Key make_key(std::size_t split, const Params& params) {
    return {split, {params.get_entries().begin(), params.get_entries().end()}};
  }

  // `group` is in ascending order of max_iter.
  void evaluate_group(const SweepRequest& request, std::size_t split, std::span<const std::size_t> group) {
    Key trainer_key = make_key(split, request.candidates[group.front()].with_value("max_iter", 0.0));
    std::unique_ptr<Trainer> trainer = take_trainer(trainer_key);
    for (std::size_t i = 0; i < group.size(); ++i) {
      const Params& params = request.candidates[group[i]];
      request.run_or_report_failure(group.subspan(i, 1), [&] {
        std::unique_ptr<Model> model = get_model(split, params);
        if (model == nullptr) model = train_model(split, params, trainer);
        request.emit_predictions(
            plan_, split, group.subspan(i, 1), data_.schema.get_output_count(),
            [&](Rows rows, MatrixView values) { model->predict(data_.inputs, rows, values.get_row(0)); });
      });
    }
    if (trainer != nullptr) cache_trainer(std::move(trainer_key), std::move(trainer));
  }

  std::unique_ptr<Model> train_model(std::size_t split, const Params& params,
                                     std::unique_ptr<Trainer>& trainer) {
    const std::size_t epoch_count = params.get_count("max_iter");
    if (trainer == nullptr || trainer->get_epoch_count() > epoch_count) {
      const std::vector<Row> rows = plan_.get_training_rows(split);
      trainer =
          std::make_unique<Trainer>(data_, rows, TrainingOptions::from_params(params, rows.size()), context_);
    }
    trainer->train_until(epoch_count);
    auto model = std::make_unique<MlpModel>(trainer->make_model());
    const std::scoped_lock lock(mutex_);
    if (context_.keeps_models && model_bytes_ + model->get_size_in_bytes() <= max_model_bytes) {
      model_bytes_ += model->get_size_in_bytes();
      models_.emplace(make_key(split, params), *model);
    }
    return model;
  }

  std::unique_ptr<Trainer> take_trainer(const Key& key) {
    const std::scoped_lock lock(mutex_);
    auto found = trainers_.extract(key);
    if (found.empty()) return nullptr;
    trainer_bytes_ -= found.mapped()->get_size_in_bytes();
    encoded_bytes_ -= found.mapped()->get_encoded_bytes();
    return std::move(found.mapped());
  }

  void cache_trainer(Key key, std::unique_ptr<Trainer> trainer) {
    const std::scoped_lock lock(mutex_);
    if (trainer_bytes_ + trainer->get_size_in_bytes() > max_trainer_bytes) return;
    // Beyond the size of the dataset itself, memory is worth more than the time to encode the rows again.
    const std::size_t dataset_bytes =
        data_.get_row_count() * data_.schema.get_feature_count() * sizeof(double);
    if (encoded_bytes_ + trainer->get_encoded_bytes() > dataset_bytes + max_trainer_bytes)
      trainer->release_encoded_rows();
    trainer_bytes_ += trainer->get_size_in_bytes();
    encoded_bytes_ += trainer->get_encoded_bytes();
    trainers_.emplace(std::move(key), std::move(trainer));
  }

  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;

  mutable std::mutex mutex_;
  std::map<Key, std::unique_ptr<Trainer>> trainers_;
  std::size_t trainer_bytes_ = 0;
  std::size_t encoded_bytes_ = 0;
  std::map<Key, MlpModel> models_;
  std::size_t model_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Sweep> make_mlp_sweep(const Dataset& data, const SplitPlan& plan, const FitContext& context) {
  return std::make_unique<MlpSweep>(data, plan, context);
}

}  // namespace foldwise::neural
