#include "support/learner_checks.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <ranges>
#include <set>
#include <tuple>

#include "core/parallel.h"
#include "support/sparse_datasets.h"
#include "support/threads.h"

namespace foldwise::testing {
namespace {

// Records predictions by (candidate, split, row), and fails the test on a duplicate key.
class PredictionRecorder final : public PredictionSink {
 public:
  using Key = std::tuple<std::size_t, std::size_t, Row>;

  PredictionRecorder(const SplitPlan& plan, std::size_t output_count)
      : plan_(plan), output_count_(output_count) {}

  void consume(const PredictionBlock& block) override {
    const std::scoped_lock lock(mutex_);
    const std::vector<Row>& order = plan_.get_partitions()[0].rows;
    for (std::size_t i = 0; i < block.rows.size(); ++i) {
      const std::size_t split = block.split == PredictionBlock::per_row_splits
                                    ? std::ranges::find(order, block.rows[i]) - order.begin()
                                    : block.split;
      for (std::size_t c = 0; c < block.candidates.size(); ++c) {
        const double* const first = &block.values(c, i * output_count_);
        const Key key(first_candidate + block.candidates[c], split, block.rows[i]);
        if (!values.try_emplace(key, first, first + output_count_).second)
          ADD_FAILURE() << "a row arrived twice";
      }
    }
  }

  void report_failure(std::size_t candidate, std::string_view /*cause*/) override {
    const std::scoped_lock lock(mutex_);
    failed.insert(first_candidate + candidate);
  }

  std::size_t first_candidate = 0;
  std::map<Key, std::vector<double>> values;
  std::set<std::size_t> failed;

