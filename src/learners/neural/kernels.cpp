#include "learners/neural/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/neural/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::neural::HWY_NAMESPACE::inline neural_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Tag = hn::CappedTag<float, max_lanes>;
using Vector = hn::Vec<Tag>;
constexpr Tag tag;
constexpr std::size_t lanes = hn::MaxLanes(tag);

// A tile's sums, its loads and one broadcast fit the registers: 32 with AVX-512, and otherwise 16.
constexpr std::size_t tile_rows = 6;
constexpr std::size_t tile_vectors = lanes == 16 ? 4 : 2;

struct Product {
  // Element (row, step) of the left side is left[row * row_stride + step * step_stride].
  const float* left;
  std::size_t row_stride;
  std::size_t step_stride;
  ConstFloatView right;
  FloatView result;
  const float* biases;
};

template <std::size_t Height, std::size_t Vectors>
HWY_NOINLINE void multiply_tile(const Product& product, std::size_t first_row, std::size_t first_column) {
  Vector sums[Height * Vectors];
#pragma GCC unroll 4
  for (std::size_t vector = 0; vector < Vectors; ++vector) {
    const Vector bias = product.biases == nullptr
                            ? hn::Zero(tag)
                            : hn::LoadU(tag, product.biases + first_column + vector * lanes);
#pragma GCC unroll 6
    for (std::size_t row = 0; row < Height; ++row) sums[row * Vectors + vector] = bias;
  }

  const float* left = product.left + first_row * product.row_stride;
  const float* right = product.right.data() + first_column;
  for (std::size_t step = product.right.get_row_count(); step > 0; --step) {
#pragma GCC unroll 6
    for (std::size_t row = 0; row < Height; ++row) {
      const Vector factor = hn::Set(tag, left[row * product.row_stride]);
#pragma GCC unroll 4
      for (std::size_t vector = 0; vector < Vectors; ++vector) {
        Vector& sum = sums[row * Vectors + vector];
        sum = hn::MulAdd(factor, hn::LoadU(tag, right + vector * lanes), sum);
      }
    }
    left += product.step_stride;
    right += product.right.get_stride();
  }

  const FloatView result = product.result;  // A copy that the stores below cannot alias.
#pragma GCC unroll 6
  for (std::size_t row = 0; row < Height; ++row) {
#pragma GCC unroll 4
    for (std::size_t vector = 0; vector < Vectors; ++vector)
      hn::StoreU(sums[row * Vectors + vector], tag, &result(first_row + row, first_column + vector * lanes));
  }
}

// Covers the columns from `column` with tiles of `Vectors` vectors, and the remainder with narrower ones.
template <std::size_t Vectors>
void multiply_panels(const Product& product, std::size_t column) {
  const std::size_t row_count = product.result.get_row_count();
  for (; column + Vectors * lanes <= product.result.get_column_count(); column += Vectors * lanes) {
    std::size_t row = 0;
    for (; row + tile_rows <= row_count; row += tile_rows)
      multiply_tile<tile_rows, Vectors>(product, row, column);
    for (; row + 2 <= row_count; row += 2) multiply_tile<2, Vectors>(product, row, column);
    if (row < row_count) multiply_tile<1, Vectors>(product, row, column);
  }
  if constexpr (Vectors > 1) multiply_panels<Vectors - 1>(product, column);
}

void multiply_in_tiles(ConstFloatView left, bool is_transposed, ConstFloatView right, FloatView result,
                       const float* biases) {
  const std::size_t stride = left.get_stride();
  multiply_panels<tile_vectors>(
      {left.data(), is_transposed ? 1 : stride, is_transposed ? stride : 1, right, result, biases}, 0);
}

