#include "learners/logistic/solver.h"

#include <algorithm>

#include "core/parallel.h"
#include "learners/logistic/block_hessian.h"
#include "learners/logistic/hessians.h"

namespace foldwise::logistic {
namespace {

// Within this drift a step already gains a digit or two, and a new Hessian would save little.
constexpr double max_fresh_drift = 0.5;

Matrix make_initial_point(const Problem& problem, const NewtonOptimizer* warm_start) {
  if (warm_start == nullptr || warm_start->get_state() != NewtonOptimizer::State::converged ||
      warm_start->get_problem().get_classes() != problem.get_classes()) {
    return problem.fit_intercepts_only();
  }
  Matrix point = problem.from_design(warm_start->get_problem().to_design(warm_start->get_trial_point()));
  for (std::size_t output = 0; !problem.has_intercept() && output < point.get_row_count(); ++output)
    point(output, 0) = 0;
  return point;
}

CostModel make_cost_model(const Problem& problem) {
  ProblemShape shape{.row_count = problem.get_row_count(),
                     .output_count = problem.get_output_count(),
                     .numeric_count = problem.get_design().get_dense_width() - 1,
                     .incomplete_count = problem.get_design().get_incomplete_features().size()};
  const std::span<const std::size_t> starts = problem.get_category_offsets();
  std::ranges::transform(starts.subspan(1), starts, std::back_inserter(shape.level_counts), std::minus());
  return CostModel(std::move(shape));
}

}  // namespace

Solver::Solver(std::span<const Problem> problems, const FitContext& context,
               const NewtonOptimizer* warm_start)
    : context_(context) {
  members_.reserve(problems.size());
  for (const Problem& problem : problems) {
    members_.push_back({.optimizer = NewtonOptimizer(problem, make_initial_point(problem, warm_start)),
                        .cost_model = make_cost_model(problem)});
  }
}

void Solver::solve(double c, double tolerance_factor) {
  parallel_for(members_.size(), [&](std::size_t i) {
    // A Hessian is refactored for every C, so the first one must pay for itself within a single C.
    if (!members_[i].optimizer.has_hessian()) members_[i].stale_hessian_cost = 0;
    members_[i].optimizer.set_c(c, tolerance_factor);
  });
  for (std::vector<ProblemState*> members = list_running(); !members.empty(); members = list_running()) {
    context_.check_interrupt();
    run_iteration(members);
    const std::vector<HessianGroup> groups = make_hessian_groups(list_running());
    parallel_for(groups.size(), [&](std::size_t group) { update_hessians(groups[group]); });
  }
}

std::vector<Solver::ProblemState*> Solver::list_running() {
  std::vector<ProblemState*> found;
  for (ProblemState& member : members_) {
    if (member.optimizer.get_state() == NewtonOptimizer::State::running) found.push_back(&member);
  }
  return found;
}

void Solver::run_iteration(std::span<ProblemState* const> members) {
  std::vector<EvaluationRequest> queries;
  bool with_diagonals = false;
  for (const ProblemState* member : members) {
    queries.push_back({&member->optimizer.get_problem(), member->optimizer.get_trial_point()});
    with_diagonals = with_diagonals || !member->optimizer.has_hessian();
  }
  std::vector<Evaluation> evaluations = evaluate_losses(queries, with_diagonals);
  parallel_for(members.size(), [&](std::size_t i) {
    ProblemState& member = *members[i];
    member.optimizer.consume_evaluation(std::move(evaluations[i]));
    if (member.optimizer.compute_hessian_drift() > max_fresh_drift)
      member.stale_hessian_cost += member.cost_model.estimate_pass_cost(members.size());
  });
}

std::vector<Solver::HessianGroup> Solver::make_hessian_groups(std::vector<ProblemState*> members) {
  std::erase_if(members, [](const ProblemState* member) {
    return member->cost_model.kind == HessianKind::none ||
           member->stale_hessian_cost < member->cost_model.per_problem_hessian_cost ||
           member->optimizer.compute_hessian_drift() <= max_fresh_drift;
  });
  std::vector<HessianGroup> groups;
  std::erase_if(members, [&](ProblemState* member) {
    const bool is_unshared = member->cost_model.kind == HessianKind::block_diagonal;
    if (is_unshared) groups.push_back({.members = {member}});
    return is_unshared;
  });
  while (!members.empty()) {
    // The member with the most rows is likely to be near the middle of the others.
    const ProblemState* reference = std::ranges::max(members, {}, [](const ProblemState* member) {
      return member->optimizer.get_problem().get_row_count();
    });
    HessianGroup group{
        .coefficients = reference->optimizer.get_problem().to_design(reference->optimizer.get_point()),
        .reference = &reference->optimizer.get_problem()};
    double stale_hessian_cost = 0;
    std::erase_if(members, [&](ProblemState* member) {
      const NewtonOptimizer& optimizer = member->optimizer;
      const bool benefits =
          member == reference ||
          (optimizer.get_problem().get_classes() == reference->optimizer.get_problem().get_classes() &&
           optimizer.compute_distance(optimizer.get_problem().from_design(group.coefficients)) +
                   optimizer.get_problem().compute_weight_distance(*group.reference) <
               optimizer.compute_hessian_drift() / 2);
      if (benefits) {
        group.members.push_back(member);
        stale_hessian_cost += member->stale_hessian_cost;
      }
      return benefits;
    });
    if (stale_hessian_cost >= reference->cost_model.shared_hessian_cost) groups.push_back(std::move(group));
  }
  return groups;
}

void Solver::update_hessians(const HessianGroup& group) const {
  std::vector<const Problem*> problems;
  for (ProblemState* member : group.members) {
    problems.push_back(&member->optimizer.get_problem());
    member->optimizer.release_hessian();
    member->stale_hessian_cost = 0;
  }
  if (ProblemState& first = *group.members[0]; first.cost_model.kind == HessianKind::block_diagonal) {
    const Matrix& point = first.optimizer.get_point();
    first.optimizer.set_hessian(
        compute_block_hessian(point, *problems[0], first.cost_model.core_width, context_), point, 0);
    return;
  }
  std::vector<Matrix> hessians = compute_hessians(group.coefficients, *group.reference, problems, context_);
  parallel_for(problems.size(), [&](std::size_t i) {
    group.members[i]->optimizer.set_hessian(Curvature::from_hessian(std::move(hessians[i])),
                                            problems[i]->from_design(group.coefficients),
                                            problems[i]->compute_weight_distance(*group.reference));
  });
}

}  // namespace foldwise::logistic
