// The network's dense parameters as one vector, and the gradient of the loss with respect to them.
//
// The numeric table is not trained directly, since each of its rows sees few training rows. The embedding of
// feature j at knot k is
//   scale[j] * (knot[j][k] * (1, 0, ..., 0) + sum over m of basis[k][m] * coefficients[m][j]),
// where the basis holds cosines whose amplitude falls with their frequency. An embedding thus starts near the
// scaled value and learns smooth functions first, and `scale` can switch an irrelevant feature off.
#pragma once

#include <span>
#include <vector>

#include "learners/neural/network.h"

namespace foldwise::neural {

enum class ParameterKind { feature_scales, coefficients, hidden_weights, output_weights, biases };

// A matrix inside the parameter vector. Weights are outputs by padded inputs.
struct ParameterBlock {
  ParameterKind kind = ParameterKind::biases;
  std::size_t offset = 0;
  std::size_t row_count = 0;
  std::size_t column_count = 0;

  [[nodiscard]] auto get_values(auto& vector) const {
    return std::span(vector).subspan(offset, row_count * column_count);
  }
  [[nodiscard]] auto get_matrix(auto& vector) const {
    return View(vector.data() + offset, row_count, column_count);
  }
};

// Uniform, with mean zero.
[[nodiscard]] float draw_initial_value(double standard_deviation, Random& random);

class Parameterization {
 public:
  explicit Parameterization(const Network& network);

  [[nodiscard]] std::span<const ParameterBlock> get_blocks() const { return blocks_; }
  [[nodiscard]] std::size_t get_parameter_count() const { return parameter_count_; }
  [[nodiscard]] Buffer<float> draw_initial_parameters(const Network& network,
                                                      std::span<const double> output_biases,
                                                      Random& random) const;
  // Sets everything in `network` but its level table.
  void write_weights(std::span<const float> parameters, Network& network) const;

  // Backpropagates the derivatives of the loss, which have replaced the outputs of the first `row_count` rows
  // in `pass`. Afterwards pass.values[0] holds the derivatives with respect to the embeddings.
  void compute_gradient(std::span<const float> parameters, const Network& network, const EncodedRows& rows,
                        std::size_t row_count, ForwardPass& pass, std::span<float> gradient);

 private:
  [[nodiscard]] const ParameterBlock& get_weights(std::size_t layer) const { return blocks_[2 + 2 * layer]; }
  [[nodiscard]] const ParameterBlock& get_biases(std::size_t layer) const { return blocks_[3 + 2 * layer]; }
  // The numeric table with every scale at 1.
  void write_unscaled_table(std::span<const float> parameters, FloatView table) const;
  void scale_table(std::span<const float> parameters, std::size_t embedding_size, FloatMatrix& table) const;

  std::size_t numeric_count_;
  // Feature scales, coefficients, and then each layer's weights and biases.
  std::vector<ParameterBlock> blocks_;
  std::size_t parameter_count_ = 0;
  // The constant term of the unscaled table.
  FloatMatrix knot_table_;
  // Scratch space of compute_gradient.
  FloatMatrix table_gradient_;
  FloatMatrix unscaled_table_;
};

}  // namespace foldwise::neural
