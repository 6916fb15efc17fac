#include "model_selection/ensemble_selection.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/parallel.h"
#include "core/random.h"

namespace foldwise {
namespace {

constexpr std::size_t max_sampled_rows = 30'000;
// The weights are multiples of at least its reciprocal, so that no member costs a fit for a negligible
// weight.
constexpr std::size_t max_step_count = 20;
// For plans whose splits cannot serve as the folds of cross-fitting.
constexpr std::size_t cluster_fold_count = 5;
constexpr double min_probability = 1e-15;

// Takes one logarithm for each product of up to 16 probabilities, which cannot underflow.
double sum_log_losses(std::span<const double> probabilities) {
  constexpr std::size_t lane_count = 8;
  constexpr std::size_t block_size = 16 * lane_count;
  double loss = 0;
  for (; probabilities.size() >= block_size; probabilities = probabilities.subspan(block_size)) {
    std::array<double, lane_count> products;
    products.fill(1);
    for (std::size_t first = 0; first < block_size; first += lane_count) {
      for (std::size_t lane = 0; lane < lane_count; ++lane) products[lane] *= probabilities[first + lane];
    }
    for (const double product : products) loss -= std::log(product);
  }
  for (const double probability : probabilities) loss -= std::log(probability);
  return loss;
}

class EnsembleLoss {
 public:
  EnsembleLoss(const EvaluationContext& evaluation, Rows rows)
      : data_(evaluation.data),
        metric_(evaluation.scoring.get_primary_metric()),
        targets_(gather_elements(data_.target, rows)),
        weights_(gather_weights(data_, rows)) {
    // A custom metric is too slow to call this often.
    if (metric_.metric->custom_metric != nullptr) metric_.metric = &find_metric("rmse");
  }

  [[nodiscard]] double operator()(std::span<const double> values) const {
    if (!data_.is_classification())
      return metric_.metric->compute_gain(
          0, compute_score_on_rows(metric_, {targets_, weights_, values.data()}));
    if (data_.weights.empty()) return sum_log_losses(values);
    double loss = 0;
    for (std::size_t i = 0; i < values.size(); ++i) loss -= weights_[i] * std::log(values[i]);
    return loss;
  }

