// Bindings for datasets and split plans, the inputs of a local or remote sweep.
#include <algorithm>
#include <cmath>

#include "binding.h"
#include "data/sparse_block.h"
#include "finite.h"
#include "learners.h"
#include "learners/prediction_store.h"
#include "serialization/record_encoding.h"
#include "serialization/schema_record.h"
#include "split/folds.h"

namespace foldwise::python {
namespace {

std::vector<std::string> make_index_names(std::size_t count) {
  std::vector<std::string> names(count);
  for (std::size_t index = 0; index < count; ++index) names[index] = std::to_string(index);
  return names;
}

// Sweeps use no names, so features, levels and classes are numbered. The feature arrays are not copied.
void make_dataset(Dataset* storage, const RowMajor<double>& numbers, const RowMajor<std::int32_t>& codes,
                  const std::vector<std::size_t>& level_counts, const Vector<double>& times,
                  const Vector<double>& target, std::size_t class_count, const Vector<double>& weights) {
  Schema schema{.task = class_count > 0 ? Task::classification : Task::regression,
                .classes = make_index_names(class_count)};
  for (const std::string& name : make_index_names(numbers.shape(1)))
    schema.numeric_features.push_back({name, name});
  for (const std::size_t count : level_counts)
    schema.categorical_features.push_back({.levels = make_index_names(count)});
  Inputs inputs{.numeric_values = {numbers.data(), numbers.shape(0), numbers.shape(1)},
                .codes = {codes.data(), codes.shape(0), codes.shape(1)},
                .times = {times.data(), times.size()}};
  const auto owner = std::make_shared<
      const std::tuple<RowMajor<double>, RowMajor<std::int32_t>, Vector<double>, std::vector<std::int32_t>>>(
      numbers, codes, times, std::vector<std::int32_t>(times.size(), 0));
  inputs.series = std::get<3>(*owner);
  inputs.owner = owner;
  new (storage) Dataset{std::move(schema), std::move(inputs), to_vector(target), to_vector(weights)};
}

// The same rows, with the matrix of a table's first column as a further feature.
Dataset add_sparse_feature(Dataset data, const Table& table) {
  const Column& column = table.columns.at(0);
  if (!column.sparse_values || column.size() != data.get_row_count())
    throw std::logic_error("the table is no sparse matrix of the dataset's rows");
  data.schema.sparse_features.push_back({column.name, false, column.sparse_values->column_count});
  data.inputs.sparse_blocks.push_back(std::make_shared<const SparseBlock>(column.sparse_values));
  return data;
}

// Each feature's name, and whether it is a text.
nb::list list_sparse_features(const Schema& schema) {
  nb::list columns;
  for (const SparseFeature& feature : schema.sparse_features)
    columns.append(nb::make_tuple(feature.name, feature.is_text));
  return columns;
}

// Each feature's name and column.
nb::list list_numeric_features(const Schema& schema) {
  nb::list columns;
  for (const NumericFeature& feature : schema.numeric_features)
    columns.append(nb::make_tuple(feature.name, feature.column));
  return columns;
}

nb::list list_categorical_features(const Schema& schema) {
  nb::list columns;
  for (const CategoricalFeature& feature : schema.categorical_features)
    columns.append(nb::make_tuple(feature.name, feature.levels));
  return columns;
}

nb::bytes encode_schema(const Schema& schema) {
  const std::string contents = encode_record(store_schema(schema));
  return nb::bytes(contents.data(), contents.size());
}

void decode_schema(Schema* schema, const nb::bytes& contents) {
  new (schema) Schema(load_schema(decode_record({contents.c_str(), contents.size()})));
}

nb::tuple scan_non_finite(const Dataset& data, const RunContext& run) {
  NonFiniteFlags found;
  run.run_without_gil([&] { found = find_non_finite(data.inputs.numeric_values); });
  return nb::make_tuple(found.has_missing, found.has_infinite);
}

Labels make_single_cluster(std::size_t row_count) { return {std::vector<std::uint32_t>(row_count, 0), 1}; }

SplitPlan make_plan_from_splits(const std::vector<std::pair<Vector<Row>, Vector<Row>>>& splits,
                                std::size_t row_count) {
  std::vector<ExplicitSplit> listed;
  listed.reserve(splits.size());
  for (const auto& [training, held_out] : splits)
    listed.push_back({to_vector(training), to_vector(held_out)});
  return make_explicit_plan(listed, make_single_cluster(row_count));
}

SplitPlan make_loo_plan(std::size_t row_count) {
  SplitPlan plan(PlanKind::loo, make_single_cluster(row_count));
  plan.add_folds({make_indices(row_count), row_count});
  return plan;
}

// Layout: plan kind, row count, cluster labels; then for each split, its partition if new, and its ranges.
nb::object serialize_plan(const SplitPlan& plan) {
  const auto rows = static_cast<std::uint32_t>(plan.get_clusters().by_row.size());
  std::vector<std::uint32_t> words = {static_cast<std::uint32_t>(plan.get_kind()), rows};
  const auto add_labels = [&](const Labels& labels) {
    words.push_back(labels.count);
    words.insert(words.end(), labels.by_row.begin(), labels.by_row.end());
  };
  add_labels(plan.get_clusters());
  for (std::size_t index = 0; index < plan.get_split_count(); ++index) {
    const Split split = plan.get_split(index);
    const bool is_new = index == 0 || plan.get_split(index - 1).partition != split.partition;
    words.push_back(is_new ? 1 : 0);
    if (is_new) {
      const Partition& partition = plan.get_partitions()[split.partition];
      Labels block_labels{std::vector(rows, no_block), partition.get_block_count()};
      for (std::uint32_t block_index = 0; block_index < block_labels.count; ++block_index) {
        for (const Row row : partition.get_block_rows(block_index)) block_labels.by_row[row] = block_index;
      }
      add_labels(block_labels);
    }
    words.push_back(split.training.size());
    for (const BlockRange range : split.training) words.insert(words.end(), {range.first, range.last});
    words.insert(words.end(), {split.held_out.first, split.held_out.last});
  }
  return to_array(std::move(words));
}

void deserialize_plan(SplitPlan* storage, const Vector<std::uint32_t>& words) {
  const std::uint32_t* next = words.data();
  const auto kind = static_cast<PlanKind>(*next++);
  const std::size_t rows = *next++;
  const auto read_labels = [&] {
    const std::uint32_t* const first = std::exchange(next, next + 1 + rows);
    return Labels{{first + 1, next}, *first};
  };
  const auto read_range = [&] { return BlockRange{*next++, *next++}; };
  SplitPlan& plan = *new (storage) SplitPlan(kind, read_labels());
  while (next != words.data() + words.size()) {
    if (*next++ == 1) plan.add_partition(read_labels());
    std::vector<BlockRange> training(*next++);
    std::ranges::generate(training, read_range);
    plan.add_split(training, read_range());
  }
}

nb::object get_scored_training_rows(const SplitPlan& plan, std::size_t split, std::size_t max_rows) {
  PredictionStore unused(1);
  const SweepRequest request{
      .held_out_sink = &unused, .training_sink = &unused, .max_training_rows = max_rows};
  return to_array(request.get_targets(plan, split).back().rows);
}

// Whether some column is constant, or wholly missing, among some split's training rows.
bool has_constant_column(const Dataset& data, const SplitPlan& plan) {
  const ConstMatrixView numbers = data.inputs.numeric_values;
  const auto has_variation = [&](const Split& split, std::size_t column) {
    double first = missing;
    for (const BlockRange range : split.training) {
      for (const Row row : plan.get_partitions()[split.partition].get_range_rows(range)) {
        const double value = numbers(row, column);
        if (std::isnan(first)) first = value;
        if (value < first || value > first) return true;
      }
    }
    return false;
  };
  for (std::size_t split = 0; split < plan.get_split_count(); ++split) {
    for (std::size_t column = 0; column < numbers.get_column_count(); ++column) {
      if (!has_variation(plan.get_split(split), column)) return true;
    }
  }
  return false;
}

}  // namespace

nb::tuple view_sparse_keys(const Inputs& inputs) {
  nb::list views;
  for (const auto& block : inputs.sparse_blocks) {
    const std::span<const double> keys = get_row_keys(*block);
    views.append(to_view(ConstMatrixView(keys.data(), keys.size(), 1), block));
  }
  return nb::tuple(views);
}

void bind_datasets(nb::module_& module) {
  nb::class_<Schema>(module, "Schema")
      .def("__getstate__", encode_schema)
      .def("__setstate__", decode_schema)
      .def_prop_ro("numeric_features", list_numeric_features)
      .def_prop_ro("categorical_features", list_categorical_features)
      .def_prop_ro("sparse_features", list_sparse_features)
      .def_ro("classes", &Schema::classes);

  nb::class_<SplitPlan>(module, "SplitPlan")
      .def_static("from_splits", make_plan_from_splits)
      .def_static("make_leave_one_out", make_loo_plan)
      .def("__getstate__", serialize_plan)
      .def("__setstate__", deserialize_plan)
      .def("__len__", &SplitPlan::get_split_count)
      .def("get_training_rows",
           [](const SplitPlan& plan, std::size_t split) { return to_array(plan.get_training_rows(split)); })
      .def("get_held_out_rows",
           [](const SplitPlan& plan, std::size_t split) { return to_array(plan.get_held_out_rows(split)); })
      .def("sample_training_rows", get_scored_training_rows);

  nb::class_<Dataset>(module, "Dataset")
      .def("__init__", make_dataset)
      .def_prop_ro("schema", [](const Dataset& data) { return data.schema; })
      .def_prop_ro("numeric_features",
                   [](const Dataset& data) { return to_view(data.inputs.numeric_values, data.inputs.owner); })
      .def_prop_ro("codes", [](const Dataset& data) { return to_view(data.inputs.codes, data.inputs.owner); })
      .def_prop_ro("sparse_keys", [](const Dataset& data) { return view_sparse_keys(data.inputs); })
      .def("add_sparse_feature", add_sparse_feature)
      .def_prop_ro("times", [](const Dataset& data) { return to_array(data.inputs.times); })
      .def_prop_ro("target", [](const Dataset& data) { return to_array(data.target); })
      .def_prop_ro("weights", [](const Dataset& data) { return to_array(data.weights); })
      .def("detect_non_finite", scan_non_finite)
      .def("has_constant_column", has_constant_column);
}

}  // namespace foldwise::python
