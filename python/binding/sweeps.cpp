// Runs one built-in learner on a given split plan, without a study: for the scikit-learn-compatible API and
// for cluster workers.
#include <fmt/core.h>
#include <tbb/parallel_for.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>

#include "binding.h"
#include "core/interruption.h"
#include "learners/drop_in/drop_in_learners.h"
#include "learners/meta/variants.h"
#include "learners/prediction_store.h"
#include "model_selection/cross_validator.h"

namespace foldwise::python {
namespace {

// The cause, by candidate.
using Failures = std::map<std::size_t, std::string>;

// A learner and its candidates, with the seed and scaling that the run had at construction.
class SweepHandle {
 public:
  // Throws InputError for a hyperparameter value that the learner does not accept.
  SweepHandle(const RunContext& run, std::string_view name, std::string_view variant, const Dataset& dataset,
              const SplitPlan& split_plan, const std::vector<NamedValues>& named_candidates)
      : learner(wrap_learner(drop_in::find_sweep_learner(name), variant)),
        data(dataset),
        plan(split_plan),
        context{run.options.seed, run.options.scaling, &run.progress},
        run_(run) {
    for (const NamedValues& values : named_candidates) candidates.push_back(make_params(values));
    if (run.hooks->wrap_learner) learner = run.hooks->wrap_learner(learner);
  }

  void run_request(const SweepRequest& request) {
    const std::unique_ptr<Sweep> sweep = learner->make_sweep(data, plan, context);
    sweep->run(request);
    algorithm = sweep->get_algorithm_name();
  }

  // Blocks and failures, in the form that learners.h describes.
  nb::tuple predict(const std::vector<std::size_t>& splits, std::size_t training_rows) {
    PredictionStore held_out(data.schema.get_output_count());
    PredictionStore training(data.schema.get_output_count());
    run_.run_without_gil([&] {
      run_request({candidates, splits, &held_out, training_rows > 0 ? &training : nullptr, training_rows});
    });
    nb::list items;
    for (const PredictionStore* side : {&held_out, &training}) {
      for (const auto& [split, indices, rows, values] : side->get_blocks()) {
        const std::optional<std::size_t> split_index =
            split == PredictionBlock::per_row_splits ? std::nullopt : std::optional(split);
        items.append(nb::make_tuple(split_index, side == &training, indices, to_array(rows),
                                    to_array(values, indices.size())));
      }
    }
    return nb::make_tuple(
        items, std::vector<std::pair<std::size_t, std::string>>(std::from_range, held_out.get_failures()));
  }

  std::shared_ptr<const Learner> learner;
  const Dataset& data;
  const SplitPlan& plan;
  FitContext context;
  std::vector<Params> candidates;
  std::string algorithm;

 private:
  [[nodiscard]] Params make_params(const NamedValues& values) const {
    const std::vector<Parameter>& declared = learner->get_info().parameters;
    Params params(declared);
    for (const auto& [name, value] : values) {
      const auto parameter = std::ranges::find(declared, name, &Parameter::name);
      if (parameter == declared.end() || !parameter->accepts_value(value))
        throw InputError(
            fmt::format("{} does not take {}={}", learner->get_info().name, name, to_string(value)));
      if (params.at(name) != value) params = params.with_value(name, value);
    }
    learner->validate_params(data, params);
    return params;
  }

  const RunContext& run_;
};

// Work on one sweep, which run_tasks runs beside that on others.
class SweepTask {
 public:
  explicit SweepTask(SweepHandle& sweep) : sweep_(sweep) {}
  virtual ~SweepTask() = default;
  SweepTask(const SweepTask&) = delete;
  SweepTask& operator=(const SweepTask&) = delete;

