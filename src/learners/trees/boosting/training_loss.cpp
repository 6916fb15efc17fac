#include "learners/trees/boosting/training_loss.h"

#include <algorithm>
#include <array>
#include <vector>

#include "core/parallel.h"

namespace foldwise::trees {

TrainingLoss::TrainingLoss(const objectives::Objective& objective, const objectives::Targets& targets,
                           std::size_t output_count)
    : objective_(objective),
      targets_(targets),
      predictions_(output_count > 1 ? output_count : 0, targets.values.size()) {}

void TrainingLoss::start_round(ConstMatrixView scores) {
  scores_ = scores;
  stored_output_.reset();
  if (scores.get_row_count() == 1) return;
  parallel_for_blocks(scores.get_column_count(), 1 << 14, [&](std::size_t begin, std::size_t end) {
    apply_inverse_link(objective_.get_link(), scores.slice_columns(begin, end - begin),
                       predictions_.as_view().slice_columns(begin, end - begin));
  });
}

objectives::Derivatives TrainingLoss::compute_derivatives(std::size_t output) {
  if (stored_output_ != output) {
    gradients_.resize(targets_.values.size());
    if (!objective_.has_constant_hessian()) hessians_.resize(targets_.values.size());
    stored_sums_ = compute_blocks(output, {gradients_, hessians_},
                                  [](std::size_t /*first_row*/, const objectives::Derivatives& /*block*/) {});
    stored_output_ = output;
  }
  return {gradients_,
          objective_.has_constant_hessian() ? targets_.weights : std::span<const double>(hessians_),
          stored_sums_};
}

objectives::DerivativeSums TrainingLoss::compute_blocks(std::size_t output,
                                                        const objectives::DerivativeBuffers& storage,
                                                        BlockConsumer consume) const {
  constexpr std::size_t block_size = 512;
  constexpr std::size_t task_size = 32 * block_size;
  const std::size_t row_count = targets_.values.size();
  const objectives::Link link = objective_.get_link();
  std::vector<objectives::DerivativeSums> task_sums(divide_round_up(row_count, task_size));
  parallel_for_blocks(row_count, task_size, [&](std::size_t begin, std::size_t end) {
    alignas(64) std::array<double, block_size> gradients;
    alignas(64) std::array<double, block_size> hessians;
    for (std::size_t first = begin; first < end; first += block_size) {
      const std::size_t count = std::min(block_size, end - first);
      const auto get_buffer = [&](std::span<double> stored, std::span<double> temporary) {
        return stored.empty() ? temporary.first(count) : stored.subspan(first, count);
      };
      const objectives::DerivativeBuffers buffers{get_buffer(storage.gradients, gradients),
                                                  get_buffer(storage.hessians, hessians)};
      std::span<const double> predictions =
          (scores_.get_row_count() > 1 ? predictions_.get_row(output) : scores_.get_row(0))
              .subspan(first, count);
      if (scores_.get_row_count() == 1 && link != objectives::Link::identity) {
        apply_inverse_link(link, scores_.slice_columns(first, count), {buffers.gradients.data(), 1, count});
        predictions = buffers.gradients;
      }
      const objectives::Derivatives block =
          objective_.compute_derivatives(output, predictions, targets_.slice_rows(first, count), buffers);
      task_sums[begin / task_size] += block.sums;
      consume(first, block);
    }
  });
  objectives::DerivativeSums sums;
  for (const objectives::DerivativeSums& part : task_sums) sums += part;
  return sums;
}

}  // namespace foldwise::trees
