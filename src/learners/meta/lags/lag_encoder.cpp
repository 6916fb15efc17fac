#include "learners/meta/lags/lag_encoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/parallel.h"
#include "core/random.h"

namespace foldwise {
namespace {

// A function of the time and the series, so a row has the same lead in every split that trains on it.
double draw_lead_steps(const LagLayout& layout, double time, std::int32_t series) {
  const double min_steps = std::max(1.0, std::round(layout.min_lead / layout.step));
  const double max_steps = std::max(min_steps, std::round(layout.max_lead / layout.step));
  Random random(0, "lead", {std::bit_cast<std::uint64_t>(time + 0.0), static_cast<std::uint64_t>(series)});
  return min_steps + std::floor(random.draw_uniform() * (max_steps - min_steps + 1));
}

// The observations that a forecast for this time may read.
SeriesHistory get_known_history(const LagLayout& layout, const TargetHistory& history, double time,
                                std::int32_t series_code) {
  const SeriesHistory series = history.get_series(series_code);
  if (series.size() == 0 || !(time <= history.get_last_time())) return series;
  if (time <= series.times.front()) return series.take_first(0);
  // Half a step absorbs the unequal lengths of months.
  const double origin = time - (draw_lead_steps(layout, time, series_code) - 0.5) * layout.step;
  // A training row too early for its lead reads the first observation of its series.
  return series.take_first(
      std::max<std::size_t>(1, series.count_up_to(std::min(origin, std::nextafter(time, -INFINITY)))));
}

double compute_seasonal_mean(const SeriesHistory& known, std::size_t index, const LagFeature& feature,
                             double tolerance, std::size_t output) {
  double sum = known.values(index, output);
  double count = 1;
  for (std::size_t season = 1; season < feature.window; ++season) {
    const double time = known.times[index] - static_cast<double>(season) * feature.period;
    if (const std::optional<std::size_t> earlier = known.find_index(time, tolerance)) {
      sum += known.values(*earlier, output);
      ++count;
    }
  }
  return sum / count;
}

// The feature that a seasonal one repeats until its season has passed: the second rolling mean.
std::size_t find_fallback_feature(const LagLayout& layout) {
  const auto first_mean = std::ranges::find(layout.features, LagFeature::Kind::mean, &LagFeature::kind);
  return std::min<std::size_t>(first_mean - layout.features.begin() + 1, layout.features.size() - 1);
}

// Writes one value for each feature.
void write_lag_values(const LagLayout& layout, const SeriesHistory& known, double time, std::size_t output,
                      std::span<double> values) {
  using enum LagFeature::Kind;
  const std::size_t fallback = find_fallback_feature(layout);
  double period = 0;
  std::optional<std::size_t> seasonal_index;
  for (std::size_t i = 0; i < layout.features.size(); ++i) {
    const LagFeature& feature = layout.features[i];
    const double tolerance = std::min(layout.step, feature.period) / 2;
    if (feature.is_seasonal() && feature.period != period) {
      period = feature.period;
      seasonal_index = known.find_seasonal_index(time, period, tolerance);
    }
    if (feature.kind == lag) {
      values[i] = known.values(known.size() - std::min(feature.window, known.size()), output);
    } else if (feature.kind == mean) {
      values[i] = known.compute_recent_mean(feature.window, output);
    } else if (!seasonal_index) {
      values[i] = values[fallback];
    } else if (feature.kind == seasonal_growth) {
      values[i] = known.apply_growth(*seasonal_index, time, feature.window, tolerance, output);
    } else {
      values[i] = compute_seasonal_mean(known, *seasonal_index, feature, tolerance, output);
    }
  }
}

Schema append_lag_features(const LagLayout& layout, Schema schema) {
  const auto add_feature = [&](std::string_view subject, std::string_view description) {
    const std::string name = fmt::format("{} ({})", subject, description);
    schema.numeric_features.push_back({.name = name, .column = name});
  };
  for (std::size_t output = 0; output < schema.get_output_count(); ++output) {
    const std::string subject =
        schema.classes.empty()
            ? schema.target
            : fmt::format("{}={}", schema.target, schema.classes[schema.classes.size() == 2 ? 1 : output]);
    for (const LagFeature& feature : layout.features) add_feature(subject, feature.get_name());
  }
  add_feature(schema.target, "steps ahead");
  return schema;
}

}  // namespace

Matrix compute_lag_values(const LagLayout& layout, const TargetHistory& history, const Inputs& inputs,
                          Rows rows) {
  const std::size_t feature_count = layout.features.size();
  const std::size_t output_count = history.get_overall_mean().size();
  Matrix values(rows.size(), output_count * feature_count + 1, missing);
  parallel_for_blocks(rows.size(), 2048, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      const double time = inputs.times[rows[i]];
      const SeriesHistory known = get_known_history(layout, history, time, inputs.series[rows[i]]);
      if (known.size() == 0) continue;
      for (std::size_t output = 0; output < output_count; ++output)
        write_lag_values(layout, known, time, output, values.get_row(i).subspan(output * feature_count));
      // No model has seen a longer lead, so none may extrapolate to one.
      values.get_row(i).back() =
          std::round(std::min(time - known.times.back(), layout.max_lead) / layout.step);
    }
  });
  return values;
}

