#include "learners/meta/lags/lag_learner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/parallel.h"
#include "core/string_format.h"
#include "learners/meta/lags/lagged_splits.h"
#include "learners/meta/remapped_sweep.h"
#include "learners/meta/variants.h"

namespace foldwise {

// Safe to use from many threads. No lock is held during a computation, which may run parallel tasks.
class SharedLags {
 public:
  SharedLags(LagLayout layout, bool allows_anchor)
      : layout_(std::move(layout)), allows_anchor_(allows_anchor) {}

  [[nodiscard]] FittedLagEncoder fit_encoder(const Dataset& data, Rows rows) const {
    return fit_lag_encoder(layout_, data, rows, allows_anchor_);
  }

  // Every row with its lag features, for grids, validation and cost estimates.
  [[nodiscard]] std::shared_ptr<const Dataset> get_planning_data(const Dataset& data) {
    // A target and its log.
    constexpr std::size_t max_entries = 2;
    {
      const std::scoped_lock lock(mutex_);
      for (const auto& [key, lagged] : planning_data_) {
        if (key.matches_dataset(data)) return lagged;
      }
    }
    const auto lagged =
        std::make_shared<const Dataset>(fit_encoder(data, make_indices(data.get_row_count())).training_data);
    const std::scoped_lock lock(mutex_);
    if (planning_data_.size() == max_entries) planning_data_.erase(planning_data_.begin());
    planning_data_.emplace_back(DatasetKey{data.inputs, data.target}, lagged);
    return lagged;
  }

  // The result is shared for as long as a caller holds it, and must not outlive `plan`.
  [[nodiscard]] std::shared_ptr<const LaggedSplits> get_splits(const Dataset& data, const SplitPlan& plan) {
    {
      const std::scoped_lock lock(mutex_);
      std::erase_if(splits_, [](const SplitsEntry& entry) { return entry.splits.expired(); });
      for (const SplitsEntry& entry : splits_) {
        const auto splits = entry.splits.lock();
        if (splits && entry.plan == &plan && entry.key.matches_dataset(data)) return splits;
      }
    }
    const auto splits = std::make_shared<const LaggedSplits>(layout_, data, plan, allows_anchor_);
    const std::scoped_lock lock(mutex_);
    splits_.push_back({{data.inputs, data.target}, &plan, splits});
    return splits;
  }

 private:
  struct DatasetKey {
    // Holding them keeps their address from being reused.
    Inputs inputs;
    std::vector<double> target;

    [[nodiscard]] bool matches_dataset(const Dataset& data) const {
      return inputs.times.data() == data.inputs.times.data() &&
             inputs.numeric_values.data() == data.inputs.numeric_values.data() && target == data.target;
    }
  };
  struct SplitsEntry {
    DatasetKey key;
    const SplitPlan* plan;
    std::weak_ptr<const LaggedSplits> splits;
  };

  LagLayout layout_;
  bool allows_anchor_;
  std::mutex mutex_;
  std::vector<std::pair<DatasetKey, std::shared_ptr<const Dataset>>> planning_data_;
  std::vector<SplitsEntry> splits_;
};

namespace {

class LagModel final : public LazilyStoredModel {
 public:
  LagModel(LagEncoder encoder, std::unique_ptr<Model> inner, double floor)
      : encoder_(std::move(encoder)), inner_(std::move(inner)), floor_(floor) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    if (inputs.times.empty() && !rows.empty())
      throw InputError("this model reads the target's past, so it needs the time of each row.");
    const AnchoredLags lags = encoder_.encode_rows(inputs, rows);
    inner_->predict(append_lag_values(inputs, rows, lags.values), make_indices(rows.size()), predictions);
    for (std::size_t i = 0; i < lags.offsets.size(); ++i)
      predictions[i] = std::max(predictions[i] + lags.offsets[i], floor_);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    ModelDescription description = inner_->describe(encoder_.transform_schema(schema));
    if (!description.summary.empty()) description.summary += ' ';
    if (const std::optional<std::size_t> anchor = encoder_.get_anchor()) {
      description.summary += fmt::format(
          "It predicts the difference from {} ({}), and the other past values are differences from that too.",
          schema.target, encoder_.get_layout().features[*anchor].get_name());
    } else {
      description.summary += fmt::format("It reads past values of {}.", quote_text(schema.target));
    }
    return description;
  }

