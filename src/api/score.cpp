// Predictions from another tool are wrapped as learners, so that they use the same scoring and inference code
// as the built-in models.
#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "api/preparation/calendar_time.h"
#include "api/preparation/classes.h"
#include "api/preparation/columns.h"
#include "api/preparation/scoring.h"
#include "api/preparation/target.h"
#include "api/runner.h"
#include "api/selection/threshold_selection.h"
#include "api/study.h"
#include "core/string_format.h"
#include "data/gather.h"
#include "learners/registry.h"

namespace foldwise {
namespace {

// Laid out as Model::predict does, for every row of the dataset.
struct Predictions {
  std::vector<double> values;
  bool probabilities = true;
};

class PrecomputedModel final : public Model {
 public:
  PrecomputedModel(std::span<const double> values, std::size_t output_count)
      : values_(values), output_count_(output_count) {}

  void predict(const Inputs& /*inputs*/, Rows rows, std::span<double> predictions) const override {
    for (std::size_t output = 0; output < output_count_; ++output) {
      for (std::size_t i = 0; i < rows.size(); ++i)
        predictions[i * output_count_ + output] = values_[rows[i] * output_count_ + output];
    }
  }
  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override { return {}; }
  [[nodiscard]] Record to_record() const override {
    throw std::logic_error("given predictions are not a model");
  }

 private:
  std::span<const double> values_;
  std::size_t output_count_;
};

class PrecomputedLearner final : public Learner {
 public:
  PrecomputedLearner(std::string name, Predictions predictions, bool is_baseline = false)
      : Learner({.name = std::move(name),
                 .supports_regression = true,
                 .supports_classification = true,
                 .has_probabilities = predictions.probabilities,
                 .is_baseline = is_baseline,
                 .is_external = true}),
        values_(std::move(predictions.values)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& /*data*/, const SplitPlan& /*plan*/,
                                           std::span<const Params> /*candidates*/) const override {
    return {};
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows /*rows*/, const Params& /*params*/,
                                           const FitContext& /*context*/) const override {
    return std::make_unique<PrecomputedModel>(values_, data.schema.get_output_count());
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& /*record*/,
                                            const Schema& /*schema*/) const override {
    throw std::logic_error("given predictions are not a model");
  }

 private:
  std::vector<double> values_;
};

Predictions encode_predicted_labels(const Schema& schema, std::span<const std::int32_t> labels) {
  Predictions predictions{std::vector(labels.size() * schema.get_output_count(), 0.0), false};
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (schema.classes.size() == 2) {
      predictions.values[i] = labels[i] == 1 ? 1 : -1;
    } else {
      predictions.values[i * schema.get_output_count() + labels[i]] = 1;
    }
  }
  return predictions;
}

// Numbers between 0 and 1 are the positive class's probability. Any others are its margin.
Predictions encode_positive_scores(const Schema& schema, std::vector<double> scores) {
  const bool probabilities =
      std::ranges::all_of(scores, [](double score) { return score >= 0 && score <= 1; });
  if (schema.positive_class == 0) {
    for (double& score : scores) score = (probabilities ? 1 : 0) - score;
  }
  return {std::move(scores), probabilities};
}

Predictions read_predictions(const Table& table, const Column& column, const StudyDataset& dataset,
                             Diagnostics& diagnostics) {
  const Schema& schema = dataset.data.schema;
  const Rows rows = dataset.table_rows;
  require_non_missing(table, column, rows, "prediction");
  if (schema.task == Task::regression)
    return {gather_elements(require_numeric_column(table, column.name, "a predicted number").numbers, rows)};

  const std::vector<std::int32_t> labels = encode_classes(schema, column, rows);
  const auto unknown_class =
      std::ranges::find_if(labels, [&](std::size_t label) { return label >= schema.classes.size(); });
  if (unknown_class == labels.end()) return encode_predicted_labels(schema, labels);
  if (schema.classes.size() == 2 && column.kind == ColumnKind::number) {
    Predictions predictions = encode_positive_scores(schema, gather_elements(column.numbers, rows));
    if (!predictions.probabilities) {
      diagnostics.notes.push_back(fmt::format(
          "Read {} as margins, since it goes outside 0 to 1: above zero is {}, whatever the threshold.",
          quote_text(column.name), quote_text(schema.classes[schema.positive_class])));
    }
    return predictions;
  }
  const Row row = rows[unknown_class - labels.begin()];
  throw InputError(fmt::format("{}: {} predicts {}, which is not a class of {} ({}).",
                               table.format_source_location(row), quote_text(column.name),
                               quote_text(column.format_field(row)), quote_text(schema.target),
                               format_list(schema.classes)));
}

}  // namespace

StudyResult score_prediction_columns(const Table& table, Options options, const RunControl& control) {
  if (const auto extended = add_derived_date(table, options.splits.time))
    return score_prediction_columns(*extended, options, control);
  const std::vector<std::size_t> columns = resolve_columns(table, options.predictions);
  if (columns.empty()) throw InputError("score needs --predictions: the columns that hold them.");
  resolve_threshold_goal(options.task);

  return run_study(Command::score, table, options, [&](StudyResult& result) {
    StudyDataset dataset = make_study_dataset(table, options, result.diagnostics, FeatureMode::none);
    choose_positive_class(dataset.data, options.task);
    SearchPlan search_plan;
    for (const std::size_t index : columns) {
      const Column& column = table.columns[index];
      search_plan.model_specs.push_back({std::make_shared<PrecomputedLearner>(
          column.name, read_predictions(table, column, dataset, result.diagnostics))});
    }
    // With no training rows of its own, the baseline is the best constant for these very rows.
    std::vector<double> constant = predict_rows(
        *find_learner("baseline")->fit(dataset.data, make_indices(dataset.get_row_count()), {}, {}),
        dataset.data.inputs, make_indices(dataset.get_row_count()), dataset.data.schema.get_output_count());
    search_plan.references.push_back(
        {std::make_shared<PrecomputedLearner>("baseline", Predictions{std::move(constant)}, true)});

    SplitPlan plan = make_scoring_plan(get_resampling_clusters(dataset, options));
    // Labels and margins have no log loss, which a threshold would make the default metric.
    Options scoring_options = options;
    const auto has_probabilities = [](const ModelSearchSpec& model_spec) {
      return model_spec.learner->get_info().has_probabilities;
    };
    if (!std::ranges::all_of(search_plan.model_specs, has_probabilities))
      scoring_options.task.threshold.reset();
    Scoring scoring = choose_scoring(dataset.data, scoring_options);
    if (options.task.threshold && !scoring_options.task.threshold)
      scoring.metric_context.threshold = *options.task.threshold;
    result.problem = std::make_shared<CrossValidationProblem>(
        CrossValidationProblem{options, std::move(dataset), std::move(plan), std::move(scoring), control});
    result.plan = {.kind = PlanKind::given,
                   .split_count = 1,
                   .description = "scored together",
                   .reason = "The predictions are taken to be of rows that their models did not see."};
    run_model_selection(search_plan, result.problem->get_evaluation_context(), result);
    select_threshold(result);
    add_optional_outputs(options.extras, result);
  });
}

}  // namespace foldwise