void transpose_in_blocks(ConstFloatView source, FloatView target) {
  const std::size_t column_count = source.get_column_count();
  std::size_t row = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> quad;
  for (; row + 4 <= source.get_row_count(); row += 4) {
    std::size_t column = 0;
    for (; column + 4 <= column_count; column += 4) {
      const auto first = hn::LoadU(quad, &source(row, column));
      const auto second = hn::LoadU(quad, &source(row + 1, column));
      const auto third = hn::LoadU(quad, &source(row + 2, column));
      const auto fourth = hn::LoadU(quad, &source(row + 3, column));
      const auto even_low = hn::InterleaveLower(quad, first, third);
      const auto even_high = hn::InterleaveUpper(quad, first, third);
      const auto odd_low = hn::InterleaveLower(quad, second, fourth);
      const auto odd_high = hn::InterleaveUpper(quad, second, fourth);
      hn::StoreU(hn::InterleaveLower(quad, even_low, odd_low), quad, &target(column, row));
      hn::StoreU(hn::InterleaveUpper(quad, even_low, odd_low), quad, &target(column + 1, row));
      hn::StoreU(hn::InterleaveLower(quad, even_high, odd_high), quad, &target(column + 2, row));
      hn::StoreU(hn::InterleaveUpper(quad, even_high, odd_high), quad, &target(column + 3, row));
    }
    for (; column < column_count; ++column) {
      for (std::size_t i = row; i < row + 4; ++i) target(column, i) = source(i, column);
    }
  }
#endif
  for (; row < source.get_row_count(); ++row) {
    for (std::size_t column = 0; column < column_count; ++column) target(column, row) = source(row, column);
  }
}

void sum_column_vectors(ConstFloatView values, std::span<float> sums) {
  for (std::size_t column = 0; column < sums.size(); column += lanes) {
    Vector sum = hn::Zero(tag);
    for (std::size_t row = 0; row < values.get_row_count(); ++row)
      sum = hn::Add(sum, hn::LoadU(tag, &values(row, column)));
    hn::StoreU(sum, tag, &sums[column]);
  }
}

void multiply_vectors(std::span<float> values, std::span<const float> factors) {
  for (std::size_t i = 0; i < values.size(); i += lanes)
    hn::StoreU(hn::Mul(hn::LoadU(tag, &values[i]), hn::LoadU(tag, &factors[i])), tag, &values[i]);
}

void add_scaled_vectors(float source_factor, std::span<const float> source, float target_factor,
                        std::span<float> target) {
  for (std::size_t i = 0; i < target.size(); i += lanes) {
    const Vector scaled = hn::Mul(hn::Set(tag, target_factor), hn::LoadU(tag, &target[i]));
    hn::StoreU(hn::MulAdd(hn::Set(tag, source_factor), hn::LoadU(tag, &source[i]), scaled), tag, &target[i]);
  }
}

float sum_squared_vectors(std::span<const float> values) {
  Vector sum = hn::Zero(tag);
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const Vector value = hn::LoadU(tag, &values[i]);
    sum = hn::MulAdd(value, value, sum);
  }
  return hn::GetLane(hn::SumOfLanes(tag, sum));
}

// Clamping keeps later products out of the slow subnormal range.
HWY_INLINE Vector compute_sigmoid(Vector value) {
  const Vector one = hn::Set(tag, 1);
  const Vector clamped = hn::Min(hn::Max(value, hn::Set(tag, -16)), hn::Set(tag, 16));
  return hn::Div(one, hn::Add(one, hn::Exp(tag, hn::Neg(clamped))));
}

template <Activation Kind>
void activate_vectors(std::span<float> values, std::span<float> derivatives) {
  const Vector one = hn::Set(tag, 1);
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    Vector value = hn::LoadU(tag, &values[i]);
    Vector derivative = one;
    if constexpr (Kind == Activation::relu) {
      const auto is_active = hn::Gt(value, hn::Zero(tag));
      value = hn::IfThenElseZero(is_active, value);
      derivative = hn::IfThenElseZero(is_active, one);
    } else if constexpr (Kind == Activation::logistic) {
      value = compute_sigmoid(value);
      derivative = hn::NegMulAdd(value, value, value);
    } else if constexpr (Kind == Activation::tanh) {
      value = hn::MulSub(hn::Set(tag, 2), compute_sigmoid(hn::Add(value, value)), one);
      derivative = hn::NegMulAdd(value, value, one);
    } else if constexpr (Kind == Activation::silu) {
      const Vector sigmoid = compute_sigmoid(value);
      value = hn::Mul(value, sigmoid);
      derivative = hn::MulAdd(value, hn::Sub(one, sigmoid), sigmoid);
    }
    hn::StoreU(value, tag, &values[i]);
    hn::StoreU(derivative, tag, &derivatives[i]);
  }
}