std::optional<std::size_t> choose_anchor(const LagLayout& layout, ConstMatrixView values, const Dataset& data,
                                         Rows rows, double last_time) {
  // An anchor adds its own noise to the target, so it must remove this fraction of the variance.
  constexpr double min_explained_fraction = 0.2;
  // Where many rows start a series, the other features must predict the level.
  constexpr double max_first_row_fraction = 0.1;
  constexpr double min_judged_fraction = 0.15;
  if (data.is_classification()) return std::nullopt;
  // Positions in `rows`.
  std::vector<Row> scored = make_indices(rows.size());
  std::erase_if(scored, [&](Row i) { return data.inputs.times[rows[i]] > last_time; });
  const double first_row_count = std::erase_if(scored, [&](Row i) { return std::isnan(values(i, 0)); });
  if (scored.empty() || first_row_count > max_first_row_fraction * scored.size()) return std::nullopt;

  // A seasonal feature is judged on the rows that have its season: elsewhere it gets the error of the best
  // other feature. Those precede it in the layout.
  const std::size_t fallback = find_fallback_feature(layout);
  std::size_t best = 0;
  std::size_t best_non_seasonal = 0;
  double best_error = INFINITY;
  for (std::size_t feature = 0; feature < layout.features.size(); ++feature) {
    const bool is_seasonal = layout.features[feature].is_seasonal();
    double squared_error = 0;
    double judged_count = 0;
    for (const Row i : scored) {
      const bool is_judged = !is_seasonal || values(i, feature) != values(i, fallback);
      const double error = data.target[rows[i]] - values(i, is_judged ? feature : best_non_seasonal);
      squared_error += data.get_weight(rows[i]) * error * error;
      judged_count += is_judged ? 1 : 0;
    }
    if (!(squared_error < best_error) || judged_count < min_judged_fraction * scored.size()) continue;
    best = feature;
    best_error = squared_error;
    if (!is_seasonal) best_non_seasonal = feature;
  }
  const std::vector<Row> scored_rows = gather_elements(rows, scored);
  const double deviation = compute_target_moments(data, scored_rows).standard_deviation;
  const double weight = std::ranges::fold_left(gather_weights(data, scored_rows), 0.0, std::plus());
  if (best_error < (1 - min_explained_fraction) * weight * deviation * deviation) return best;
  return std::nullopt;
}

