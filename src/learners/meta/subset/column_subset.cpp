#include "learners/meta/subset/column_subset.h"

#include <set>
#include <string_view>

namespace foldwise {
namespace {

template <class T>
BasicMatrix<T> gather_submatrix(View<const T> matrix, Rows rows, Rows columns) {
  BasicMatrix<T> gathered(rows.size(), columns.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    for (std::size_t j = 0; j < columns.size(); ++j) gathered(i, j) = matrix(rows[i], columns[j]);
  }
  return gathered;
}

}  // namespace

std::vector<FeatureColumn> list_feature_columns(const Schema& schema) {
  using enum FeatureColumn::Kind;
  std::vector<FeatureColumn> columns;
  for (Row index = 0; index < schema.numeric_features.size(); ++index) {
    const std::string& name = schema.numeric_features[index].column;
    if (!columns.empty() && columns.back().name == name) {
      ++columns.back().count;
    } else {
      columns.push_back({name, numeric, index});
    }
  }
  for (Row index = 0; index < schema.categorical_features.size(); ++index)
    columns.push_back({schema.categorical_features[index].name, categorical, index});
  for (Row index = 0; index < schema.sparse_features.size(); ++index)
    columns.push_back({schema.sparse_features[index].name, sparse, index});
  return columns;
}

ColumnSubset::ColumnSubset(std::span<const FeatureColumn> columns, Rows indices) {
  using enum FeatureColumn::Kind;
  for (const Row index : indices) {
    const FeatureColumn& column = columns[index];
    names_.push_back(column.name);
    std::vector<Row>& features = column.kind == numeric       ? numeric_features_
                                 : column.kind == categorical ? categorical_features_
                                                              : sparse_features_;
    for (Row offset = 0; offset < column.count; ++offset) features.push_back(column.first + offset);
  }
}

ColumnSubset ColumnSubset::from_names(const Schema& schema, std::span<const std::string> names) {
  const std::set<std::string_view> kept_names(names.begin(), names.end());
  const std::vector<FeatureColumn> columns = list_feature_columns(schema);
  std::vector<Row> indices = make_indices(columns.size());
  std::erase_if(indices, [&](Row index) { return !kept_names.contains(columns[index].name); });
  return {columns, indices};
}

ColumnSubset ColumnSubset::load(const Record& record, const Schema& schema) {
  const std::vector<std::string>& names = record.get_texts("columns");
  ColumnSubset subset = from_names(schema, names);
  Record::require_valid_field(subset.names_ == names, "columns");
  return subset;
}

Schema ColumnSubset::transform_schema(const Schema& schema) const {
  Schema subset = schema;
  subset.numeric_features = gather_elements(schema.numeric_features, numeric_features_);
  subset.categorical_features = gather_elements(schema.categorical_features, categorical_features_);
  subset.sparse_features = gather_elements(schema.sparse_features, sparse_features_);
  return subset;
}

Inputs ColumnSubset::transform_dense(const Inputs& inputs, Rows rows) const {
  return Inputs::from_matrices(gather_submatrix(inputs.numeric_values, rows, numeric_features_),
                               gather_submatrix(inputs.codes, rows, categorical_features_),
                               gather_elements(inputs.times, inputs.times.empty() ? Rows() : rows),
                               gather_elements(inputs.series, inputs.series.empty() ? Rows() : rows));
}

Inputs ColumnSubset::transform(const Inputs& inputs, Rows rows) const {
  Inputs subset = transform_dense(inputs, rows);
  subset.sparse_blocks = select_sparse_rows(gather_elements(inputs.sparse_blocks, sparse_features_), rows);
  return subset;
}

Dataset ColumnSubset::transform_dataset(const Dataset& data) const {
  Inputs inputs = transform_dense(data.inputs, make_indices(data.get_row_count()));
  inputs.sparse_blocks = gather_elements(data.inputs.sparse_blocks, sparse_features_);
  return {transform_schema(data.schema), std::move(inputs), data.target, data.weights};
}

Record ColumnSubset::to_record() const { return Record().set("columns", names_); }

std::size_t ColumnSubset::get_size_in_bytes() const {
  return names_.size() * sizeof(std::string) +
         sizeof(Row) * (numeric_features_.size() + categorical_features_.size() + sparse_features_.size());
}

}  // namespace foldwise