void apply_dropout(Dropout dropout, std::span<float> values, std::span<float> derivatives) {
  const hn::RebindToUnsigned<Tag> bits;
  // A Weyl sequence, mixed by one xorshift and one multiplication.
  constexpr std::uint32_t increment = 0x9E3779B9;
  auto sequence = hn::Mul(hn::Iota(bits, dropout.key >> 1), hn::Set(bits, increment));
  const auto threshold = hn::Set(bits, static_cast<std::uint32_t>(dropout.rate * 0x1p32));
  const Vector scale = hn::Set(tag, 1 / (1 - dropout.rate));
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const auto hash = hn::Mul(hn::Xor(sequence, hn::ShiftRight<15>(sequence)), hn::Set(bits, 0x85EBCA6B));
    const Vector mask = hn::IfThenZeroElse(hn::RebindMask(tag, hn::Lt(hash, threshold)), scale);
    hn::StoreU(hn::Mul(mask, hn::LoadU(tag, &values[i])), tag, &values[i]);
    hn::StoreU(hn::Mul(mask, hn::LoadU(tag, &derivatives[i])), tag, &derivatives[i]);
    sequence = hn::Add(sequence, hn::Set(bits, static_cast<std::uint32_t>(increment * lanes)));
  }
}

void activate_layer(Activation activation, Dropout dropout, std::span<float> values,
                    std::span<float> derivatives) {
  // In the order of the enumerators.
  constexpr void (*kernels[])(std::span<float>, std::span<float>) = {
      activate_vectors<Activation::identity>, activate_vectors<Activation::logistic>,
      activate_vectors<Activation::tanh>, activate_vectors<Activation::relu>,
      activate_vectors<Activation::silu>};
  kernels[static_cast<std::size_t>(activation)](values, derivatives);
  if (dropout.rate > 0) apply_dropout(dropout, values, derivatives);
}

void search_knots(std::span<const float> knots, std::span<float> values) {
  const hn::RebindToSigned<Tag> integers;
  const Vector one = hn::Set(tag, 1);
  for (std::size_t i = 0; i < values.size(); i += lanes) {
    const Vector scaled = hn::LoadU(tag, &values[i]);
    const Vector ratio = hn::Mul(scaled, hn::Set(tag, 1 / clip_bound));
    const Vector value = hn::Div(scaled, hn::Sqrt(hn::MulAdd(ratio, ratio, one)));
    auto index = hn::Zero(integers);
    for (int step = knot_count / 2; step > 0; step /= 2) {
      const auto probe = hn::Add(index, hn::Set(integers, step));
      const auto is_below = hn::Le(hn::GatherIndex(tag, knots.data(), probe), value);
      index = hn::IfThenElse(hn::RebindMask(integers, is_below), probe, index);
    }
    index = hn::Min(index, hn::Set(integers, knot_count - 2));
    const Vector low = hn::GatherIndex(tag, knots.data(), index);
    const Vector high = hn::GatherIndex(tag, knots.data() + 1, index);
    const Vector fraction = hn::Div(hn::Sub(value, low), hn::Sub(high, low));
    // Equal knots give NaN, which selects the lower one.
    const Vector bounded = hn::IfThenElseZero(hn::Gt(fraction, hn::Zero(tag)), hn::Min(fraction, one));
    hn::StoreU(hn::Add(hn::ConvertTo(tag, index), bounded), tag, &values[i]);
  }
}

