#include "learners/logistic/shared_sweep.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/parallel.h"
#include "learners/linear/proximal/proximal_newton.h"
#include "learners/logistic/l1_path.h"
#include "learners/logistic/predictions.h"
#include "learners/logistic/row_space.h"
#include "learners/logistic/single_fit.h"
#include "learners/logistic/solver.h"
#include "learners/training_summaries.h"

namespace foldwise::logistic {
namespace {

// Larger batches would not speed up the matrix products.
constexpr double max_splits_per_batch = 20;
constexpr double batch_bytes = 96e6;
// Solutions are buffered up to this size, so that a row is read once for many candidates.
constexpr double max_pending_bytes = 12e6;
// Smaller tasks run in parallel with each other; larger ones run in sequence and parallelise their own
// passes.
constexpr double max_parallel_task_bytes = 16e6;

constexpr const char* shared_algorithm_name = "splits solved together, warm starts along C";

// With every level and class that the schema knows.
CostModel make_schema_cost_model(const Schema& schema, std::size_t rows) {
  ProblemShape shape{.row_count = rows,
                     .output_count = schema.get_output_count(),
                     .numeric_count = schema.numeric_features.size()};
  for (const CategoricalFeature& category : schema.categorical_features)
    shape.level_counts.push_back(category.levels.size());
  return CostModel(std::move(shape));
}

std::size_t choose_batch_size(const CostModel& cost_model, std::size_t splits) {
  const auto max_size =
      static_cast<std::size_t>(std::clamp(batch_bytes / cost_model.bytes, 1.0, max_splits_per_batch));
  return divide_round_up(splits, divide_round_up(splits, max_size));
}

double estimate_design_bytes(const Dataset& data) {
  return sizeof(double) * data.get_row_count() * (data.schema.get_feature_count() + 4);
}

void run_tasks(std::size_t count, double bytes_each, FunctionRef<void(std::size_t)> task) {
  if (bytes_each < max_parallel_task_bytes) {
    parallel_for(count, task);
    return;
  }
  for (std::size_t index = 0; index < count; ++index) task(index);
}

// The cost of solving every split for `candidates` candidates, on a table with `schema`.
CostEstimate estimate_solve_cost(const Schema& schema, const SplitPlan& plan, std::size_t candidates) {
  const std::size_t rows =
      (plan.get_training_size(0) + plan.get_training_size(plan.get_split_count() - 1)) / 2;
  const CostModel cost_model = make_schema_cost_model(schema, rows);
  const std::size_t size =
      choose_batch_size(cost_model, divide_round_up(plan.get_split_count(), plan.get_partitions().size()));
  // Costs for one split and one C. A Hessian is computed only where that lowers the total. Barely separable
  // data takes the most passes.
  const double rows_per_number = rows / (1.0 + schema.numeric_features.size());
  const double with_diagonal =
      (rows_per_number > 0.5 && rows_per_number < 4 ? 90 : 30) * cost_model.estimate_pass_cost(size);
  const double with_hessian = 4 * cost_model.estimate_pass_cost(size) +
                              2 * cost_model.per_problem_hessian_cost + cost_model.shared_hessian_cost / size;
  double each = cost_model.kind == HessianKind::none ? with_diagonal : std::min(with_diagonal, with_hessian);
  // A block Hessian that leaves out a second large categorical feature converges slowly.
  const auto is_large = [&](const CategoricalFeature& category) {
    return category.levels.size() > cost_model.core_width;
  };
  if (cost_model.kind != HessianKind::full &&
      std::ranges::count_if(schema.categorical_features, is_large) > 1)
    each = 10 * (with_diagonal + with_hessian);
  return {.seconds = 1e-9 * each * plan.get_split_count() * (candidates + 1),
          .bytes = size * cost_model.bytes};
}

// nullopt unless solving in the row space is accurate enough and faster than solving in the original columns.
std::optional<double> estimate_row_space_seconds(const Dataset& data, const SplitPlan& plan, Scaling scaling,
                                                 std::span<const Params> candidates,
                                                 std::span<const std::size_t> path) {
  if (data.schema.numeric_features.size() <= data.get_row_count()) return std::nullopt;
  if (!is_row_space_accurate(data, scaling, get_c(candidates[path.back()]))) return std::nullopt;
  const Schema reduced{.numeric_features = std::vector<NumericFeature>(data.get_row_count()),
                       .classes = data.schema.classes};
  const double seconds = 1e-9 * estimate_row_space_cost(data) * plan.get_split_count() +
                         estimate_solve_cost(reduced, plan, path.size()).seconds;
  if (seconds > estimate_solve_cost(data.schema, plan, path.size()).seconds) return std::nullopt;
  return seconds;
}

// Each path holds the indices of candidates that differ only in C, by ascending C.
struct Paths {
  std::vector<std::vector<std::size_t>> l2_paths;
  std::vector<std::vector<std::size_t>> l1_paths;

