
#include <cmath>

#include "learners/meta/variants.h"
#include "learners/model.h"

namespace foldwise {
namespace {

struct LogTransform {
  // Added to the target before its log is taken.
  double shift = 0;

  [[nodiscard]] Dataset transform(Dataset data) const {
    for (double& target : data.target) target = std::log(target + shift);
    return data;
  }

  void inverse_transform(std::span<double> predictions) const {
    for (double& prediction : predictions) prediction = std::exp(prediction) - shift;
  }
};

class LogTargetModel final : public LazilyStoredModel {
 public:
  LogTargetModel(std::unique_ptr<Model> inner, LogTransform log_transform)
      : inner_(std::move(inner)), log_transform_(log_transform) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    inner_->predict(inputs, rows, predictions);
    log_transform_.inverse_transform(predictions);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    ModelDescription description = inner_->describe(schema);
    if (!description.summary.empty()) description.summary += ' ';
    description.summary +=
        log_transform_.shift == 0 ? "It predicts the log of the target." : "It predicts log(1 + target).";
    return description;
  }

  [[nodiscard]] InputRequirements get_input_requirements() const override {
    return inner_->get_input_requirements();
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override { return make_lazy_model_record(*inner_); }

 private:
  std::unique_ptr<Model> inner_;
  LogTransform log_transform_;
};

class LogTargetSweep final : public Sweep {
 public:
  LogTargetSweep(const Learner& inner, const Dataset& data, const SplitPlan& plan, const FitContext& context,
                 LogTransform log_transform)
      : log_transform_(log_transform),
        data_(log_transform.transform(data)),
        inner_(inner.make_sweep(data_, plan, context)) {}

  void run(const SweepRequest& request) override {
    run_mapped_sweep(*inner_, request, 1, [&](std::size_t, std::size_t, std::span<double> values) {
      log_transform_.inverse_transform(values);
    });
  }

  [[nodiscard]] std::unique_ptr<Model> get_model(std::size_t split, const Params& params) const override {
    std::unique_ptr<Model> model = inner_->get_model(split, params);
    return model ? std::make_unique<LogTargetModel>(std::move(model), log_transform_) : nullptr;
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return inner_->get_algorithm_name(); }

 private:
  LogTransform log_transform_;
  Dataset data_;
  std::unique_ptr<Sweep> inner_;
};

LearnerInfo make_log_target_info(LearnerInfo info, std::string_view variant) {
  info.variant = append_variant(info.variant, variant);
  info.supports_classification = false;
  return info;
}

class LogTargetLearner final : public LearnerWrapper {
 public:
  LogTargetLearner(const std::shared_ptr<const Learner>& inner, std::string_view variant)
      : LearnerWrapper(make_log_target_info(inner->get_info(), variant), inner),
        log_transform_{variant == log1p_variant ? 1.0 : 0.0} {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    return inner_->make_default_grid(log_transform_.transform(data), context);
  }
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override {
    return inner_->make_portfolio(log_transform_.transform(data), context, preset);
  }
  [[nodiscard]] std::vector<std::vector<std::string>> list_selected_columns(
      const Dataset& data, const SplitPlan& plan, const Params& params,
      const FitContext& context) const override {
    return inner_->list_selected_columns(log_transform_.transform(data), plan, params, context);
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return inner_->estimate_cost(log_transform_.transform(data), plan, candidates);
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return std::make_unique<LogTargetModel>(
        inner_->fit(log_transform_.transform(data), rows, params, context), log_transform_);
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<LogTargetModel>(inner_->load(record, schema), log_transform_);
  }
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<LogTargetSweep>(*inner_, data, plan, context, log_transform_);
  }

 private:
  LogTransform log_transform_;
};

}  // namespace

std::shared_ptr<const Learner> make_log_target_learner(const std::shared_ptr<const Learner>& inner,
                                                       std::string_view variant) {
  return std::make_shared<LogTargetLearner>(inner, variant);
}

}  // namespace foldwise
