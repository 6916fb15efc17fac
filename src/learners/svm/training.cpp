#include "learners/svm/training.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/parallel.h"
#include "learners/class_weight.h"
#include "learners/svm/dual_solver.h"
#include "learners/svm/indefinite_solver.h"
#include "learners/svm/linear_solver.h"

namespace foldwise::svm {
namespace {

// The training problem of one decision function: a one-vs-one class pair, or a regression.
struct BinarySubproblem {
  std::size_t negative_class = 0;
  std::size_t positive_class = 0;
  SvmDualProblem problem;
};

// Candidates with the same kernel, in the order in which they are solved.
struct RegularizationPath {
  Kernel kernel;
  std::vector<std::size_t> candidates;
};

// The value of gamma=scale: 1 / (width * the variance of all encoded values).
double compute_scale_gamma(const Dataset& data, Rows rows, const EncodedFeatures& points, std::size_t width) {
  const auto ones = static_cast<double>(points.one_hot_indices.get_column_count());
  const auto zeros = static_cast<double>(width - neighbors::get_dimension_count(points));
  double weight = 0;
  double sum = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const auto numbers = points.numeric_values.get_row(i);
    weight += data.get_weight(rows[i]);
    sum += data.get_weight(rows[i]) * std::accumulate(numbers.begin(), numbers.end(), ones);
  }
  const double mean = sum / (weight * static_cast<double>(width));
  double scatter = weight * (ones * (1 - mean) * (1 - mean) + zeros * mean * mean);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (const double number : points.numeric_values.get_row(i))
      scatter += data.get_weight(rows[i]) * (number - mean) * (number - mean);
  }
  return scatter > 0 ? weight / scatter : 1;
}

class Trainer {
 public:
  Trainer(const Dataset& data, Rows rows, const FitContext& context, Workspace& workspace)
      : data_(data),
        rows_(rows),
        context_(context),
        workspace_(workspace),
        encoder_(Encoder::fit(data, rows, context.scaling)),
        space_(encoder_.encode(data.inputs, rows)),
        scale_gamma_(compute_scale_gamma(data, rows, space_.points, encoder_.width)) {
    if (data.is_classification()) return;
    spread_ = compute_target_moments(data, rows);
    if (!std::isnormal(spread_.standard_deviation)) spread_.standard_deviation = 1;
  }

  TrainingResult run(std::span<const Params> candidates) {
    build_paths(candidates);
    weights_ = ClassWeight::from_params(data_.schema, candidates[0]).compute_row_weights(data_, rows_);
    const std::vector<std::pair<std::size_t, std::size_t>> pairs = list_class_pairs();
    for (FittedCandidate& candidate : candidates_) candidate.decision_functions.resize(pairs.size());
    parallel_for(pairs.size(), [&](std::size_t pair_index) {
      train_subproblem(pair_index, make_subproblem(pairs[pair_index].first, pairs[pair_index].second));
    });
    return build_result();
  }

 private:
  [[nodiscard]] Kernel make_kernel(const Params& params) const {
    if (params.has_keyword("kernel", "linear")) return {};
    const double gamma = params.has_keyword("gamma", "scale") ? scale_gamma_
                         : params.has_keyword("gamma", "auto")
                             ? 1.0 / std::max<std::size_t>(1, encoder_.width)
                             : params.get_number("gamma");
    if (params.has_keyword("kernel", "rbf")) return {KernelKind::rbf, gamma};
    if (params.has_keyword("kernel", "sigmoid"))
      return {KernelKind::sigmoid, gamma, params.get_number("coef0")};
    return {KernelKind::poly, gamma, params.get_number("coef0"), params.get_count("degree")};
  }

  void build_paths(std::span<const Params> candidates) {
    std::map<Kernel, std::vector<std::size_t>> by_kernel;
    for (const Params& params : candidates) {
      by_kernel[make_kernel(params)].push_back(candidates_.size());
      candidates_.push_back({make_kernel(params)});
      // Standardising a regression's target divides its C and epsilon too.
      penalties_.push_back(
          {params.get_number("C") / spread_.standard_deviation,
           data_.is_classification() ? 0 : params.get_number("epsilon") / spread_.standard_deviation});
    }
    failures_.resize(candidates.size());
    for (auto& [kernel, path] : by_kernel) {
      std::ranges::stable_sort(
          path, {}, [&](std::size_t i) { return std::pair(penalties_[i].cost, -penalties_[i].epsilon); });
      if (kernel.kind == KernelKind::linear && should_use_linear_solver(rows_.size(), encoder_.width)) {
        linear_candidates_ = std::move(path);
      } else if (kernel.kind == KernelKind::sigmoid) {
        sigmoid_paths_.push_back({kernel, std::move(path)});
      } else {
        paths_[kernel.get_pairwise_metric()].push_back({kernel, std::move(path)});
      }
    }
  }

