#include "learners/logistic/block_hessian.h"

#include <algorithm>
#include <cmath>

#include "core/products.h"
#include "learners/logistic/model.h"

namespace foldwise::logistic {
namespace {

// Assigns a problem's encoded columns to the core and the tail of a block.
struct Layout {
  // The intercept, the numeric features and the smallest categorical features.
  std::vector<std::size_t> core;
  // For each encoded column, its index in `core`, or no_limit.
  std::vector<std::size_t> positions;
  std::size_t tail_start = 0;
  std::size_t tail_size = 0;
  bool has_intercept;

  Layout(const Problem& problem, std::size_t core_width)
      : core(make_indices<std::size_t>(problem.get_design().get_dense_width())),
        positions(problem.get_width(), no_limit),
        has_intercept(problem.has_intercept()) {
    const std::span<const std::size_t> starts = problem.get_category_offsets();
    const auto count_levels = [&](std::size_t category) { return starts[category + 1] - starts[category]; };
    std::vector<std::size_t> categories = make_indices<std::size_t>(starts.size() - 1);
    std::ranges::stable_sort(categories, {}, count_levels);
    for (const std::size_t category : categories) {
      if (category == categories.back()) {
        tail_start = starts[category];
        tail_size = count_levels(category);
      } else if (core.size() + count_levels(category) <= core_width) {
        for (std::size_t column = starts[category]; column < starts[category + 1]; ++column)
          core.push_back(column);
      }
    }
    for (std::size_t position = 0; position < core.size(); ++position) positions[core[position]] = position;
  }

  [[nodiscard]] Curvature::Block make_empty_block(std::size_t output) const {
    Curvature::Block block{.members = core,
                           .core = {core.size(), core.size(), 0.0},
                           .cross = {tail_size, core.size(), 0.0},
                           .tail_start = output * positions.size() + tail_start};
    for (std::size_t& member : block.members) member += output * positions.size();
    return block;
  }
};

// Adds some rows, each with its curvature, to one output. The diagonal gets only what lies outside the core.
void add_rows(const Layout& layout, const EncodedFeatures& encoded, std::span<const double> curvatures,
              Curvature::Block& block, std::span<double> diagonal) {
  Matrix rows(curvatures.size(), layout.core.size(), 0.0);
  for (std::size_t i = 0; i < rows.get_row_count(); ++i) {
    const double root = std::sqrt(curvatures[i]);
    rows(i, 0) = layout.has_intercept ? root : 0;
    std::ranges::transform(encoded.numeric_values.get_row(i), rows.get_row(i).begin() + 1,
                           [root](double value) { return root * value; });
    std::span<double> cross;
    for (const std::int32_t one : encoded.one_hot_indices.get_row(i)) {
      const std::size_t column = 1 + one;
      if (layout.positions[column] != no_limit) {
        rows(i, layout.positions[column]) = root;
        continue;
      }
      diagonal[column] += curvatures[i];
      if (column >= layout.tail_start && column < layout.tail_start + layout.tail_size) {
        cross = block.cross.get_row(column - layout.tail_start);
      }
    }
    for (std::size_t position = 0; position < cross.size(); ++position)
      cross[position] += root * rows(i, position);
  }
  add_gram(rows, block.core);
}

}  // namespace

Curvature compute_block_hessian(const Matrix& coefficients, const Problem& problem, std::size_t core_width,
                                const FitContext& context) {
  constexpr std::size_t block_rows = 128;
  const Design& design = problem.get_design();
  const Layout layout(problem, core_width);
  std::vector<Curvature::Block> blocks(problem.get_output_count());
  for (std::size_t output = 0; output < blocks.size(); ++output)
    blocks[output] = layout.make_empty_block(output);
  Matrix diagonal(problem.get_output_count(), problem.get_width(), 0.0);
  Matrix scratch(problem.get_output_count(), block_rows, 0.0);

  for (const RowRange range : problem.get_ranges()) {
    for (std::size_t first = range.begin; first < range.end; first += block_rows) {
      context.check_interrupt();
      const std::size_t count = std::min(block_rows, range.end - first);
      const EncodedFeatures encoded = design.encode_rows(problem.get_encoder(), {first, first + count});
      const MatrixView values = scratch.as_view().slice_columns(0, count);
      write_scores(encoded, coefficients, values);
      to_probabilities(values);
      for (std::size_t output = 0; output < blocks.size(); ++output) {
        for (std::size_t i = 0; i < count; ++i)
          values(output, i) *= (1 - values(output, i)) * problem.get_row_weight(first + i);
        add_rows(layout, encoded, values.get_row(output), blocks[output], diagonal.get_row(output));
      }
    }
  }
  for (Curvature::Block& block : blocks) {
    mirror_upper_triangle(block.core);
    for (std::size_t i = 0; i < block.members.size(); ++i)
      diagonal.get_values()[block.members[i]] = block.core(i, i);
  }
  const bool exact =
      problem.get_output_count() == 1 && layout.core.size() + layout.tail_size == problem.get_width();
  return Curvature(std::move(diagonal), std::move(blocks), exact);
}

}  // namespace foldwise::logistic
