
#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/parallel.h"
#include "learners/meta/sigmoid.h"
#include "learners/meta/variants.h"
#include "learners/prediction_store.h"
#include "split/folds.h"

namespace foldwise {
namespace {

constexpr std::size_t inner_folds = 3;

struct Calibration {
  Sigmoid sigmoid;
  std::string failure;
};

// How many of the inner folds are held out in turn. One is enough where it has a hundred rows of each class.
std::size_t count_inner_splits(const Dataset& data, Rows rows) {
  constexpr std::size_t min_rows_per_class = 100 * inner_folds;
  std::vector<std::size_t> counts(data.schema.classes.size(), 0);
  for (const Row row : rows) ++counts[data.get_class(row)];
  return std::ranges::min(counts) >= min_rows_per_class ? 1 : inner_folds;
}

// With more than two classes, one sigmoid maps each class's votes, and a row's results are scaled to sum
// to 1.
void convert_to_probabilities(const Sigmoid& sigmoid, std::size_t output_count,
                              std::span<double> predictions) {
  sigmoid.transform(predictions);
  for (std::size_t first = 0; output_count > 1 && first < predictions.size(); first += output_count) {
    const std::span<double> row = predictions.subspan(first, output_count);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& value : row) value = total > 0 ? value / total : 1.0 / output_count;
  }
}

// Fits one calibration per candidate, from the `training` rows alone.
std::vector<Calibration> fit_calibrations(const Learner& inner, const Dataset& data, Rows training,
                                          std::span<const Params> candidates, const FitContext& context) {
  if (training.size() < inner_folds)
    return {candidates.size(), {.failure = "there are too few rows to calibrate"}};
  const std::vector<double> classes = gather_elements(data.target, training);
  const SplitPlan plan =
      make_kfold_plan(
          {.strata = {{classes.begin(), classes.end()}, data.schema.classes.size()}, .seed = context.seed},
          inner_folds, 1)
          .remap_rows(training, data.get_row_count());
  const std::size_t output_count = data.schema.get_output_count();
  const std::vector<std::size_t> splits = make_indices<std::size_t>(count_inner_splits(data, training));
  PredictionStore store(output_count);
  inner.make_sweep(data, plan, context)->run({candidates, splits, &store});

  std::vector<double> labels;
  std::vector<double> weights;
  for (const std::size_t split : splits) {
    for (const Row row : plan.get_held_out_rows(split)) {
      for (std::size_t output = 0; output < output_count; ++output) {
        labels.push_back(data.get_class(row) == (output_count == 1 ? 1 : output) ? 1 : 0);
        weights.push_back(data.get_weight(row));
      }
    }
  }
  std::vector<Calibration> calibrations(candidates.size());
  parallel_for(candidates.size(), [&](std::size_t candidate) {
    const std::vector<double> margins(std::from_range, store.gather_predictions(candidate, plan) |
                                                           std::views::take(splits.size()) |
                                                           std::views::join);
    calibrations[candidate].sigmoid = Sigmoid::fit(margins, labels, weights);
  });
  for (const auto& [candidate, cause] : store.get_failures()) calibrations[candidate].failure = cause;
  return calibrations;
}

class CalibratedModel final : public Model {
 public:
  CalibratedModel(std::unique_ptr<Model> inner, Sigmoid sigmoid, std::size_t output_count)
      : inner_(std::move(inner)), sigmoid_(sigmoid), output_count_(output_count) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    inner_->predict(inputs, rows, predictions);
    convert_to_probabilities(sigmoid_, output_count_, predictions);
  }
  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return inner_->describe(schema);
  }
  [[nodiscard]] InputRequirements get_input_requirements() const override {
    return inner_->get_input_requirements();
  }
  [[nodiscard]] Record to_record() const override {
    return Record()
        .set("inner", inner_->to_record())
        .set("slope", sigmoid_.slope)
        .set("offset", sigmoid_.offset);
  }

 private:
  std::unique_ptr<Model> inner_;
  Sigmoid sigmoid_;
  std::size_t output_count_;
};

class CalibratedSweep final : public Sweep {
 public:
  CalibratedSweep(const Learner& inner, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : learner_(inner),
        data_(data),
        plan_(plan),
        context_(context),
        inner_(inner.make_sweep(data, plan, context)) {}

  void run(const SweepRequest& request) override {
    // Each split has its own sigmoid, so a block must not mix splits: leave-one-out runs one split at a time.
    const std::size_t batch_size = plan_.is_leave_one_out() ? 1 : request.splits.size();
    for (std::size_t first = 0; first < request.splits.size(); first += batch_size) {
      SweepRequest batch_request = request;
      batch_request.splits = request.splits.subspan(first, batch_size);
      run_batch(batch_request);
    }
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return inner_->get_algorithm_name(); }

 private:
  void run_batch(const SweepRequest& request) {
    std::vector<std::vector<Calibration>> calibrations(request.splits.size());
    parallel_for(request.splits.size(), [&](std::size_t i) {
      calibrations[i] = fit_calibrations(learner_, data_, plan_.get_training_rows(request.splits[i]),
                                         request.candidates, context_);
      for (std::size_t candidate = 0; candidate < request.candidates.size(); ++candidate) {
        if (!calibrations[i][candidate].failure.empty())
          request.report_failure(candidate, calibrations[i][candidate].failure);
      }
    });
    run_mapped_sweep(*inner_, request, data_.schema.get_output_count(),
                     [&](std::size_t split, std::size_t candidate, std::span<double> margins) {
                       const std::size_t i =
                           split == PredictionBlock::per_row_splits
                               ? 0
                               : std::ranges::lower_bound(request.splits, split) - request.splits.begin();
                       convert_to_probabilities(calibrations[i][candidate].sigmoid,
                                                data_.schema.get_output_count(), margins);
                     });
  }

  const Learner& learner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  std::unique_ptr<Sweep> inner_;
};

LearnerInfo make_calibrated_info(LearnerInfo info) {
  info.variant = append_variant(info.variant, calibrated_variant);
  info.has_probabilities = true;
  info.supports_regression = false;
  return info;
}

class CalibratedLearner final : public LearnerWrapper {
 public:
  explicit CalibratedLearner(const std::shared_ptr<const Learner>& inner)
      : LearnerWrapper(make_calibrated_info(inner->get_info()), inner) {}

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    CostEstimate cost = inner_->estimate_cost(data, plan, candidates);
    // Each inner fit has two thirds of the rows, at a cost that grows about as their square.
    cost.seconds *= 1 + count_inner_splits(data, plan.get_training_rows(0)) * 4.0 / 9;
    return cost;
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    const Calibration calibration = fit_calibrations(*inner_, data, rows, {&params, 1}, context).front();
    if (!calibration.failure.empty()) throw FitError(calibration.failure);
    return std::make_unique<CalibratedModel>(inner_->fit(data, rows, params, context), calibration.sigmoid,
                                             data.schema.get_output_count());
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    Record::require_valid_field(schema.classes.size() >= 2, "classes");
    return std::make_unique<CalibratedModel>(inner_->load(record.get_child("inner"), schema),
                                             Sigmoid{record.get_number("slope"), record.get_number("offset")},
                                             schema.get_output_count());
  }
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<CalibratedSweep>(*inner_, data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_calibrated_learner(const std::shared_ptr<const Learner>& inner) {
  return std::make_shared<CalibratedLearner>(inner);
}

}  // namespace foldwise