  // A regression, or a training set of one class, has one decision function.
  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> list_class_pairs() const {
    if (!data_.is_classification()) return {{0, 0}};
    const std::vector<double> weights = sum_class_weights(data_, rows_);
    std::vector<std::pair<std::size_t, std::size_t>> pairs;
    for (std::size_t negative_class = 0; negative_class < weights.size(); ++negative_class) {
      for (std::size_t positive_class = negative_class + 1; positive_class < weights.size();
           ++positive_class) {
        if (weights[negative_class] > 0 && weights[positive_class] > 0)
          pairs.emplace_back(negative_class, positive_class);
      }
    }
    if (pairs.empty()) pairs.emplace_back(data_.get_class(rows_[0]), data_.get_class(rows_[0]));
    return pairs;
  }

  [[nodiscard]] BinarySubproblem make_subproblem(std::size_t negative_class,
                                                 std::size_t positive_class) const {
    BinarySubproblem subproblem{.negative_class = negative_class,
                                .positive_class = positive_class,
                                .problem = {.is_regression = !data_.is_classification()}};
    for (Row index = 0; index < rows_.size(); ++index) {
      const Row row = rows_[index];
      if (subproblem.problem.is_regression) {
        subproblem.problem.targets.push_back((data_.target[row] - spread_.mean) / spread_.standard_deviation);
      } else if (data_.get_class(row) == negative_class || data_.get_class(row) == positive_class) {
        subproblem.problem.targets.push_back(data_.get_class(row) == positive_class ? 1 : -1);
      } else {
        continue;
      }
      subproblem.problem.weights.push_back(weights_[index]);
      subproblem.problem.point_indices.push_back(index);
    }
    return subproblem;
  }

  // Runs `work`. If it throws FitError, records the message for the `affected` candidates.
  void run_recording_failures(std::span<const std::size_t> affected, FunctionRef<void()> work) {
    try {
      work();
    } catch (const FitError& error) {
      const std::scoped_lock lock(mutex_);
      // Keep the lexicographically largest message, so that it does not depend on thread order.
      for (const std::size_t candidate : affected)
        failures_[candidate] = std::max<std::string>(failures_[candidate], error.what());
    }
  }

  // terms[i] is the feature index of solution.coefficients[i].
  [[nodiscard]] DecisionFunction make_decision_function(const BinarySubproblem& subproblem,
                                                        const SvmSolution& solution, Rows terms) const {
    DecisionFunction decision_function{subproblem.negative_class, subproblem.positive_class,
                                       spread_.mean + spread_.standard_deviation * solution.bias};
    for (std::size_t i = 0; i < terms.size(); ++i) {
      if (solution.coefficients[i] == 0) continue;
      decision_function.terms.push_back(terms[i]);
      decision_function.coefficients.push_back(spread_.standard_deviation * solution.coefficients[i]);
    }
    return decision_function;
  }

  // A linear kernel's support vectors add up to one weight for each column.
  [[nodiscard]] SvmSolution to_primal_weights(Rows members, const SvmSolution& dual) const {
    SvmSolution primal{std::vector<double>(encoder_.width, 0.0), dual.bias};
    for (std::size_t i = 0; i < members.size(); ++i) {
      const neighbors::Point point = neighbors::get_point(space_.points, members[i]);
      for (std::size_t column = 0; column < point.numeric_values.size(); ++column)
        primal.coefficients[column] += dual.coefficients[i] * point.numeric_values[column];
      for (const std::int32_t one_hot_index : point.one_hot_indices)
        primal.coefficients[one_hot_index] += dual.coefficients[i];
    }
    return primal;
  }

  // `solver` is a DualSolver or an IndefiniteSolver for the kernel of `path`.
  void solve_path(const RegularizationPath& path, auto& solver, std::size_t pair_index,
                  const BinarySubproblem& subproblem) {
    for (const std::size_t candidate : path.candidates) {
      run_recording_failures({&candidate, 1}, [&] {
        const SvmSolution solution = solver.solve(penalties_[candidate]);
        candidates_[candidate].decision_functions[pair_index] =
            path.kernel.kind == KernelKind::linear
                ? make_decision_function(subproblem,
                                         to_primal_weights(subproblem.problem.point_indices, solution),
                                         make_indices(encoder_.width))
                : make_decision_function(subproblem, solution, subproblem.problem.point_indices);
      });
    }
  }