  explicit Paths(std::span<const Params> candidates) {
    for (std::vector<std::size_t>& path : group_candidates_ignoring(candidates, {"C"})) {
      std::ranges::stable_sort(path, {}, [&](std::size_t i) { return get_c(candidates[i]); });
      // Those with an L1 penalty come first: only an infinite C removes it.
      const auto l1_end =
          std::ranges::partition_point(path, [&](std::size_t i) { return has_l1_penalty(candidates[i]); });
      if (l1_end != path.begin()) l1_paths.emplace_back(path.begin(), l1_end);
      if (l1_end != path.end()) l2_paths.emplace_back(l1_end, path.end());
    }
  }
};

// One L2 path of a call of Sweep::run.
struct SweepTask {
  const Learner& learner;
  const Dataset& data;
  const SplitPlan& plan;
  const FitContext& context;
  const SweepRequest& request;
  const TrainingSummaries& summaries;
  std::span<const std::size_t> path;
  ObjectiveOptions options;

  [[nodiscard]] double get_c(std::size_t candidate) const {
    return logistic::get_c(request.candidates[candidate]);
  }
  void refit_candidate(std::size_t candidate, std::size_t split) const {
    foldwise::refit_candidate(request, candidate, split, learner, data, plan, context);
  }
  // Summarises all rows of the partition of `split`. Only the rows outside its training set are read again.
  [[nodiscard]] FeatureSummary summarize_partition(std::size_t split) const {
    const Partition& partition = plan.get_partitions()[plan.get_split(split).partition];
    FeatureSummary partition_summary = summaries.compute_for_split(split).value();
    std::uint32_t next = 0;
    for (const BlockRange range : plan.get_split(split).training) {
      partition_summary.merge(summarize_features(data, partition.get_range_rows({next, range.first})));
      next = range.last;
    }
    partition_summary.merge(summarize_features(data, Rows(partition.rows).subspan(partition.starts[next])));
    return partition_summary;
  }
};

void run_in_row_space(const SweepTask& job, std::size_t split) {
  std::vector<Row> rows = job.plan.get_training_rows(split);
  const std::size_t training_size = rows.size();
  std::ranges::copy(job.plan.get_held_out_rows(split), std::back_inserter(rows));
  std::vector<Row> positions(job.data.get_row_count());
  for (Row position = 0; position < rows.size(); ++position) positions[rows[position]] = position;
  const Encoder encoder = Encoder::fit(job.summaries.compute_for_split(split).value(), job.context.scaling);
  const Dataset reduced = project_to_row_space(job.data, encoder, rows, training_size);

  SingleFit fit(reduced, make_indices(training_size), job.options,
                {.scaling = Scaling::none, .progress = job.context.progress});
  for (const std::size_t candidate : job.path) {
    const std::unique_ptr<Model> model = fit.solve(job.get_c(candidate));
    if (!model) {
      job.refit_candidate(candidate, split);
      continue;
    }
    job.request.emit_predictions(job.plan, split, {&candidate, 1}, reduced.schema.get_output_count(),
                                 [&](Rows chosen, MatrixView values) {
                                   model->predict(reduced.inputs, gather_elements(positions, chosen),
                                                  values.get_row(0));
                                 });
  }
}

class PartitionSweep {
 public:
  // `splits` are of one partition, from the smallest training set to the largest.
  PartitionSweep(const SweepTask& job, std::span<const std::size_t> splits)
      : job_(job),
        splits_(splits),
        partition_(job.plan.get_partitions()[job.plan.get_split(splits.back()).partition]),
        path_(job.path),
        design_(job.data, partition_, job.summarize_partition(splits.back())) {}

  void run() const {
    const Problem largest = make_problem(splits_.back());
    const CostModel cost_model = make_schema_cost_model(job_.data.schema, largest.get_row_count());
    const std::size_t size = choose_batch_size(cost_model, splits_.size());

    // One split's solution is the warm start for every batch.
    std::optional<Solver> warm_start;
    if (splits_.size() > size && largest.is_near_design_centre()) {
      warm_start.emplace(std::span(&largest, 1), job_.context);
      warm_start->solve(job_.get_c(path_[0]));
    }
    run_tasks(divide_round_up(splits_.size(), size), size * cost_model.bytes, [&](std::size_t batch) {
      const std::span<const std::size_t> rest = splits_.subspan(batch * size);
      run_batch(rest.first(std::min(size, rest.size())),
                warm_start ? &warm_start->get_optimizer(0) : nullptr);
    });
  }

 private:
  [[nodiscard]] Problem make_problem(std::size_t split) const {
    const std::span<const BlockRange> training = job_.plan.get_split(split).training;
    return {design_,
            partition_,
            training,
            job_.summaries.compute_for_split(split).value(),
            job_.context.scaling,
            job_.options};
  }

  void run_batch(std::span<const std::size_t> batch, const NewtonOptimizer* warm_start) const {
    std::vector<std::size_t> splits;
    std::vector<Problem> problems;
    double bytes_per_candidate = 1;
    for (const std::size_t split : batch) {
      Problem problem = make_problem(split);
      if (!problem.is_near_design_centre()) {
        for (const std::size_t candidate : path_) job_.refit_candidate(candidate, split);
        continue;
      }
      bytes_per_candidate += sizeof(double) * problem.get_output_count() * design_.get_width();
      splits.push_back(split);
      problems.push_back(std::move(problem));
    }
    Solver solver(problems, job_.context, warm_start);
    const auto chunk_size = static_cast<std::size_t>(std::ceil(max_pending_bytes / bytes_per_candidate));
    for (std::size_t first = 0; first < path_.size(); first += chunk_size) {
      solve_and_emit(solver, splits, path_.subspan(first, std::min(chunk_size, path_.size() - first)));
    }
  }

