#include "learners/meta/recalibration.h"

#include <algorithm>
#include <cmath>

namespace foldwise {
namespace {

// The offset gives the probabilities 0 and 1 of trees and neighbours a finite logit.
void convert_to_smoothed_logits(std::span<double> probabilities) {
  constexpr double offset = 1e-4;
  for (double& value : probabilities) {
    const double probability = std::clamp(value, 0.0, 1.0);
    value = std::log((probability + offset) / (1 - probability + offset));
  }
}

class RecalibratedModel final : public LazilyStoredModel {
 public:
  RecalibratedModel(std::shared_ptr<const Model> inner, const Sigmoid& sigmoid)
      : inner_(std::move(inner)), sigmoid_(sigmoid) {}

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override {
    inner_->predict(inputs, rows, predictions);
    recalibrate_probabilities(sigmoid_, predictions);
  }
  [[nodiscard]] ModelDescription describe(const Schema& schema) const override {
    return inner_->describe(schema);
  }
  [[nodiscard]] InputRequirements get_input_requirements() const override {
    return inner_->get_input_requirements();
  }
  [[nodiscard]] LazyRecord to_lazy_record() const override {
    return add_lazy_children(Record().set("recalibration", std::vector{sigmoid_.slope, sigmoid_.offset}),
                             "inner", 1, [this](std::size_t) { return make_lazy_model_record(*inner_); });
  }

 private:
  std::shared_ptr<const Model> inner_;
  Sigmoid sigmoid_;
};

}  // namespace

Sigmoid fit_recalibration(std::vector<double> probabilities, std::span<const double> labels,
                          std::span<const double> weights) {
  convert_to_smoothed_logits(probabilities);
  return Sigmoid::fit(probabilities, labels, weights);
}

void recalibrate_probabilities(const Sigmoid& sigmoid, std::span<double> probabilities) {
  convert_to_smoothed_logits(probabilities);
  sigmoid.transform(probabilities);
}

std::shared_ptr<const Model> make_recalibrated_model(std::shared_ptr<const Model> inner,
                                                     const Sigmoid& sigmoid) {
  return std::make_shared<RecalibratedModel>(std::move(inner), sigmoid);
}

std::shared_ptr<const Model> load_with_recalibration(
    const Record& record, const Schema& schema,
    FunctionRef<std::unique_ptr<Model>(const Record&)> load_inner) {
  if (!record.has_field("recalibration")) return load_inner(record);
  const std::vector<double>& numbers = record.get_numbers("recalibration", 2);
  Record::require_valid_field(
      schema.classes.size() == 2 && std::isfinite(numbers[0]) && std::isfinite(numbers[1]), "recalibration");
  return make_recalibrated_model(load_inner(record.get_child("inner")), {numbers[0], numbers[1]});
}

}  // namespace foldwise
