#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "model_selection/candidate_selection.h"
#include "model_selection/search.h"

namespace foldwise {
namespace {

// In paired standard errors. A candidate as good as the best exceeds it in about 1 comparison in 160.
constexpr double elimination_z_score = 2.5;

// After how many splits each round ends: about 20%, 40%, 70% and all, and never fewer than two.
std::vector<std::size_t> compute_round_ends(std::size_t splits) {
  std::vector<std::size_t> ends;
  for (const std::size_t tenths : {2, 4, 7, 10}) {
    const std::size_t end = std::min(splits, std::max<std::size_t>(2, splits * tenths / 10));
    if (ends.empty() || end > ends.back()) ends.push_back(end);
  }
  return ends;
}

}  // namespace

std::size_t run_racing_search(CrossValidator& validator, std::span<const Params> candidates,
                              SelectionRule selection_rule) {
  const SplitPlan& plan = validator.get_evaluation_context().plan;
  std::vector<std::size_t> splits = make_indices<std::size_t>(plan.get_split_count());
  // Repeats are run one after another, so that early rounds see each row once. The splits of a single
  // partition may follow time or the file's order, so they are shuffled.
  if (plan.get_partitions().size() == 1)
    Random(validator.get_evaluation_context().context.seed, "race").shuffle(splits);

  const ConfiguredMetric primary_metric = validator.get_primary_metric();
  const std::vector<Candidate>& all = validator.get_candidates();
  std::vector<std::size_t> active_indices = validator.add_candidates(candidates);
  std::size_t completed_count = 0;
  for (const std::size_t end : compute_round_ends(splits.size())) {
    std::sort(splits.begin() + completed_count, splits.begin() + end);
    validator.run_splits(active_indices, std::span(splits).subspan(completed_count, end - completed_count));
    completed_count = end;

    std::vector<double> scores;
    scores.reserve(active_indices.size());
    for (const std::size_t index : active_indices) scores.push_back(all[index].get_score());
    const auto best_index = find_first_near_best(primary_metric, scores);
    if (end == splits.size() || !best_index) continue;
    const Candidate& best_candidate = all[active_indices[*best_index]];
    const double tolerance = selection_rule == SelectionRule::one_se
                                 ? compute_standard_error(primary_metric, best_candidate.cluster_sums)
                                 : 0;
    std::erase_if(active_indices, [&](std::size_t index) {
      const Candidate& other_candidate = all[index];
      const bool is_simpler_than_best = is_simpler(validator.get_learner().get_info().parameters,
                                                   other_candidate.params, best_candidate.params);
      const bool is_eliminated =
          is_significantly_worse(primary_metric, other_candidate, best_candidate, elimination_z_score,
                                 is_simpler_than_best ? tolerance : 0);
      if (is_eliminated) validator.eliminate_candidate(index);
      return is_eliminated;
    });
  }
  return candidates.size() - active_indices.size();
}

}  // namespace foldwise
