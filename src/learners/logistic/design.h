// A partition's rows, laid out once for all of its splits.
//
// Each split imputes, scales and encodes in its own way, but every such encoding is a linear map of these
// columns (see problem.h). So a split maps its coefficients here, and all splits multiply the same matrix.
//
//   dense:   a constant 1, then each numeric feature minus a common centre (0 where it is missing)
//   sparse:  a 0/1 indicator for each level, then one for each numeric feature that is ever missing
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "data/encoder.h"
#include "learners/logistic/indicator_kernels.h"
#include "split/split_plan.h"

namespace foldwise::logistic {

// The positions begin ... end - 1 in the partition's row order.
struct RowRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] static RowRange from_blocks(const Partition& partition, BlockRange blocks) {
    return {partition.starts[blocks.first], partition.starts[blocks.last]};
  }
  [[nodiscard]] std::size_t size() const { return end - begin; }
  [[nodiscard]] RowRange clamp_to(RowRange other) const {
    return {std::clamp(begin, other.begin, other.end), std::clamp(end, other.begin, other.end)};
  }
};

class Design {
 public:
  // `partition_summary` summarises the partition's rows. `data` and `partition` must outlive the design.
  Design(const Dataset& data, const Partition& partition, const FeatureSummary& partition_summary);

  [[nodiscard]] std::size_t get_row_count() const { return dense_.get_row_count(); }
  [[nodiscard]] std::size_t get_width() const { return width_; }
  [[nodiscard]] std::size_t get_dense_width() const { return dense_.get_column_count(); }

  [[nodiscard]] double get_centre(std::size_t number) const { return shared_encoder_.centre[number]; }
  [[nodiscard]] std::size_t get_level_column(std::size_t category, std::size_t code) const {
    return 1 + shared_encoder_.level_columns[category][code];
  }
  // The numeric features that are ever missing. Their indicators are the last columns, in this order.
  [[nodiscard]] std::span<const std::size_t> get_incomplete_features() const { return incomplete_; }

  // Both are padded for the kernels of link.h.
  [[nodiscard]] std::span<const double> get_labels() const { return labels_; }
  [[nodiscard]] std::span<const double> get_weights() const { return weights_; }

  // In the next three, `scores` and `values` have a column for each row from `first` on.
  // scores = coefficients * rows'.
  void compute_scores(ConstMatrixView coefficients, std::size_t first, MatrixView scores) const;
  // sums += values * rows.
  void add_products(ConstMatrixView values, std::size_t first, MatrixView sums) const;
  // The same for the constant and the indicators alone.
  void add_indicator_products(ConstMatrixView values, std::size_t first, MatrixView sums) const;

  // Writes one row, indicators included, times `factor`.
  void expand_row(std::size_t row, double factor, std::span<double> expanded) const;
  // The rows in `range`, transformed by one training set's `encoder`.
  [[nodiscard]] EncodedFeatures encode_rows(const Encoder& encoder, RowRange range) const {
    return encoder.encode(inputs_, table_rows_.subspan(range.begin, range.size()));
  }

 private:
  void copy_numeric_features(ConstMatrixView numbers, Rows rows);
  void build_indicators(const Inputs& inputs, Rows rows);
  [[nodiscard]] std::span<const Indicator> get_indicators(std::size_t first, std::size_t count) const;
  // nullopt unless the rows have enough indicators to amortise interleaving the outputs.
  [[nodiscard]] std::optional<SparseIndicators> get_simd_indicators(std::size_t first,
                                                                    std::size_t count) const;
  void add_to_indicators(ConstMatrixView values, std::size_t first, MatrixView sums) const;

  const Inputs& inputs_;
  Rows table_rows_;
  Encoder shared_encoder_;
  std::vector<std::size_t> incomplete_;
  std::size_t width_ = 0;
  Matrix dense_;
  std::vector<Indicator> indicators_;
  std::vector<std::size_t> indicator_offsets_;
  std::vector<double> labels_;
  std::vector<double> weights_;
};

}  // namespace foldwise::logistic