 private:
  const Dataset& data_;
  ConfiguredMetric metric_;
  std::vector<double> targets_;
  std::vector<double> weights_;
};

// `values` is members by rows. Ties go to the earlier member, and to the shorter prefix.
std::vector<double> select_greedily(ConstMatrixView values, const EnsembleLoss& compute_loss,
                                    std::size_t step_count) {
  const std::size_t member_count = values.get_row_count();
  std::vector<double> sums(values.get_column_count(), 0.0);
  std::vector<double> means(sums.size());
  std::vector<double> counts(member_count, 0.0);
  std::vector<double> best_weights(member_count, 1.0 / member_count);
  double best_loss = INFINITY;
  for (std::size_t step = 1; step <= step_count; ++step) {
    const double scale = 1.0 / step;
    std::size_t chosen = 0;
    double step_loss = INFINITY;
    for (std::size_t member = 0; member < member_count; ++member) {
      std::ranges::transform(sums, values.get_row(member), means.begin(),
                             [scale](double sum, double value) { return (sum + value) * scale; });
      if (const double loss = compute_loss(means); loss < step_loss) {
        step_loss = loss;
        chosen = member;
      }
    }
    std::ranges::transform(sums, values.get_row(chosen), sums.begin(), std::plus());
    ++counts[chosen];
    if (step_loss + 1e-9 * std::abs(step_loss) < best_loss) {
      best_loss = step_loss;
      std::ranges::transform(counts, best_weights.begin(), [step](double count) { return count / step; });
    }
  }
  return best_weights;
}

}  // namespace

EnsembleSelector::EnsembleSelector(std::vector<const SplitPredictions*> members,
                                   const EvaluationContext& evaluation)
    : members_(std::move(members)), evaluation_(evaluation) {
  const Dataset& data = evaluation.data;
  const MetricContext& metric_context = evaluation.scoring.metric_context;
  const std::size_t split_count = members_.front()->size();
  std::size_t row_count = 0;
  for (std::size_t split = 0; split < split_count; ++split)
    row_count += evaluation.plan.get_held_out_rows(split).size();

  const auto sample =
      Random(evaluation.context.seed, "ensemble rows").sample_indices(row_count, max_sampled_rows);
  sampled_values_ = Matrix(members_.size(), sample.size());
  std::size_t split = 0;
  std::size_t split_offset = 0;
  for (const std::size_t position : sample) {
    while (position >= split_offset + evaluation.plan.get_held_out_rows(split).size())
      split_offset += evaluation.plan.get_held_out_rows(split++).size();
    const Row row = evaluation.plan.get_held_out_rows(split)[position - split_offset];
    for (std::size_t member = 0; member < members_.size(); ++member) {
      const double* prediction =
          &(*members_[member])[split][(position - split_offset) * metric_context.get_output_count()];
      sampled_values_(member, sampled_rows_.size()) =
          data.is_classification()
              ? std::max(min_probability, metric_context.get_probability(prediction, data.get_class(row)))
              : *prediction;
    }
    sampled_rows_.push_back(row);
  }
}

std::vector<double> EnsembleSelector::select_weights() const {
  return select_weights([](Row) { return false; });
}

std::vector<double> EnsembleSelector::select_weights(FunctionRef<bool(Row)> is_excluded) const {
  std::vector<Row> included = make_indices(sampled_rows_.size());
  std::erase_if(included, [&](Row index) { return is_excluded(sampled_rows_[index]); });
  // With no other rows, as for the first split in time, the best single member stands for the ensemble.
  const std::size_t step_count = included.empty() ? 1 : max_step_count;
  if (included.empty()) included = make_indices(sampled_rows_.size());
  Matrix values(members_.size(), included.size());
  for (std::size_t member = 0; member < members_.size(); ++member)
    std::ranges::copy(gather_elements(sampled_values_.get_row(member), included),
                      values.get_row(member).begin());
  return select_greedily(values, EnsembleLoss(evaluation_, gather_elements(sampled_rows_, included)),
                         step_count);
}

SplitPredictions EnsembleSelector::predict_cross_fitted() const {
  constexpr std::size_t max_split_folds = 30;
  const SplitPlan& plan = evaluation_.plan;
  const std::size_t split_count = members_.front()->size();
  const bool is_by_time = plan.get_kind() == PlanKind::time;
  const bool is_by_split = is_by_time || (split_count > 1 && split_count <= max_split_folds);
  const auto get_cluster_fold = [&](Row row) { return plan.get_clusters().by_row[row] % cluster_fold_count; };

  std::vector<std::vector<double>> weights(is_by_split ? split_count : cluster_fold_count);
  parallel_for(weights.size(), [&](std::size_t fold) {
    if (!is_by_split) {
      weights[fold] = select_weights([&](Row row) { return get_cluster_fold(row) == fold; });
      return;
    }
    // Only the split's training rows count, so that a forecast's weights never come from later rows.
    std::vector<bool> is_excluded(evaluation_.data.get_row_count(), true);
    for (const Row row : plan.get_training_rows(fold)) is_excluded[row] = false;
    weights[fold] = select_weights([&](Row row) -> bool { return is_excluded[row]; });
  });

  const std::size_t output_count = evaluation_.data.schema.get_output_count();
  SplitPredictions predictions(split_count);
  parallel_for(split_count, [&](std::size_t split) {
    const Rows rows = plan.get_held_out_rows(split);
    predictions[split].assign(rows.size() * output_count, 0.0);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::vector<double>& row_weights = weights[is_by_split ? split : get_cluster_fold(rows[i])];
      for (std::size_t member = 0; member < members_.size(); ++member) {
        if (row_weights[member] == 0) continue;
        for (std::size_t index = i * output_count; index < (i + 1) * output_count; ++index)
          predictions[split][index] += row_weights[member] * (*members_[member])[split][index];
      }
    }
  });
  return predictions;
}

}  // namespace foldwise