LagEncoder LagEncoder::load(const Record& record, const Schema& schema) {
  LagLayout layout = LagLayout::load(record.get_child("layout"));
  std::optional<std::size_t> anchor;
  if (record.has_field("anchor"))
    anchor = record.get_index("anchor", schema.task == Task::regression ? layout.features.size() : 0);
  return {std::move(layout), TargetHistory(record.get_child("history"), schema), anchor};
}

AnchoredLags LagEncoder::subtract_anchor(Matrix values, const Inputs& inputs, Rows rows) const {
  if (!anchor_) return {std::move(values)};
  std::vector<double> offsets(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::span<double> features = values.get_row(i).first(layout_.features.size());
    if (std::isnan(features[*anchor_])) {
      // The first training rows of a series are their own anchor, so their level does not disturb the fit. A
      // series that training lacks starts from the overall mean.
      const SeriesHistory series = history_.get_series(inputs.series[rows[i]]);
      const bool is_first = series.size() > 0 && inputs.times[rows[i]] == series.times.front();
      std::ranges::fill(features, is_first ? series.values(0, 0) : history_.get_overall_mean()[0]);
    }
    offsets[i] = features[*anchor_];
    for (double& feature : features) feature -= offsets[i];
    features[*anchor_] = offsets[i];
  }
  return {std::move(values), std::move(offsets)};
}

AnchoredLags LagEncoder::encode_rows(const Inputs& inputs, Rows rows) const {
  return subtract_anchor(compute_lag_values(layout_, history_, inputs, rows), inputs, rows);
}

Schema LagEncoder::transform_schema(const Schema& schema) const {
  return append_lag_features(layout_, schema);
}

Inputs LagEncoder::transform(const Inputs& inputs, Rows rows) const {
  return append_lag_values(inputs, rows, encode_rows(inputs, rows).values);
}

Record LagEncoder::to_record() const {
  Record record;
  record.set("layout", layout_.to_record()).set("history", history_.to_record());
  if (anchor_) record.set("anchor", static_cast<double>(*anchor_));
  return record;
}

Inputs append_lag_values(const Inputs& inputs, Rows rows, ConstMatrixView values) {
  Matrix numbers(rows.size(), inputs.numeric_values.get_column_count() + values.get_column_count());
  BasicMatrix<std::int32_t> codes(rows.size(), inputs.codes.get_column_count());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto next =
        std::ranges::copy(inputs.numeric_values.get_row(rows[i]), numbers.get_row(i).begin()).out;
    std::ranges::copy(values.get_row(i), next);
    std::ranges::copy(inputs.codes.get_row(rows[i]), codes.get_row(i).begin());
  }
  return Inputs::from_matrices(std::move(numbers), std::move(codes), gather_elements(inputs.times, rows),
                               gather_elements(inputs.series, rows),
                               select_sparse_rows(inputs.sparse_blocks, rows));
}

Dataset make_lagged_dataset(const LagLayout& layout, const Dataset& data, Rows rows,
                            const AnchoredLags& lags) {
  Dataset lagged{append_lag_features(layout, data.schema), append_lag_values(data.inputs, rows, lags.values),
                 gather_elements(data.target, rows),
                 gather_elements(data.weights, data.weights.empty() ? Rows() : rows)};
  for (std::size_t i = 0; i < lags.offsets.size(); ++i) lagged.target[i] -= lags.offsets[i];
  return lagged;
}

FittedLagEncoder fit_lag_encoder(const LagLayout& layout, const Dataset& data, Rows rows,
                                 bool allows_anchor) {
  TargetHistory history(data, rows);
  Matrix values = compute_lag_values(layout, history, data.inputs, rows);
  const auto anchor = allows_anchor ? choose_anchor(layout, values, data, rows, INFINITY) : std::nullopt;
  LagEncoder encoder(layout, std::move(history), anchor);
  Dataset training_data =
      make_lagged_dataset(layout, data, rows, encoder.subtract_anchor(std::move(values), data.inputs, rows));
  return {std::move(encoder), std::move(training_data)};
}

}  // namespace foldwise
