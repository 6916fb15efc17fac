#include "serialization/schema_record.h"

namespace foldwise {
namespace {

constexpr std::size_t derivation_count = static_cast<std::size_t>(Derivation::hour) + 1;

// One list for each field, as a table may have a million columns.
Record store_numeric_features(const std::vector<NumericFeature>& features) {
  std::vector<std::string> names;
  std::vector<std::string> columns;
  std::vector<int> derivations;
  for (const NumericFeature& feature : features) {
    names.push_back(feature.name);
    columns.push_back(feature.column);
    derivations.push_back(static_cast<int>(feature.derivation));
  }
  Record record;
  record.set("names", std::move(names)).set("columns", std::move(columns));
  record.set_numbers("derivations", derivations);
  return record;
}

std::vector<NumericFeature> load_numeric_features(const Record& record) {
  const std::vector<std::string>& names = record.get_texts("names");
  const std::vector<std::string>& columns = record.get_texts("columns");
  const std::vector<int> derivations = record.get_integers("derivations", 0, derivation_count);
  Record::require_valid_field(columns.size() == names.size() && derivations.size() == names.size(),
                              "numbers");
  std::vector<NumericFeature> features;
  for (std::size_t i = 0; i < names.size(); ++i) {
    Record::require_valid_field(!columns[i].empty(), "columns");
    features.push_back({names[i], columns[i], static_cast<Derivation>(derivations[i])});
  }
  return features;
}

Record store_categorical_feature(const CategoricalFeature& category) {
  Record record;
  record.set("name", std::string_view(category.name)).set("levels", category.levels);
  return record;
}

CategoricalFeature load_categorical_feature(const Record& record) {
  return {record.get_text("name"), record.get_texts("levels")};
}

Record store_sparse_feature(const SparseFeature& feature) {
  Record record;
  record.set("name", std::string_view(feature.name))
      .set("is_text", feature.is_text ? 1.0 : 0.0)
      .set("column_count", static_cast<double>(feature.column_count));
  return record;
}

SparseFeature load_sparse_feature(const Record& record) {
  Record::require_valid_field(!record.get_text("name").empty(), "sparse_features");
  return {record.get_text("name"), record.get_index("is_text", 2) == 1,
          record.get_index("column_count", std::size_t{1} << 32)};
}

}  // namespace

Record store_schema(const Schema& schema) {
  std::vector<Record> categories;
  categories.reserve(schema.categorical_features.size());
  for (const CategoricalFeature& category : schema.categorical_features)
    categories.push_back(store_categorical_feature(category));
  Record record;
  record.set("numbers", store_numeric_features(schema.numeric_features))
      .set("categories", std::move(categories))
      .set("target", std::string_view(schema.target))
      .set("classes", schema.classes)
      .set("positive", static_cast<double>(schema.positive_class))
      .set("time", std::string_view(schema.time))
      .set("series", store_categorical_feature(schema.series));
  std::vector<Record> sparse_features;
  sparse_features.reserve(schema.sparse_features.size());
  for (const SparseFeature& feature : schema.sparse_features)
    sparse_features.push_back(store_sparse_feature(feature));
  if (!sparse_features.empty()) record.set("sparse_features", std::move(sparse_features));
  return record;
}

Schema load_schema(const Record& record) {
  Schema schema{.numeric_features = load_numeric_features(record.get_child("numbers")),
                .target = record.get_text("target"),
                .task = record.get_texts("classes").empty() ? Task::regression : Task::classification,
                .classes = record.get_texts("classes"),
                .positive_class = record.get_index("positive", 2),
                .time = record.get_text("time"),
                .series = load_categorical_feature(record.get_child("series"))};
  for (const Record& category : record.get_children("categories")) {
    schema.categorical_features.push_back(load_categorical_feature(category));
    Record::require_valid_field(!schema.categorical_features.back().name.empty(), "categories");
  }
  if (record.has_field("sparse_features")) {
    for (const Record& feature : record.get_children("sparse_features"))
      schema.sparse_features.push_back(load_sparse_feature(feature));
  }
  Record::require_valid_field(!schema.target.empty(), "target");
  Record::require_valid_field(schema.classes.size() != 1, "classes");
  return schema;
}

}  // namespace foldwise