  // An error that the data cause fails every candidate of this task, and no other task.
  void run() {
    const auto fail_all = [&](const char* cause) {
      for (std::size_t index = 0; index < sweep_.candidates.size(); ++index) add_failure(index, cause);
    };
    try {
      run_sweep();
    } catch (const FitError& error) {
      fail_all(error.what());
    } catch (const InputError& error) {
      fail_all(error.what());
    }
  }
  void add_failure(std::size_t candidate, std::string_view cause) {
    const std::scoped_lock lock(mutex_);
    failures_.try_emplace(candidate, cause);
  }
  [[nodiscard]] const Failures& get_failures() const { return failures_; }
  // The part of the run's progress that this task reports, in the cost model's seconds.
  [[nodiscard]] virtual double estimate_seconds() const { return 0; }

 protected:
  [[nodiscard]] SweepHandle& get_sweep() const { return sweep_; }

 private:
  virtual void run_sweep() = 0;

  SweepHandle& sweep_;
  std::mutex mutex_;
  Failures failures_;
};

// For two classes, the minimum true-class probability that is subject to cancellation: the engine stores only
// p of the second class, so 1 - p has few significant digits when p is near 1.
double find_min_probability(std::span<const double> second, std::span<const double> truth) {
  double min_probability = 1;
  for (std::size_t i = 0; i < truth.size(); ++i)
    min_probability =
        std::min(min_probability, second[i] > 0 ? 1 - second[i] * (1 - truth[i]) : 1 - truth[i]);
  return min_probability;
}

// Scores every candidate on every split. All training rows are scored, and no split is pooled.
class ScoreTask final : public SweepTask {
 public:
  // A candidate fails if find_min_probability is below `min_probability`. With `counts_classes`, the task
  // also keeps the unweighted sums of MetricStatistic::confusion.
  ScoreTask(SweepHandle& sweep, const std::vector<std::string>& metrics, bool with_training, bool is_weighted,
            double min_probability, bool counts_classes)
      : SweepTask(sweep), side_count_(with_training ? 2 : 1), min_probability_(min_probability) {
    const Dataset& data = sweep.data;
    scoring_ = make_learner_scoring(
        sweep.learner->get_info(),
        {.metric_context = {.class_count = data.schema.classes.size(),
                            .target_centre =
                                compute_target_moments(data, make_indices(data.get_row_count())).mean},
         .is_per_split = true,
         .ignores_weights = !is_weighted});
    for (const std::string& name : metrics) scoring_.metrics.push_back(&find_metric(name));
    const std::size_t fit_count = side_count_ * sweep.candidates.size() * sweep.plan.get_split_count();
    scores_.assign(fit_count * metrics.size(), missing);
    if (counts_classes)
      counts_.resize(fit_count * get_statistic_width(MetricStatistic::confusion, scoring_.metric_context));
  }

  [[nodiscard]] double estimate_seconds() const override {
    const SweepHandle& sweep = get_sweep();
    return sweep.learner->estimate_cost(sweep.data, sweep.plan, sweep.candidates).seconds;
  }
  // Sides (held-out first) by candidates by metrics by splits, flattened.
  nb::object release_scores() { return to_array(std::move(scores_)); }
  // Sides by candidates by splits by sums, flattened.
  nb::object release_counts() { return to_array(std::move(counts_)); }

 private:
  void run_sweep() override {
    SweepHandle& sweep = get_sweep();
    const EvaluationContext evaluation{sweep.data,    sweep.plan, scoring_,
                                       sweep.context, nullptr,    side_count_ == 2};
    CrossValidator validator(*sweep.learner, evaluation);
    if (min_probability_ > 0 || !counts_.empty())
      validator.set_observer(
          [&](const PredictionBlock& block, bool is_training) { observe_block(block, is_training); });
    validator.evaluate_candidates(sweep.candidates);
    sweep.algorithm = validator.get_algorithm();

    const std::size_t width = scores_.size() / (side_count_ * sweep.candidates.size());
    for (std::size_t index = 0; index < sweep.candidates.size(); ++index) {
      const Candidate& candidate = validator.get_candidates()[index];
      if (!candidate.failure.empty()) {
        add_failure(index, candidate.failure);
        continue;
      }
      for (std::size_t side = 0; side < side_count_; ++side) {
        double* destination = &scores_[(side * sweep.candidates.size() + index) * width];
        for (const MetricScore& score : side == 0 ? candidate.held_out : candidate.training)
          destination = std::ranges::copy(score.by_split, destination).out;
      }
    }
  }

