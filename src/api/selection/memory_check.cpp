#include "api/selection/memory_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "core/memory.h"
#include "core/string_format.h"
#include "learners/registry.h"
#include "learners/trees/forest/forest.h"
#include "model_selection/batches.h"
#include "model_selection/model_search.h"
#include "model_selection/search.h"

namespace foldwise {
namespace {

// In bytes.
struct MemoryEstimate {
  std::size_t candidate_count = 0;
  // While the model runs.
  double sweep_bytes = 0;
  double accumulator_bytes = 0;
  // Until the run ends.
  double score_bytes = 0;
};

// The candidates that are certain to run. The length of an incremental search is not known in advance.
std::vector<Params> list_initial_candidates(const ModelSearchSpec& model_spec, const SearchOptions& search,
                                            std::uint64_t seed) {
  std::vector<Params> all =
      list_search_candidates(model_spec.learner->get_info(), model_spec.space.grid, search, seed);
  for (const ParameterGrid& grid : model_spec.space.portfolio | std::views::drop(1))
    all.append_range(expand_grid(model_spec.learner->get_info().parameters, grid));
  if (search.method == SearchMethod::grow) all.resize(std::min<std::size_t>(all.size(), 1));
  return all;
}

MemoryEstimate estimate_memory(const ModelSearchSpec& model_spec, const EvaluationContext& evaluation,
                               const SearchOptions& search, bool is_raced) {
  const Scoring scoring = make_learner_scoring(model_spec.learner->get_info(), evaluation.scoring);
  if (!scoring.metrics.front()->supports_output(scoring.metric_context)) return {};
  const AccumulatorLayout layout(scoring, evaluation.plan);
  const std::vector<Params> candidates = list_initial_candidates(model_spec, search, evaluation.context.seed);
  const std::size_t group_size =
      std::min(candidates.size(), get_max_active_candidates(layout, evaluation.training_scores));
  MemoryEstimate memory{.candidate_count = candidates.size()};
  for (std::size_t first = 0; first < candidates.size(); first += group_size) {
    const auto group = std::span(candidates).subspan(first, std::min(group_size, candidates.size() - first));
    memory.sweep_bytes = std::max(
        memory.sweep_bytes, model_spec.learner->estimate_cost(evaluation.data, evaluation.plan, group).bytes);
  }
  // A race leaves every candidate unfinished after its first round.
  const std::size_t active_count =
      is_raced || search.method == SearchMethod::race ? candidates.size() : group_size;
  memory.accumulator_bytes = active_count * compute_accumulator_bytes(layout, evaluation.training_scores);
  const double split_scores =
      layout.get_slot_count() * scoring.metrics.size() * (evaluation.training_scores ? 2 : 1);
  memory.score_bytes = (split_scores + layout.get_cluster_count() * layout.get_cluster_width()) *
                       sizeof(double) * candidates.size();
  return memory;
}

// The models that hold memory at the same time.
struct MemoryPhase {
  std::vector<std::string> model_names;
  // `score_bytes` includes those of the earlier phases.
  MemoryEstimate memory;
  double max_sweep_bytes = 0;