  void solve_and_emit(Solver& solver, std::span<const std::size_t> splits,
                      std::span<const std::size_t> candidates) const {
    std::vector<Solutions> batch;
    batch.reserve(splits.size());
    for (std::size_t i = 0; i < splits.size(); ++i)
      batch.push_back({splits[i], &solver.get_optimizer(i).get_problem()});
    for (const std::size_t candidate : candidates) {
      solver.solve(job_.get_c(candidate));
      for (std::size_t i = 0; i < splits.size(); ++i) {
        if (solver.get_optimizer(i).get_state() == NewtonOptimizer::State::converged) {
          batch[i].add(candidate, solver.get_optimizer(i).get_trial_point());
        } else {
          job_.refit_candidate(candidate, splits[i]);
        }
      }
    }
    emit_predictions(batch, job_.request, job_.plan, job_.data.schema.get_output_count(), job_.context);
  }

  const SweepTask& job_;
  std::span<const std::size_t> splits_;
  const Partition& partition_;
  std::span<const std::size_t> path_;
  Design design_;
};

class SharedSweep final : public Sweep {
 public:
  SharedSweep(const Learner& learner, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : learner_(learner), data_(data), plan_(plan), context_(context), summaries_(data, plan, context) {}

  void run(const SweepRequest& request) override {
    if (request.candidates.empty() || request.splits.empty()) return;
    const Paths paths(request.candidates);
    algorithm_name_ = "proximal Newton steps, warm starts along C";
    linear::run_paths(request, paths.l1_paths, make_l1_path_solver, data_, plan_, context_);
    if (!paths.l2_paths.empty()) summaries_.build_trees(request.splits);
    for (const std::vector<std::size_t>& path : paths.l2_paths) {
      run_l2_path({learner_, data_, plan_, context_, request, summaries_, path,
                   ObjectiveOptions::from_params(data_.schema, request.candidates[path[0]])});
    }
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return algorithm_name_; }

 private:
  void run_l2_path(const SweepTask& job) {
    const SweepRequest& request = job.request;
    if (estimate_row_space_seconds(data_, plan_, context_.scaling, request.candidates, job.path)) {
      algorithm_name_ = "each split solved in the span of its rows, warm starts along C";
      parallel_for(request.splits.size(), [&](std::size_t i) { run_in_row_space(job, request.splits[i]); });
      return;
    }

    algorithm_name_ = shared_algorithm_name;
    std::vector<std::vector<std::size_t>> groups(plan_.get_partitions().size());
    for (const std::size_t split : request.splits) groups[plan_.get_split(split).partition].push_back(split);
    std::erase_if(groups, [](const std::vector<std::size_t>& splits) { return splits.empty(); });

    const CostModel cost_model = make_schema_cost_model(data_.schema, data_.get_row_count());
    const double bytes =
        estimate_design_bytes(data_) + choose_batch_size(cost_model, groups[0].size()) * cost_model.bytes;
    run_tasks(groups.size(), bytes, [&](std::size_t group) {
      // Training sets of similar size have similar solutions, and in a learning curve the same row blocks.
      std::ranges::stable_sort(groups[group], {},
                               [&](std::size_t split) { return plan_.get_training_size(split); });
      PartitionSweep(job, groups[group]).run();
    });
  }

  const Learner& learner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
  TrainingSummaries summaries_;
  std::string algorithm_name_ = shared_algorithm_name;
};

}  // namespace

std::unique_ptr<Sweep> make_shared_sweep(const Learner& learner, const Dataset& data, const SplitPlan& plan,
                                         const FitContext& context) {
  return std::make_unique<SharedSweep>(learner, data, plan, context);
}

CostEstimate estimate_sweep_cost(const Dataset& data, const SplitPlan& plan,
                                 std::span<const Params> candidates) {
  const Paths paths(candidates);
  CostEstimate cost;
  for (const std::vector<std::size_t>& path : paths.l2_paths) {
    const CostEstimate solving = estimate_solve_cost(data.schema, plan, path.size());
    cost.seconds +=
        estimate_row_space_seconds(data, plan, Scaling::standard, candidates, path).value_or(solving.seconds);
    cost.bytes = estimate_design_bytes(data) + solving.bytes;
  }
  for (const std::vector<std::size_t>& path : paths.l1_paths) {
    cost.seconds +=
        (path.size() + 1) * plan.get_split_count() *
        linear::estimate_proximal_seconds(data.schema, plan.get_training_size(plan.get_split_count() / 2),
                                          data.schema.get_output_count());
    cost.bytes = std::max(cost.bytes, 2 * estimate_design_bytes(data));
  }
  return cost;
}

}  // namespace foldwise::logistic