  void observe_block(const PredictionBlock& block, bool is_training) {
    const std::vector<double> truth = gather_elements(get_sweep().data.target, block.rows);
    for (std::size_t i = 0; i < block.candidates.size(); ++i) {
      if (min_probability_ > 0 && find_min_probability(block.values.get_row(i), truth) < min_probability_)
        add_failure(block.candidates[i],
                    "some probabilities are so near to 1 that their rounding would change the score");
    }
    if (!counts_.empty()) count_classes(block, truth, is_training ? 1 : 0);
  }

  // The sums are integers, so the order of the blocks does not change them.
  void count_classes(const PredictionBlock& block, std::span<const double> truth, std::size_t side) {
    const SweepHandle& sweep = get_sweep();
    const MetricContext& metric_context = scoring_.metric_context;
    const bool is_per_row = block.split == PredictionBlock::per_row_splits;
    const std::size_t step = is_per_row ? 1 : truth.size();
    const std::vector<double> weights(step, 1.0);
    std::vector<double> sums(get_statistic_width(MetricStatistic::confusion, metric_context));
    for (std::size_t i = 0; i < block.candidates.size(); ++i) {
      const std::size_t first_fit =
          (side * sweep.candidates.size() + block.candidates[i]) * sweep.plan.get_split_count();
      for (std::size_t first = 0; first < truth.size(); first += step) {
        std::ranges::fill(sums, 0.0);
        compute_statistic_sums(MetricStatistic::confusion, metric_context,
                               {truth.subspan(first, step), weights,
                                &block.values.get_row(i)[first * metric_context.get_output_count()]},
                               sums);
        const std::size_t fit = first_fit + (is_per_row ? block.rows[first] : block.split);
        for (std::size_t k = 0; k < sums.size(); ++k)
          std::atomic_ref(counts_[fit * sums.size() + k]) += sums[k];
      }
    }
  }

  Scoring scoring_;
  std::size_t side_count_;
  double min_probability_;
  std::vector<double> scores_;
  std::vector<double> counts_;
};

// One side of consecutive splits, as one matrix: candidates by (the splits' rows, ascending in each).
class PredictionMatrix final : public PredictionSink {
 public:
  PredictionMatrix(SweepTask& task, const SweepHandle& sweep, std::span<const std::size_t> splits,
                   bool is_training)
      : task_(task),
        first_split_(splits.empty() ? 0 : splits.front()),
        candidate_count_(sweep.candidates.size()),
        output_count_(sweep.data.schema.get_output_count()) {
    for (const std::size_t split : splits) {
      if (is_training) {
        rows_.append_range(sweep.plan.get_training_rows(split));
      } else {
        rows_.append_range(sweep.plan.get_held_out_rows(split));
      }
      std::ranges::sort(std::span(rows_).subspan(offsets_.back()));
      offsets_.push_back(rows_.size());
    }
    values_.assign(candidate_count_ * rows_.size() * output_count_, missing);
  }

  // Blocks never overlap, so they need no lock.
  void consume(const PredictionBlock& block) override {
    const bool is_per_row = block.split == PredictionBlock::per_row_splits;
    for (std::size_t i = 0; i < block.rows.size(); ++i) {
      const std::size_t split = (is_per_row ? block.rows[i] : block.split) - first_split_;
      const Rows rows = Rows(rows_).subspan(offsets_[split], offsets_[split + 1] - offsets_[split]);
      const std::size_t position =
          offsets_[split] + (std::ranges::lower_bound(rows, block.rows[i]) - rows.begin());
      for (std::size_t c = 0; c < block.candidates.size(); ++c)
        std::copy_n(&block.values.get_row(c)[i * output_count_], output_count_,
                    &values_[(block.candidates[c] * rows_.size() + position) * output_count_]);
    }
  }
  void report_failure(std::size_t candidate, std::string_view cause) override {
    task_.add_failure(candidate, cause);
  }

