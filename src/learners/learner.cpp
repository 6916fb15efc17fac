#include "learners/learner.h"

#include "core/parallel.h"

namespace foldwise {
namespace {

class RefitSweep final : public Sweep {
 public:
  RefitSweep(const Learner& learner, const Dataset& data, const SplitPlan& plan, const FitContext& context)
      : learner_(learner), data_(data), plan_(plan), context_(context) {}

  void run(const SweepRequest& request) override {
    const std::size_t candidate_count = request.candidates.size();
    parallel_for(request.splits.size() * candidate_count, [&](std::size_t task) {
      refit_candidate(request, task % candidate_count, request.splits[task / candidate_count], learner_,
                      data_, plan_, context_);
    });
  }

  [[nodiscard]] std::string get_algorithm_name() const override { return "separate refits"; }

 private:
  const Learner& learner_;
  const Dataset& data_;
  const SplitPlan& plan_;
  FitContext context_;
};

}  // namespace

void refit_candidate(const SweepRequest& request, std::size_t candidate, std::size_t split,
                     const Learner& learner, const Dataset& data, const SplitPlan& plan,
                     const FitContext& context) {
  context.check_interrupt();
  const std::span<const std::size_t> single_candidate(&candidate, 1);
  request.run_or_report_failure(single_candidate, [&] {
    const auto model =
        learner.fit(data, plan.get_training_rows(split), request.candidates[candidate], context);
    request.emit_predictions(
        plan, split, single_candidate, data.schema.get_output_count(),
        [&](Rows rows, MatrixView values) { model->predict(data.inputs, rows, values.get_row(0)); });
  });
}

std::unique_ptr<Sweep> make_refit_sweep(const Learner& learner, const Dataset& data, const SplitPlan& plan,
                                        const FitContext& context) {
  return std::make_unique<RefitSweep>(learner, data, plan, context);
}

std::unique_ptr<Sweep> Learner::make_sweep(const Dataset& data, const SplitPlan& plan,
                                           const FitContext& context) const {
  return make_refit_sweep(*this, data, plan, context);
}

}  // namespace foldwise
