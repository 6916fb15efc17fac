#include "learners/neural/input_encoder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/parallel.h"
#include "core/random.h"
#include "core/sorting.h"
#include "learners/neural/float_record.h"

namespace foldwise::neural {
namespace {

constexpr std::size_t max_quantile_rows = 4096;
// The weight of a uniform distribution in the mixture whose quantiles are the knots. It keeps the knots
// distinct where values tie, and gives the tails some.
constexpr double uniform_fraction = 0.25;

// The bounds keep the square of the result finite in single precision.
double scale_value(double value, double centre, double scale_factor) {
  // Halving first keeps the difference finite.
  return std::clamp((value / 2 - centre / 2) * scale_factor * 2, -1e6, 1e6);
}

// `values` are clipped and ascending. The distribution function is linear between their mid-ranks.
void write_knots(std::span<const double> values, std::span<float> knots) {
  double previous_value = -clip_bound;
  double previous_position = 0;
  std::size_t knot = 0;
  const auto add_segment = [&](double value, double rank) {
    const double uniform_rank = (value + clip_bound) / (2 * clip_bound);
    const double position = (knot_count - 1) * std::lerp(rank, uniform_rank, uniform_fraction);
    for (; knot < knot_count && knot < position; ++knot)
      knots[knot] =
          std::lerp(previous_value, value, (knot - previous_position) / (position - previous_position));
    previous_value = value;
    previous_position = position;
  };
  for (std::size_t begin = 0, end = 0; begin < values.size(); begin = end) {
    while (end < values.size() && values[end] <= values[begin]) ++end;
    add_segment(values[begin], 0.5 * (begin + end) / values.size());
  }
  add_segment(clip_bound, 1);
  knots.back() = clip_bound;
}

void fit_numeric_features(ConstMatrixView values, Rows rows, InputEncoder& encoder) {
  const std::size_t feature_count = values.get_column_count();
  std::vector<double> minima(feature_count, std::numeric_limits<double>::infinity());
  std::vector<double> maxima(feature_count, -std::numeric_limits<double>::infinity());
  for (const Row row : rows) {
    for (std::size_t feature = 0; feature < feature_count; ++feature) {
      // Both return their first argument if the second is NaN.
      minima[feature] = std::min(minima[feature], values(row, feature));
      maxima[feature] = std::max(maxima[feature], values(row, feature));
    }
  }

  const auto sampled_rows =
      gather_elements(rows, Random(0, "mlp quantiles").sample_indices(rows.size(), max_quantile_rows));
  encoder.centres.assign(feature_count, 0);
  encoder.scale_factors.assign(feature_count, 0);
  encoder.knots = FloatMatrix(feature_count, knot_count);
  parallel_for(feature_count, [&](std::size_t feature) {
    std::vector<double> sample;
    for (const Row row : sampled_rows) {
      if (!std::isnan(values(row, feature))) sample.push_back(values(row, feature));
    }
    if (minima[feature] < maxima[feature]) {
      if (sample.empty()) sample = {minima[feature], maxima[feature]};
      sample = gather_elements(sample, argsort(sample));
      const std::size_t quarter = sample.size() / 4;
      double spread = sample[sample.size() - 1 - quarter] - sample[quarter];
      if (spread == 0 || std::isinf(spread)) spread = maxima[feature] / 2 - minima[feature] / 2;
      encoder.centres[feature] = sample[sample.size() / 2];
      encoder.scale_factors[feature] = 1 / std::max(spread, std::numeric_limits<double>::min());
    }
    for (double& value : sample)
      value = clip_smoothly(scale_value(value, encoder.centres[feature], encoder.scale_factors[feature]));
    write_knots(sample, encoder.knots.get_row(feature));
  });
}

// `is_seen` has a 0 or 1 for each of the feature's codes.
void add_category(std::span<const int> is_seen, InputEncoder& encoder) {
  InputEncoder::Category category{.unseen_row = static_cast<std::uint32_t>(encoder.level_table_rows++)};
  for (const int flag : is_seen)
    category.level_rows.push_back(flag != 0 ? encoder.level_table_rows++ : category.unseen_row);
  category.embedding_size = get_level_embedding_size(std::ranges::count(is_seen, 1));
  encoder.categories.push_back(std::move(category));
}

}  // namespace

InputEncoder InputEncoder::fit(const Dataset& data, Rows rows) {
  InputEncoder encoder;
  fit_numeric_features(data.inputs.numeric_values, rows, encoder);
  for (std::size_t feature = 0; feature < data.schema.categorical_features.size(); ++feature) {
    std::vector<int> is_seen(data.schema.categorical_features[feature].get_code_count());
    for (const Row row : rows) is_seen[data.inputs.codes(row, feature)] = 1;
    add_category(is_seen, encoder);
  }
  return encoder;
}

EncodedRows InputEncoder::encode(const Inputs& inputs, Rows rows) const {
  EncodedRows encoded{{rows.size(), centres.size()}, {rows.size(), categories.size()}};
  constexpr std::size_t block_size = 256;
  parallel_for_blocks(rows.size(), block_size, [&](std::size_t begin, std::size_t end) {
    const Rows block = rows.subspan(begin, end - begin);
    std::array<float, block_size> positions{};
    for (std::size_t feature = 0; feature < centres.size(); ++feature) {
      for (std::size_t i = 0; i < block.size(); ++i)
        positions[i] =
            scale_value(inputs.numeric_values(block[i], feature), centres[feature], scale_factors[feature]);
      locate_between_knots(knots.get_row(feature), std::span(positions).first(pad_to_vectors(block.size())));
      for (std::size_t i = 0; i < block.size(); ++i) {
        const bool is_missing = std::isnan(inputs.numeric_values(block[i], feature));
        encoded.positions(begin + i, feature) = is_missing ? missing_value_row : positions[i];
      }
    }
    for (std::size_t i = begin; i < end; ++i) {
      for (std::size_t feature = 0; feature < categories.size(); ++feature)
        encoded.levels(i, feature) = categories[feature].level_rows[inputs.codes(rows[i], feature)];
    }
  });
  return encoded;
}

std::size_t InputEncoder::get_input_size(std::size_t embedding_size) const {
  std::size_t size = centres.size() * embedding_size;
  for (const Category& category : categories) size += category.embedding_size;
  return size;
}

Record InputEncoder::to_record() const {
  std::vector<Record> children;
  for (const Category& category : categories) {
    std::vector<double> is_seen;
    is_seen.reserve(category.level_rows.size());
    for (const std::uint32_t row : category.level_rows) is_seen.push_back(row != category.unseen_row ? 1 : 0);
    children.emplace_back().set_numbers("is_seen", is_seen);
  }
  Record record;
  record.set_numbers("centres", centres).set_numbers("scale_factors", scale_factors);
  store_matrix(record, "knots", knots);
  record.set("categories", Record::Field(std::move(children)));
  return record;
}

InputEncoder InputEncoder::load(const Record& record, const Schema& schema) {
  const std::size_t numeric_count = schema.numeric_features.size();
  InputEncoder encoder{.centres = record.get_numbers("centres", numeric_count),
                       .scale_factors = record.get_numbers("scale_factors", numeric_count),
                       .knots = FloatMatrix(numeric_count, knot_count)};
  load_matrix(record, "knots", encoder.knots);
  const std::vector<Record>& children = record.get_children("categories");
  Record::require_valid_field(children.size() == schema.categorical_features.size(), "categories");
  for (std::size_t feature = 0; feature < children.size(); ++feature) {
    const std::vector<int> is_seen = children[feature].get_integers("is_seen", 0, 2);
    Record::require_valid_field(is_seen.size() == schema.categorical_features[feature].get_code_count(),
                                "is_seen");
    add_category(is_seen, encoder);
  }
  return encoder;
}

}  // namespace foldwise::neural
