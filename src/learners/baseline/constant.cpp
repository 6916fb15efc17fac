#include "learners/baseline/constant.h"

#include <algorithm>

#include "core/parallel.h"
#include "core/string_format.h"

namespace foldwise {
namespace {

// The total weight of a set of rows, then their weighted sum of each output. Additive over disjoint sets.
using Totals = std::vector<double>;

void add_rows(const Dataset& data, Rows rows, MatrixView totals, std::size_t totals_index) {
  for (const Row row : rows) {
    totals(totals_index, 0) += data.get_weight(row);
    if (data.schema.get_output_count() == 1) {
      totals(totals_index, 1) += data.get_weight(row) * data.target[row];
    } else {
      totals(totals_index, 1 + data.get_class(row)) += data.get_weight(row);
    }
  }
}

void write_means(std::span<const double> totals, std::span<double> means) {
  for (std::size_t output = 0; output < means.size(); ++output)
    means[output] = totals[1 + output] / totals[0];
}

void tile_means(std::span<const double> means, std::span<double> predictions) {
  for (std::size_t offset = 0; offset < predictions.size(); offset += means.size())
    std::ranges::copy(means, &predictions[offset]);
}

class ConstantModel final : public Model {
 public:
  explicit ConstantModel(std::vector<double> means) : means_(std::move(means)) {}

  void predict(const Inputs& /*inputs*/, Rows /*rows*/, std::span<double> predictions) const override {
    tile_means(means_, predictions);
  }

  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    if (schema.task == Task::regression)
      return {.summary = "Always " + format_significant(means_[0], 4) + ", the mean."};
    return {.summary = "Gives every row the same probabilities: the class frequencies."};
  }

  [[nodiscard]] Record to_record() const override { return Record().set("means", means_); }

 private:
  std::vector<double> means_;
};

// Prefix and suffix sums over a partition's row blocks. Leave-one-out then costs one addition per split.
class BlockTotals {
 public:
  BlockTotals(const Dataset& data, const Partition& partition)
      : block_totals_(partition.get_block_count(), 1 + data.schema.get_output_count(), 0.0),
        prefix_sums_(block_totals_.get_row_count() + 1, block_totals_.get_column_count(), 0.0),
        suffix_sums_(block_totals_.get_row_count() + 1, block_totals_.get_column_count(), 0.0) {
    const std::size_t count = block_totals_.get_row_count();
    for (std::size_t block = 0; block < count; ++block)
      add_rows(data, partition.get_block_rows(block), block_totals_, block);
    for (std::size_t block = 0; block < count; ++block) {
      const std::size_t reverse_index = count - 1 - block;
      std::ranges::transform(prefix_sums_.get_row(block), block_totals_.get_row(block),
                             prefix_sums_.get_row(block + 1).begin(), std::plus());
      std::ranges::transform(suffix_sums_.get_row(reverse_index + 1), block_totals_.get_row(reverse_index),
                             suffix_sums_.get_row(reverse_index).begin(), std::plus());
    }
  }

  void write_training_means(const Split& split, Totals& totals, std::span<double> means) const {
    totals.assign(block_totals_.get_column_count(), 0.0);
    const auto add_totals = [&](std::span<const double> part) {
      std::ranges::transform(totals, part, totals.begin(), std::plus());
    };
    for (const BlockRange range : split.training) {
      if (range.first == 0) {
        add_totals(prefix_sums_.get_row(range.last));
      } else if (range.last == block_totals_.get_row_count()) {
        add_totals(suffix_sums_.get_row(range.first));
      } else {
        for (std::size_t block = range.first; block < range.last; ++block)
          add_totals(block_totals_.get_row(block));
      }
    }
    write_means(totals, means);
  }

 private:
  Matrix block_totals_;
  Matrix prefix_sums_;
  Matrix suffix_sums_;
};

class ConstantSweep final : public Sweep {
 public:
  ConstantSweep(const Dataset& data, const SplitPlan& plan)
      : plan_(plan), output_count_(data.schema.get_output_count()) {
    for (const Partition& partition : plan.get_partitions()) totals_.emplace_back(data, partition);
  }

  void run(const SweepRequest& request) override {
    for (std::size_t candidate = 0; candidate < request.candidates.size(); ++candidate) {
      if (plan_.is_leave_one_out() && request.training_sink == nullptr) {
        run_leave_one_out(request, candidate);
      } else {
        parallel_for(request.splits.size(),
                     [&](std::size_t i) { run_split(request, candidate, request.splits[i]); });
      }
    }
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return "merged totals"; }

 private:
  void run_split(const SweepRequest& request, std::size_t candidate, std::size_t split) const {
    Totals totals;
    std::vector<double> means(output_count_);
    totals_[plan_.get_split(split).partition].write_training_means(plan_.get_split(split), totals, means);
    request.emit_predictions(plan_, split, {&candidate, 1}, output_count_,
                             [&](Rows /*rows*/, MatrixView values) { tile_means(means, values.get_row(0)); });
  }

  void run_leave_one_out(const SweepRequest& request, std::size_t candidate) const {
    parallel_for_blocks(request.splits.size(), 4096, [&](std::size_t begin, std::size_t end) {
      Totals totals;
      std::vector<Row> rows;
      Matrix values(1, (end - begin) * output_count_);
      for (const std::size_t split : request.splits.subspan(begin, end - begin)) {
        totals_[0].write_training_means(
            plan_.get_split(split), totals,
            values.get_row(0).subspan(rows.size() * output_count_, output_count_));
        rows.push_back(plan_.get_held_out_rows(split)[0]);
      }
      request.held_out_sink->consume({PredictionBlock::per_row_splits, {&candidate, 1}, rows, values});
    });
  }

  const SplitPlan& plan_;
  std::size_t output_count_;
  std::vector<BlockTotals> totals_;
};

// Predicts the training mean or the class priors, like scikit-learn's DummyRegressor and DummyClassifier.
class ConstantLearner final : public Learner {
 public:
  ConstantLearner()
      : Learner({.name = "baseline",
                 .summary = "Predicts the mean, or the most common class, whatever the features.",
                 .supports_regression = true,
                 .supports_classification = true,
                 .is_baseline = true}) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }

  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> /*candidates*/) const override {
    return {.seconds = 1e-8 * data.get_row_count() * plan.get_partitions().size()};
  }

  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& /*params*/,
                                           const FitContext& /*context*/) const override {
    std::vector<double> means(data.schema.get_output_count());
    write_mean_target(data, rows, means);
    return std::make_unique<ConstantModel>(std::move(means));
  }

  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return std::make_unique<ConstantModel>(record.get_numbers("means", schema.get_output_count()));
  }

  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& /*context*/) const override {
    return std::make_unique<ConstantSweep>(data, plan);
  }
};

}  // namespace

void write_mean_target(const Dataset& data, Rows rows, std::span<double> means) {
  Matrix totals(1, 1 + means.size(), 0.0);
  add_rows(data, rows, totals, 0);
  write_means(totals.get_row(0), means);
}

std::shared_ptr<const Learner> make_constant_learner() { return std::make_shared<ConstantLearner>(); }

}  // namespace foldwise
