#include "learners/logistic/hessians.h"

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/products.h"

namespace foldwise::logistic {
namespace {

constexpr std::size_t block_rows = 128;

bool trains_on_range(const Problem& problem, RowRange segment) {
  return std::ranges::any_of(problem.get_ranges(), [&](RowRange range) {
    return range.begin <= segment.begin && segment.end <= range.end;
  });
}

// Each problem trains on all of a segment or none of it. Long segments are divided for parallelism.
std::vector<RowRange> make_segments(std::span<const Problem* const> problems) {
  std::vector<std::size_t> boundaries;
  for (const Problem* problem : problems) {
    for (const RowRange range : problem->get_ranges())
      boundaries.insert(boundaries.end(), {range.begin, range.end});
  }
  std::ranges::sort(boundaries);
  const std::size_t longest =
      std::max<std::size_t>(2048, divide_round_up(problems[0]->get_design().get_row_count(), 8));
  std::vector<RowRange> segments;
  for (std::size_t boundary = 1; boundary < boundaries.size(); ++boundary) {
    for (std::size_t begin = boundaries[boundary - 1]; begin < boundaries[boundary]; begin += longest) {
      const RowRange segment{begin, std::min(boundaries[boundary], begin + longest)};
      const auto needs_segment = [&](const Problem* problem) { return trains_on_range(*problem, segment); };
      if (std::ranges::any_of(problems, needs_segment)) segments.push_back(segment);
    }
  }
  return segments;
}

// Calls visit(first row, probabilities) for each block of the segment.
void for_each_block(const Design& design, ConstMatrixView coefficients, RowRange segment,
                    const FitContext& context, FunctionRef<void(std::size_t, ConstMatrixView)> visit) {
  Matrix scores(coefficients.get_row_count(), block_rows, 0.0);
  for (std::size_t first = segment.begin; first < segment.end; first += block_rows) {
    context.check_interrupt();
    const MatrixView block = scores.as_view().slice_columns(0, std::min(block_rows, segment.end - first));
    design.compute_scores(coefficients, first, block);
    to_probabilities(block);
    visit(first, block);
  }
}

// The upper triangle of the sum of w p (1 - p) x x'.
Matrix compute_binary_hessian(const Problem& reference, ConstMatrixView coefficients, RowRange segment,
                              const FitContext& context) {
  const Design& design = reference.get_design();
  Matrix hessian(design.get_width(), design.get_width(), 0.0);
  Matrix rows(block_rows, design.get_width());
  for_each_block(
      design, coefficients, segment, context, [&](std::size_t first, ConstMatrixView probabilities) {
        for (std::size_t i = 0; i < probabilities.get_column_count(); ++i) {
          const double curvature =
              reference.get_row_weight(first + i) * probabilities(0, i) * (1 - probabilities(0, i));
          design.expand_row(first + i, std::sqrt(curvature), rows.get_row(i));
        }
        add_gram(rows.as_view().slice_rows(0, probabilities.get_column_count()), hessian);
      });
  return hessian;
}

// The upper triangle of the sum of w (diag(p) - p p') ⊗ x x'.
Matrix compute_softmax_hessian(const Problem& reference, ConstMatrixView coefficients, RowRange segment,
                               const FitContext& context) {
  const Design& design = reference.get_design();
  const std::size_t width = design.get_width();
  const std::size_t size = coefficients.get_row_count() * width;
  Matrix hessian(size, size, 0.0);
  Matrix diagonal_blocks(size, width, 0.0);
  Matrix rows(block_rows, width);
  Matrix by_class(block_rows, size);
  for_each_block(
      design, coefficients, segment, context, [&](std::size_t first, ConstMatrixView probabilities) {
        const std::size_t count = probabilities.get_column_count();
        for (std::size_t i = 0; i < count; ++i) {
          design.expand_row(first + i, std::sqrt(reference.get_row_weight(first + i)), rows.get_row(i));
          for (std::size_t output = 0; output < probabilities.get_row_count(); ++output) {
            std::ranges::transform(
                rows.get_row(i), &by_class(i, output * width),
                [fraction = probabilities(output, i)](double value) { return fraction * value; });
          }
        }
        add_gram(by_class.as_view().slice_rows(0, count), hessian);
        multiply_matrices(by_class.as_view().slice_rows(0, count), rows.as_view().slice_rows(0, count),
                          diagonal_blocks, Transpose::left, WriteMode::add);
      });
  for (double& value : hessian.get_values()) value = -value;
  for (std::size_t row = 0; row < size; ++row) {
    double* const block = &hessian(row, row / width * width);
    std::transform(block, block + width, diagonal_blocks.get_row(row).begin(), block, std::plus());
  }
  return hessian;
}

void add_upper_triangle(ConstMatrixView part, MatrixView total) {
  for (std::size_t row = 0; row < total.get_row_count(); ++row) {
    const std::span<double> upper = total.get_row(row).subspan(row);
    std::ranges::transform(upper, part.get_row(row).subspan(row), upper.begin(), std::plus());
  }
}

// Maps each row to the problem's encoded columns, and transposes. Doing so twice maps both sides.
Matrix map_and_transpose(const Problem& problem, ConstMatrixView derivatives) {
  Matrix encoded(problem.get_output_count(), problem.get_width());
  Matrix transposed(encoded.get_values().size(), derivatives.get_row_count());
  for (std::size_t row = 0; row < derivatives.get_row_count(); ++row) {
    problem.map_derivatives(
        {derivatives.get_row(row).data(), problem.get_output_count(), problem.get_design().get_width()},
        encoded);
    for (std::size_t i = 0; i < transposed.get_row_count(); ++i) transposed(i, row) = encoded.get_values()[i];
  }
  return transposed;
}

}  // namespace

std::vector<Matrix> compute_hessians(ConstMatrixView coefficients, const Problem& reference,
                                     std::span<const Problem* const> problems, const FitContext& context) {
  const Design& design = problems[0]->get_design();
  const std::size_t size = coefficients.get_row_count() * design.get_width();
  const auto compute_hessian =
      coefficients.get_row_count() == 1 ? compute_binary_hessian : compute_softmax_hessian;
  std::vector<Matrix> hessians(problems.size());
  for (Matrix& hessian : hessians) hessian = Matrix(size, size, 0.0);

  constexpr std::size_t max_chunk_values = 1 << 21;
  const std::vector<RowRange> segments = make_segments(problems);
  const std::size_t chunk_size = std::max<std::size_t>(2, max_chunk_values / (size * size));
  for (std::size_t first = 0; first < segments.size(); first += chunk_size) {
    std::vector<Matrix> parts(std::min(chunk_size, segments.size() - first));
    parallel_for(parts.size(), [&](std::size_t part) {
      parts[part] = compute_hessian(reference, coefficients, segments[first + part], context);
    });
    parallel_for(problems.size(), [&](std::size_t i) {
      for (std::size_t part = 0; part < parts.size(); ++part) {
        if (trains_on_range(*problems[i], segments[first + part]))
          add_upper_triangle(parts[part], hessians[i]);
      }
    });
  }
  parallel_for(problems.size(), [&](std::size_t i) {
    mirror_upper_triangle(hessians[i]);
    hessians[i] = map_and_transpose(*problems[i], hessians[i]);
    hessians[i] = map_and_transpose(*problems[i], hessians[i]);
  });
  return hessians;
}

}  // namespace foldwise::logistic
