#include "learners/logistic/predictions.h"

#include <algorithm>

#include "core/parallel.h"
#include "learners/logistic/model.h"

namespace foldwise::logistic {
namespace {

// Fills a row of `values` for each candidate.
void predict(const Solutions& solutions, RowRange rows, MatrixView values) {
  const Problem& problem = *solutions.problem;
  const std::size_t output_count = problem.get_output_count();
  Matrix scratch(values.get_row_count() * output_count, round_up_to_vector(rows.size()), 0.0);
  const MatrixView scores = scratch.as_view().slice_columns(0, rows.size());
  problem.get_design().compute_scores(
      {solutions.coefficients.data(), scores.get_row_count(), problem.get_design().get_width()}, rows.begin,
      scores);
  for (std::size_t i = 0; i < values.get_row_count(); ++i) {
    write_predictions(scores.slice_rows(i * output_count, output_count), problem.get_classes(),
                      values.get_row(i));
  }
}

// A sample of the training rows is scattered, so each is looked up and predicted on its own.
void emit_sampled_predictions(std::span<const Solutions> batch, const SweepRequest& request,
                              const SplitPlan& plan, std::size_t outputs) {
  const Rows order = plan.get_partitions()[plan.get_split(batch[0].split).partition].rows;
  std::vector<Row> positions(plan.get_clusters().by_row.size());
  for (Row position = 0; position < order.size(); ++position) positions[order[position]] = position;
  for (const Solutions& solutions : batch) {
    request.emit_predictions(plan, solutions.split, solutions.candidates, outputs,
                             [&](Rows rows, MatrixView values) {
                               for (std::size_t i = 0; i < rows.size(); ++i) {
                                 predict(solutions, {positions[rows[i]], positions[rows[i]] + 1},
                                         values.slice_columns(i * outputs, outputs));
                               }
                             });
  }
}

}  // namespace

void Solutions::add(std::size_t candidate, ConstMatrixView encoded_coefficients) {
  const Matrix shared = problem->to_design(encoded_coefficients);
  coefficients.insert(coefficients.end(), shared.get_values().begin(), shared.get_values().end());
  candidates.push_back(candidate);
}

void emit_predictions(std::span<const Solutions> batch, const SweepRequest& request, const SplitPlan& plan,
                      std::size_t outputs, const FitContext& context) {
  if (batch.empty()) return;
  const auto is_sampled = [&](const Solutions& solutions) {
    return solutions.problem->get_row_count() > request.max_training_rows;
  };
  if (request.training_sink != nullptr && std::ranges::any_of(batch, is_sampled)) {
    emit_sampled_predictions(batch, request, plan, outputs);
    return;
  }
  constexpr std::size_t block_rows = 512;
  const Partition& partition = plan.get_partitions()[plan.get_split(batch[0].split).partition];
  parallel_for_blocks(partition.rows.size(), block_rows, [&](std::size_t begin, std::size_t end) {
    context.check_interrupt();
    for (const Solutions& solutions : batch) {
      const auto emit_range = [&](RowRange range, PredictionSink& sink) {
        const RowRange rows = range.clamp_to({begin, end});
        if (rows.size() == 0 || solutions.candidates.empty()) return;
        Matrix values(solutions.candidates.size(), rows.size() * outputs);
        predict(solutions, rows, values);
        sink.consume({solutions.split, solutions.candidates,
                      Rows(partition.rows).subspan(rows.begin, rows.size()), values});
      };
      emit_range(RowRange::from_blocks(partition, plan.get_split(solutions.split).held_out),
                 *request.held_out_sink);
      if (request.training_sink == nullptr) continue;
      for (const RowRange range : solutions.problem->get_ranges()) emit_range(range, *request.training_sink);
    }
  });
}

}  // namespace foldwise::logistic
