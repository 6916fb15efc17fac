// Imputing, scaling and one-hot encoding, learned from training rows alone.
//
// A missing numeric value is imputed with the training mean. Numeric features are then centred and divided by
// the training rows' population standard deviation; a column that is constant in training becomes zero. Each
// level seen in training gets an unscaled one-hot column, after the numeric ones; an unseen level is all
// zeros.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"
#include "data/summary.h"

namespace foldwise {

inline constexpr std::int32_t unseen_level = -1;

// One-hot columns are stored as indices, so thousands of levels cost one integer per row and feature.
struct EncodedFeatures {
  Matrix numeric_values;
  // For each row and categorical feature: the encoded column that holds its 1, or unseen_level.
  BasicMatrix<std::int32_t> one_hot_indices;
};

struct Encoder {
  // A value x of numeric feature j becomes ((x, or fill_values[j] if missing) - centre[j]) *
  // scale_factors[j].
  std::vector<double> fill_values;
  std::vector<double> centre;
  std::vector<double> scale_factors;
  // For each categorical feature and code: its encoded column, or unseen_level.
  std::vector<std::vector<std::int32_t>> level_columns;
  // The total number of encoded columns.
  std::size_t width = 0;

  [[nodiscard]] static Encoder fit(const FeatureSummary& training, Scaling scaling);
  [[nodiscard]] static Encoder fit(const Dataset& data, Rows training, Scaling scaling);

  [[nodiscard]] EncodedFeatures encode(const Inputs& inputs, Rows rows) const;
  // Writes rows.size() by `width` values, 0/1 columns included. For small blocks of rows.
  void encode_dense(const Inputs& inputs, Rows rows, MatrixView dense) const;
  // "age", "colour=red".
  [[nodiscard]] std::vector<std::string> get_column_names(const Schema& schema) const;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static Encoder load(const Record& record, const Schema& schema);
};

}  // namespace foldwise
