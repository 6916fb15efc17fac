// The scenarios of docs/coverage.md.
#pragma once

#include <fmt/core.h>

#include <boost/math/distributions/normal.hpp>

#include "coverage.h"

namespace foldwise::simulation {

// Every built-in metric, on tables with and without signal. With no `models`, a default run.
inline std::vector<Scenario> list_metric_scenarios(const std::vector<std::string>& models) {
  std::vector<Scenario> scenarios;
  const auto add_scenario = [&](std::string_view name, std::size_t rows, const DataGenerator& generator) {
    Scenario scenario{
        fmt::format("{}, {}", name, generator.signal > 0 ? "signal" : "noise"), {}, rows, {}, generator};
    const Task task = generator.class_count > 0 ? Task::classification : Task::regression;
    for (const Metric& metric : get_all_metrics()) {
      if (metric.task == task && (metric.name != "cost" || generator.class_count == 2))
        scenario.metrics.emplace_back(metric.name);
    }
    for (const std::string& model : models) {
      if (ModelSpec(model).learner->get_info().supports_task(task)) scenario.models.push_back(model);
    }
    if (scenario.models.empty() == models.empty()) scenarios.push_back(std::move(scenario));
  };
  constexpr std::array signals = {0.0, 1.0};
  for (const double signal : signals) {
    for (const auto& [positives, rows] :
         {std::pair{5, 200}, {10, 200}, {20, 200}, {50, 200}, {200, 400}, {20, 40}}) {
      const boost::math::normal latent(0, std::hypot(1, signal));
      add_scenario(fmt::format("{} of {} positive", positives, rows), rows,
                   {.signal = signal,
                    .class_count = 2,
                    .first_threshold = boost::math::quantile(latent, 1 - 1.0 * positives / rows)});
    }
  }
  for (const double signal : signals) {
    add_scenario("3 classes in 90", 90, {.signal = signal, .class_count = 3, .first_threshold = -0.5});
    add_scenario("5 classes in 150", 150, {.signal = signal, .class_count = 5, .first_threshold = -1.5});
  }
  for (const double signal : signals) add_scenario("200 numbers", 200, {.signal = signal, .offset = 10});
  return scenarios;
}

// Groups, time, heavy tails, many features and many candidates, each with one metric.
inline std::vector<Scenario> list_special_scenarios() {
  const DataGenerator classes{.class_count = 2};
  const DataGenerator separable{.feature_count = 2, .signal = 30, .class_count = 2};
  const DataGenerator grouped{.group_size = 10, .shared_noise = 0.5, .shared_features = 0.5};
  DataGenerator grouped_classes = grouped;
  grouped_classes.class_count = 2;
  const std::string ridge_spec = "ridge:alpha=1e-2..1e4/50";
  const std::string knn_spec = "knn:n_neighbors=1..30";
  return {
      {"signal, 1 candidate", {"accuracy"}, 50, {"lda"}, classes},
      {"signal, 1 candidate", {"accuracy"}, 200, {"lda"}, classes},
      {"signal, 1 candidate", {"accuracy"}, 1000, {"lda"}, classes},
      {"near 100%, 1 candidate", {"accuracy"}, 50, {"lda"}, separable},
      {"near 100%, 30 candidates", {"accuracy"}, 200, {knn_spec}, separable},
      {"signal, 30 candidates", {"accuracy"}, 50, {knn_spec}, classes},
      {"noise, 30 candidates", {"accuracy"}, 200, {knn_spec}, {.signal = 0, .class_count = 2}},
      {"noise, 500 unrelated candidates",
       {"accuracy"},
       50,
       {"columns"},
       {.feature_count = 500, .signal = 0, .class_count = 2}},
      {"signal, 100 unrelated candidates",
       {"accuracy"},
       100,
       {"columns"},
       {.feature_count = 100, .class_count = 2}},
      {"20 groups, 1 candidate", {"accuracy"}, 200, {"lda"}, grouped_classes},
      {"signal, 1 candidate", {"rmse"}, 50, {"linear"}, {}},
      {"signal, 50 candidates", {"rmse"}, 50, {ridge_spec}, {}},
      {"signal, 1 candidate", {"rmse"}, 200, {"linear"}, {}},
      {"signal, 1 candidate", {"rmse"}, 1000, {"linear"}, {}},
      {"signal, 500 candidates", {"rmse"}, 200, {"ridge:alpha=1e-2..1e4/500"}, {.feature_count = 20}},
      {"noise, 100 unrelated candidates", {"rmse"}, 200, {"columns"}, {.feature_count = 100, .signal = 0}},
      {"20 groups, 50 candidates", {"rmse"}, 200, {ridge_spec}, grouped},
      {"signal, 1 candidate", {"roc_auc"}, 200, {"lda"}, classes},
      {"1 row in 8 positive, 30 candidates",
       {"roc_auc"},
       200,
       {knn_spec},
       {.class_count = 2, .first_threshold = 1.6}},
      {"signal, 1 candidate", {"log_loss"}, 200, {"lda"}, classes},
      {"time plan, correlation 0.7", {"rmse"}, 400, {ridge_spec}, {.autocorrelation = 0.7}},
      {"time plan, correlation 0.95", {"rmse"}, 400, {ridge_spec}, {.autocorrelation = 0.95}},
      {"very heavy tails", {"rmse"}, 200, {ridge_spec}, {.has_heavy_tails = true}},
      {"very heavy tails", {"rmse"}, 1000, {"linear"}, {.has_heavy_tails = true}},
      {"40 features, least squares", {"rmse"}, 50, {"linear"}, {.feature_count = 40}},
      {"50 features, least squares", {"rmse"}, 100, {"linear"}, {.feature_count = 50}},
      {"40 features, 50 candidates", {"rmse"}, 50, {ridge_spec}, {.feature_count = 40, .signal = 3}},
  };
}

}  // namespace foldwise::simulation
