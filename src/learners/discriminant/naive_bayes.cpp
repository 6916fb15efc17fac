#include "learners/discriminant/naive_bayes_model.h"
#include "learners/learner.h"
#include "learners/linear/splits.h"

namespace foldwise::linear {
namespace {

// About how many doubles one ClassSummaries holds.
std::size_t estimate_summaries_size(const Schema& schema) {
  const Design design(schema);
  return schema.classes.size() * (16 + 6 * design.get_numeric_count() + design.get_level_count() +
                                  4 * design.get_categorical_count());
}

class NaiveBayesSweep final : public Sweep {
 public:
  NaiveBayesSweep(const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : sweep_inputs_{data, plan, context},
        summaries_(data, plan, context, estimate_summaries_size(data.schema),
                   [&data](Rows rows) { return ClassSummaries(data, rows); }) {}

  void run(const SweepRequest& request) override {
    const Dataset& data = sweep_inputs_.data;
    const std::vector<std::size_t> candidate_indices = make_indices<std::size_t>(request.candidates.size());
    summaries_.build_trees(request.splits);
    parallel_for(request.splits.size(), [&](std::size_t i) {
      sweep_inputs_.context.check_interrupt();
      const std::size_t split = request.splits[i];
      const ClassGaussians gaussians = ClassGaussians::fit(data.schema, *summaries_.compute_for_split(split),
                                                           sweep_inputs_.context.scaling);
      std::vector<NaiveBayesModel> models;
      for (const double smoothing : get_parameter_values(request, candidate_indices, "var_smoothing"))
        models.emplace_back(gaussians, smoothing);
      request.emit_predictions(sweep_inputs_.plan, split, candidate_indices, data.schema.get_output_count(),
                               [&](Rows rows, MatrixView values) {
                                 for (const std::size_t candidate : candidate_indices)
                                   models[candidate].predict(data.inputs, rows, values.get_row(candidate));
                               });
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return "merged moments"; }

 private:
  SweepInputs sweep_inputs_;
  TrainingStatistics<ClassSummaries> summaries_;
};

class NaiveBayesLearner final : public Learner {
 public:
  NaiveBayesLearner()
      : Learner(
            {.name = "naive_bayes",
             .summary = "Classes in which the features are independent: Gaussian, or multinomial for text.",
             .supports_classification = true,
             .parameters = {
                 {.name = "var_smoothing",
                  .help = "The fraction of the largest variance that is added to every variance.",
                  .default_value = 1e-9,
                  .number_kind = NumberKind::real,
                  .is_min_exclusive = true,
                  .simpler_direction = SimplerDirection::higher},
                 {.name = "alpha",
                  .help = "The count that is added to each term of a text, or column of a sparse matrix.",
                  .default_value = 1.0,
                  .number_kind = NumberKind::real,
                  .is_min_exclusive = true,
                  .simpler_direction = SimplerDirection::higher,
                  .is_keyed_only_if_set = true}}}) {}

  // A level absent from a class has zero variance there, and with little smoothing it dominates the score.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {{"var_smoothing", {1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 1e-1, 1.0}}};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const ProblemShape shape(data, plan, Design(data.schema));
    const double scores = candidates.size() * data.schema.classes.size();
    const double slots = shape.numeric_count + shape.level_count;
    const double seconds_per_row =
        3e-9 * shape.numeric_count +
        scores * (1e-8 + 5e-10 * (shape.numeric_count + 4 * shape.categorical_count));
    return {.seconds = shape.rows_read * seconds_per_row + shape.split_count * (2e-5 + 2e-8 * scores * slots),
            .bytes = 64 * scores * slots};
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return std::make_unique<NaiveBayesModel>(
        ClassGaussians::fit(data.schema, ClassSummaries(data, rows), context.scaling),
        params.get_number("var_smoothing"));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<NaiveBayesModel>(NaiveBayesModel::load(record, schema));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<NaiveBayesSweep>(data, plan, context);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_naive_bayes_learner() { return std::make_shared<NaiveBayesLearner>(); }

}  // namespace foldwise::linear
