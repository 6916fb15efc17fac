#include "learners/sparse/sparse_learners.h"

namespace foldwise::sparse {
namespace {

class StorageDispatch final : public LearnerWrapper {
 public:
  StorageDispatch(const LearnerPointer& dense, const LearnerPointer& sparse)
      : LearnerWrapper(sparse->get_info(), dense), sparse_(sparse) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& data,
                                                const FitContext& context) const override {
    return choose_learner(data.schema).make_default_grid(data, context);
  }
  [[nodiscard]] std::vector<ParameterGrid> make_portfolio(const Dataset& data, const FitContext& context,
                                                          Preset preset) const override {
    return choose_learner(data.schema).make_portfolio(data, context, preset);
  }
  void validate_params(const Dataset& data, const Params& params) const override {
    choose_learner(data.schema).validate_params(data, params);
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> candidates) const override {
    return choose_learner(data.schema).estimate_cost(data, plan, candidates);
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& params,
                                           const FitContext& context) const override {
    return choose_learner(data.schema).fit(data, rows, params, context);
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return choose_learner(schema).load(record, schema);
  }
  [[nodiscard]] std::unique_ptr<Sweep> make_sweep(const Dataset& data, const SplitPlan& plan,
                                                  const FitContext& context) const override {
    return choose_learner(data.schema).make_sweep(data, plan, context);
  }

 private:
  [[nodiscard]] const Learner& choose_learner(const Schema& schema) const {
    return schema.sparse_features.empty() ? *inner_ : *sparse_;
  }

  LearnerPointer sparse_;
};

}  // namespace

LearnerPointer dispatch_by_storage(const LearnerPointer& dense, const LearnerPointer& sparse) {
  return std::make_shared<StorageDispatch>(dense, sparse);
}

}  // namespace foldwise::sparse
