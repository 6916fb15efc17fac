#include "data/dataset.h"

#include <algorithm>
#include <cmath>

namespace foldwise {
namespace {

template <class T>
BasicMatrix<T> gather_rows(View<const T> matrix, Rows rows) {
  BasicMatrix<T> gathered(rows.size(), matrix.get_column_count());
  for (std::size_t i = 0; i < rows.size(); ++i)
    std::ranges::copy(matrix.get_row(rows[i]), gathered.get_row(i).begin());
  return gathered;
}

template <class Values>
auto gather_unless_empty(const Values& values, Rows rows) {
  return gather_elements(values, values.empty() ? Rows() : rows);
}

}  // namespace

Inputs Inputs::from_matrices(Matrix numeric_values, BasicMatrix<std::int32_t> codes,
                             std::vector<double> times, std::vector<std::int32_t> series,
                             SparseBlocks sparse_blocks) {
  struct InputStorage {
    Matrix numeric_values;
    BasicMatrix<std::int32_t> codes;
    std::vector<double> times;
    std::vector<std::int32_t> series;
  };
  const auto storage = std::make_shared<const InputStorage>(
      InputStorage{std::move(numeric_values), std::move(codes), std::move(times), std::move(series)});
  return {storage->numeric_values, storage->codes, storage->times,
          storage->series,         storage,        std::move(sparse_blocks)};
}

Inputs Inputs::select_rows(Rows selected_rows) const {
  return from_matrices(gather_rows(numeric_values, selected_rows), gather_rows(codes, selected_rows),
                       gather_unless_empty(times, selected_rows), gather_unless_empty(series, selected_rows),
                       select_sparse_rows(sparse_blocks, selected_rows));
}

Dataset Dataset::select_rows(Rows selected_rows) const {
  return {.schema = schema,
          .inputs = inputs.select_rows(selected_rows),
          .target = gather_elements(target, selected_rows),
          .weights = gather_unless_empty(weights, selected_rows)};
}

std::vector<double> sum_class_weights(const Dataset& data, Rows rows) {
  std::vector<double> weights(data.schema.classes.size(), 0.0);
  for (const Row row : rows) weights[data.get_class(row)] += data.get_weight(row);
  return weights;
}

TargetMoments compute_target_moments(const Dataset& data, Rows rows) {
  double weight = 0;
  double sum = 0;
  for (const Row row : rows) {
    weight += data.get_weight(row);
    sum += data.get_weight(row) * data.target[row];
  }
  const double mean = sum / weight;
  double scatter = 0;
  for (const Row row : rows)
    scatter += data.get_weight(row) * (data.target[row] - mean) * (data.target[row] - mean);
  return {mean, std::sqrt(scatter / weight)};
}

}  // namespace foldwise