  [[nodiscard]] double get_total_bytes() const {
    return memory.sweep_bytes + memory.accumulator_bytes + memory.score_bytes;
  }
};

// In the order of SearchScheduler: each model that is not raced, and then the race.
std::vector<MemoryPhase> list_memory_phases(const SearchPlan& search_plan,
                                            const EvaluationContext& evaluation,
                                            const SearchOptions& search) {
  std::vector<MemoryPhase> phases;
  MemoryPhase race;
  for (const ModelSearchSpec& model_spec : search_plan.model_specs) {
    const bool is_raced = is_raced_model(model_spec, search_plan.scheduler_options, evaluation.plan);
    const MemoryEstimate memory = estimate_memory(model_spec, evaluation, search, is_raced);
    MemoryPhase& phase = is_raced ? race : phases.emplace_back();
    const std::string& name = model_spec.learner->get_info().name;
    if (!std::ranges::contains(phase.model_names, name)) phase.model_names.push_back(name);
    phase.memory.candidate_count += memory.candidate_count;
    phase.memory.sweep_bytes += memory.sweep_bytes;
    phase.memory.accumulator_bytes += memory.accumulator_bytes;
    phase.memory.score_bytes += memory.score_bytes;
    phase.max_sweep_bytes = std::max(phase.max_sweep_bytes, memory.sweep_bytes);
  }
  if (!race.model_names.empty()) phases.push_back(std::move(race));
  for (std::size_t index = 1; index < phases.size(); ++index)
    phases[index].memory.score_bytes += phases[index - 1].memory.score_bytes;
  return phases;
}

// The built-in forest behind any wrappers, or null. An external estimator may have the same name.
const trees::ForestLearner* find_forest(const LearnerInfo& learner_info) {
  static const std::array forests = {trees::ForestLearner(trees::ForestKind::random_forest),
                                     trees::ForestLearner(trees::ForestKind::extra_trees)};
  for (const trees::ForestLearner& forest : forests) {
    if (forest.get_info().name == learner_info.name && forest.get_info().summary == learner_info.summary)
      return &forest;
  }
  return nullptr;
}

}  // namespace

void require_memory(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                    const SearchOptions& search) {
  for (const MemoryPhase& phase : list_memory_phases(search_plan, evaluation, search)) {
    const std::string hint =
        phase.memory.sweep_bytes > phase.get_total_bytes() / 2
            ? "Use fewer rows, fewer columns (--features or --drop), or other models (--model)."
            : fmt::format("Most is for the scores of {} on {}: use fewer of either, or --search random.",
                          format_count(phase.memory.candidate_count, "candidate"),
                          format_count(evaluation.plan.get_split_count(), "split"));
    const std::string names = format_list(phase.model_names);
    require_available_memory(phase.get_total_bytes(),
                             phase.model_names.size() > 1 ? "the race of " + names : names, hint);
  }
}

std::size_t limit_threads_to_memory(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                                    const SearchOptions& search, std::size_t thread_count) {
  constexpr std::size_t estimated_thread_count = 2;
  const std::size_t concurrent_count = std::min(thread_count, evaluation.plan.get_split_count());
  if (concurrent_count <= estimated_thread_count) return thread_count;
  for (const MemoryPhase& phase : list_memory_phases(search_plan, evaluation, search)) {
    const double thread_bytes = phase.max_sweep_bytes / estimated_thread_count;
    if (thread_bytes * concurrent_count < min_checked_bytes) continue;
    const double extra_count =
        std::max(0.0, get_available_memory().bytes - phase.get_total_bytes()) / thread_bytes;
    if (estimated_thread_count + extra_count < concurrent_count)
      thread_count = std::min(thread_count, estimated_thread_count + static_cast<std::size_t>(extra_count));
  }
  return thread_count;
}

void require_refit_memory(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                          const SearchOptions& search, Rows refit_rows) {
  const Dataset& data = evaluation.data;
  // Such a forest grows on the compact form of the features, which does not exist yet.
  if (!data.schema.sparse_features.empty()) return;
  const trees::ForestLearner* forest = nullptr;
  std::vector<Params> candidates;
  for (const ModelSearchSpec& model_spec : search_plan.model_specs) {
    forest = find_forest(model_spec.learner->get_info());
    if (forest == nullptr) return;
    candidates.append_range(
        list_search_candidates(forest->get_info(), model_spec.space.grid, search, evaluation.context.seed));
    // Such a search may find a smaller forest than any of its grid.
    if (search.method == SearchMethod::grow) return;
  }
  if (candidates.empty()) return;
  const Params smallest = std::ranges::min(candidates, {}, [&](const Params& params) {
    return forest->estimate_cost(data, evaluation.plan, {&params, 1}).seconds;
  });
  // A tree is grown to measure it only if the forest would not fit with a leaf for every row.
  constexpr double bytes_per_leaf = 100;
  const double max_bytes = bytes_per_leaf * refit_rows.size() * smallest.get_number("n_estimators");
  if (max_bytes < min_checked_bytes || max_bytes < get_available_memory().bytes) return;
  forest->require_model_memory(data, refit_rows, smallest, evaluation.context);
}

}  // namespace foldwise
