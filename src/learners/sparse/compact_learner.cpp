// Fits a dense learner on the compact form of the sparse features, which each split learns from its training
// rows.
#include <algorithm>
#include <optional>

#include "core/parallel.h"
#include "core/random.h"
#include "data/sparse_block.h"
#include "data/sparse_compactor.h"
#include "learners/sparse/sparse_learners.h"
#include "split/explicit_plan.h"

namespace foldwise::sparse {
namespace {

class CompactModel final : public LazilyStoredModel {
 public:
  CompactModel(std::shared_ptr<const Transformer> compactor, std::unique_ptr<Model> inner)
      : compactor_(std::move(compactor)), inner_(std::move(inner)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    inner_->predict(compactor_->transform(inputs, rows), make_indices(rows.size()), predictions);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return inner_->describe(compactor_->transform_schema(schema));
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override {
    Record record;
    record.set("compactor", compactor_->to_record());
    return add_lazy_children(std::move(record), "inner", 1,
                             [this](std::size_t /*index*/) { return make_lazy_model_record(*inner_); });
  }

 private:
  std::shared_ptr<const Transformer> compactor_;
  std::unique_ptr<Model> inner_;
};

template <class T>
BasicMatrix<T> stack_rows(View<const T> top, View<const T> bottom) {
  BasicMatrix<T> stacked(top.get_row_count() + bottom.get_row_count(), top.get_column_count());
  for (std::size_t row = 0; row < stacked.get_row_count(); ++row)
    std::ranges::copy(
        row < top.get_row_count() ? top.get_row(row) : bottom.get_row(row - top.get_row_count()),
        stacked.get_row(row).begin());
  return stacked;
}

template <class T>
std::vector<T> join_values(std::span<const T> first, std::span<const T> second) {
  std::vector<T> joined(first.begin(), first.end());
  joined.append_range(second);
  return joined;
}

// One split as a dataset of its own: the training rows, then `predicted_rows`, which its only split holds
// out. A training row that is to be predicted is there twice, as its cross-fitted scores serve only for
// fitting.
struct CompactSplit {
  std::shared_ptr<const Transformer> compactor;
  std::vector<Row> predicted_rows;
  Dataset data;
  std::optional<SplitPlan> plan;
  std::unique_ptr<Sweep> sweep;

  CompactSplit(const Learner& inner, const Dataset& source, Rows training, std::vector<Row> rows,
               const FitContext& context)
      : predicted_rows(std::move(rows)) {
    FittedTransformer fitted = fit_sparse_compactor(source, training, context.seed);
    compactor = std::move(fitted.transformer);
    data = std::move(fitted.training_data);
    const Inputs top = data.inputs;
    const Inputs bottom = compactor->transform(source.inputs, predicted_rows);
    data.inputs = Inputs::from_matrices(
        stack_rows(top.numeric_values, bottom.numeric_values), stack_rows(top.codes, bottom.codes),
        join_values(top.times, bottom.times), join_values(top.series, bottom.series));
    data.target.append_range(gather_elements(source.target, predicted_rows));
    if (!data.weights.empty()) data.weights.append_range(gather_elements(source.weights, predicted_rows));

    const std::vector<Row> indices = make_indices(data.get_row_count());
    const auto boundary = indices.begin() + training.size();
    const ExplicitSplit split{{indices.begin(), boundary}, {boundary, indices.end()}};
    plan = make_explicit_plan({&split, 1}, {std::vector<std::uint32_t>(indices.size(), 0), 1});
    sweep = inner.make_sweep(data, *plan, context);
  }
};

// Passes the predictions of a CompactSplit to the sinks of the original request.
class CompactSplitSink final : public PredictionSink {
 public:
  CompactSplitSink(const SweepRequest& request, const CompactSplit& compact, std::size_t split,
                   std::size_t held_out_count)
      : request_(request), compact_(compact), split_(split), held_out_count_(held_out_count) {}

  void consume(const PredictionBlock& block) override {
    const std::size_t output_count = compact_.data.schema.get_output_count();
    const std::size_t first_row = compact_.data.get_row_count() - compact_.predicted_rows.size();
    for (const bool is_held_out : {true, false}) {
      std::vector<Row> positions = make_indices(block.rows.size());
      std::erase_if(positions,
                    [&](Row i) { return (block.rows[i] - first_row < held_out_count_) != is_held_out; });
      if (positions.empty()) continue;
      std::vector<Row> rows(positions.size());
      Matrix values(block.candidates.size(), positions.size() * output_count);
      for (std::size_t i = 0; i < positions.size(); ++i) {
        rows[i] = compact_.predicted_rows[block.rows[positions[i]] - first_row];
        for (std::size_t candidate = 0; candidate < block.candidates.size(); ++candidate)
          std::copy_n(&block.values(candidate, positions[i] * output_count), output_count,
                      &values(candidate, i * output_count));
      }
      (is_held_out ? request_.held_out_sink : request_.training_sink)
          ->consume({split_, block.candidates, rows, values});
    }
  }

  void report_failure(std::size_t candidate, std::string_view cause) override {
    request_.report_failure(candidate, cause);
  }