  void train_subproblem(std::size_t pair_index, const BinarySubproblem& subproblem) {
    if (!subproblem.problem.is_regression && subproblem.negative_class == subproblem.positive_class) {
      for (FittedCandidate& candidate : candidates_)
        candidate.decision_functions[pair_index] = {subproblem.negative_class, subproblem.positive_class,
                                                    subproblem.positive_class == 0 ? -1.0 : 1.0};
      return;
    }
    parallel_for(linear_candidates_.size(), [&](std::size_t i) {
      run_recording_failures({&linear_candidates_[i], 1}, [&] {
        const SvmSolution solution =
            solve_linear(neighbors::gather_points(space_.points, subproblem.problem.point_indices),
                         encoder_.width, subproblem.problem, penalties_[linear_candidates_[i]], context_);
        candidates_[linear_candidates_[i]].decision_functions[pair_index] =
            make_decision_function(subproblem, solution, make_indices(encoder_.width));
      });
    });
    parallel_for(sigmoid_paths_.size(), [&](std::size_t i) {
      run_recording_failures(sigmoid_paths_[i].candidates, [&] {
        IndefiniteSolver solver(subproblem.problem, space_, sigmoid_paths_[i].kernel,
                                spread_.standard_deviation, workspace_, context_);
        solve_path(sigmoid_paths_[i], solver, pair_index, subproblem);
      });
    });
    for (const auto& [metric, paths] : paths_) {
      std::optional<PairwiseRowCache> pairwise;
      if (subproblem.problem.point_indices.size() <= workspace_.get_max_points())
        pairwise.emplace(space_, subproblem.problem.point_indices, metric, paths.size(), workspace_);
      parallel_for(paths.size(), [&, &paths = paths](std::size_t i) {
        run_recording_failures(paths[i].candidates, [&] {
          DualSolver solver(subproblem.problem, space_, paths[i].kernel, pairwise ? &*pairwise : nullptr,
                            workspace_, context_);
          solve_path(paths[i], solver, pair_index, subproblem);
        });
      });
    }
  }

  // Keeps the support vectors of all candidates, and reindexes the terms into them.
  TrainingResult build_result() {
    TrainingResult result{
        .models = {.encoder = std::move(encoder_), .output_count = data_.schema.get_output_count()}};
    std::vector<Row> support;
    std::vector<Row> support_indices(rows_.size(), no_block);
    for (std::size_t index = 0; index < candidates_.size(); ++index) {
      if (!failures_[index].empty()) continue;
      FittedCandidate& candidate = result.models.candidates.emplace_back(std::move(candidates_[index]));
      if (candidate.kernel.kind == KernelKind::linear) continue;
      for (DecisionFunction& decision_function : candidate.decision_functions) {
        for (Row& term : decision_function.terms) {
          if (support_indices[term] == no_block) {
            support_indices[term] = support.size();
            support.push_back(term);
          }
          term = support_indices[term];
        }
      }
    }
    result.models.support = neighbors::gather_points(space_.points, support);
    result.failures = std::move(failures_);
    return result;
  }

  const Dataset& data_;
  Rows rows_;
  const FitContext& context_;
  Workspace& workspace_;
  Encoder encoder_;
  FeatureSpace space_;
  double scale_gamma_;
  TargetMoments spread_{.mean = 0, .standard_deviation = 1};

  // For each of `rows_`, with its class's factor.
  std::vector<double> weights_;
  std::vector<FittedCandidate> candidates_;
  std::vector<SvmPenalty> penalties_;
  std::map<PairwiseMetric, std::vector<RegularizationPath>> paths_;
  std::vector<RegularizationPath> sigmoid_paths_;
  // The candidates that go to the linear solver.
  std::vector<std::size_t> linear_candidates_;
  std::mutex mutex_;
  std::vector<std::string> failures_;
};

}  // namespace

TrainingResult train_candidates(const Dataset& data, Rows rows, std::span<const Params> candidates,
                                const FitContext& context, Workspace& workspace) {
  return Trainer(data, rows, context, workspace).run(candidates);
}

}  // namespace foldwise::svm
