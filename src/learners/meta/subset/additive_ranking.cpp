#include "learners/meta/subset/additive_ranking.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "core/parallel.h"
#include "data/summary.h"
#include "learners/meta/subset/column_subset.h"
#include "learners/meta/subset/ranking_data.h"

namespace foldwise {
namespace {

// One feature of the training rows, in their order.
struct BinnedFeature {
  std::vector<std::uint16_t> bins;
  std::vector<double> bin_weights;
  // Empty for a category or a constant.
  std::vector<float> standardized_values;
  // Their weighted sum of squares.
  double line_scatter = 1;
};

// The upper bounds of all bins but the last, from an even sample of `values`. A bin has about 15 rows or
// more.
std::vector<double> find_bin_bounds(std::span<const double> values) {
  constexpr std::size_t max_sample_size = 512;
  const std::size_t sample_size = std::min(values.size(), max_sample_size);
  std::vector<double> sample;
  for (std::size_t i = 0; i < sample_size; ++i) {
    if (const double value = values[i * values.size() / sample_size]; !std::isnan(value))
      sample.push_back(value);
  }
  std::ranges::sort(sample);
  const std::size_t bin_count = std::clamp<std::size_t>(sample.size() / 15, 3, 16);
  std::vector<double> bounds;
  for (std::size_t bin = 1; bin < bin_count && !sample.empty(); ++bin)
    bounds.push_back(sample[bin * sample.size() / bin_count]);
  return bounds;
}

BinnedFeature bin_numeric_feature(std::span<const double> values, const NumericSummary& summary) {
  const std::vector<double> bounds = find_bin_bounds(values);
  BinnedFeature feature{.bins = std::vector<std::uint16_t>(values.size()),
                        .bin_weights = std::vector(bounds.size() + 2, 0.0)};
  for (std::size_t i = 0; i < values.size(); ++i) {
    const auto is_below = [&](double bound) { return bound < values[i]; };
    feature.bins[i] = std::isnan(values[i]) ? bounds.size() + 1 : std::ranges::count_if(bounds, is_below);
  }
  if (summary.is_constant() || !std::isnormal(summary.scatter)) return feature;
  const double scale = 1 / std::sqrt(summary.scatter / summary.weight);
  feature.standardized_values.resize(values.size());
  std::ranges::transform(values, feature.standardized_values.begin(), [&](double value) {
    return std::isnan(value) ? 0.0F : static_cast<float>((value - summary.mean) * scale);
  });
  feature.line_scatter = summary.weight;
  return feature;
}

class AdditiveFit final : public GreedyFit {
 public:
  AdditiveFit(const Dataset& data, Rows rows)
      : columns_(list_feature_columns(data.schema)),
        numeric_count_(data.schema.numeric_features.size()),
        weights_(gather_weights(data, rows)),
        features_(data.schema.get_feature_count()),
        weighted_residuals_(make_centred_responses(data, rows)) {
    for (std::size_t response = 0; response < weighted_residuals_.get_row_count(); ++response) {
      for (std::size_t i = 0; i < rows.size(); ++i) weighted_residuals_(response, i) *= weights_[i];
    }
    update_squared_error();
    bin_features(data, rows);
  }

  void evaluate_columns(std::span<ColumnGain> gains) override {
    parallel_for_blocks(columns_.size(), 32, [&](std::size_t begin, std::size_t end) {
      Term term;
      for (std::size_t column = begin; column < end; ++column) {
        // The parts of a date are correlated, so the best one stands for all.
        gains[column] = {};
        for (const BinnedFeature& feature : get_column_features(column)) {
          fit_term(feature, term);
          if (gains[column].degrees_of_freedom == 0 ||
              term.gain.error_decrease > gains[column].error_decrease)
            gains[column] = term.gain;
        }
      }
    });
  }

  void add_column(std::size_t column) override {
    Term term;
    for (const BinnedFeature& feature : get_column_features(column)) {
      fit_term(feature, term);
      for (std::size_t response = 0; response < weighted_residuals_.get_row_count(); ++response) {
        const double* const bin_means = &term.bin_means[response * feature.bin_weights.size()];
        for (std::size_t i = 0; i < weights_.size(); ++i) {
          weighted_residuals_(response, i) -=
              weights_[i] * (term.is_line ? term.slopes[response] * feature.standardized_values[i]
                                          : bin_means[feature.bins[i]]);
        }
      }
      update_squared_error();
    }
  }

  [[nodiscard]] double get_squared_error() const override { return squared_error_; }

