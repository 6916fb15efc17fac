#include "learners/meta/subset/forward_selection.h"

#include <algorithm>
#include <cmath>

#include "core/products.h"
#include "learners/meta/subset/column_subset.h"

namespace foldwise {
namespace {

// Consecutive columns of the Gram matrix, which are a Design's slots and then the responses.
struct SlotRange {
  std::size_t first = 0;
  std::size_t count = 0;
};

// Writes the block of the Gram matrix at these rows and columns.
using GramReader = FunctionRef<void(SlotRange, SlotRange, MatrixView)>;

std::vector<SlotRange> list_column_slots(const Schema& schema) {
  std::vector<SlotRange> ranges;
  std::size_t first = 0;
  for (const FeatureColumn& column : list_feature_columns(schema)) {
    const bool is_numeric = column.kind == FeatureColumn::Kind::numeric;
    ranges.push_back(
        {first, is_numeric ? column.count : schema.categorical_features[column.first].get_code_count()});
    first += ranges.back().count;
  }
  return ranges;
}

// For each slot, the residual scatter at or below which it is constant or collinear with the fit.
std::vector<double> compute_pivot_thresholds(const FeatureSummary& summary) {
  constexpr double tolerance = 1e-10;
  std::vector<double> thresholds;
  thresholds.reserve(summary.numeric_features.size());
  for (const NumericSummary& number : summary.numeric_features)
    thresholds.push_back(number.is_constant() ? INFINITY : tolerance * number.scatter);
  for (const std::vector<double>& weights : summary.level_weights)
    thresholds.resize(thresholds.size() + weights.size(), tolerance * summary.weight);
  return thresholds;
}

void subtract_scaled(std::span<double> values, double factor, const double* subtrahend) {
  for (std::size_t i = 0; i < values.size(); ++i) values[i] -= factor * subtrahend[i];
}

class LeastSquaresFit final : public GreedyFit {
 public:
  LeastSquaresFit(const Schema& schema, const FeatureSummary& summary, GramReader read_gram)
      : read_gram_(read_gram),
        columns_(list_column_slots(schema)),
        thresholds_(compute_pivot_thresholds(summary)),
        responses_{thresholds_.size(), std::max<std::size_t>(1, schema.classes.size())} {
    Matrix products(responses_.count, responses_.first + responses_.count);
    read_gram_(responses_, {0, products.get_column_count()}, products);
    for (std::size_t response = 0; response < responses_.count; ++response)
      squared_error_ += products(response, responses_.first + response);
    for (const SlotRange slots : columns_) {
      Matrix& block = blocks_.emplace_back(slots.count, slots.count + responses_.count);
      read_gram_(slots, slots, block.as_view().slice_columns(0, slots.count));
      for (std::size_t slot = 0; slot < slots.count; ++slot) {
        for (std::size_t response = 0; response < responses_.count; ++response)
          block(slot, slots.count + response) = products(response, slots.first + slot);
      }
    }
  }

  void evaluate_columns(std::span<ColumnGain> gains) override {
    std::vector<double> scratch;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      const Matrix& block = blocks_[column];
      scratch.assign_range(block.get_values());
      gains[column] = eliminate_slots({scratch.data(), block.get_row_count(), block.get_column_count()},
                                      columns_[column].first);
    }
  }

  void add_column(std::size_t column) override {
    const SlotRange slots = columns_[column];
    Matrix products(slots.count, responses_.first + responses_.count);
    read_gram_(slots, {0, products.get_column_count()}, products);
    for (std::size_t slot = slots.first; slot < slots.first + slots.count; ++slot) {
      const std::span<double> row = products.get_row(slot - slots.first);
      for (const std::vector<double>& factor : factor_rows_)
        subtract_scaled(row, factor[slot], factor.data());
      if (!(row[slot] > thresholds_[slot])) continue;
      const double scale = 1 / std::sqrt(row[slot]);
      for (double& value : row) value *= scale;
      subtract_factor_row(factor_rows_.emplace_back(row.begin(), row.end()));
    }
  }

  [[nodiscard]] double get_squared_error() const override { return squared_error_; }

 private:
  // Gaussian elimination on the upper triangle of a copy of one of `blocks_`.
  [[nodiscard]] ColumnGain eliminate_slots(MatrixView block, std::size_t first_slot) const {
    ColumnGain gain;
    const std::size_t slot_count = block.get_row_count();
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      const double pivot = block(slot, slot);
      if (!(pivot > thresholds_[first_slot + slot])) continue;
      ++gain.degrees_of_freedom;
      for (const double product : block.get_row(slot).subspan(slot_count))
        gain.error_decrease += product / pivot * product;
      for (std::size_t later = slot + 1; later < slot_count; ++later)
        subtract_scaled(block.get_row(later).subspan(later), block(slot, later) / pivot, &block(slot, later));
    }
    return gain;
  }

