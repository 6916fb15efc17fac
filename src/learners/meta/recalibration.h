// Platt scaling of a fitted binary classifier's probabilities, on their logits. It keeps the rows' order.
#pragma once

#include <memory>
#include <span>

#include "core/function_ref.h"
#include "learners/meta/sigmoid.h"
#include "learners/model.h"

namespace foldwise {

// `probabilities` are those of the class whose label is 1. `weights` have a mean of about 1.
[[nodiscard]] Sigmoid fit_recalibration(std::vector<double> probabilities, std::span<const double> labels,
                                        std::span<const double> weights);

void recalibrate_probabilities(const Sigmoid& sigmoid, std::span<double> probabilities);

[[nodiscard]] std::shared_ptr<const Model> make_recalibrated_model(std::shared_ptr<const Model> inner,
                                                                   const Sigmoid& sigmoid);

// Loads the record of a model that may have been recalibrated. `load_inner` loads one that was not.
[[nodiscard]] std::shared_ptr<const Model> load_with_recalibration(
    const Record& record, const Schema& schema,
    FunctionRef<std::unique_ptr<Model>(const Record&)> load_inner);

}  // namespace foldwise
