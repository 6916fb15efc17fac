// Converts features to indices into the network's embedding tables. Learned from training rows alone.
//
// A numeric value is centred on the median, divided by the interquartile range and smoothly clipped to
// (-3, 3), so that no outlier dominates. It is then located between `knot_count` knots, most of which follow
// the quantiles. A categorical level becomes a row of the level table.
#pragma once

#include <cstdint>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"
#include "learners/neural/kernels.h"

namespace foldwise::neural {

// The numeric table has a row for each knot, one for a missing value, and one that interpolation reads with
// weight zero.
inline constexpr std::size_t missing_value_row = knot_count;
inline constexpr std::size_t numeric_table_rows = knot_count + 2;

inline constexpr std::size_t max_level_embedding_size = 8;

[[nodiscard]] constexpr std::size_t get_level_embedding_size(std::size_t level_count) {
  return level_count <= max_level_embedding_size / 2 ? max_level_embedding_size / 2
                                                     : max_level_embedding_size;
}

struct EncodedRows {
  // For each numeric feature: a knot's index plus the fraction of the way to the next, or missing_value_row.
  FloatMatrix positions;
  // For each categorical feature: a row of the level table.
  BasicMatrix<std::uint32_t> levels;
};

struct InputEncoder {
  struct Category {
    // For each code, its row of the level table. Levels that training did not see share `unseen_row`.
    std::vector<std::uint32_t> level_rows;
    std::uint32_t unseen_row = 0;
    std::size_t embedding_size = 0;
  };

  std::vector<double> centres;
  // Zero for a feature that is constant in training.
  std::vector<double> scale_factors;
  // For each numeric feature, `knot_count` ascending clipped values.
  FloatMatrix knots;
  std::vector<Category> categories;
  std::size_t level_table_rows = 0;

  [[nodiscard]] static InputEncoder fit(const Dataset& data, Rows rows);
  [[nodiscard]] EncodedRows encode(const Inputs& inputs, Rows rows) const;
  // The total size of a row's embeddings, with `embedding_size` values for each numeric feature.
  [[nodiscard]] std::size_t get_input_size(std::size_t embedding_size) const;

  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static InputEncoder load(const Record& record, const Schema& schema);
};

}  // namespace foldwise::neural