  void subtract_factor_row(std::span<const double> factor) {
    for (const double product : factor.subspan(responses_.first)) squared_error_ -= product * product;
    for (std::size_t column = 0; column < columns_.size(); ++column) {
      const auto [first, count] = columns_[column];
      for (std::size_t slot = 0; slot < count; ++slot) {
        const std::span<double> row = blocks_[column].get_row(slot);
        subtract_scaled(row.first(count), factor[first + slot], &factor[first]);
        subtract_scaled(row.subspan(count), factor[first + slot], &factor[responses_.first]);
      }
    }
  }

  GramReader read_gram_;
  std::vector<SlotRange> columns_;
  std::vector<double> thresholds_;
  SlotRange responses_;
  // For each column: the products of its slots' residuals with each other, and then with the responses'.
  std::vector<Matrix> blocks_;
  std::vector<std::vector<double>> factor_rows_;
  double squared_error_ = 0;
};

// A row for each slot and response, and a column for each of `rows`: centred, times the root of the weight.
Matrix make_transposed_design(const Dataset& data, Rows rows, const FeatureSummary& summary) {
  constexpr std::size_t block_size = 16;
  const linear::Design design(data.schema);
  const std::size_t slot_count = design.get_slot_count();
  std::vector<double> means = linear::compute_slot_means(summary);
  if (data.is_classification()) {
    for (const double weight : sum_class_weights(data, rows)) means.push_back(weight / summary.weight);
  } else {
    means.push_back(compute_target_moments(data, rows).mean);
  }
  Matrix transposed(means.size(), rows.size());
  Matrix centred(block_size, means.size());
  std::vector<double> scales = gather_weights(data, rows);
  for (double& scale : scales) scale = std::sqrt(scale);
  linear::for_each_block(rows, block_size, [&](std::size_t first, Rows block) {
    design.write_centred(
        data.inputs, block, means,
        centred.as_view().slice_rows(0, block.size()).slice_columns(0, design.get_numeric_count()));
    for (std::size_t i = 0; i < block.size(); ++i) {
      for (std::size_t slot = design.get_numeric_count(); slot < means.size(); ++slot)
        centred(i, slot) = -means[slot];
      for (std::size_t category = 0; category < design.get_categorical_count(); ++category)
        centred(i, design.get_slot(data.inputs, block[i], category)) += 1;
      if (data.is_classification()) {
        centred(i, slot_count + data.get_class(block[i])) += 1;
      } else {
        centred(i, slot_count) += data.target[block[i]];
      }
    }
    for (std::size_t slot = 0; slot < means.size(); ++slot) {
      for (std::size_t i = 0; i < block.size(); ++i)
        transposed(slot, first + i) = scales[first + i] * centred(i, slot);
    }
  });
  return transposed;
}

std::vector<Row> rank_from_gram(const Schema& schema, const FeatureSummary& summary, GramReader read_gram,
                                std::size_t row_count, const RankingRequest& request) {
  LeastSquaresFit fit(schema, summary, read_gram);
  return rank_greedily(fit, row_count, list_feature_columns(schema).size(), request);
}

}  // namespace

bool should_form_gram_matrix(const linear::Design& design, std::size_t row_count) {
  return design.get_slot_count() <= std::clamp<std::size_t>(row_count, 64, 2048);
}

std::vector<Row> rank_by_forward_selection(const Schema& schema, const linear::Moments& moments,
                                           std::size_t row_count, const RankingRequest& request) {
  const auto read_gram = [&](SlotRange rows, SlotRange columns, MatrixView block) {
    for (std::size_t i = 0; i < rows.count; ++i)
      std::copy_n(&moments.scatter(rows.first + i, columns.first), columns.count, block.get_row(i).begin());
  };
  return rank_from_gram(schema, moments.summary, read_gram, row_count, request);
}

std::vector<Row> rank_by_forward_selection(const Dataset& data, Rows rows, const RankingRequest& request) {
  if (const linear::Design design(data.schema); should_form_gram_matrix(design, rows.size()))
    return rank_by_forward_selection(data.schema, linear::compute_moments(data, design, rows), rows.size(),
                                     request);
  const FeatureSummary summary = summarize_features(data, rows);
  const Matrix transposed = make_transposed_design(data, rows, summary);
  const auto read_gram = [&](SlotRange left, SlotRange right, MatrixView block) {
    multiply_matrices(transposed.as_view().slice_rows(left.first, left.count),
                      transposed.as_view().slice_rows(right.first, right.count), block, Transpose::right);
  };
  return rank_from_gram(data.schema, summary, read_gram, rows.size(), request);
}

}  // namespace foldwise
