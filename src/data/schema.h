// A model's features and target: enough to convert any table with the same columns into inputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "foldwise/types.h"

namespace foldwise {

// How a numeric feature comes from its column. All but `value` are parts of a date.
enum class Derivation { value, elapsed_days, month, day_of_month, weekday, day_of_year, hour };

struct NumericFeature {
  // The column's name, with the part for a date: "price", "sold (month)".
  std::string name;
  std::string column;
  Derivation derivation = Derivation::value;
};

struct CategoricalFeature {
  std::string name;
  std::vector<std::string> levels;

  // Codes index `levels`. Two more follow: a missing value, and a level that only a later table has.
  [[nodiscard]] std::int32_t get_missing_level() const { return static_cast<std::int32_t>(levels.size()); }
  [[nodiscard]] std::int32_t get_unknown_level() const { return get_missing_level() + 1; }
  [[nodiscard]] std::size_t get_code_count() const { return levels.size() + 2; }
  [[nodiscard]] std::string get_level_name(std::int32_t code) const {
    return code < get_missing_level() ? levels[code] : "(missing)";
  }
};

// A column that holds a sparse vector in each row: the term counts of a free text, or a row of a sparse
// matrix.
struct SparseFeature {
  std::string name;
  bool is_text = false;
  // The width of a sparse matrix. Zero for a text, whose vocabulary belongs to each fitted model.
  std::size_t column_count = 0;
};

struct Schema {
  std::vector<NumericFeature> numeric_features;
  std::vector<CategoricalFeature> categorical_features;
  std::vector<SparseFeature> sparse_features;

  std::string target;
  Task task = Task::regression;
  // One sorted list for the whole run, whichever classes a training set happens to hold.
  std::vector<std::string> classes;
  // In binary classification, the index of the positive class for precision, recall and related metrics.
  std::size_t positive_class = 1;

  // Under a time plan: the column of times, and the column that identifies the series, if any.
  std::string time;
  CategoricalFeature series;

  // The dense features, which are indexed in this order: numeric, then categorical.
  [[nodiscard]] std::size_t get_feature_count() const {
    return numeric_features.size() + categorical_features.size();
  }
  // The dense features, each text, and each column of a sparse matrix.
  [[nodiscard]] std::size_t get_total_feature_count() const {
    std::size_t count = get_feature_count();
    for (const SparseFeature& feature : sparse_features) count += feature.is_text ? 1 : feature.column_count;
    return count;
  }
  // How many values a model predicts for one row. See Model::predict.
  [[nodiscard]] std::size_t get_output_count() const { return classes.size() > 2 ? classes.size() : 1; }
};

}  // namespace foldwise
