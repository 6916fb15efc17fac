// The steps common to all studies.
#pragma once

#include "api/study_result.h"
#include "core/function_ref.h"

namespace foldwise {

// Runs `work` and then the analysis of the resulting model's errors on the options' threads, and times them.
[[nodiscard]] StudyResult run_study(Command command, const Table& table, const Options& options,
                                    FunctionRef<void(StudyResult&)> work);

// Moves a preparation into the result, and returns its holdout test set.
std::optional<HoldoutTestSet> move_into_result(PreparedStudy preparation, StudyResult& result);

// Runs `search_plan`, selects the best model and estimates its uncertainty. Throws InputError if every model
// fails.
void run_model_selection(const SearchPlan& search_plan, const EvaluationContext& evaluation,
                         StudyResult& result);

// Attaches a RunControl to a finished study's problem, for further work on it.
class ScopedRunControl {
 public:
  ScopedRunControl(CrossValidationProblem& problem, const RunControl& control) : problem_(problem) {
    problem.control = control;
  }
  ScopedRunControl(const ScopedRunControl&) = delete;
  ~ScopedRunControl() { problem_.control = {}; }

 private:
  CrossValidationProblem& problem_;
};

// Computes those of `outputs` that `result` lacks, if it has a selected model.
void add_optional_outputs(const OptionalOutputs& outputs, StudyResult& result);

}  // namespace foldwise
