#include "learners/neural/backpropagation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace foldwise::neural {
namespace {

constexpr std::size_t cosine_count = 23;
// The amplitude of cosine m is m to the power of minus this.
constexpr double amplitude_decay = 1.2;

// Standard deviations of the initial parameters. A gain multiplies that of He initialization.
constexpr double coefficient_deviation = 0.2;
constexpr double bias_deviation = 0.2;
constexpr double hidden_gain = 0.5;
constexpr double output_gain = 0.2;

// The rows of the numeric table by the cosines, and a last column for a missing value.
const FloatMatrix& get_basis() {
  static const FloatMatrix basis = [] {
    FloatMatrix matrix(numeric_table_rows, cosine_count + 1, 0);
    for (std::size_t knot = 0; knot < knot_count; ++knot) {
      for (std::size_t m = 1; m <= cosine_count; ++m)
        matrix(knot, m - 1) =
            std::cos(std::numbers::pi * m * (knot + 0.5) / knot_count) / std::pow(m, amplitude_decay);
    }
    matrix(missing_value_row, cosine_count) = 2;
    return matrix;
  }();
  return basis;
}

void fill_uniform_weights(FloatView matrix, double standard_deviation, Random& random) {
  for (std::size_t row = 0; row < matrix.get_row_count(); ++row) {
    for (float& value : matrix.get_row(row)) value = draw_initial_value(standard_deviation, random);
  }
}

}  // namespace

float draw_initial_value(double standard_deviation, Random& random) {
  return static_cast<float>(std::numbers::sqrt3 * standard_deviation * (2 * random.draw_uniform() - 1));
}

Parameterization::Parameterization(const Network& network)
    : numeric_count_(network.encoder->centres.size()),
      knot_table_(numeric_table_rows, network.numeric_table.get_column_count(), 0),
      table_gradient_(knot_table_),
      unscaled_table_(knot_table_) {
  const auto add_block = [&](ParameterKind kind, std::size_t row_count, std::size_t column_count) {
    blocks_.push_back({kind, parameter_count_, row_count, pad_to_vectors(column_count)});
    parameter_count_ += row_count * blocks_.back().column_count;
  };
  add_block(ParameterKind::feature_scales, 1, numeric_count_);
  add_block(ParameterKind::coefficients, get_basis().get_column_count(), knot_table_.get_column_count());
  for (const Layer& layer : network.layers) {
    const bool is_output = &layer == &network.layers.back();
    add_block(is_output ? ParameterKind::output_weights : ParameterKind::hidden_weights, layer.output_size,
              layer.input_size);
    add_block(ParameterKind::biases, 1, layer.output_size);
  }
  for (std::size_t feature = 0; feature < numeric_count_; ++feature) {
    for (std::size_t knot = 0; knot < knot_count; ++knot)
      knot_table_(knot, feature * network.architecture.embedding_size) =
          network.encoder->knots(feature, knot);
  }
}

Buffer<float> Parameterization::draw_initial_parameters(const Network& network,
                                                        std::span<const double> output_biases,
                                                        Random& random) const {
  Buffer<float> parameters(parameter_count_, 0);
  std::ranges::fill(blocks_[0].get_values(parameters), 1);
  // A missing value starts at the median, so one that training never saw stays there.
  const std::size_t numeric_width = numeric_count_ * network.architecture.embedding_size;
  fill_uniform_weights(
      blocks_[1].get_matrix(parameters).slice_rows(0, cosine_count).slice_columns(0, numeric_width),
      coefficient_deviation, random);
  const std::size_t feature_count = numeric_count_ + network.encoder->categories.size();
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    const bool is_output = index + 1 == network.layers.size();
    // A feature's embedding has about unit norm, whatever its size.
    const double fan_in = index == 0 ? std::max<std::size_t>(feature_count, 1) : layer.input_size / 2.0;
    fill_uniform_weights(get_weights(index).get_matrix(parameters).slice_columns(0, layer.input_size),
                         (is_output ? output_gain : hidden_gain) / std::sqrt(fan_in), random);
    const FloatView biases = get_biases(index).get_matrix(parameters).slice_columns(0, layer.output_size);
    if (is_output) {
      std::ranges::copy(output_biases, biases.data());
    } else {
      fill_uniform_weights(biases, bias_deviation, random);
    }
  }
  return parameters;
}

void Parameterization::write_unscaled_table(std::span<const float> parameters, FloatView table) const {
  compute_product(get_basis(), blocks_[1].get_matrix(parameters), table);
  const std::span<const float> knots = knot_table_.get_values();
  std::transform(knots.begin(), knots.end(), table.data(), table.data(), std::plus());
}

void Parameterization::scale_table(std::span<const float> parameters, std::size_t embedding_size,
                                   FloatMatrix& table) const {
  std::vector<float> factors(table.get_column_count());
  for (std::size_t feature = 0; feature < numeric_count_; ++feature)
    std::fill_n(&factors[feature * embedding_size], embedding_size, parameters[feature]);
  for (std::size_t row = 0; row < table.get_row_count(); ++row)
    multiply_elements(table.get_row(row), factors);
}

void Parameterization::write_weights(std::span<const float> parameters, Network& network) const {
  write_unscaled_table(parameters, network.numeric_table);
  scale_table(parameters, network.architecture.embedding_size, network.numeric_table);
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    Layer& layer = network.layers[index];
    transpose_matrix(get_weights(index).get_matrix(parameters).slice_columns(0, layer.input_size),
                     layer.weights);
    std::ranges::copy(get_biases(index).get_values(parameters).first(layer.output_size),
                      layer.biases.begin());
  }
}

void Parameterization::compute_gradient(std::span<const float> parameters, const Network& network,
                                        const EncodedRows& rows, std::size_t row_count, ForwardPass& pass,
                                        std::span<float> gradient) {
  for (std::size_t index = network.layers.size(); index-- > 0;) {
    const FloatView inputs = pass.values[index].as_view().slice_rows(0, row_count);
    const FloatView errors = pass.values[index + 1].as_view().slice_rows(0, row_count);
    compute_transposed_product(errors, inputs, get_weights(index).get_matrix(gradient));
    sum_columns(errors, get_biases(index).get_values(gradient));
    compute_product(errors, get_weights(index).get_matrix(parameters), inputs);
    if (index > 0)
      multiply_elements({inputs.data(), row_count * inputs.get_stride()},
                        pass.derivatives[index - 1].get_values());
  }

  const std::size_t embedding_size = network.architecture.embedding_size;
  std::ranges::fill(table_gradient_.get_values(), 0);
  add_embedding_gradient(rows.positions.as_view().slice_rows(0, row_count), embedding_size, pass.values[0],
                         table_gradient_);

  write_unscaled_table(parameters, unscaled_table_);
  multiply_elements(unscaled_table_.get_values(), table_gradient_.get_values());
  std::vector<float> column_sums(unscaled_table_.get_column_count());
  sum_columns(unscaled_table_, column_sums);
  for (std::size_t feature = 0; feature < numeric_count_; ++feature)
    gradient[feature] = std::ranges::fold_left(
        std::span(column_sums).subspan(feature * embedding_size, embedding_size), 0.0F, std::plus());

  scale_table(parameters, embedding_size, table_gradient_);
  compute_transposed_product(get_basis(), table_gradient_, blocks_[1].get_matrix(gradient));
}

}  // namespace foldwise::neural