  [[nodiscard]] InputRequirements get_input_requirements() const override {
    const LagLayout& layout = encoder_.get_layout();
    const double last_time = encoder_.get_history().get_last_time();
    const double tolerance = layout.step / 2;
    return {inner_->get_input_requirements().columns,
            ForecastRange{last_time, last_time + layout.max_lead + tolerance,
                          last_time + layout.supported_lead + tolerance}};
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override {
    return add_lazy_children(encoder_.to_record().set("is_non_negative", floor_ == 0 ? 1.0 : 0.0), "inner", 1,
                             [this](std::size_t) { return make_lazy_model_record(*inner_); });
  }

 private:
  LagEncoder encoder_;
  std::unique_ptr<Model> inner_;
  double floor_;
};

class LagSweep final : public Sweep {
 public:
  LagSweep(const Learner& inner, SharedLags& lags, const Dataset& data, const SplitPlan& plan,
           const FitContext& context)
      : inner_(inner), lags_(lags), data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    if (!splits_) splits_ = lags_.get_splits(data_, plan_);
    const std::span<const LaggedSplits::Group> groups = splits_->get_groups();
    sweeps_.resize(groups.size());
    std::vector<std::string> algorithms(groups.size());
    parallel_for(groups.size(), [&](std::size_t index) { algorithms[index] = run_group(index, request); });
    std::erase(algorithms, "");
    if (!algorithms.empty()) algorithm_ = algorithms.front();
  }

  [[nodiscard]] std::unique_ptr<Model> get_model(std::size_t split, const Params& params) const override {
    for (std::size_t index = 0; index < sweeps_.size(); ++index) {
      const LaggedSplits::Group& group = splits_->get_groups()[index];
      const std::size_t position = std::ranges::find(group.splits, split) - group.splits.begin();
      if (!sweeps_[index] || position == group.splits.size()) continue;
      std::unique_ptr<Model> model = sweeps_[index]->get_model(position, params);
      if (!model) break;
      LagEncoder encoder(splits_->get_layout(), TargetHistory(data_, plan_.get_training_rows(split)),
                         group.anchor);
      return std::make_unique<LagModel>(std::move(encoder), std::move(model),
                                        group.problem->floors[position]);
    }
    return nullptr;
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return algorithm_; }

 private:
  // Returns the inner sweep's algorithm, or nothing if `request` has no split of this group.
  std::string run_group(std::size_t index, SweepRequest request) {
    const LaggedSplits::Group& group = splits_->get_groups()[index];
    std::vector<std::size_t> positions = make_indices<std::size_t>(group.splits.size());
    std::erase_if(positions, [&](std::size_t position) {
      return !std::ranges::binary_search(request.splits, group.splits[position]);
    });
    if (positions.empty()) return {};
    request.splits = positions;

    const std::shared_ptr<const LaggedProblem> problem = splits_->build_problem(group, data_, plan_);
    std::unique_ptr<Sweep> transient_sweep;
    std::unique_ptr<Sweep>& sweep = group.problem ? sweeps_[index] : transient_sweep;
    if (!sweep) sweep = inner_.make_sweep(problem->data, problem->plan, context_);
    SweepRemapping remapping{.splits = group.splits, .rows = problem->source_rows};
    if (group.anchor) {
      remapping.map_values = [&](const PredictionBlock& block, std::size_t, std::span<double> values) {
        for (std::size_t i = 0; i < values.size(); ++i)
          values[i] = std::max(values[i] + problem->offsets[block.rows[i]], problem->floors[block.split]);
      };
    }
    run_remapped_sweep(*sweep, request, remapping, data_.schema.get_output_count());
    return sweep->get_algorithm_name();
  }

