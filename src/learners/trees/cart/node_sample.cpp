#include "learners/trees/cart/node_sample.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "learners/trees/cart/binary_search.h"

namespace foldwise::trees {
namespace {

constexpr double relative_tolerance = 1e-12;

// Returns their total. Two partial sums halve the chain of dependent additions.
double gather_weights(std::span<const double> weights, Rows rows, double* gathered) {
  double first = 0;
  double second = 0;
  std::size_t i = 0;
  for (; i + 2 <= rows.size(); i += 2) {
    first += gathered[i] = weights[rows[i]];
    second += gathered[i + 1] = weights[rows[i + 1]];
  }
  if (i < rows.size()) first += gathered[i] = weights[rows[i]];
  return first + second;
}

double sum_label_weights(std::span<const std::uint32_t> labels, std::uint32_t weight_mask) {
  std::uint32_t total = 0;
  for (const std::uint32_t label : labels) total += label & weight_mask;
  return total;
}

}  // namespace

NodeSample::NodeSample(const TreeTrainingSet& training)
    : criterion(training.settings.criterion),
      training_(training),
      weights_(training.rows.size()),
      responses_(is_class_criterion(criterion) ? 0 : training.rows.size()),
      ones_(training.settings.min_leaf_rows > 1 ? training.rows.size() : 0, 1.0),
      labels_(is_class_criterion(criterion) ? training.rows.size() + 3 : 0, 0),
      label_by_row_(is_class_criterion(criterion) ? training.data.get_row_count() : 0),
      channel_by_class_(training.data.schema.classes.size()),
      position_by_row_(training.columns.has_sparse_columns() ? training.data.get_row_count() : 0) {}

void NodeSample::set_sample(const TreeSample& sample) {
  if (!is_class_criterion(criterion)) return;
  const int class_bit_count = std::bit_width(channel_by_class_.size() - 1);
  weight_bit_count = 0;
  if (sample.weight_kind != WeightKind::reals) {
    std::uint64_t total = 0;
    std::uint64_t weight_bits = 0;
    for (const Row row : sample.rows) {
      const auto row_weight = static_cast<std::int64_t>(sample.weights[row]);
      total += row_weight;
      weight_bits |= row_weight;
    }
    if (total < (1 << 24) && class_bit_count + std::bit_width(weight_bits) < 32)
      weight_bit_count = std::bit_width(weight_bits);
  }
  label_bit_count = class_bit_count + weight_bit_count;
  const int shift = weight_bit_count;
  for (const Row row : sample.rows) {
    label_by_row_[row] = static_cast<std::uint32_t>(sample.targets[row]) << shift |
                         (shift > 0 ? static_cast<std::uint32_t>(sample.weights[row]) : 0);
  }
}

void NodeSample::summarize_rows(const TreeSample& sample, Rows node_rows) {
  rows = node_rows;
  outputs.clear();
  channels.clear();
  if (is_class_criterion(criterion)) {
    summarize_classes(sample);
  } else {
    summarize_regression(sample);
  }
}

// Targets are centred on the first, so that the mean of equal targets is exact and an offset cancels.
void NodeSample::summarize_regression(const TreeSample& sample) {
  const double first = sample.targets[rows.front()];
  double total = 0;
  double sum = 0;
  double squares = 0;
  double max_offset = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const double row_weight = sample.weights[rows[i]];
    const double offset = sample.targets[rows[i]] - first;
    weights_[i] = row_weight;
    responses_[i] = offset;
    total += row_weight;
    sum += row_weight * offset;
    squares += row_weight * offset * offset;
    max_offset = std::max(max_offset, std::abs(offset));
  }
  weight = total;
  is_pure = max_offset == 0;
  mean_offset_ = sum / total;
  scatter_ = std::max(squares - sum * mean_offset_, 1e-6 * squares);
  outputs.push_back({0, first + mean_offset_});
}

