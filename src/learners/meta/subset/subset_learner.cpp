#include "learners/meta/subset/subset_learner.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "core/parallel.h"
#include "core/string_format.h"
#include "learners/meta/remapped_sweep.h"
#include "learners/meta/subset/column_ranking.h"
#include "learners/meta/subset/column_subset.h"
#include "learners/meta/variants.h"

namespace foldwise {
namespace {

Params get_inner_params(const Learner& inner, const Params& params) {
  Params inner_params(inner.get_info().parameters);
  for (const auto& [name, value] : params.get_entries() | std::views::drop(1))
    inner_params = inner_params.with_value(name, value);
  return inner_params;
}

// The candidates of a request that keep equally many columns.
struct CandidateGroup {
  // Distinct.
  std::vector<Params> inner_params;
  // For each of those, its indices in the request. Every `n_features` above the column count gives one model.
  std::vector<std::vector<std::size_t>> indices;
};

std::map<std::size_t, CandidateGroup> group_by_column_count(const Learner& inner,
                                                            std::span<const Params> candidates,
                                                            std::size_t column_count) {
  std::map<std::size_t, CandidateGroup> groups;
  for (const std::vector<std::size_t>& indices :
       group_candidates_ignoring(candidates, {feature_count_name})) {
    const Params inner_params = get_inner_params(inner, candidates[indices.front()]);
    for (const std::size_t index : indices) {
      CandidateGroup& group = groups[std::min(candidates[index].get_count(feature_count_name), column_count)];
      if (group.inner_params.empty() || group.inner_params.back() != inner_params) {
        group.inner_params.push_back(inner_params);
        group.indices.emplace_back();
      }
      group.indices.back().push_back(index);
    }
  }
  return groups;
}

// A dataset of the shape that `count` selected columns have, for validation and cost estimates.
Dataset view_first_columns(const Dataset& data, std::size_t count) {
  const std::vector<FeatureColumn> columns = list_feature_columns(data.schema);
  const ColumnSubset subset(columns, make_indices(std::min(count, columns.size())));
  Dataset view{subset.transform_schema(data.schema), data.inputs, data.target, data.weights};
  view.inputs.numeric_values =
      data.inputs.numeric_values.slice_columns(0, view.schema.numeric_features.size());
  view.inputs.codes = data.inputs.codes.slice_columns(0, view.schema.categorical_features.size());
  view.inputs.sparse_blocks.resize(view.schema.sparse_features.size());
  return view;
}

std::vector<Row> sort_columns(Rows columns) {
  std::vector<Row> sorted(columns.begin(), columns.end());
  std::ranges::sort(sorted);
  return sorted;
}

class SubsetModel final : public LazilyStoredModel {
 public:
  SubsetModel(ColumnSubset subset, std::unique_ptr<Model> inner)
      : subset_(std::move(subset)), inner_(std::move(inner)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    inner_->predict(subset_.transform(inputs, rows), make_indices(rows.size()), predictions);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    ModelDescription description = inner_->describe(subset_.transform_schema(schema));
    const std::vector<std::string>& names = subset_.get_column_names();
    if (!description.summary.empty()) description.summary += ' ';
    description.summary +=
        fmt::format("It uses {}: {}.", format_count(names.size(), "column"), format_list(names, "and", 20));
    return description;
  }

  [[nodiscard]] InputRequirements get_input_requirements() const override {
    return {.columns = subset_.get_column_names()};
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override {
    return add_lazy_children(subset_.to_record(), "inner", 1,
                             [this](std::size_t) { return make_lazy_model_record(*inner_); });
  }

 private:
  ColumnSubset subset_;
  std::unique_ptr<Model> inner_;
};

// Splits that select the same columns share one inner sweep.
class SubsetSweep final : public Sweep {
 public:
  SubsetSweep(const Learner& inner, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : inner_(inner),
        data_(data),
        plan_(plan),
        context_(context),
        columns_(list_feature_columns(data.schema)),
        rankings_(choose_ranking_method(inner.get_info(), data.schema), data, plan, context) {}

  void run(const SweepRequest& request) override {
    const auto groups = group_by_column_count(inner_, request.candidates, columns_.size());
    if (groups.empty() || request.splits.empty()) return;
    const std::size_t max_count = groups.rbegin()->first;
    rankings_.rank_splits(request.splits, max_count);
    // Each subset is copied from the columns that any split uses, which are few and so stay in the cache.
    std::set<Row> used_set;
    for (const std::size_t split : request.splits)
      used_set.insert_range(rankings_.get_best_columns(split, max_count));
    std::vector<Row> used_columns(used_set.begin(), used_set.end());
    const bool should_narrow = groups.size() > 1 && 2 * used_columns.size() <= columns_.size();
    if (!should_narrow) used_columns = make_indices(columns_.size());
    const Dataset narrowed =
        should_narrow ? ColumnSubset(columns_, used_columns).transform_dataset(data_) : data_;
    const std::vector<FeatureColumn> narrowed_columns = list_feature_columns(narrowed.schema);

    for (const auto& [count, group] : groups) {
      std::map<std::vector<Row>, std::vector<std::size_t>> splits_by_subset;
      for (const std::size_t split : request.splits) {
        std::vector<Row> subset = sort_columns(rankings_.get_best_columns(split, count));
        for (Row& column : subset)
          column = std::ranges::lower_bound(used_columns, column) - used_columns.begin();
        splits_by_subset[std::move(subset)].push_back(split);
      }
      parallel_for(splits_by_subset.size(), [&](std::size_t index) {
        context_.check_interrupt();
        const auto& [subset, splits] = *std::next(splits_by_subset.begin(), index);
        const Dataset data = ColumnSubset(narrowed_columns, subset).transform_dataset(narrowed);
        const std::unique_ptr<Sweep> sweep = inner_.make_sweep(data, plan_, context_);
        SweepRequest inner_request = request;
        inner_request.candidates = group.inner_params;
        inner_request.splits = splits;
        run_remapped_sweep(*sweep, inner_request, {.candidates = group.indices},
                           data.schema.get_output_count());
        if (index == 0) inner_algorithm_ = sweep->get_algorithm_name();
      });
    }
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return "one ranking for each split, then " + inner_algorithm_;
  }

 private:
  const Learner& inner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  std::vector<FeatureColumn> columns_;
  SplitRankings rankings_;
  std::string inner_algorithm_;
};

LearnerInfo make_subset_info(LearnerInfo info) {
  info.variant = append_variant(info.variant, subset_variant);
  // Its first parameter no longer counts rounds.
  info.is_staged = false;
  info.parameters.insert(info.parameters.begin(),
                         {.name = std::string(feature_count_name),
                          .help = "How many columns to keep, ranked on the training rows.",
                          .default_value = "all",
                          .number_kind = NumberKind::integer,
                          .min_value = 1,
                          .keywords = {"all"},
                          .simpler_direction = SimplerDirection::lower});
  return info;
}

class SubsetLearner final : public LearnerWrapper {
 public:
  explicit SubsetLearner(const std::shared_ptr<const Learner>& inner)
      : LearnerWrapper(make_subset_info(inner->get_info()), inner) {}

