#include "learners/meta/subset/column_ranking.h"

#include <algorithm>
#include <map>

#include "learners/meta/subset/additive_ranking.h"
#include "learners/meta/subset/column_subset.h"
#include "learners/meta/subset/forward_selection.h"
#include "learners/meta/subset/ranking_data.h"

namespace foldwise {
namespace {

RankingRequest make_ranking_request(RankingMethod method, std::size_t count, const FitContext& context) {
  return {count,
          method == RankingMethod::forward_selection ? StoppingRule::saturation : StoppingRule::significance,
          context};
}

}  // namespace

RankingMethod choose_ranking_method(const LearnerInfo& info, const Schema& schema) {
  if (info.is_least_squares) return RankingMethod::forward_selection;
  return schema.task == Task::classification && info.memorization_rank == 0
             ? RankingMethod::forward_selection_for_classes
             : RankingMethod::additive_fit;
}

std::vector<Row> rank_columns(RankingMethod method, const Dataset& data, Rows rows, std::size_t count,
                              const FitContext& context) {
  if (!has_wide_columns(data.schema)) {
    const RankingRequest request = make_ranking_request(method, count, context);
    return method == RankingMethod::additive_fit ? rank_by_additive_fit(data, rows, request)
                                                 : rank_by_forward_selection(data, rows, request);
  }
  const Dataset replaced = replace_wide_columns(data, rows);
  std::map<std::string, Row> index_by_name;
  for (Row index = 0; const FeatureColumn& column : list_feature_columns(data.schema))
    index_by_name[column.name] = index++;
  const std::vector<FeatureColumn> replaced_columns = list_feature_columns(replaced.schema);
  std::vector<Row> ranking = rank_columns(method, replaced, make_indices(rows.size()), count, context);
  for (Row& column : ranking) column = index_by_name.at(replaced_columns[column].name);
  return ranking;
}

CostEstimate estimate_ranking_cost(RankingMethod method, const Dataset& data, const SplitPlan& plan,
                                   std::size_t count) {
  const linear::Design design(data.schema);
  const double row_count = plan.get_training_size(plan.get_split_count() - 1);
  const double split_count = plan.get_split_count();
  const double feature_count = data.schema.get_feature_count();
  const double step_count = std::min<double>({static_cast<double>(count), feature_count, row_count});
  if (method == RankingMethod::additive_fit) {
    // The steps end with the significant columns, which are seldom many.
    const double pass_count = std::min(step_count, 10.0) * data.schema.get_output_count();
    return {split_count * row_count * feature_count * (1.5e-8 + 1.5e-9 * pass_count),
            12 * row_count * feature_count};
  }
  const double slot_count = std::min<double>(design.get_slot_count(), 256 * feature_count);
  const double step_seconds = split_count * step_count * slot_count * (2e-8 + 5e-10 * step_count);
  if (has_wide_columns(data.schema) || !should_form_gram_matrix(design, row_count)) {
    return {step_seconds + split_count * row_count * slot_count * (5e-9 + 5e-10 * step_count),
            16 * row_count * (has_wide_columns(data.schema) ? feature_count : slot_count)};
  }
  CostEstimate cost = linear::ProblemShape(data, plan, design).estimate_gram_cost(0);
  cost.seconds += step_seconds + 2e-8 * split_count * slot_count * slot_count;
  return cost;
}

SplitRankings::SplitRankings(RankingMethod method, const Dataset& data, const SplitPlan& plan,
                             const FitContext& context)
    : method_(method),
      inputs_{data, plan, context},
      column_count_(list_feature_columns(data.schema).size()),
      rankings_(plan.get_split_count()) {
  if (method != RankingMethod::additive_fit && !has_wide_columns(data.schema))
    moments_.emplace(inputs_, linear::Design(data.schema), linear::SplitMoments::RowFilter::all_rows,
                     should_form_gram_matrix);
}

void SplitRankings::rank_splits(std::span<const std::size_t> splits, std::size_t count) {
  if (moments_) moments_->prepare_splits(splits);
  parallel_for(splits.size(), [&](std::size_t i) {
    const std::size_t split = splits[i];
    std::vector<Row>& ranking = rankings_[split];
    if (ranking.size() >= std::min(count, column_count_)) return;
    // A growing search asks for one more column at a time.
    const std::size_t ranked_count = std::max(count, 4 * ranking.size());
    const auto& [data, plan, context] = inputs_;
    if (const std::optional<linear::Moments> moments =
            moments_ ? moments_->get_moments(split) : std::nullopt) {
      ranking = rank_by_forward_selection(data.schema, *moments, plan.get_training_size(split),
                                          make_ranking_request(method_, ranked_count, context));
    } else {
      ranking = rank_columns(method_, data, plan.get_training_rows(split), ranked_count, context);
    }
  });
}

}  // namespace foldwise