 private:
  const SweepRequest& request_;
  const CompactSplit& compact_;
  std::size_t split_;
  std::size_t held_out_count_;
};

double estimate_compact_bytes(const Dataset& data) {
  return 1.0 * sizeof(double) * data.get_row_count() * make_compact_schema(data.schema).get_feature_count();
}

// Splits are retained between requests, so that staged fits continue, if they fit in this.
constexpr double max_retained_compact_bytes = 100e6;

class CompactSweep final : public Sweep {
 public:
  CompactSweep(const Learner& inner, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : inner_(inner), data_(data), plan_(plan), context_(context), splits_(plan.get_split_count()) {
    constexpr std::size_t max_retained_splits = 25;
    retains_splits_ = splits_.size() <= max_retained_splits &&
                      splits_.size() * estimate_compact_bytes(data) <= max_retained_compact_bytes;
  }

  void run(const SweepRequest& request) override {
    parallel_for(request.splits.size(), [&](std::size_t i) {
      context_.check_interrupt();
      const std::size_t split = request.splits[i];
      std::vector<Row> rows;
      for (const PredictionTarget& target : request.get_targets(plan_, split)) rows.append_range(target.rows);
      std::unique_ptr<CompactSplit>& compact = splits_[split];
      request.run_or_report_failure(make_indices<std::size_t>(request.candidates.size()), [&] {
        if (!compact || compact->predicted_rows != rows)
          compact = std::make_unique<CompactSplit>(inner_, data_, plan_.get_training_rows(split),
                                                   std::move(rows), context_);
        CompactSplitSink sink(request, *compact, split, plan_.get_held_out_rows(split).size());
        const std::size_t only_split = 0;
        compact->sweep->run({request.candidates, {&only_split, 1}, &sink});
        if (i == 0) algorithm_name_ = compact->sweep->get_algorithm_name();
      });
      if (!retains_splits_) compact.reset();
    });
  }

  [[nodiscard]] std::unique_ptr<Model> get_model(std::size_t split, const Params& params) const override {
    std::unique_ptr<Model> model = splits_[split] ? splits_[split]->sweep->get_model(0, params) : nullptr;
    return model ? std::make_unique<CompactModel>(splits_[split]->compactor, std::move(model)) : nullptr;
  }

  [[nodiscard]] std::string get_algorithm_name() const override {
    return algorithm_name_.empty() ? "one compact form a split"
                                   : "one compact form a split, then " + algorithm_name_;
  }

 private:
  const Learner& inner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  std::vector<std::unique_ptr<CompactSplit>> splits_;
  bool retains_splits_ = false;
  std::string algorithm_name_;
};

// For grids and costs, which depend on shapes and the target's scale. Its numeric rows are overlapping
// windows of one random sequence, so it needs neither a fit nor a matrix.
Dataset make_compact_placeholder(const Dataset& data) {
  Dataset placeholder = data;
  placeholder.schema = make_compact_schema(data.schema);
  const std::size_t row_count = data.get_row_count();
  const std::size_t width = placeholder.schema.numeric_features.size();
  std::vector<double> values(row_count + width);
  Random random(0, "compact placeholder");
  for (double& value : values) value = random.draw_uniform();
  const auto owner =
      std::make_shared<const std::pair<std::vector<double>, Inputs>>(std::move(values), data.inputs);
  placeholder.inputs.numeric_values = {owner->first.data(), row_count, width, 1};
  placeholder.inputs.owner = owner;
  placeholder.inputs.sparse_blocks.clear();
  return placeholder;
}

class CompactLearner final : public LearnerWrapper {
 public:
  explicit CompactLearner(const LearnerPointer& inner) : LearnerWrapper(inner->get_info(), inner) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    return inner_->make_default_grid(make_compact_placeholder(data), context);
  }
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override {
    return inner_->make_portfolio(make_compact_placeholder(data), context, preset);
  }
  void validate_params(const Dataset& data, const Params& params) const override {
    // It runs for every candidate, and reads no feature values.
    inner_->validate_params({.schema = make_compact_schema(data.schema), .target = data.target}, params);
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    // About this many learners of a run use each compact form.
    constexpr double sharing_learner_count = 4;
    const Dataset placeholder = make_compact_placeholder(data);
    // No work is shared between splits, so the last one, which is the largest of a time plan, stands for
    // each.
    const std::size_t last = plan.get_split_count() - 1;
    const Rows held_out = plan.get_held_out_rows(last);
    const ExplicitSplit split{plan.get_training_rows(last), {held_out.begin(), held_out.end()}};
    CostEstimate cost = inner_->estimate_cost(
        placeholder,
        make_explicit_plan({&split, 1}, {std::vector<std::uint32_t>(data.get_row_count(), 0), 1}),
        candidates);
    cost.seconds += estimate_compaction_seconds(data, split.training.size()) / sharing_learner_count;
    cost.seconds *= plan.get_split_count() * plan.get_mean_training_size() / split.training.size();
    cost.bytes = 2 * cost.bytes + 4 * estimate_compact_bytes(data) + 24.0 * count_sparse_values(data.inputs);
    return cost;
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    const FittedTransformer fitted = fit_sparse_compactor(data, rows, context.seed);
    return std::make_unique<CompactModel>(
        fitted.transformer, inner_->fit(fitted.training_data, make_indices(rows.size()), params, context));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    const std::vector<Record>& inner = record.get_children("inner");
    Record::require_valid_field(inner.size() == 1, "inner");
    return std::make_unique<CompactModel>(load_sparse_compactor(record.get_child("compactor"), schema),
                                          inner_->load(inner.front(), make_compact_schema(schema)));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return std::make_unique<CompactSweep>(*inner_, data, plan, context);
  }
};

}  // namespace

Learners add_compact_forms(Learners learners) {
  for (LearnerPointer& learner : learners) {
    if (!learner->get_info().accepts_sparse && !learner->get_info().is_baseline)
      learner = dispatch_by_storage(learner, std::make_shared<CompactLearner>(learner));
  }
  return learners;
}

}  // namespace foldwise::sparse