  void validate_params(const Dataset& data, const Params& params) const override {
    for (const SparseFeature& feature : data.schema.sparse_features) {
      if (!feature.is_text) {
        throw InputError(
            "n_features cannot select among the columns of a sparse matrix. Pass a dense matrix, or use "
            "an L1 penalty.");
      }
    }
    inner_->validate_params(view_first_columns(data, params.get_count(feature_count_name)),
                            get_inner_params(*inner_, params));
  }
  [[nodiscard]] bool can_interpolate(const Params& params) const override {
    return inner_->can_interpolate(get_inner_params(*inner_, params));
  }
  [[nodiscard]] std::size_t get_extrapolation_degree(const Params& params) const override {
    return inner_->get_extrapolation_degree(get_inner_params(*inner_, params));
  }

  [[nodiscard]] std::vector<std::vector<std::string>> list_selected_columns(
      const Dataset& data, const SplitPlan& plan, const Params& params,
      const FitContext& context) const override {
    const std::size_t count = params.get_count(feature_count_name);
    const std::vector<FeatureColumn> columns = list_feature_columns(data.schema);
    SplitRankings rankings(get_ranking_method(data), data, plan, context);
    rankings.rank_splits(make_indices<std::size_t>(plan.get_split_count()), count);
    std::vector<std::vector<std::string>> names(plan.get_split_count());
    for (std::size_t split = 0; split < names.size(); ++split) {
      for (const Row column : rankings.get_best_columns(split, count))
        names[split].push_back(columns[column].name);
    }
    return names;
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    const auto groups = group_by_column_count(*inner_, candidates, list_feature_columns(data.schema).size());
    if (groups.empty()) return {};
    CostEstimate cost = estimate_ranking_cost(get_ranking_method(data), data, plan, groups.rbegin()->first);
    // About half of the splits have a subset of their own, which is copied and summarized.
    const double subset_count = std::min(0.5 * plan.get_split_count(), 50.0);
    double inner_bytes = 0;
    for (const auto& [count, group] : groups) {
      const CostEstimate inner =
          inner_->estimate_cost(view_first_columns(data, count), plan, group.inner_params);
      const double value_count = (count + 4.0) * data.get_row_count();
      cost.seconds += inner.seconds + 4e-9 * subset_count * value_count;
      inner_bytes = std::max(inner_bytes, inner.bytes + 3 * sizeof(double) * value_count);
    }
    cost.bytes += inner_bytes;
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    const std::vector<Row> ranking =
        rank_columns(get_ranking_method(data), data, rows, params.get_count(feature_count_name), context);
    ColumnSubset subset(list_feature_columns(data.schema), sort_columns(ranking));
    std::unique_ptr<Model> model =
        inner_->fit(subset.transform_dataset(data), rows, get_inner_params(*inner_, params), context);
    return std::make_unique<SubsetModel>(std::move(subset), std::move(model));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    ColumnSubset subset = ColumnSubset::load(record, schema);
    std::unique_ptr<Model> model = inner_->load(record.get_child("inner"), subset.transform_schema(schema));
    return std::make_unique<SubsetModel>(std::move(subset), std::move(model));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<SubsetSweep>(*inner_, data, plan, context);
  }

 private:
  [[nodiscard]] RankingMethod get_ranking_method(const Dataset& data) const {
    return choose_ranking_method(inner_->get_info(), data.schema);
  }
};

}  // namespace

std::shared_ptr<const Learner> make_subset_learner(const std::shared_ptr<const Learner>& inner) {
  return std::make_shared<SubsetLearner>(inner);
}

}  // namespace foldwise