// Calls visit(part_tag, row, column, knot, fraction) for each part of each embedding, with the widest vector
// of at most `MaxWidth` lanes that divides `embedding_size`.
template <std::size_t MaxWidth = 4>
HWY_INLINE void visit_embeddings(ConstFloatView positions, std::size_t embedding_size, const auto& visit) {
  if constexpr (MaxWidth > 1) {
    if (embedding_size % MaxWidth != 0)
      return visit_embeddings<MaxWidth / 2>(positions, embedding_size, visit);
  }
  const hn::CappedTag<float, MaxWidth> part;
  for (std::size_t offset = 0; offset < embedding_size; offset += hn::Lanes(part)) {
    for (std::size_t row = 0; row < positions.get_row_count(); ++row) {
      std::size_t column = offset;
      for (const float position : positions.get_row(row)) {
        const auto knot = static_cast<std::int32_t>(position);
        visit(part, row, column, knot, hn::Set(part, position - static_cast<float>(knot)));
        column += embedding_size;
      }
    }
  }
}

void gather_embeddings(ConstFloatView positions, std::size_t embedding_size, ConstFloatView table,
                       FloatView embeddings) {
  visit_embeddings(
      positions, embedding_size,
      [=](auto part, std::size_t row, std::size_t column, std::size_t knot, auto fraction) HWY_ATTR {
        const auto low = hn::LoadU(part, &table(knot, column));
        const auto high = hn::LoadU(part, &table(knot + 1, column));
        hn::StoreU(hn::MulAdd(fraction, hn::Sub(high, low), low), part, &embeddings(row, column));
      });
}

void scatter_embeddings(ConstFloatView positions, std::size_t embedding_size, ConstFloatView gradient,
                        FloatView table) {
  visit_embeddings(positions, embedding_size,
                   [=](auto part, std::size_t row, std::size_t column, std::size_t knot, auto fraction)
                       HWY_ATTR {
                         const auto total = hn::LoadU(part, &gradient(row, column));
                         const auto upper = hn::Mul(fraction, total);
                         float* const low = &table(knot, column);
                         float* const high = &table(knot + 1, column);
                         hn::StoreU(hn::Add(hn::LoadU(part, low), hn::Sub(total, upper)), part, low);
                         hn::StoreU(hn::Add(hn::LoadU(part, high), upper), part, high);
                       });
}

// A tiny offset keeps the moments and weights of an inactive unit out of the slow subnormal range.
HWY_INLINE Vector add_penalty(Vector gradient, float l2_penalty, Vector parameter) {
  return hn::Add(hn::MulAdd(hn::Set(tag, l2_penalty), parameter, hn::Set(tag, 1e-12F)), gradient);
}

void update_adam_vectors(OptimizerStep step, std::span<const float> gradient, std::span<float> first_moments,
                         std::span<float> second_moments, std::span<float> parameters) {
  const Vector squared_epsilon = hn::Set(tag, 1e-16F);
  const Vector retained = hn::Set(tag, 1 - step.learning_rate * step.weight_decay);
  for (std::size_t i = 0; i < parameters.size(); i += lanes) {
    const Vector parameter = hn::LoadU(tag, &parameters[i]);
    const Vector slope = add_penalty(hn::LoadU(tag, &gradient[i]), step.l2_penalty, parameter);
    Vector first = hn::LoadU(tag, &first_moments[i]);
    Vector second = hn::LoadU(tag, &second_moments[i]);
    first = hn::MulAdd(hn::Set(tag, step.first_moment_rate), hn::Sub(slope, first), first);
    second = hn::MulAdd(hn::Set(tag, step.second_moment_rate),
                        hn::Sub(hn::MulAdd(slope, slope, squared_epsilon), second), second);
    hn::StoreU(first, tag, &first_moments[i]);
    hn::StoreU(second, tag, &second_moments[i]);
    const Vector direction = hn::Mul(first, hn::ApproximateReciprocalSqrt(second));
    hn::StoreU(hn::NegMulAdd(hn::Set(tag, step.learning_rate), direction, hn::Mul(retained, parameter)), tag,
               &parameters[i]);
  }
}

