// The columns that one fit solves for: the design's slots that vary among its rows, centred and scaled.
// They are the Encoder's columns, less those that centring turns to zeros.
#pragma once

#include <vector>

#include "data/encoder.h"
#include "learners/linear/coefficients.h"
#include "learners/linear/moments.h"

namespace foldwise::linear {

struct EncodedColumns {
  // The levels of one categorical feature, which sum to zero in every centred row.
  struct Group {
    std::size_t first = 0;
    std::size_t count = 0;
  };

  Design design;
  // Total weight of the rows.
  double weight = 0;
  // The mean of every slot.
  std::vector<double> means;
  // Column j is (slot slots[j] - its mean) * factors[j]. The first `numeric_count` columns are numeric.
  std::vector<std::size_t> slots;
  std::vector<double> factors;
  std::size_t numeric_count = 0;
  std::vector<Group> groups;

  // `summary` may be of a design with more numeric features.
  EncodedColumns(Design source_design, const FeatureSummary& summary, Scaling scaling);

  [[nodiscard]] std::size_t get_count() const { return slots.size(); }
  // Writes the first values.columns() columns of each row: the numeric features alone, or all.
  void encode_rows(const Inputs& inputs, Rows rows, MatrixView values) const;
  // For each training row in `rows` and each group: the index of its non-zero one-hot column.
  [[nodiscard]] BasicMatrix<std::uint32_t> get_one_hot_indices(const Inputs& inputs, Rows rows) const;
  // One linear function per row of `solutions`, each with the training mean `mean`.
  [[nodiscard]] Coefficients make_coefficients(ConstMatrixView solutions, double mean) const;
};

// X' W X and Y' W X for the columns X and the centred responses Y.
struct NormalEquations {
  EncodedColumns columns;
  Matrix gram;
  Matrix right_sides;
  // Mean and scatter of the first response.
  double target_mean = 0;
  double target_scatter = 0;

  NormalEquations(const Design& design, const Moments& moments, Scaling scaling);
};

// The columns and the centred target, row by row, each row times the square root of its weight.
struct WeightedRows {
  Matrix columns;
  std::vector<double> target;

  WeightedRows(const Dataset& data, const EncodedColumns& encoding, Rows rows, double target_mean);
};

[[nodiscard]] std::vector<double> compute_weighted_target(const Dataset& data, Rows rows, double target_mean);

// Whether a Gram matrix of the columns would be larger than the rows themselves, and large enough to matter.
[[nodiscard]] bool is_wide(const Design& design, std::size_t rows);
// Whether the levels must stay sparse. Never true of a wide design, in which the numeric features outweigh
// them.
[[nodiscard]] bool has_many_levels(const Design& design, std::size_t rows);

}  // namespace foldwise::linear