 private:
  // One feature's fit to the residuals.
  struct Term {
    ColumnGain gain;
    bool is_line = false;
    // By response.
    std::vector<double> slopes;
    // By response, then by bin.
    std::vector<double> bin_means;
  };

  void bin_features(const Dataset& data, Rows rows) {
    // The features of one cache line are read together.
    constexpr std::size_t block_size = 8;
    const FeatureSummary summary = summarize_features(data, rows);
    parallel_for_blocks(numeric_count_, block_size, [&](std::size_t begin, std::size_t end) {
      Matrix values(end - begin, rows.size());
      for (std::size_t i = 0; i < rows.size(); ++i) {
        for (std::size_t index = begin; index < end; ++index)
          values(index - begin, i) = data.inputs.numeric_values(rows[i], index);
      }
      for (std::size_t index = begin; index < end; ++index) {
        BinnedFeature& feature = features_[index] =
            bin_numeric_feature(values.get_row(index - begin), summary.numeric_features[index]);
        for (std::size_t i = 0; i < rows.size(); ++i) feature.bin_weights[feature.bins[i]] += weights_[i];
      }
    });
    for (std::size_t index = 0; index < summary.level_weights.size(); ++index) {
      BinnedFeature& feature = features_[numeric_count_ + index];
      feature.bin_weights = summary.level_weights[index];
      for (const Row row : rows) feature.bins.push_back(data.inputs.codes(row, index));
    }
  }

  [[nodiscard]] std::span<const BinnedFeature> get_column_features(std::size_t index) const {
    const FeatureColumn& column = columns_[index];
    const std::size_t offset = column.kind == FeatureColumn::Kind::numeric ? 0 : numeric_count_;
    return std::span(features_).subspan(offset + column.first, column.count);
  }

  void fit_term(const BinnedFeature& feature, Term& term) const {
    const std::size_t response_count = weighted_residuals_.get_row_count();
    const std::size_t bin_count = feature.bin_weights.size();
    const bool has_line = !feature.standardized_values.empty();
    term.slopes.assign(response_count, 0.0);
    term.bin_means.assign(response_count * bin_count, 0.0);
    double line_decrease = 0;
    double bins_decrease = 0;
    for (std::size_t response = 0; response < response_count; ++response) {
      const std::span<const double> residuals = weighted_residuals_.get_row(response);
      double* const sums = &term.bin_means[response * bin_count];
      double product = 0;
      for (std::size_t i = 0; i < residuals.size(); ++i) {
        sums[feature.bins[i]] += residuals[i];
        if (has_line) product += feature.standardized_values[i] * residuals[i];
      }
      term.slopes[response] = product / feature.line_scatter;
      line_decrease += product * term.slopes[response];
      for (std::size_t bin = 0; bin < bin_count; ++bin) {
        if (feature.bin_weights[bin] == 0) continue;
        sums[bin] /= feature.bin_weights[bin];
        bins_decrease += sums[bin] * sums[bin] * feature.bin_weights[bin];
      }
    }
    const std::size_t bin_degrees = bin_count - std::ranges::count(feature.bin_weights, 0.0) - 1;
    // Three standard deviations above what the bins would gain from noise.
    const auto degrees = static_cast<double>(bin_degrees);
    const double noise_decrease = (degrees + 3 * std::sqrt(2 * degrees)) * squared_error_ / weights_.size();
    term.is_line = has_line && bins_decrease <= line_decrease + noise_decrease;
    term.gain = term.is_line ? ColumnGain{line_decrease, 1} : ColumnGain{bins_decrease, bin_degrees};
  }

  void update_squared_error() {
    squared_error_ = 0;
    for (std::size_t response = 0; response < weighted_residuals_.get_row_count(); ++response) {
      const std::span<const double> residuals = weighted_residuals_.get_row(response);
      for (std::size_t i = 0; i < residuals.size(); ++i)
        squared_error_ += residuals[i] / weights_[i] * residuals[i];
    }
  }

  std::vector<FeatureColumn> columns_;
  std::size_t numeric_count_;
  std::vector<double> weights_;
  // The numeric features, then the categorical ones.
  std::vector<BinnedFeature> features_;
  // A row for each response.
  Matrix weighted_residuals_;
  double squared_error_ = 0;
};

}  // namespace

std::vector<Row> rank_by_additive_fit(const Dataset& data, Rows rows, const RankingRequest& request) {
  AdditiveFit fit(data, rows);
  return rank_greedily(fit, rows.size(), list_feature_columns(data.schema).size(), request);
}

}  // namespace foldwise
