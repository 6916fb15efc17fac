#include "learners/meta/ensemble.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "core/string_format.h"
#include "learners/meta/variants.h"
#include "learners/registry.h"

namespace foldwise {
namespace {

class EnsembleModel final : public LazilyStoredModel {
 public:
  explicit EnsembleModel(std::vector<EnsembleMember> members) : members_(std::move(members)) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    std::ranges::fill(predictions, 0.0);
    std::vector<double> values(predictions.size());
    for (const EnsembleMember& member : members_) {
      const double weight = member.weight / member.models.size();
      for (const auto& model : member.models) {
        model->predict(inputs, rows, values);
        for (std::size_t i = 0; i < values.size(); ++i) predictions[i] += weight * values[i];
      }
    }
  }

  [[nodiscard]] ModelDescription describe(const Schema& /*schema*/) const override {
    std::size_t model_count = 0;
    for (const EnsembleMember& member : members_) model_count += member.models.size();
    return {.summary = fmt::format("A weighted mean of {}.", format_count(model_count, "fitted model"))};
  }

  [[nodiscard]] InputRequirements get_input_requirements() const override {
    InputRequirements combined{.columns = std::vector<std::string>()};
    for (const EnsembleMember& member : members_) {
      for (const auto& model : member.models) {
        const auto [columns, range] = model->get_input_requirements();
        if (!columns) combined.columns.reset();
        if (combined.columns) combined.columns->append_range(*columns);
        if (range &&
            (!combined.forecast_range || range->supported_end < combined.forecast_range->supported_end))
          combined.forecast_range = range;
      }
    }
    return combined;
  }

  [[nodiscard]] LazyRecord to_lazy_record() const override {
    return add_lazy_children({}, "members", members_.size(), [this](std::size_t index) {
      const EnsembleMember& member = members_[index];
      const LearnerInfo& info = member.learner->get_info();
      Record record;
      record.set("learner", std::string_view(info.name))
          .set("variant", std::string_view(info.variant))
          .set("weight", member.weight);
      return add_lazy_children(
          std::move(record), "models", member.models.size(),
          [&member](std::size_t model) { return make_lazy_model_record(*member.models[model]); });
    });
  }

 private:
  std::vector<EnsembleMember> members_;
};

LearnerInfo make_ensemble_info(std::span<const EnsembleMember> members) {
  const auto is_external = [](const EnsembleMember& member) {
    return member.learner->get_info().is_external;
  };
  const auto needs_time = [](const EnsembleMember& member) { return member.learner->get_info().needs_time; };
  return {.name = std::string(ensemble_name),
          .summary = "A weighted mean of the run's other models.",
          .supports_regression = true,
          .supports_classification = true,
          .needs_time = std::ranges::any_of(members, needs_time),
          .is_external = std::ranges::any_of(members, is_external)};
}

class EnsembleLearner final : public Learner {
 public:
  explicit EnsembleLearner(std::vector<EnsembleMember> members)
      : Learner(make_ensemble_info(members)), members_(std::move(members)) {}

  [[nodiscard]] ParameterGrid make_default_grid(const Dataset& /*data*/,
                                                const FitContext& /*context*/) const override {
    return {};
  }
  void validate_params(const Dataset& /*data*/, const Params& /*params*/) const override {
    if (members_.empty())
      throw InputError("ensemble combines the other models of a run, so only compare takes it.");
  }
  [[nodiscard]] std::size_t get_extrapolation_degree(const Params& /*params*/) const override {
    std::size_t degree = 1;
    for (const EnsembleMember& member : members_)
      degree = std::max(degree, member.learner->get_extrapolation_degree(member.params));
    return degree;
  }
  [[nodiscard]] CostEstimate estimate_cost(const Dataset& data, const SplitPlan& plan,
                                           std::span<const Params> /*candidates*/) const override {
    CostEstimate total;
    for (const EnsembleMember& member : members_) {
      const CostEstimate cost = member.learner->estimate_cost(data, plan, {&member.params, 1});
      total.seconds += cost.seconds;
      total.bytes += cost.bytes;
    }
    return total;
  }
  [[nodiscard]] std::unique_ptr<Model> fit(const Dataset& data, Rows rows, const Params& /*params*/,
                                           const FitContext& context) const override {
    return fit_ensemble(members_, data, rows, context);
  }
  [[nodiscard]] std::unique_ptr<Model> load(const Record& record, const Schema& schema) const override {
    return load_ensemble(record, schema, [](std::string_view name) { return find_learner(name); });
  }

 private:
  std::vector<EnsembleMember> members_;
};

}  // namespace

std::shared_ptr<const Learner> make_ensemble_learner(std::vector<EnsembleMember> members) {
  return std::make_shared<EnsembleLearner>(std::move(members));
}

std::unique_ptr<Model> fit_ensemble(std::vector<EnsembleMember> members, const Dataset& data, Rows rows,
                                    const FitContext& context) {
  parallel_for(members.size(), [&](std::size_t index) {
    EnsembleMember& member = members[index];
    if (member.models.empty())
      member.models.push_back(member.learner->fit(data, rows, member.params, context));
  });
  return std::make_unique<EnsembleModel>(std::move(members));
}

std::unique_ptr<Model> load_ensemble(
    const Record& record, const Schema& schema,
    FunctionRef<std::shared_ptr<const Learner>(std::string_view)> find_member) {
  std::vector<EnsembleMember> members;
  double total_weight = 0;
  for (const Record& child : record.get_children("members")) {
    Record::require_valid_field(child.get_text("learner") != ensemble_name, "learner");
    EnsembleMember member{
        .learner = wrap_learner(find_member(child.get_text("learner")), child.get_text("variant")),
        .weight = child.get_number("weight")};
    const LearnerInfo& info = member.learner->get_info();
    Record::require_valid_field(info.supports_task(schema.task) && !(info.needs_time && schema.time.empty()),
                                "learner");
    for (const Record& model : child.get_children("models"))
      member.models.push_back(member.learner->load(model, schema));
    Record::require_valid_field(member.weight > 0 && !member.models.empty(), "members");
    total_weight += member.weight;
    members.push_back(std::move(member));
  }
  Record::require_valid_field(std::abs(total_weight - 1) < 1e-9, "weight");
  return std::make_unique<EnsembleModel>(std::move(members));
}

}  // namespace foldwise