void update_momentum_vectors(float decay, float l2_penalty, std::span<const float> parameters,
                             std::span<const float> gradient, std::span<float> momentum,
                             std::span<float> direction) {
  for (std::size_t i = 0; i < parameters.size(); i += lanes) {
    const Vector slope =
        add_penalty(hn::LoadU(tag, &gradient[i]), l2_penalty, hn::LoadU(tag, &parameters[i]));
    const Vector sum = hn::MulAdd(hn::Set(tag, decay), hn::LoadU(tag, &momentum[i]), slope);
    hn::StoreU(sum, tag, &momentum[i]);
    hn::StoreU(hn::MulAdd(hn::Set(tag, decay), sum, slope), tag, &direction[i]);
  }
}

}  // namespace
}  // namespace foldwise::neural::HWY_NAMESPACE::inline neural_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::neural {

HWY_EXPORT(multiply_in_tiles);
HWY_EXPORT(transpose_in_blocks);
HWY_EXPORT(sum_column_vectors);
HWY_EXPORT(multiply_vectors);
HWY_EXPORT(activate_layer);
HWY_EXPORT(search_knots);
HWY_EXPORT(gather_embeddings);
HWY_EXPORT(scatter_embeddings);
HWY_EXPORT(update_adam_vectors);
HWY_EXPORT(update_momentum_vectors);
HWY_EXPORT(add_scaled_vectors);
HWY_EXPORT(sum_squared_vectors);

void compute_product(ConstFloatView left, ConstFloatView right, FloatView result,
                     std::span<const float> biases) {
  HWY_DYNAMIC_DISPATCH(multiply_in_tiles)(left, false, right, result,
                                          biases.empty() ? nullptr : biases.data());
}

void compute_transposed_product(ConstFloatView left, ConstFloatView right, FloatView result) {
  HWY_DYNAMIC_DISPATCH(multiply_in_tiles)(left, true, right, result, nullptr);
}

void transpose_matrix(ConstFloatView source, FloatView target) {
  HWY_DYNAMIC_DISPATCH(transpose_in_blocks)(source, target);
}

void sum_columns(ConstFloatView values, std::span<float> sums) {
  HWY_DYNAMIC_DISPATCH(sum_column_vectors)(values, sums);
}

void multiply_elements(std::span<float> values, std::span<const float> factors) {
  HWY_DYNAMIC_DISPATCH(multiply_vectors)(values, factors);
}

void add_scaled(float source_factor, std::span<const float> source, float target_factor,
                std::span<float> target) {
  HWY_DYNAMIC_DISPATCH(add_scaled_vectors)(source_factor, source, target_factor, target);
}

float sum_squares(std::span<const float> values) { return HWY_DYNAMIC_DISPATCH(sum_squared_vectors)(values); }

void apply_activation(Activation activation, Dropout dropout, std::span<float> values,
                      std::span<float> derivatives) {
  HWY_DYNAMIC_DISPATCH(activate_layer)(activation, dropout, values, derivatives);
}

void locate_between_knots(std::span<const float> knots, std::span<float> values) {
  HWY_DYNAMIC_DISPATCH(search_knots)(knots, values);
}

void interpolate_embeddings(ConstFloatView positions, std::size_t embedding_size, ConstFloatView table,
                            FloatView embeddings) {
  HWY_DYNAMIC_DISPATCH(gather_embeddings)(positions, embedding_size, table, embeddings);
}

void add_embedding_gradient(ConstFloatView positions, std::size_t embedding_size,
                            ConstFloatView embedding_gradient, FloatView table_gradient) {
  HWY_DYNAMIC_DISPATCH(scatter_embeddings)(positions, embedding_size, embedding_gradient, table_gradient);
}

void apply_adam_step(const OptimizerStep& step, std::span<const float> gradient,
                     std::span<float> first_moments, std::span<float> second_moments,
                     std::span<float> parameters) {
  HWY_DYNAMIC_DISPATCH(update_adam_vectors)(step, gradient, first_moments, second_moments, parameters);
}

void update_momentum(float decay, float l2_penalty, std::span<const float> parameters,
                     std::span<const float> gradient, std::span<float> momentum, std::span<float> direction) {
  HWY_DYNAMIC_DISPATCH(update_momentum_vectors)(decay, l2_penalty, parameters, gradient, momentum, direction);
}

}  // namespace foldwise::neural
#endif
