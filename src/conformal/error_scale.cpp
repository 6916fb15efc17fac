#include "conformal/error_scale.h"

#include <algorithm>
#include <cmath>

#include "conformal/quantile_table.h"
#include "core/parallel.h"

namespace foldwise {
namespace {

using PowerFactor = ErrorScale::PowerFactor;
using TableFactor = ErrorScale::TableFactor;

constexpr std::size_t prediction_covariate = 0;
constexpr std::size_t lead_time_covariate = 1;
constexpr std::size_t series_covariate = 2;
constexpr std::size_t first_feature_covariate = 3;

constexpr std::size_t max_table_count = 12;
// A gain is twice a log-likelihood ratio, so this is about the 5% level of one parameter.
constexpr double min_gain = 4;

double get_covariate_value(const PredictedRows& predicted, std::size_t covariate, std::size_t index) {
  const Inputs& inputs = predicted.inputs;
  const Row row = predicted.rows[index];
  if (covariate == prediction_covariate) return predicted.predictions[index];
  if (covariate == lead_time_covariate)
    return predicted.lead_times.empty() ? missing : predicted.lead_times[index];
  if (covariate == series_covariate) return inputs.series.empty() ? missing : inputs.series[row];
  const std::size_t feature = covariate - first_feature_covariate;
  const std::size_t numeric_count = inputs.numeric_values.get_column_count();
  if (feature < numeric_count) return inputs.numeric_values(row, feature);
  return feature - numeric_count < inputs.codes.get_column_count()
             ? inputs.codes(row, feature - numeric_count)
             : missing;
}

// Zero for a numeric covariate.
std::size_t count_covariate_codes(const Schema& schema, std::size_t covariate) {
  if (covariate == series_covariate) return schema.series.get_code_count();
  const std::size_t first_category = first_feature_covariate + schema.numeric_features.size();
  return covariate < first_category
             ? 0
             : schema.categorical_features[covariate - first_category].get_code_count();
}

std::vector<double> gather_covariate(const PredictedRows& predicted, std::size_t covariate) {
  std::vector<double> values(predicted.rows.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = get_covariate_value(predicted, covariate, i);
  return values;
}

// At most about 1,000 of the values that are not missing, in ascending order.
std::vector<double> sample_sorted_values(std::span<const double> values) {
  constexpr std::size_t sample_size = 1009;
  std::vector<double> sample;
  const std::size_t count = std::min(values.size(), sample_size);
  for (std::size_t i = 0; i < count; ++i) {
    if (const double value = values[i * values.size() / count]; !std::isnan(value)) sample.push_back(value);
  }
  std::ranges::sort(sample);
  return sample;
}

// The square roots of errors relative to their current scales, normalized to a mean of 1.
struct ScaleResponse {
  std::vector<double> values;
  double variance = 0;
};

ScaleResponse compute_scale_response(std::span<const double> errors, std::span<const double> scales) {
  ScaleResponse response{.values = std::vector<double>(errors.size())};
  std::ranges::transform(errors, scales, response.values.begin(),
                         [](double error, double scale) { return std::sqrt(error / scale); });
  const double mean = std::ranges::fold_left(response.values, 0.0, std::plus()) / errors.size();
  for (double& value : response.values) {
    value /= mean;
    response.variance += (value - 1) * (value - 1) / errors.size();
  }
  // Errors of equal size have no variance.
  response.variance = std::max(response.variance, 1e-3);
  return response;
}

// Maximizes a gamma likelihood over a few exponents. Unlike a table, a power extrapolates.
PowerFactor fit_power_factor(std::span<const double> values, const ScaleResponse& response) {
  const std::vector<double> sample = sample_sorted_values(values);
  const double reference = sample.empty() ? 0 : sample[sample.size() / 50];
  if (reference <= 0) return {};
  std::vector<double> logs(values.size());
  std::ranges::transform(values, logs.begin(),
                         [&](double value) { return std::log(std::max(value / reference, 1.0)); });
  const double mean_log = std::ranges::fold_left(logs, 0.0, std::plus()) / logs.size();
  PowerFactor best;
  double best_gain = min_gain;
  for (const double exponent : {0.25, 0.5, 0.75, 1.0}) {
    double total = 0;
    for (std::size_t i = 0; i < logs.size(); ++i)
      total += response.values[i] * std::exp(exponent / 2 * (mean_log - logs[i]));
    const double gain = -2.0 * logs.size() * std::log(total / logs.size()) / response.variance;
    if (gain > best_gain) {
      best = {reference, exponent};
      best_gain = gain;
    }
  }
  return best;
}

struct BinnedCovariate {
  std::size_t covariate = 0;
  // The median of each bin of a numeric covariate. One more bin holds its missing values.
  std::vector<double> knots;
  std::size_t bin_count = 0;
  std::vector<std::uint32_t> bins;
};

BinnedCovariate bin_covariate(const Schema& schema, const PredictedRows& held_out, std::size_t covariate) {
  constexpr std::size_t rows_per_bin = 25;
  constexpr std::size_t max_bin_count = 16;
  const std::vector<double> values = gather_covariate(held_out, covariate);
  BinnedCovariate binned{.covariate = covariate, .bin_count = count_covariate_codes(schema, covariate)};
  if (binned.bin_count > 0) {
    binned.bins.assign(values.begin(), values.end());
    return binned;
  }
  std::vector<double> sample = sample_sorted_values(values);
  if (sample.empty()) sample.push_back(0);
  std::vector<double> bin_starts;
  std::size_t start = 0;
  for (const std::size_t end :
       find_quantile_bin_ends(sample, std::clamp(values.size() / rows_per_bin, 2UZ, max_bin_count))) {
    binned.knots.push_back(sample[(start + end) / 2]);
    if (start > 0) bin_starts.push_back(sample[start]);
    start = end;
  }
  binned.bin_count = binned.knots.size() + 1;
  for (const double value : values) {
    const auto is_reached = [&](double bin_start) { return value >= bin_start; };
    binned.bins.push_back(std::isnan(value) ? binned.knots.size()
                                            : std::ranges::count_if(bin_starts, is_reached));
  }
  return binned;
}

struct BinSums {
  double count = 0;
  double total = 0;
};

// Smoothing flattens a trend. This stretches `means` about 1 by the factor that fits `sums` best, up to a
// limit.
void restore_amplitude(std::span<const BinSums> sums, std::span<double> means) {
  constexpr double max_factor = 2.5;
  double covariance = 0;
  double variance = 0;
  for (std::size_t bin = 0; bin < means.size(); ++bin) {
    covariance += (means[bin] - 1) * (sums[bin].total - sums[bin].count);
    variance += (means[bin] - 1) * (means[bin] - 1) * sums[bin].count;
  }
  const double factor = variance > 0 ? std::clamp(covariance / variance, 1.0, max_factor) : 1;
  for (double& mean : means) mean = 1 + factor * (mean - 1);
}

// The mean response of each bin, smoothed over neighbouring knots and shrunk towards 1.
std::vector<double> estimate_bin_means(std::span<const BinSums> sums, std::size_t knot_count, double decay) {
  constexpr double prior_count = 8;
  std::vector<BinSums> smoothed(sums.begin(), sums.end());
  // The weight of a bin at distance d is decay ^ d, so each direction is one running sum.
  BinSums from_left;
  BinSums from_right;
  const auto accumulate = [&](BinSums& running, std::size_t bin) {
    smoothed[bin] = {smoothed[bin].count + running.count, smoothed[bin].total + running.total};
    running = {decay * (running.count + sums[bin].count), decay * (running.total + sums[bin].total)};
  };
  for (std::size_t bin = 0; bin < knot_count; ++bin) {
    accumulate(from_left, bin);
    accumulate(from_right, knot_count - 1 - bin);
  }
  std::vector<double> means(sums.size());
  std::ranges::transform(smoothed, means.begin(), [](const BinSums& bin) {
    return (bin.total + prior_count) / (bin.count + prior_count);
  });
  if (decay > 0) restore_amplitude(sums, std::span(means).first(knot_count));
  for (double& mean : means) mean = std::clamp(mean, 0.25, 4.0);
  return means;
}

struct TableCandidate {
  double gain = 0;
  // Bin means without each fold, and last with all folds.
  std::vector<std::vector<double>> means;
};

// The best smoothing of one covariate, by its cross-validated reduction of squared error.
TableCandidate evaluate_covariate(const BinnedCovariate& binned, const ScaleResponse& response,
                                  const Labels& folds) {
  std::vector fold_sums(folds.count, std::vector<BinSums>(binned.bin_count));
  for (std::size_t i = 0; i < binned.bins.size(); ++i) {
    BinSums& sums = fold_sums[folds.by_row[i]][binned.bins[i]];
    sums = {sums.count + 1, sums.total + response.values[i]};
  }
  std::vector<BinSums> all_sums(binned.bin_count);
  for (const std::vector<BinSums>& sums : fold_sums) {
    std::ranges::transform(all_sums, sums, all_sums.begin(), [](BinSums all, BinSums fold) {
      return BinSums{all.count + fold.count, all.total + fold.total};
    });
  }

  TableCandidate best;
  std::vector<BinSums> training_sums(binned.bin_count);
  for (const double decay : {0.0, 0.4, 0.7}) {
    if (decay > 0 && binned.knots.size() < 3) break;
    TableCandidate candidate;
    double squared_gains = 0;
    for (const std::vector<BinSums>& sums : fold_sums) {
      std::ranges::transform(all_sums, sums, training_sums.begin(), [](BinSums all, BinSums fold) {
        return BinSums{all.count - fold.count, all.total - fold.total};
      });
      const auto& means =
          candidate.means.emplace_back(estimate_bin_means(training_sums, binned.knots.size(), decay));
      double gain = 0;
      for (std::size_t bin = 0; bin < means.size(); ++bin)
        gain +=
            (means[bin] - 1) * (2 * sums[bin].total - (means[bin] + 1) * sums[bin].count) / response.variance;
      candidate.gain += gain;
      squared_gains += gain * gain;
    }
    // Dependent rows inflate a gain that is due to chance, but the folds then disagree about it.
    const double gain_variance = squared_gains - candidate.gain * candidate.gain / folds.count;
    if (candidate.gain <= best.gain || candidate.gain * candidate.gain < 2 * gain_variance) continue;
    candidate.means.push_back(estimate_bin_means(all_sums, binned.knots.size(), decay));
    best = std::move(candidate);
  }
  return best;
}

TableFactor make_table_factor(const BinnedCovariate& binned, std::vector<double> means) {
  for (double& mean : means) mean = 2 * std::log(mean);
  return {binned.covariate, binned.knots, std::move(means)};
}

std::vector<std::size_t> list_covariates(const Schema& schema, std::span<const std::size_t> features,
                                         const PredictedRows& held_out) {
  // These bound the time of a fit, and the size of its tables.
  constexpr std::size_t max_value_count = 1'000'000;
  constexpr std::size_t max_code_count = 1000;
  std::vector<std::size_t> covariates = {prediction_covariate};
  if (!held_out.lead_times.empty()) covariates.push_back(lead_time_covariate);
  if (!schema.series.name.empty() && 4 * schema.series.levels.size() <= held_out.rows.size())
    covariates.push_back(series_covariate);
  for (const std::size_t feature : features) {
    if (covariates.size() >= std::min(max_value_count / held_out.rows.size(), max_code_count)) break;
    if (count_covariate_codes(schema, first_feature_covariate + feature) <= max_code_count)
      covariates.push_back(first_feature_covariate + feature);
  }
  return covariates;
}

}  // namespace

double PowerFactor::evaluate(double value) const {
  return exponent > 0 && value > reference ? std::pow(value / reference, exponent) : 1;
}

double TableFactor::compute_log_factor(double value) const {
  if (knots.empty())
    return value >= 0 && value < log_factors.size() ? log_factors[static_cast<std::size_t>(value)] : 0;
  return std::isnan(value) ? log_factors.back() : locate_among_knots(knots, value).interpolate(log_factors);
}

ErrorScale::Fit ErrorScale::fit(const Schema& schema, std::span<const std::size_t> features,
                                const PredictedRows& held_out, std::span<const double> residuals,
                                const Labels& folds) {
  Fit result{.cross_fitted_scales = std::vector(residuals.size(), 1.0)};
  std::vector<double>& scales = result.cross_fitted_scales;
  std::vector<double> errors(residuals.size());
  std::ranges::transform(residuals, errors.begin(), [](double residual) { return std::abs(residual); });
  const double mean_error = std::ranges::fold_left(errors, 0.0, std::plus()) / errors.size();
  if (!std::isnormal(mean_error)) return result;
  // The offset keeps the scale of exact predictions above zero.
  for (double& error : errors) error = error / mean_error + 1e-4;

  for (const std::size_t covariate : {prediction_covariate, lead_time_covariate}) {
    const std::vector<double> values = gather_covariate(held_out, covariate);
    const PowerFactor& power = result.model.powers_[covariate] =
        fit_power_factor(values, compute_scale_response(errors, scales));
    for (std::size_t i = 0; i < scales.size(); ++i) scales[i] *= power.evaluate(values[i]);
  }

  const std::vector<std::size_t> covariates = list_covariates(schema, features, held_out);
  std::vector<BinnedCovariate> binned(covariates.size());
  parallel_for(binned.size(),
               [&](std::size_t i) { binned[i] = bin_covariate(schema, held_out, covariates[i]); });
  while (result.model.tables_.size() < max_table_count) {
    const ScaleResponse response = compute_scale_response(errors, scales);
    std::vector<TableCandidate> candidates(binned.size());
    parallel_for(binned.size(),
                 [&](std::size_t i) { candidates[i] = evaluate_covariate(binned[i], response, folds); });
    const auto best = std::ranges::max_element(candidates, {}, &TableCandidate::gain);
    if (best->gain < min_gain + std::log(binned.size())) break;
    const BinnedCovariate& chosen = binned[best - candidates.begin()];
    std::vector<TableFactor> tables;
    for (std::vector<double>& means : best->means)
      tables.push_back(make_table_factor(chosen, std::move(means)));
    for (std::size_t i = 0; i < scales.size(); ++i) {
      scales[i] *= std::exp(
          tables[folds.by_row[i]].compute_log_factor(get_covariate_value(held_out, chosen.covariate, i)));
    }
    result.model.tables_.push_back(std::move(tables.back()));
  }
  return result;
}

ErrorScale ErrorScale::load(const Record& record, const Schema& schema) {
  ErrorScale model;
  const std::vector<double>& powers = get_finite_numbers(record, "powers");
  Record::require_valid_field(powers.size() == 4 && powers[0] > 0 && powers[2] > 0, "powers");
  model.powers_ = {PowerFactor{powers[0], powers[1]}, PowerFactor{powers[2], powers[3]}};
  for (const Record& stored : record.get_children("tables")) {
    const TableFactor& table = model.tables_.emplace_back(
        stored.get_index("covariate", first_feature_covariate + schema.get_feature_count()),
        get_finite_numbers(stored, "knots"), get_finite_numbers(stored, "log_factors"));
    Record::require_valid_field(std::ranges::is_sorted(table.knots), "knots");
    Record::require_valid_field(table.knots.empty() || table.log_factors.size() == table.knots.size() + 1,
                                "log_factors");
  }
  return model;
}

Record ErrorScale::to_record() const {
  std::vector<Record> tables(tables_.size());
  for (std::size_t i = 0; i < tables.size(); ++i) {
    tables[i]
        .set("covariate", static_cast<double>(tables_[i].covariate))
        .set("knots", tables_[i].knots)
        .set("log_factors", tables_[i].log_factors);
  }
  return Record()
      .set("powers",
           std::vector{powers_[0].reference, powers_[0].exponent, powers_[1].reference, powers_[1].exponent})
      .set("tables", std::move(tables));
}

double ErrorScale::compute_scale(const PredictedRows& predicted, std::size_t index) const {
  double log_factor = 0;
  for (const TableFactor& table : tables_)
    log_factor += table.compute_log_factor(get_covariate_value(predicted, table.covariate, index));
  double scale = std::exp(log_factor);
  for (const std::size_t covariate : {prediction_covariate, lead_time_covariate})
    scale *= powers_[covariate].evaluate(get_covariate_value(predicted, covariate, index));
  return scale;
}

bool ErrorScale::reads_lead_time() const {
  return powers_[lead_time_covariate].exponent > 0 ||
         std::ranges::contains(tables_, lead_time_covariate, &TableFactor::covariate);
}

bool ErrorScale::reads_series() const {
  return std::ranges::contains(tables_, series_covariate, &TableFactor::covariate);
}

}  // namespace foldwise