// Rows are grouped by class, so each class is a range of positions.
void NodeSample::summarize_classes(const TreeSample& sample) {
  // Of two classes, only the second is an output.
  const std::uint32_t first_output = training_.data.schema.classes.size() > 2 ? 0 : 1;
  const std::uint32_t row_count = rows.size();
  const std::span labels(labels_.data(), row_count);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < row_count; ++i) labels[i] = label_by_row_[rows[i]];
  const std::uint32_t weight_mask = get_weight_mask();
  weight = 0;
  for (std::uint32_t begin = 0, end = 0; begin < row_count; begin = end) {
    const std::uint32_t class_index = labels[begin] >> weight_bit_count;
    const std::uint32_t max_label = labels[begin] | weight_mask;
    end = labels.back() <= max_label
              ? row_count
              : begin + count_values_up_to<std::uint32_t>(labels.subspan(begin), max_label);
    const double total =
        weight_mask > 0 ? sum_label_weights(labels.subspan(begin, end - begin), weight_mask)
                        : gather_weights(sample.weights, rows.subspan(begin, end - begin), &weights_[begin]);
    channel_by_class_[class_index] = channels.size();
    channels.push_back({begin, end, weights_.data(), total, max_label - weight_mask});
    weight += total;
    if (class_index >= first_output) outputs.push_back({class_index - first_output, total});
  }
  for (NodeOutput& node_output : outputs) node_output.value /= weight;
  is_pure = channels.size() < 2;
  has_amounts_ = weight_mask == 0;
}

void NodeSample::unpack_weights() const {
  const std::uint32_t weight_mask = get_weight_mask();
  for (std::size_t i = 0; i < rows.size(); ++i)
    weights_[i] = static_cast<std::int32_t>(labels_[i] & weight_mask);
  has_amounts_ = true;
}

void NodeSample::prepare_search(const TreeSample& sample, double root_weight) {
  if (is_class_criterion(criterion)) {
    prepare_classes(sample);
  } else {
    prepare_regression(sample);
  }
  value_channel_count = channels.size();

  const SplitSettings& settings = training_.settings;
  // The right child's weight is a difference, so a tiny value is only rounding error.
  min_weight =
      std::max(1e-10 * weight, settings.min_leaf_weight_fraction * root_weight * (1 - relative_tolerance));
  min_rows = static_cast<double>(settings.min_leaf_rows);
  if (sample.weight_kind == WeightKind::row_counts) {
    min_weight = std::max(min_weight, min_rows);
    min_rows = 1;
  }
  const std::uint32_t row_count = rows.size();
  if (has_count_channel()) channels.push_back({0, row_count, ones_.data(), static_cast<double>(row_count)});
  if (position_by_row_.empty()) return;
  for (std::uint32_t i = 0; i < row_count; ++i) position_by_row_[rows[i]] = i;
}

void NodeSample::prepare_regression(const TreeSample& sample) {
  const std::uint32_t row_count = rows.size();
  double sum = 0;
  if (criterion == Criterion::poisson) {
    for (std::size_t i = 0; i < row_count; ++i) {
      responses_[i] = weights_[i] * sample.targets[rows[i]];
      sum += responses_[i];
    }
    parent_score = sum * std::log(sum / weight);
    tie_tolerance = relative_tolerance * (sum + std::abs(parent_score));
  } else {
    const double mean_offset = mean_offset_;
    for (std::size_t i = 0; i < row_count; ++i) responses_[i] = weights_[i] * (responses_[i] - mean_offset);
    tie_tolerance = relative_tolerance * scatter_;
  }
  channels.push_back({0, row_count, weights_.data(), weight});
  channels.push_back({0, row_count, responses_.data(), sum});
}

void NodeSample::prepare_classes(const TreeSample& sample) {
  parent_score = 0;
  if (criterion == Criterion::gini) {
    for (const Channel& channel : channels) parent_score += channel.total * channel.total;
    parent_score /= weight;
    tie_tolerance = relative_tolerance * weight;
    return;
  }
  const bool has_table = sample.weight_kind != WeightKind::reals && weight < training_.entropy_terms.size();
  entropy_terms = has_table ? training_.entropy_terms.data() : nullptr;
  for (const Channel& channel : channels) parent_score += compute_entropy_term(channel.total);
  parent_score -= compute_entropy_term(weight);
  tie_tolerance = relative_tolerance * (weight + std::abs(compute_entropy_term(weight)));
}

double NodeSample::to_impurity_decrease(double score) const {
  return std::max(score - parent_score, 0.0) * (criterion == Criterion::entropy ? std::numbers::log2e : 1);
}

double NodeSample::compute_null_gain() const {
  double squared_weights = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) squared_weights += weights_[i] * weights_[i];
  // The variance of the responses along the one direction that a split can separate, in the score's unit.
  double variance = 0.5;
  if (criterion == Criterion::squared_error) variance = scatter_ / weight;
  if (criterion == Criterion::poisson) variance = scatter_ / (2 * channels[1].total);
  if (criterion == Criterion::gini) {
    // Gini impurity is 1 - purity, spread over about 1 / purity - 1 directions.
    const double purity = parent_score / weight;
    variance = std::min(1 - purity, purity);
  }
  return variance * squared_weights / weight;
}

}  // namespace foldwise::trees
