#include "learners/logistic/pass.h"

#include <algorithm>

#include "core/parallel.h"

namespace foldwise::logistic {
namespace {

// What some of the rows contribute, in the design's columns.
struct Sums {
  std::vector<double> losses;
  Matrix gradients;
  Matrix curvatures;

  void add(const Sums& other) {
    const auto add_to = [](std::span<double> total, std::span<const double> part) {
      std::ranges::transform(total, part, total.begin(), std::plus());
    };
    add_to(losses, other.losses);
    add_to(gradients.get_values(), other.gradients.get_values());
    add_to(curvatures.get_values(), other.curvatures.get_values());
  }
};

bool trains_on_any(const Problem& problem, RowRange block) {
  return std::ranges::any_of(problem.get_ranges(),
                             [&](RowRange range) { return range.clamp_to(block).size() > 0; });
}

// Zero for the rows that the problem does not train on.
void write_weights(const Problem& problem, RowRange block, std::span<double> weights) {
  std::ranges::fill(weights, 0.0);
  for (const RowRange range : problem.get_ranges()) {
    const RowRange shared = range.clamp_to(block);
    if (shared.size() == 0) continue;
    if (problem.has_class_factors()) {
      for (std::size_t row = shared.begin; row < shared.end; ++row)
        weights[row - block.begin] = problem.get_row_weight(row);
      continue;
    }
    std::copy_n(&problem.get_design().get_weights()[shared.begin], shared.size(),
                &weights[shared.begin - block.begin]);
  }
}

class Pass {
 public:
  Pass(std::span<const EvaluationRequest> queries, bool with_diagonals)
      : queries_(queries), design_(queries[0].problem->get_design()), with_diagonals_(with_diagonals) {
    for (const EvaluationRequest& query : queries)
      output_offsets_.push_back(get_output_count() + query.problem->get_output_count());
    coefficients_ = Matrix(get_output_count(), design_.get_width());
    for (std::size_t i = 0; i < queries.size(); ++i) {
      queries[i].problem->to_design(queries[i].coefficients, get_output_rows(coefficients_, i, i + 1));
    }
  }

  [[nodiscard]] std::vector<Evaluation> run() {
    const std::size_t part_rows = choose_rows_per_part();
    std::vector<Sums> parts(divide_round_up(design_.get_row_count(), part_rows));
    parallel_for_blocks(design_.get_row_count(), part_rows, [&](std::size_t begin, std::size_t end) {
      parts[begin / part_rows] = sum_rows({begin, end});
    });
    Sums& total = parts[0];
    for (std::size_t part = 1; part < parts.size(); ++part) total.add(parts[part]);

    std::vector<Evaluation> evaluations;
    for (std::size_t i = 0; i < queries_.size(); ++i) {
      const Problem& problem = *queries_[i].problem;
      Evaluation evaluation{.loss = total.losses[i],
                            .gradient = {problem.get_output_count(), problem.get_width()}};
      problem.map_derivatives(get_output_rows(total.gradients, i, i + 1), evaluation.gradient);
      if (with_diagonals_)
        evaluation.diagonal = problem.approximate_diagonal(get_output_rows(total.curvatures, i, i + 1));
      evaluations.push_back(std::move(evaluation));
    }
    return evaluations;
  }

 private:
  // A block's rows, scores and curvatures stay in the second-level cache.
  static constexpr std::size_t block_rows = 120;
  static_assert(block_rows == round_up_to_vector(block_rows));

  struct Scratch {
    Matrix scores;
    Matrix curvatures;
    std::vector<double> weights;
  };

  [[nodiscard]] std::size_t get_output_count() const { return output_offsets_.back(); }
  // The rows of `stacked` that belong to queries first ... last - 1.
  [[nodiscard]] MatrixView get_output_rows(MatrixView stacked, std::size_t first, std::size_t last) const {
    return stacked.slice_rows(output_offsets_[first], output_offsets_[last] - output_offsets_[first]);
  }

  // Each part has its own sums, so it must be long enough to amortise clearing and merging them.
  [[nodiscard]] std::size_t choose_rows_per_part() const {
    constexpr std::size_t max_parts = 32;
    constexpr std::size_t min_row_outputs = 4096;
    const std::size_t min_rows = std::max(min_row_outputs / get_output_count(),
                                          64 * design_.get_width() / (design_.get_dense_width() + 32));
    return divide_round_up(std::max(min_rows, divide_round_up(design_.get_row_count(), max_parts)),
                           block_rows) *
           block_rows;
  }

  [[nodiscard]] Sums sum_rows(RowRange part) {
    Sums sums{.losses = std::vector<double>(queries_.size(), 0.0),
              .gradients = {get_output_count(), design_.get_width(), 0.0},
              .curvatures = {get_output_count(), with_diagonals_ ? design_.get_width() : 0, 0.0}};
    Scratch scratch{{get_output_count(), block_rows, 0.0},
                    {get_output_count(), block_rows},
                    std::vector<double>(block_rows)};
    for (std::size_t begin = part.begin; begin < part.end; begin += block_rows) {
      add_block({begin, std::min(part.end, begin + block_rows)}, scratch, sums);
    }
    return sums;
  }

  void add_block(RowRange block, Scratch& scratch, Sums& sums) {
    std::size_t first = 0;
    std::size_t last = queries_.size();
    while (first < last && !trains_on_any(*queries_[first].problem, block)) ++first;
    while (first < last && !trains_on_any(*queries_[last - 1].problem, block)) --last;
    if (first == last) return;

    const MatrixView scores = scratch.scores.as_view().slice_columns(0, block.size());
    const MatrixView curvatures = scratch.curvatures.as_view().slice_columns(0, block.size());
    design_.compute_scores(get_output_rows(coefficients_, first, last), block.begin,
                           get_output_rows(scores, first, last));
    for (std::size_t i = first; i < last; ++i) {
      const Problem& problem = *queries_[i].problem;
      write_weights(problem, block, scratch.weights);
      const Outcomes outcomes{problem.get_classes(), &design_.get_labels()[block.begin],
                              scratch.weights.data()};
      sums.losses[i] +=
          to_derivatives(get_output_rows(scores, i, i + 1), outcomes, get_output_rows(curvatures, i, i + 1));
    }
    design_.add_products(get_output_rows(scores, first, last), block.begin,
                         get_output_rows(sums.gradients, first, last));
    if (with_diagonals_) {
      design_.add_indicator_products(get_output_rows(curvatures, first, last), block.begin,
                                     get_output_rows(sums.curvatures, first, last));
    }
  }

  std::span<const EvaluationRequest> queries_;
  const Design& design_;
  bool with_diagonals_;
  std::vector<std::size_t> output_offsets_ = {0};
  Matrix coefficients_;
};

}  // namespace

std::vector<Evaluation> evaluate_losses(std::span<const EvaluationRequest> queries, bool with_diagonals) {
  return Pass(queries, with_diagonals).run();
}

}  // namespace foldwise::logistic
