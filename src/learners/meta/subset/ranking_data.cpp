#include "learners/meta/subset/ranking_data.h"

#include <algorithm>
#include <cmath>

#include "core/interruption.h"
#include "core/random.h"
#include "data/sparse_block.h"
#include "data/used_levels.h"

namespace foldwise {
namespace {

bool is_wide_category(const CategoricalFeature& category) {
  constexpr std::size_t max_levels = 256;
  return category.levels.size() > max_levels;
}

// The level of each of `rows`, as its only key.
SparseMatrix list_level_keys(const Dataset& data, Rows rows, std::size_t category) {
  SparseMatrix keys{.column_count = data.schema.categorical_features[category].get_code_count()};
  for (const Row row : rows) {
    keys.column_indices.push_back(data.inputs.codes(row, category));
    keys.row_starts.push_back(keys.column_indices.size());
  }
  keys.values.assign(rows.size(), 1.0);
  return keys;
}

// Writes each row's score to `scores`: the sum of its keys' mean responses in the other folds, shrunk towards
// zero, over the root of its number of keys.
void write_cross_fitted_scores(const SparseMatrix& keys, std::span<const double> responses,
                               std::span<const double> weights, MatrixView scores) {
  constexpr std::size_t fold_count = 5;
  constexpr double prior_row_count = 2;
  std::vector<std::uint8_t> folds(responses.size());
  for (std::size_t i = 0; i < folds.size(); ++i) folds[i] = i % fold_count;
  Random(0, "ranking folds").shuffle(folds);
  for (std::size_t fold = 0; fold < fold_count; ++fold) {
    check_interruption();
    std::vector<double> key_sums(keys.column_count, 0.0);
    std::vector<double> key_weights(keys.column_count, 0.0);
    double sum = 0;
    double weight = 0;
    double row_count = 0;
    for (std::size_t i = 0; i < folds.size(); ++i) {
      if (folds[i] == fold) continue;
      sum += weights[i] * responses[i];
      weight += weights[i];
      ++row_count;
      for (const std::uint32_t key : get_sparse_row(keys, i).columns) {
        key_sums[key] += weights[i] * responses[i];
        key_weights[key] += weights[i];
      }
    }
    for (std::size_t i = 0; i < folds.size(); ++i) {
      if (folds[i] != fold) continue;
      const SparseRow row = get_sparse_row(keys, i);
      double score = 0;
      for (const std::uint32_t key : row.columns) {
        if (key_weights[key] == 0) continue;
        score += (key_sums[key] - key_weights[key] * sum / weight) /
                 (key_weights[key] + prior_row_count * weight / row_count);
      }
      scores(i, 0) = score / std::sqrt(std::max<double>(1, row.size()));
    }
  }
}

}  // namespace

Matrix make_centred_responses(const Dataset& data, Rows rows) {
  Matrix responses(data.schema.get_output_count(), rows.size());
  for (std::size_t response = 0; response < responses.get_row_count(); ++response) {
    double sum = 0;
    double weight = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      responses(response, i) = responses.get_row_count() == 1 ? data.target[rows[i]]
                                                              : (data.get_class(rows[i]) == response ? 1 : 0);
      sum += data.get_weight(rows[i]) * responses(response, i);
      weight += data.get_weight(rows[i]);
    }
    for (double& value : responses.get_row(response)) value -= sum / weight;
  }
  return responses;
}

bool has_wide_columns(const Schema& schema) {
  return !schema.sparse_features.empty() ||
         std::ranges::any_of(schema.categorical_features, is_wide_category);
}

Dataset replace_wide_columns(const Dataset& data, Rows rows) {
  Dataset replaced{.schema = data.schema,
                   .target = gather_elements(data.target, rows),
                   .weights = gather_elements(data.weights, data.weights.empty() ? Rows() : rows)};
  const Matrix responses = make_centred_responses(data, rows);
  const std::vector<double> weights = gather_weights(data, rows);
  std::vector<UsedLevels> used_levels;
  std::vector<Row> narrow_categories;
  replaced.schema.categorical_features.clear();
  for (Row index = 0; index < data.schema.categorical_features.size(); ++index) {
    // Other rows must not decide whether the category is wide.
    used_levels.push_back(select_used_levels(data.schema.categorical_features[index], rows,
                                             [&](Row row) { return data.inputs.codes(row, index); }));
    if (is_wide_category(used_levels.back().category)) continue;
    narrow_categories.push_back(index);
    replaced.schema.categorical_features.push_back(used_levels.back().category);
  }
  const std::size_t wide_count =
      data.schema.sparse_features.size() + used_levels.size() - narrow_categories.size();
  replaced.schema.sparse_features.clear();

  std::vector<NumericFeature>& features = replaced.schema.numeric_features;
  Matrix numbers(rows.size(), features.size() + wide_count * responses.get_row_count());
  BasicMatrix<std::int32_t> codes(rows.size(), narrow_categories.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(data.inputs.numeric_values.get_row(rows[i]), numbers.get_row(i).begin());
    for (std::size_t j = 0; const Row index : narrow_categories)
      codes(i, j++) = used_levels[index].new_codes[data.inputs.codes(rows[i], index)];
  }
  const auto add_scores = [&](const std::string& name, const SparseMatrix& keys) {
    for (std::size_t response = 0; response < responses.get_row_count(); ++response) {
      write_cross_fitted_scores(keys, responses.get_row(response), weights,
                                numbers.as_view().slice_columns(features.size(), 1));
      features.push_back({.name = name, .column = name});
    }
  };
  for (std::size_t index = 0; index < data.schema.categorical_features.size(); ++index) {
    if (const CategoricalFeature& category = used_levels[index].category; is_wide_category(category))
      add_scores(category.name, list_level_keys(data, rows, index));
  }
  for (std::size_t index = 0; index < data.schema.sparse_features.size(); ++index)
    add_scores(data.schema.sparse_features[index].name,
               gather_sparse_rows(*data.inputs.sparse_blocks[index]->matrix, rows));
  replaced.inputs = Inputs::from_matrices(std::move(numbers), std::move(codes));
  return replaced;
}

}  // namespace foldwise