  const Learner& inner_;
  SharedLags& lags_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  std::shared_ptr<const LaggedSplits> splits_;
  // By group. Null until it has run, and if its problem is not retained.
  std::vector<std::unique_ptr<Sweep>> sweeps_;
  std::string algorithm_;
};

LearnerInfo make_lag_info(LearnerInfo info) {
  info.variant = append_variant(info.variant, lags_variant);
  info.needs_time = true;
  return info;
}

class LagLearner final : public LearnerWrapper {
 public:
  LagLearner(const std::shared_ptr<const Learner>& inner, std::shared_ptr<SharedLags> lags)
      : LearnerWrapper(make_lag_info(inner->get_info()), inner), lags_(std::move(lags)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    return inner_->make_default_grid(*get_lags().get_planning_data(data), context);
  }
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override {
    return inner_->make_portfolio(*get_lags().get_planning_data(data), context, preset);
  }
  void validate_params(const Dataset& data, const Params& params) const override {
    inner_->validate_params(*get_lags().get_planning_data(data), params);
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const std::shared_ptr<const Dataset> lagged = get_lags().get_planning_data(data);
    CostEstimate cost = inner_->estimate_cost(*lagged, plan, candidates);
    // The planning data, the training rows and the copies of the held-out rows.
    cost.bytes += 3.0 * sizeof(double) * data.get_row_count() * lagged->schema.get_feature_count();
    return cost;
  }

  [[nodiscard]] std::vector<std::vector<std::string>> list_selected_columns(
      const Dataset& data, const SplitPlan& plan, const Params& params,
      const FitContext& context) const override {
    if (!has_variant(get_info(), subset_variant)) return {};
    const std::shared_ptr<const LaggedSplits> splits = get_lags().get_splits(data, plan);
    std::vector<std::vector<std::string>> names(plan.get_split_count());
    for (const LaggedSplits::Group& group : splits->get_groups()) {
      const std::shared_ptr<const LaggedProblem> problem = splits->build_problem(group, data, plan);
      auto selected = inner_->list_selected_columns(problem->data, problem->plan, params, context);
      for (std::size_t i = 0; i < selected.size(); ++i) names[group.splits[i]] = std::move(selected[i]);
    }
    return names;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    auto [encoder, training_data] = get_lags().fit_encoder(data, rows);
    return std::make_unique<LagModel>(std::move(encoder),
                                      inner_->fit(training_data, make_indices(rows.size()), params, context),
                                      get_prediction_floor(data, rows));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    LagEncoder encoder = LagEncoder::load(record, schema);
    std::unique_ptr<Model> model = inner_->load(record.get_child("inner"), encoder.transform_schema(schema));
    return std::make_unique<LagModel>(std::move(encoder), std::move(model),
                                      record.get_index("is_non_negative", 2) == 1 ? 0 : -INFINITY);
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<LagSweep>(*inner_, get_lags(), data, plan, context);
  }

 private:
  [[nodiscard]] SharedLags& get_lags() const {
    if (!lags_) throw InputError("lag features need a plan by time. Name the column with --time.");
    return *lags_;
  }

  std::shared_ptr<SharedLags> lags_;
};

}  // namespace

std::shared_ptr<SharedLags> make_shared_lags(LagLayout layout, bool allows_anchor) {
  return std::make_shared<SharedLags>(std::move(layout), allows_anchor);
}

std::shared_ptr<const Learner> make_lag_learner(const std::shared_ptr<const Learner>& inner,
                                                std::shared_ptr<SharedLags> lags) {
  return std::make_shared<LagLearner>(inner, std::move(lags));
}

}  // namespace foldwise
