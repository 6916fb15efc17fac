// A fitted winner, and its file. Each function throws InputError for invalid input.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "foldwise/result.h"

namespace foldwise {

struct SavedModel;

class TrainedModel {
 public:
  // `result` was computed from `table`, with Options::extras.fitted_model.
  TrainedModel(const Result& result, const Table& table);
  // Loads a model file.
  explicit TrainedModel(const std::string& path);

  void save(const std::string& path) const;
  // Options for read_table that parse a new file as the training table was parsed.
  [[nodiscard]] ReadOptions get_read_options() const;
  // For every row of `table`: the identifiers, "prediction", "probability_<class>" for each class, and a time
  // plan's series and time. An `interval_level` such as 0.9 adds "lower" and "upper" for a number, or
  // "prediction_set" for classes: their names, with "|" between.
  [[nodiscard]] Table predict(const Table& table, std::optional<double> interval_level = std::nullopt) const;
  // Scores the model on the rows of `table` that have a target, and checks them for drift.
  [[nodiscard]] Result test(const Table& table) const;

 private:
  std::shared_ptr<const SavedModel> saved_;
};

}  // namespace foldwise
