// Hyperparameter search for one learner.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "foldwise/options.h"
#include "learners/learner.h"
#include "model_selection/cross_validator.h"

namespace foldwise {

struct SearchSpace {
  ParameterGrid grid;
  // If not empty, these configurations race against those of the other models, and `grid` is the first.
  std::vector<ParameterGrid> portfolio;
  // A default grid may be extended; a user's grid never is.
  bool is_default = false;
  // Whether to extend the grid, or add a note, if the best value is at its boundary.
  bool check_boundaries = false;
};

struct ModelSearchSpec {
  std::shared_ptr<const Learner> learner;
  SearchSpace space;
  // In the cost model's seconds.
  double estimated_seconds = 0;
};

// The result of one model's hyperparameter search.
struct ModelSearchResult {
  std::shared_ptr<const Learner> learner;
  // The parameters that were given values; the others have their defaults.
  std::vector<std::string> axes;
  std::vector<Candidate> candidates;
  // Index into `candidates`. Absent if none is selectable: all failed, or were eliminated.
  std::optional<std::size_t> best_index;
  std::string algorithm;
  // Sentences that describe the search.
  std::vector<std::string> notes;
  // The reason that no candidate is selectable; otherwise empty.
  std::string failure;

  [[nodiscard]] const LearnerInfo& get_learner_info() const { return learner->get_info(); }
  [[nodiscard]] const Candidate& get_best_candidate() const { return candidates[*best_index]; }
};

// Runs the search that `options` name, and adds its axes and notes to `model`.
void search_hyperparameters(CrossValidator& validator, const SearchSpace& space, const SearchOptions& options,
                            ModelSearchResult& model);

// The candidates of `grid` that a search may try: the draws of a random search, or else all of them. Throws
// InputError if those are too many.
[[nodiscard]] std::vector<Params> list_search_candidates(const LearnerInfo& learner_info,
                                                         const ParameterGrid& grid,
                                                         const SearchOptions& options, std::uint64_t seed);

// The strategies of search_hyperparameters(). Each leaves its candidates in `validator`.
//
// Extends a default grid while the best value is at its boundary. Returns notes on each extension, or on a
// best value at the boundary of a user's grid.
[[nodiscard]] std::vector<std::string> extend_grid_at_boundary(CrossValidator& validator,
                                                               const SearchSpace& space);

// `space` with the complexity hyperparameter as its first axis. Absent if the learner has none.
[[nodiscard]] std::optional<SearchSpace> make_incremental_space(const CrossValidator& validator,
                                                                SearchSpace space);

// Increases complexity along the first axis until `patience` steps bring no gain. Returns a note on why it
// stopped.
[[nodiscard]] std::string run_incremental_search(CrossValidator& validator, const SearchSpace& space,
                                                 std::size_t patience);

// Runs the splits in rounds, eliminating significantly worse candidates after each. Returns their count. A
// simpler candidate that `selection_rule` may still select is retained.
[[nodiscard]] std::size_t run_racing_search(CrossValidator& validator, std::span<const Params> candidates,
                                            SelectionRule selection_rule);

}  // namespace foldwise