 private:
  const SplitPlan& plan_;
  std::size_t output_count_;
  std::mutex mutex_;
};

void expect_close(const PredictionRecorder& actual, const PredictionRecorder& expected, double tolerance) {
  ASSERT_EQ(actual.failed, expected.failed);
  for (const auto& [key, expected_values] : expected.values) {
    const auto [candidate, split, row] = key;
    if (expected.failed.contains(candidate)) continue;
    const auto found = actual.values.find(key);
    const bool is_close = found != actual.values.end() &&
                          std::ranges::equal(found->second, expected_values, [&](double a, double b) {
                            return std::abs(a - b) <= tolerance * std::max(1.0, std::abs(b));
                          });
    if (is_close) continue;
    FAIL() << "candidate " << candidate << ", split " << split << ", row " << row << ": expected "
           << ::testing::PrintToString(expected_values) << ", got "
           << (found == actual.values.end() ? "nothing" : ::testing::PrintToString(found->second));
  }
}

std::vector<std::size_t> list_all_splits(const SplitPlan& plan) {
  return make_indices<std::size_t>(plan.get_split_count());
}

void run_sweep(const LearnerTestCase& test_case, const Dataset& data, const SplitPlan& plan,
               PredictionRecorder& recorder, std::size_t thread_count = 2) {
  ASSERT_FALSE(test_case.candidates.empty());
  run_with_exact_threads(thread_count, [&] {
    test_case.learner->make_sweep(data, plan, test_case.context)
        ->run({test_case.candidates, list_all_splits(plan), &recorder});
  });
}

// Changes the target and weight of every held-out row, and gives every second one extreme feature values.
Dataset perturb_held_out_rows(const Dataset& data, Rows held_out) {
  Dataset changed = data.select_rows(make_indices(data.get_row_count()));
  perturb_sparse_rows(changed,
                      std::vector(std::from_range, held_out | std::views::drop(1) | std::views::stride(2)));
  for (std::size_t i = 0; i < held_out.size(); ++i) {
    const Row row = held_out[i];
    changed.target[row] = data.is_classification() ? (data.get_class(row) + 1) % data.schema.classes.size()
                                                   : data.target[row] * 3 + 100;
    if (!changed.weights.empty()) changed.weights[row] *= 7;
    if (i % 2 == 0) continue;
    for (const double& value : changed.inputs.numeric_values.get_row(row))
      const_cast<double&>(value) = value * 40 + 300;
    for (const std::int32_t& code : changed.inputs.codes.get_row(row)) const_cast<std::int32_t&>(code) = 0;
  }
  return changed;
}

}  // namespace

LearnerTestCase::LearnerTestCase(const ModelSpec& spec, Scaling scaling)
    : learner(spec.learner),
      candidates(expand_candidates(spec)),
      context{.seed = 3, .scaling = scaling},
      tolerance(learner->get_info().is_iterative ? 1e-3 : 1e-8) {}

void expect_sweep_matches_refits(const LearnerTestCase& test_case, const Dataset& data,
                                 const SplitPlan& plan) {
  const std::size_t output_count = data.schema.get_output_count();
  const std::vector<std::size_t> splits = list_all_splits(plan);
  // Leave-one-out has too many splits to predict every training set.
  const auto later = std::span(splits).last(std::min<std::size_t>(splits.size() / 2, 3));
  const auto earlier = std::span(splits).first(splits.size() - later.size());

  PredictionRecorder reference(plan, output_count);
  PredictionRecorder reference_training(plan, output_count);
  PredictionRecorder unbatched(plan, output_count);
  PredictionRecorder batched(plan, output_count);
  PredictionRecorder batched_training(plan, output_count);
  run_sweep(test_case, data, plan, unbatched);
  run_with_threads(0, [&] {
    const auto refits = make_refit_sweep(*test_case.learner, data, plan, test_case.context);
    refits->run({test_case.candidates, earlier, &reference});
    refits->run({test_case.candidates, later, &reference, &reference_training});

    const auto sweep = test_case.learner->make_sweep(data, plan, test_case.context);
    const std::size_t half = divide_round_up(test_case.candidates.size(), 2);
    for (std::size_t first = 0; first < test_case.candidates.size(); first += half) {
      const auto batch =
          std::span(test_case.candidates).subspan(first, std::min(half, test_case.candidates.size() - first));
      batched.first_candidate = batched_training.first_candidate = first;
      sweep->run({batch, earlier, &batched});
      if (!later.empty()) sweep->run({batch, later, &batched, &batched_training});
    }
  });
  ASSERT_LT(reference.failed.size(), test_case.candidates.size()) << "every candidate failed";
  ASSERT_FALSE(reference.values.empty());
  expect_close(unbatched, reference, test_case.tolerance);
  expect_close(batched, reference, test_case.tolerance);
  expect_close(batched_training, reference_training, test_case.tolerance);
}

void expect_sweep_matches_on_all_plans(const LearnerTestCase& test_case, const Dataset& data) {
  for (const auto& [name, plan] : make_all_plan_kinds(data.get_row_count())) {
    SCOPED_TRACE(name);
    expect_sweep_matches_refits(test_case, data, plan);
  }
}

void expect_no_leakage(const LearnerTestCase& test_case, const Dataset& data, const SplitPlan& plan) {
  const std::size_t split = plan.get_split_count() / 2;
  const Rows held_out = plan.get_held_out_rows(split);
  PredictionRecorder before(plan, data.schema.get_output_count());
  PredictionRecorder after(plan, data.schema.get_output_count());
  run_sweep(test_case, data, plan, before);
  run_sweep(test_case, perturb_held_out_rows(data, held_out), plan, after);

  std::erase_if(before.values, [&](const auto& entry) {
    const auto [candidate, entry_split, row] = entry.first;
    return entry_split != split || (std::ranges::find(held_out, row) - held_out.begin()) % 2 == 1 ||
           after.failed.contains(candidate);
  });
  ASSERT_FALSE(before.values.empty());
  // Other splits train on the changed rows, and may fail on them.
  after.failed = before.failed;
  expect_close(after, before, test_case.tolerance);
}

void expect_thread_invariance(const LearnerTestCase& test_case, const Dataset& data, const SplitPlan& plan) {
  PredictionRecorder single_threaded(plan, data.schema.get_output_count());
  PredictionRecorder multi_threaded(plan, data.schema.get_output_count());
  run_sweep(test_case, data, plan, single_threaded, 1);
  run_sweep(test_case, data, plan, multi_threaded, 3);
  ASSERT_FALSE(single_threaded.values.empty());
  expect_close(multi_threaded, single_threaded, 0);
}

void expect_model_round_trip(const LearnerTestCase& test_case, const Dataset& data) {
  ASSERT_FALSE(test_case.candidates.empty());
  const std::vector<Row> rows = make_indices(data.get_row_count());
  const std::size_t output_count = data.schema.get_output_count();
  for (const Params& params : test_case.candidates) {
    const auto model =
        test_case.learner->fit(data, Rows(rows).last(rows.size() * 3 / 4), params, test_case.context);
    const auto loaded = test_case.learner->load(model->to_record(), data.schema);
    EXPECT_EQ(predict_rows(*loaded, data.inputs, rows, output_count),
              predict_rows(*model, data.inputs, rows, output_count));
    EXPECT_EQ(loaded->describe(data.schema).summary, model->describe(data.schema).summary);
  }
}

}  // namespace foldwise::testing
