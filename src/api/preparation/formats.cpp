#include "api/preparation/formats.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "api/preparation/columns.h"
#include "core/string_format.h"
#include "learners/learner.h"

namespace foldwise {
namespace {

class FormatBuilder {
 public:
  FormatBuilder(const Table& table, Rows rows) : table_(table), columns_(table), rows_(rows) {}

  // The reference is valid until the next call.
  ColumnFormat& add_column(const std::string& name) {
    const auto [entry, is_new] = index_by_name_.try_emplace(name, formats_.size());
    if (is_new) formats_.push_back(describe_column(*columns_.find(name), rows_));
    return formats_[entry->second];
  }

  ColumnFormat& add_category(const std::string& name, std::vector<std::string> levels) {
    ColumnFormat& format = add_column(name);
    if (format.kind == ColumnKind::category && !format.levels.empty()) return format;
    format.has_value_levels = (format.kind != ColumnKind::category && !format.parse.keeps_text) ||
                              format.parse.storage == ValueStorage::sheet_value;
    format.kind = ColumnKind::category;
    format.levels = std::move(levels);
    format.constant = missing;
    return format;
  }

  [[nodiscard]] bool has_column(const std::string& name) const { return index_by_name_.contains(name); }

  [[nodiscard]] TableFormat build_format() && {
    std::unordered_set<std::string> keys;
    for (const ColumnFormat& format : formats_) keys.insert(to_lower_case(format.name));
    for (const Column& column : table_.columns) {
      if (!has_column(column.name) && keys.contains(to_lower_case(column.name)))
        formats_.push_back({.name = column.name});
    }
    // Dates that were written unambiguously take the order of the table's other dates, if those agree.
    std::unordered_set<std::string> orders;
    for (const Column& column : table_.columns) {
      if (!column.date_order.empty()) orders.insert(column.date_order);
    }
    for (ColumnFormat& format : formats_) {
      if (format.kind == ColumnKind::date && orders.size() == 1) format.date_order = *orders.begin();
    }
    return {.columns = std::move(formats_), .column_count = table_.columns.size()};
  }

 private:
  const Table& table_;
  ColumnsByName columns_;
  Rows rows_;
  std::vector<ColumnFormat> formats_;
  std::unordered_map<std::string, std::size_t> index_by_name_;
};

// Good-Turing estimate: the probability of an unseen level is the fraction of values whose level occurs once.
void describe_level_counts(const Dataset& data, std::size_t category, ColumnFormat& format) {
  const CategoricalFeature& feature = data.schema.categorical_features[category];
  std::vector<std::size_t> counts(feature.get_code_count());
  for (std::size_t row = 0; row < data.get_row_count(); ++row) ++counts[data.inputs.codes(row, category)];
  const std::size_t value_count = data.get_row_count() - counts[feature.get_missing_level()];
  counts.resize(feature.levels.size());
  if (counts.size() == 1 && counts.front() == data.get_row_count()) {
    format.constant = 0;
  } else if (value_count > 0) {
    format.unseen_probability = static_cast<double>(std::ranges::count(counts, 1)) / value_count;
  }
}

}  // namespace

bool requests_classifier(const Options& options) {
  const auto is_handled_by_all = [&](Task task) {
    return std::ranges::all_of(
        options.models, [&](const ModelSpec& spec) { return spec.learner->get_info().supports_task(task); });
  };
  return is_handled_by_all(Task::classification) && !is_handled_by_all(Task::regression);
}

TableFormat describe_training_format(const Table& table, const StudyDataset& dataset,
                                     const Options& options) {
  const Schema& schema = dataset.data.schema;
  FormatBuilder builder(table, dataset.table_rows);
  for (const NumericFeature& number : schema.numeric_features) builder.add_column(number.column);
  // A time is read as one even where it is a categorical feature too. Its levels then match by value.
  // One that was derived from date components is no column of the table.
  if (!schema.time.empty() && ColumnsByName(table).find(schema.time) != nullptr)
    builder.add_column(schema.time);
  for (std::size_t index = 0; index < schema.categorical_features.size(); ++index) {
    const CategoricalFeature& category = schema.categorical_features[index];
    if (category.name != schema.time)
      describe_level_counts(dataset.data, index, builder.add_category(category.name, category.levels));
  }
  for (const SparseFeature& feature : schema.sparse_features) {
    if (feature.is_text) {
      builder.add_category(feature.name, {});
    } else {
      builder.add_column(feature.name).constant = missing;
    }
  }
  if (!schema.series.name.empty() && schema.series.name != schema.time)
    builder.add_category(schema.series.name, schema.series.levels);
  if (schema.task == Task::classification) {
    builder.add_category(schema.target, schema.classes);
  } else if (!schema.target.empty()) {
    builder.add_column(schema.target);
  }
  if (!options.columns.weight.empty()) builder.add_column(resolve_column_name(table, options.columns.weight));
  if (const std::string group = resolve_column_name(table, options.splits.group);
      !group.empty() && !builder.has_column(group))
    builder.add_category(group, {});
  return std::move(builder).build_format();
}

TableFormat describe_table_format(const Table& table) {
  const std::vector<Row> rows = make_indices(table.get_row_count());
  FormatBuilder builder(table, rows);
  for (const Column& column : table.columns) {
    ColumnFormat& format = builder.add_column(column.name);
    if (column.format.keeps_text) format.kind = ColumnKind::category;
  }
  return std::move(builder).build_format();
}

Table conform_for_scoring(const Table& table, const TableFormat& format, UnseenColumns unseen_columns,
                          Diagnostics& diagnostics) {
  std::vector<std::string> names;
  names.reserve(format.columns.size());
  for (const ColumnFormat& column : format.columns) names.push_back(column.name);
  return conform_table(table, format, names, unseen_columns, diagnostics.notes);
}

}  // namespace foldwise