  // Each split's offset into the rows, with the total last; the rows; and the values.
  nb::tuple release_arrays() {
    return nb::make_tuple(to_array(std::move(offsets_)), to_array(std::move(rows_)),
                          to_array(std::move(values_), candidate_count_));
  }

 private:
  SweepTask& task_;
  std::size_t first_split_;
  std::size_t candidate_count_;
  std::size_t output_count_;
  std::vector<std::size_t> offsets_ = {0};
  std::vector<Row> rows_;
  std::vector<double> values_;
};

std::vector<std::size_t> make_split_range(std::size_t first_split, std::size_t split_count) {
  std::vector<std::size_t> splits(split_count);
  std::ranges::iota(splits, first_split);
  return splits;
}

// Keeps every candidate's predictions on consecutive splits. The caller bounds their number.
class PredictionTask final : public SweepTask {
 public:
  PredictionTask(SweepHandle& sweep, std::size_t first_split, std::size_t split_count, bool with_training)
      : SweepTask(sweep),
        splits_(make_split_range(first_split, split_count)),
        with_training_(with_training),
        held_out_(*this, sweep, splits_, false),
        training_(*this, sweep, std::span(splits_).first(with_training ? split_count : 0), true) {}

  nb::tuple release_prediction_arrays(bool is_training) {
    return (is_training ? training_ : held_out_).release_arrays();
  }

 private:
  void run_sweep() override {
    get_sweep().run_request(
        {get_sweep().candidates, splits_, &held_out_, with_training_ ? &training_ : nullptr});
  }

  std::vector<std::size_t> splits_;
  bool with_training_;
  PredictionMatrix held_out_;
  PredictionMatrix training_;
};

// Unlike parallel_for, the outer loop is not isolated: a thread that finds no task left joins the inner loops
// of the tasks that still run.
void run_tasks(const RunContext& run, const std::vector<SweepTask*>& tasks) {
  run.run_without_gil([&] {
    for (const SweepTask* task : tasks) run.progress.add_expected_work(task->estimate_seconds());
    std::atomic<std::size_t> next_index = 0;
    std::exception_ptr failure;
    std::once_flag first_failure;
    const auto run_worker = [&](std::size_t /*worker*/) {
      try {
        for (std::size_t index = next_index++; index < tasks.size(); index = next_index++)
          run_interruptibly(&run.progress, [&] { tasks[index]->run(); });
      } catch (...) {
        next_index = tasks.size();
        std::call_once(first_failure, [&] { failure = std::current_exception(); });
      }
    };
    tbb::parallel_for(std::size_t{0}, std::min(tasks.size(), get_thread_count()), run_worker,
                      tbb::simple_partitioner());
    if (failure) std::rethrow_exception(failure);
  });
}

}  // namespace

void bind_sweeps(nb::module_& module) {
  nb::class_<SweepHandle>(module, "Sweep")
      .def(nb::init<const RunContext&, std::string_view, std::string_view, const Dataset&, const SplitPlan&,
                    const std::vector<NamedValues>&>(),
           nb::keep_alive<1, 2>(), nb::keep_alive<1, 5>(), nb::keep_alive<1, 6>())
      .def_ro("algorithm", &SweepHandle::algorithm)
      .def("predict", &SweepHandle::predict);
  nb::class_<SweepTask>(module, "SweepTask").def_prop_ro("failures", &SweepTask::get_failures);
  nb::class_<ScoreTask, SweepTask>(module, "ScoreTask")
      .def(nb::init<SweepHandle&, const std::vector<std::string>&, bool, bool, double, bool>(),
           nb::keep_alive<1, 2>())
      .def("release_scores", &ScoreTask::release_scores)
      .def("release_counts", &ScoreTask::release_counts);
  nb::class_<PredictionTask, SweepTask>(module, "PredictionTask")
      .def(nb::init<SweepHandle&, std::size_t, std::size_t, bool>(), nb::keep_alive<1, 2>())
      .def("release_prediction_arrays", &PredictionTask::release_prediction_arrays);
  module.def("run_tasks", run_tasks);
}

}  // namespace foldwise::python
