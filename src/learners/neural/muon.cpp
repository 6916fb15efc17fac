#include "learners/neural/muon.h"

#include <algorithm>
#include <cmath>

namespace foldwise::neural {
namespace {

constexpr float momentum_decay = 0.9;
// The root mean square of an exactly orthogonal update, in units of the learning rate.
constexpr float update_scale = 0.35;

// An iteration maps each singular value s to a s + b s^3 + c s^5. These are Muon's usual coefficients,
// which multiply a small value by 3.4 and keep a large one between 0.7 and 1.2.
constexpr float linear_coefficient = 3.4445;
constexpr float cubic_coefficient = -4.775;
constexpr float quintic_coefficient = 2.0315;

FloatView reshape_buffer(Buffer<float>& buffer, std::size_t row_count, std::size_t column_count) {
  if (buffer.size() < row_count * column_count) buffer.resize(row_count * column_count);
  return {buffer.data(), row_count, column_count};
}

template <class T>
std::span<T> get_elements(View<T> matrix) {
  return {matrix.data(), matrix.get_row_count() * matrix.get_column_count()};
}

}  // namespace

FloatView MuonOptimizer::orthogonalize_columns(FloatView matrix) {
  const std::size_t size = matrix.get_column_count();
  const FloatView gram = reshape_buffer(gram_, size, size);
  const FloatView polynomial = reshape_buffer(polynomial_, size, size);
  const std::span<float> elements = get_elements(matrix);
  add_scaled(0, elements, 1 / std::sqrt(sum_squares(elements) + 1e-30F), elements);
  for (std::size_t step = 0; step < newton_schulz_steps; ++step) {
    compute_transposed_product(matrix, matrix, gram);
    compute_product(gram, gram, polynomial);
    // The Frobenius norm of the squared Gram matrix bounds the fourth power of the largest singular value,
    // far more tightly than that of `matrix` does.
    const float scale = step == 0 ? std::pow(sum_squares(get_elements(polynomial)) + 1e-20F, -0.125F) : 1;
    const float cube = scale * scale * scale;
    add_scaled(cubic_coefficient * cube, get_elements(gram), quintic_coefficient * cube * scale * scale,
               get_elements(polynomial));
    for (std::size_t i = 0; i < size; ++i) polynomial(i, i) += linear_coefficient * scale;
    const FloatView product = reshape_buffer(product_, matrix.get_row_count(), size);
    compute_product(matrix, polynomial, product);
    tall_.swap(product_);
    matrix = product;
  }
  return matrix;
}

void MuonOptimizer::apply_step(const OptimizerStep& step, ConstFloatView gradient, FloatView momentum,
                               FloatView weights) {
  const std::size_t row_count = weights.get_row_count();
  const std::size_t column_count = weights.get_column_count();
  // The Gram matrix is that of the shorter side.
  const bool is_wide = column_count > pad_to_vectors(row_count);
  FloatView direction = reshape_buffer(is_wide ? direction_ : tall_, row_count, column_count);
  update_momentum(momentum_decay, step.l2_penalty, get_elements(weights), get_elements(gradient),
                  get_elements(momentum), get_elements(direction));
  if (is_wide) {
    const FloatView transposed = reshape_buffer(tall_, column_count, pad_to_vectors(row_count));
    if (transposed.get_column_count() > row_count) std::ranges::fill(get_elements(transposed), 0);
    transpose_matrix(direction, transposed);
    transpose_matrix(orthogonalize_columns(transposed).slice_columns(0, row_count), direction);
  } else {
    direction = orthogonalize_columns(direction);
  }
  const float rate = step.learning_rate * update_scale * std::sqrt(std::max(row_count, column_count));
  add_scaled(-rate, get_elements(direction), 1 - step.learning_rate * step.weight_decay,
             get_elements(weights));
}

}  // namespace foldwise::neural
