// Naive and seasonal naive forecasters: the baselines for time-series splits. They ignore the features.
#include <algorithm>
#include <cmath>
#include <optional>

#include "core/parallel.h"
#include "learners/baseline/target_history.h"
#include "learners/learner.h"

namespace foldwise {
namespace {

class NaiveForecastModel final : public Model {
 public:
  // Without a period, it predicts the last value.
  NaiveForecastModel(TargetHistory history, std::optional<double> period)
      : history_(std::move(history)), period_(period) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    auto next = predictions.begin();
    for (const Row row : rows) {
      const std::size_t series = inputs.series[row];
      const double time = inputs.times[row];
      next = std::ranges::copy(period_ ? history_.find_seasonal_value(series, time, *period_)
                                       : history_.find_last_value(series, time),
                               next)
                 .out;
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override {
    return {.summary = period_ ? "Repeats each series' value from a season before."
                               : "Repeats each series' last value."};
  }

  [[nodiscard]] Record to_record() const override {
    Record record = history_.to_record();
    if (period_) record.set("period", *period_);
    return record;
  }

 private:
  TargetHistory history_;
  std::optional<double> period_;
};

void predict_seasonal_growth(const TargetHistory& history, double period, std::size_t window,
                             const Inputs& inputs, Rows rows, std::span<double> predictions) {
  const double tolerance = std::min(history.get_time_step(), period) / 2;
  std::ranges::transform(rows, predictions.begin(), [&](Row row) {
    const double time = inputs.times[row];
    const SeriesHistory series = history.get_series(inputs.series[row]);
    const SeriesHistory past = series.take_first(series.count_up_to(std::nextafter(time, -INFINITY)));
    if (past.size() == 0) return history.get_overall_mean()[0];
    const std::optional<std::size_t> index = past.find_seasonal_index(time, period, tolerance);
    return index ? past.apply_growth(*index, time, window, tolerance, 0)
                 : past.compute_recent_mean(window, 0);
  });
}

class SeasonalGrowthSweep final : public Sweep {
 public:
  SeasonalGrowthSweep(const Dataset& data, const SplitPlan& plan) : data_(data), plan_(plan) {}

  void run(const SweepRequest& request) override {
    const std::vector<std::size_t> candidates = make_indices<std::size_t>(request.candidates.size());
    parallel_for(request.splits.size(), [&](std::size_t i) {
      const TargetHistory history(data_, plan_.get_training_rows(request.splits[i]));
      request.emit_predictions(plan_, request.splits[i], candidates, 1, [&](Rows rows, MatrixView values) {
        for (const std::size_t candidate : candidates) {
          const Params& params = request.candidates[candidate];
          predict_seasonal_growth(history, params.get_number("period"), params.get_count("window"),
                                  data_.inputs, rows, values.get_row(candidate));
        }
      });
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return "one history for each split"; }

 private:
  const Dataset& data_;
  const SplitPlan& plan_;
};

class SeasonalGrowthModel final : public Model {
 public:
  SeasonalGrowthModel(TargetHistory history, double period, std::size_t window)
      : history_(std::move(history)), period_(period), window_(window) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    predict_seasonal_growth(history_, period_, window_, inputs, rows, predictions);
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override {
    return {.summary = "Repeats each series' value from a season before, adjusted by its recent growth."};
  }

  // The history cannot show the growth over a longer time than it covers.
  [[nodiscard]] InputRequirements get_input_requirements() const override {
    const double last_time = history_.get_last_time();
    const double end =
        last_time + std::max(period_, last_time - history_.get_first_time()) + history_.get_time_step();
    return {.forecast_range = ForecastRange{last_time, end, end}};
  }

  [[nodiscard]] Record to_record() const override {
    return history_.to_record().set("period", period_).set("window", static_cast<double>(window_));
  }

 private:
  TargetHistory history_;
  double period_;
  std::size_t window_;
};

class NaiveForecastLearner : public Learner {
 public:
  using Learner::Learner;

  // Common periods for quarterly, daily, monthly, hourly and weekly data, limited by the data's time span.
  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& /*context*/) const override {
    const double step = estimate_time_step(data.inputs.times);
    if (!is_seasonal() || step == 0) return {};
    const auto [first, last] = std::ranges::minmax(data.inputs.times);
    GridAxis periods{.name = "period"};
    for (const double steps : {4, 7, 12, 24, 52, 168, 364}) {
      if (periods.values.empty() || steps * step < 0.75 * (last - first))
        periods.values.emplace_back(steps * step);
    }
    return {periods};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return {.seconds = 1e-7 * data.get_row_count() * plan.get_split_count() * candidates.size(),
            .bytes = 200.0 * data.get_row_count()};
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& /*context*/) const override {
    return std::make_unique<NaiveForecastModel>(
        TargetHistory(data, rows), is_seasonal() ? std::optional(params.get_number("period")) : std::nullopt);
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<NaiveForecastModel>(
        TargetHistory(record, schema),
        is_seasonal() ? std::optional(record.get_number("period")) : std::nullopt);
  }

 private:
  [[nodiscard]] bool is_seasonal() const { return !get_info().parameters.empty(); }
};

class SeasonalGrowthLearner final : public NaiveForecastLearner {
 public:
  using NaiveForecastLearner::NaiveForecastLearner;

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    ParameterGrid grid = NaiveForecastLearner::make_default_grid(data, context);
    grid.push_back({"window", {4.0, 12.0, 28.0}});
    return grid;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& /*context*/) const override {
    return std::make_unique<SeasonalGrowthModel>(TargetHistory(data, rows), params.get_number("period"),
                                                 params.get_count("window"));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    const std::size_t window = record.get_index("window", no_block);
    Record::require_valid_field(window > 0, "window");
    return std::make_unique<SeasonalGrowthModel>(TargetHistory(record, schema), record.get_number("period"),
                                                 window);
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& /*context*/) const override {
    return std::make_unique<SeasonalGrowthSweep>(data, plan);
  }
};

Parameter make_period_parameter() {
  return {.name = "period",
          .help = "The season's length: in days for dates, or else in the time column's units.",
          .default_value = 364.0,
          .number_kind = NumberKind::real,
          .is_min_exclusive = true};
}

LearnerInfo make_forecast_info(std::string name, std::string summary, std::vector<Parameter> parameters) {
  return {.name = std::move(name),
          .summary = std::move(summary),
          .supports_regression = true,
          .supports_classification = true,
          .needs_time = true,
          .is_baseline = true,
          .parameters = std::move(parameters)};
}

}  // namespace

std::shared_ptr<const Learner> make_last_value_learner() {
  return std::make_shared<NaiveForecastLearner>(
      make_forecast_info("last_value", "Under a time plan, repeats each series' last value.", {}));
}

std::shared_ptr<const Learner> make_same_season_learner() {
  return std::make_shared<NaiveForecastLearner>(
      make_forecast_info("same_season", "Under a time plan, repeats each series' value from a season before.",
                         {make_period_parameter()}));
}

std::shared_ptr<const Learner> make_seasonal_growth_learner() {
  LearnerInfo info = make_forecast_info(
      "seasonal_growth",
      "Under a time plan, each series' value from a season before, times its recent growth.",
      {make_period_parameter(),
       {.name = "window",
        .help = "How many of a series' latest values measure its growth.",
        .default_value = 12.0,
        .number_kind = NumberKind::integer,
        .min_value = 1,
        .max_value = 1e6}});
  info.supports_classification = false;
  return std::make_shared<SeasonalGrowthLearner>(std::move(info));
}

}  // namespace foldwise
