// Keeps the features of some of a table's columns. A category, a date and a text are one column each.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/transformer.h"

namespace foldwise {

// The features that come from one column: `count` consecutive ones of the schema's list of that kind.
struct FeatureColumn {
  enum class Kind { numeric, categorical, sparse };

  std::string name;
  Kind kind = Kind::numeric;
  Row first = 0;
  Row count = 1;
};

// Numeric columns, then categorical ones, then sparse ones. A column index is a position in this list.
[[nodiscard]] std::vector<FeatureColumn> list_feature_columns(const Schema& schema);

class ColumnSubset final : public Transformer {
 public:
  // `indices` are ascending positions in `columns`.
  ColumnSubset(std::span<const FeatureColumn> columns, Rows indices);
  // The columns of `schema` that are among `names`.
  [[nodiscard]] static ColumnSubset from_names(const Schema& schema, std::span<const std::string> names);
  // Columns are stored by name, so `schema` may lack the others. Throws InputError if `record` is corrupt.
  [[nodiscard]] static ColumnSubset load(const Record& record, const Schema& schema);

  [[nodiscard]] const std::vector<std::string>& get_column_names() const { return names_; }
  // Every row of `data`, at the same index.
  [[nodiscard]] Dataset transform_dataset(const Dataset& data) const;

  [[nodiscard]] Schema transform_schema(const Schema& schema) const override;
  [[nodiscard]] Inputs transform(const Inputs& inputs, Rows rows) const override;
  [[nodiscard]] Record to_record() const override;
  [[nodiscard]] std::size_t get_size_in_bytes() const override;

 private:
  [[nodiscard]] Inputs transform_dense(const Inputs& inputs, Rows rows) const;

  std::vector<std::string> names_;
  std::vector<Row> numeric_features_;
  std::vector<Row> categorical_features_;
  std::vector<Row> sparse_features_;
};

}  // namespace foldwise
