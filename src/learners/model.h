// A fitted model, with its own preprocessing.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/lazy_record.h"
#include "core/record.h"
#include "data/dataset.h"

namespace foldwise {

// A human-readable description of a model. Fields that do not apply are empty.
struct ModelDescription {
  struct Coefficient {
    // "(intercept)", "age", "colour=red", "age^2 * dose".
    std::string term;
    // In the table's own units; one for each of Schema::outputs().
    std::vector<double> values;
  };

  // One sentence: "41 support vectors."
  std::string summary;
  std::vector<Coefficient> coefficients;
  // A tree, as indented lines.
  std::vector<std::string> rules;
};

// The times that a model with lag features can forecast.
struct ForecastRange {
  // The latest time in the stored history.
  double history_end = 0;
  // The latest time within the horizon that cross-validation measured.
  double validated_end = 0;
  // `predict` rejects a later time. Model::predict does not.
  double supported_end = 0;
};

// What a model reads of its inputs.
struct InputRequirements {
  // The source columns of the features that it reads. Absent if it may read all.
  std::optional<std::vector<std::string>> columns;
  // Present if it has lag features, and so reads Inputs::times and Inputs::series.
  std::optional<ForecastRange> forecast_range;
};

class Model {
 public:
  virtual ~Model() = default;

  // Writes Schema::outputs() values for each row, row after row. Safe to call from many threads.
  //   regression    the prediction
  //   two classes   the probability of the second class; or a margin, above zero for the second class
  //   more classes  each class's probability; or its votes
  // LearnerInfo::has_probabilities says which. The predicted class is the argmax; ties go to the first class.
  virtual void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const = 0;

  [[nodiscard]] virtual ModelDescription describe(const Schema& schema) const = 0;
  // A model that wraps others combines theirs.
  [[nodiscard]] virtual InputRequirements get_input_requirements() const { return {}; }
  // The state from which Learner::load restores a model with identical predictions.
  [[nodiscard]] virtual Record to_record() const = 0;
};

// Predicts `rows` in parallel blocks.
[[nodiscard]] std::vector<double> predict_rows(const Model& model, const Inputs& inputs, Rows rows,
                                               std::size_t output_count);

// A model that may be too large to store as one record.
class LazilyStoredModel : public Model {
 public:
  // The result refers to the model.
  [[nodiscard]] virtual LazyRecord to_lazy_record() const = 0;
  [[nodiscard]] Record to_record() const final { return materialize_record(to_lazy_record()); }
};

[[nodiscard]] inline LazyRecord make_lazy_model_record(const Model& model) {
  const auto* lazy = dynamic_cast<const LazilyStoredModel*>(&model);
  return lazy != nullptr ? lazy->to_lazy_record() : LazyRecord{.record = model.to_record()};
}

}  // namespace foldwise
