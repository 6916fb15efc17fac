// Single-precision SIMD kernels of the multilayer perceptron. Each runs on the calling thread.
//
// A mini-batch's matrices are small and stay in cache, so the products read both sides in place, where BLAS
// would repack them at every step. Rows are padded to whole vectors, so no kernel needs a mask.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>

#include "core/matrix.h"
#include "core/rows.h"

namespace foldwise::neural {

using FloatMatrix = BasicMatrix<float>;
using FloatView = View<float>;
using ConstFloatView = View<const float>;

inline constexpr std::size_t max_lanes = 16;

// The column count of every result, and the size of every span, that is passed to a kernel is padded.
[[nodiscard]] constexpr std::size_t pad_to_vectors(std::size_t count) {
  return divide_round_up(count, max_lanes) * max_lanes;
}

// result = left * right, with `biases` added to each row unless it is empty. The inner dimension is the row
// count of `right`.
void compute_product(ConstFloatView left, ConstFloatView right, FloatView result,
                     std::span<const float> biases = {});
// result = left' * right, for as many columns of `left` as `result` has rows.
void compute_transposed_product(ConstFloatView left, ConstFloatView right, FloatView result);

// Writes the transpose of `source` to the top left corner of `target`. The column count of `source` need not
// be padded.
void transpose_matrix(ConstFloatView source, FloatView target);

void sum_columns(ConstFloatView values, std::span<float> sums);
void multiply_elements(std::span<float> values, std::span<const float> factors);
// target = source_factor * source + target_factor * target.
void add_scaled(float source_factor, std::span<const float> source, float target_factor,
                std::span<float> target);
[[nodiscard]] float sum_squares(std::span<const float> values);

enum class Activation { identity, logistic, tanh, relu, silu };

struct Dropout {
  float rate = 0;
  // The mask is a hash of `key` and the element's index.
  std::uint32_t key = 0;
};

// Applies `activation` and inverted dropout to `values` in place, and writes the derivatives of both.
void apply_activation(Activation activation, Dropout dropout, std::span<float> values,
                      std::span<float> derivatives);

inline constexpr std::size_t knot_count = 64;
inline constexpr float clip_bound = 3;

// Maps the real line onto (-clip_bound, clip_bound), and is near the identity around zero.
[[nodiscard]] inline double clip_smoothly(double value) {
  return value / std::sqrt(1 + value * value / (clip_bound * clip_bound));
}

// Replaces each value with the position of its clipped value among `knot_count` ascending `knots`: the index
// of the knot below plus the fraction of the way to the next. It is in [0, knot_count - 1] for any input.
void locate_between_knots(std::span<const float> knots, std::span<float> values);

// Piecewise-linear embeddings. Feature j owns `embedding_size` columns of `table` and of `embeddings`, from
// j * embedding_size. Its position i + t in a row selects (1 - t) * table[i] + t * table[i + 1].
void interpolate_embeddings(ConstFloatView positions, std::size_t embedding_size, ConstFloatView table,
                            FloatView embeddings);
// The adjoint of interpolate_embeddings: adds to `table_gradient`.
void add_embedding_gradient(ConstFloatView positions, std::size_t embedding_size,
                            ConstFloatView embedding_gradient, FloatView table_gradient);

struct OptimizerStep {
  float learning_rate = 0;
  // The weight of this step's gradient in each of Adam's moments, with the bias correction.
  float first_moment_rate = 1;
  float second_moment_rate = 1;
  // `l2_penalty` times a parameter is added to its gradient.
  float l2_penalty = 0;
  // Decoupled: a parameter shrinks by the fraction learning_rate * weight_decay.
  float weight_decay = 0;
};

void apply_adam_step(const OptimizerStep& step, std::span<const float> gradient,
                     std::span<float> first_moments, std::span<float> second_moments,
                     std::span<float> parameters);

// Adds the penalized gradient to the decayed `momentum`, and writes Nesterov's look-ahead to `direction`.
void update_momentum(float decay, float l2_penalty, std::span<const float> parameters,
                     std::span<const float> gradient, std::span<float> momentum, std::span<float> direction);

}  // namespace foldwise::neural
