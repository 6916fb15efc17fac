// Measures how often the confidence interval covers the true score of the selected model, refitted on all
// rows.
#pragma once

#include <map>
#include <string>

#include "api/extension_hooks.h"
#include "api/study.h"
#include "cached_learner.h"
#include "column_learner.h"
#include "data_generator.h"

namespace foldwise::simulation {

struct Scenario {
  std::string name;
  // Each is the primary metric of a separate run.
  std::vector<std::string> metrics;
  std::size_t row_count = 0;
  // --model specs, or "columns" for one candidate per feature. Empty for the default models.
  std::vector<std::string> models;
  DataGenerator generator;
};

struct ReplicationOptions {
  std::size_t count = 0;
  std::uint64_t first_seed = 0;
  // Options::nested.
  bool nested = false;
};

// Sums over replicates, for one confidence interval method.
struct IntervalStatistics {
  double replicate_count = 0;
  double covered_count = 0;
  // Replicates whose true score was worse than the whole interval.
  double optimistic_count = 0;
  double width_sum = 0;
  // The sum of the estimate's optimism relative to the true score.
  double bias_sum = 0;

  void add(const Metric& metric, double estimate, Interval interval, double truth) {
    ++replicate_count;
    covered_count += interval.contains(truth) ? 1 : 0;
    optimistic_count += !interval.contains(truth) && metric.compute_gain(estimate, truth) > 0 ? 1 : 0;
    width_sum += interval.high - interval.low;
    bias_sum += metric.compute_gain(estimate, truth);
  }
  [[nodiscard]] double get_coverage() const { return covered_count / replicate_count; }
  [[nodiscard]] double get_width() const { return width_sum / replicate_count; }
  [[nodiscard]] double get_bias() const { return bias_sum / replicate_count; }
};

struct Coverage {
  IntervalStatistics reported;
  // The selected candidate's score ± 1.96 standard errors.
  IntervalStatistics naive;
  std::size_t recommendation_count = 0;
};

inline Table make_scenario_table(const SyntheticData& synthetic, const DataGenerator& generator) {
  Table table = synthetic.to_table();
  if (!synthetic.groups.empty()) table.columns.push_back(Column::from_numbers("group", synthetic.groups));
  if (generator.autocorrelation > 0)
    table.columns.push_back(make_date_column(make_sequence(synthetic.target.size(), 0)));
  return table;
}

inline Options make_scenario_options(const Scenario& scenario) {
  const DataGenerator& generator = scenario.generator;
  Options options{.target = "y", .checks = false, .threads = 1};
  for (const std::string& model : scenario.models) {
    if (model == "columns") {
      options.models.emplace_back(std::make_shared<ColumnLearner>(), ParameterGrid());
      options.splits.folds = 10;
    } else {
      options.models.emplace_back(model);
    }
  }
  if (generator.group_size > 0) options.splits.group = "group";
  if (generator.autocorrelation > 0) {
    options.splits.time = "date";
    options.columns.drop = {"date"};
  }
  options.extras.fitted_model = true;
  return options;
}

// Draws again until each class has two rows.
inline SyntheticData draw_valid_data(const Scenario& scenario, Random& random) {
  while (true) {
    SyntheticData synthetic = scenario.generator.draw_data(scenario.row_count, random);
    const auto is_present = [&](double label) { return std::ranges::count(synthetic.target, label) >= 2; };
    if (std::ranges::all_of(make_indices(scenario.generator.class_count), is_present)) return synthetic;
  }
}

// One for each of the scenario's metrics.
inline std::vector<Coverage> measure_coverage(const Scenario& scenario,
                                              const ReplicationOptions& replication) {
  constexpr std::size_t population_size = 20'000;
  Options options = make_scenario_options(scenario);
  options.nested = replication.nested;
  const DataGenerator& generator = scenario.generator;
  Random population_random(replication.first_seed, "population");
  Options ungrouped = options;
  ungrouped.splits.group.clear();
  Diagnostics ignored;
  const Dataset population =
      make_study_dataset(
          make_scenario_table(generator.draw_population(population_size, population_random), generator),
          ungrouped, ignored)
          .data;
  const Values weights(population_size, 1.0);

  std::vector<Coverage> coverages(scenario.metrics.size());
  for (std::size_t replicate = 0; replicate < replication.count; ++replicate) {
    options.seed = replication.first_seed + replicate;
    Random random(options.seed, scenario.name + scenario.metrics[0], {scenario.row_count});
    const Table table = make_scenario_table(draw_valid_data(scenario, random), generator);
    FitCache cache;
    options.hooks = std::make_shared<ExtensionHooks>(ExtensionHooks{.wrap_learner = [&](const auto& learner) {
      return std::make_shared<CachedLearner>(learner, cache);
    }});
    std::map<const Model*, Values> population_predictions;
    for (std::size_t index = 0; index < coverages.size(); ++index) {
      options.metrics = {scenario.metrics[index]};
      options.task.costs =
          options.metrics[0] == "cost" ? std::optional(MisclassificationCosts{5, 1}) : std::nullopt;
      const StudyResult result = run_compare(table, options);
      const Model& model = *result.fitted_model->model;
      const auto* shared = dynamic_cast<const SharedModel*>(&model);
      Values ensemble_predictions;
      Values& predictions =
          shared != nullptr ? population_predictions[&shared->get_model()] : ensemble_predictions;
      if (predictions.empty())
        predictions = predict_rows(model, population.inputs, make_indices(population_size),
                                   population.schema.get_output_count());
      const double truth = compute_score_on_rows(result.fitted_model->configured_metric,
                                                 {population.target, weights, predictions.data()});

      Coverage& coverage = coverages[index];
      const Estimate& estimate = result.selection.estimate;
      coverage.reported.add(result.get_primary_metric(), estimate.value, estimate.interval.value(), truth);
      const double score = result.selection.get_selected_candidate().get_score();
      const double half_width = 1.96 * result.selection.standard_error;
      coverage.naive.add(result.get_primary_metric(), score, {score - half_width, score + half_width}, truth);
      coverage.recommendation_count += has_signal(result.selection) ? 1 : 0;
    }
  }
  return coverages;
}

}  // namespace foldwise::simulation
