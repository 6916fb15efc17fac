// A multilayer perceptron in the layout of its forward pass: embedding tables, then dense layers.
#pragma once

#include <array>
#include <memory>
#include <string_view>
#include <vector>

#include "core/random.h"
#include "learners/neural/input_encoder.h"
#include "learners/neural/kernels.h"

namespace foldwise::neural {

// In the order of the enumerators of Activation.
inline constexpr std::array<std::string_view, 5> activation_names = {"identity", "logistic", "tanh", "relu",
                                                                     "silu"};

// The enumerator after the last if `name` is none of activation_names.
[[nodiscard]] Activation parse_activation(std::string_view name);

inline constexpr std::size_t max_embedding_size = 16;

struct Architecture {
  // Of each numeric feature.
  std::size_t embedding_size = 1;
  std::vector<std::size_t> hidden_sizes;
  Activation activation = Activation::relu;
};

struct Layer {
  std::size_t input_size = 0;
  std::size_t output_size = 0;
  // Inputs by padded outputs.
  FloatMatrix weights;
  Buffer<float> biases;
};

struct Network {
  // All weights are zero.
  Network(std::shared_ptr<const InputEncoder> input_encoder, Architecture layout, std::size_t output_count);

  std::shared_ptr<const InputEncoder> encoder;
  Architecture architecture;
  // See interpolate_embeddings.
  FloatMatrix numeric_table;
  // An embedding in each row. The row count is padded.
  FloatMatrix level_table;
  // The hidden layers, then the linear output layer.
  std::vector<Layer> layers;

  [[nodiscard]] std::size_t get_size_in_bytes() const;
  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static Network load(const Record& record, const Schema& schema);
};

// The activations of one batch of rows.
struct ForwardPass {
  ForwardPass(const Network& network, std::size_t max_row_count);

  // Evaluates the first `row_count` of `rows`, and returns the output layer's values. `random` draws the
  // dropout masks, and may be null if `dropout_rate` is zero.
  FloatView run(const Network& network, const EncodedRows& rows, std::size_t row_count,
                float dropout_rate = 0, Random* random = nullptr);

  // The input of each layer, and then the output of the last.
  std::vector<FloatMatrix> values;
  // For each hidden layer, the derivative of its output with respect to its pre-activation.
  std::vector<FloatMatrix> derivatives;
};

// Replaces a row's logits with probabilities: the sigmoid of a single one, or else the softmax.
template <class Real>
void convert_to_probabilities(std::span<Real> logits);

}  // namespace foldwise::neural
