// Bindings for fitted models: prediction and serialization.
#include "api/apply.h"
#include "api/preparation/columns.h"
#include "binding.h"
#include "learners.h"
#include "learners/meta/ensemble.h"
#include "learners/meta/recalibration.h"
#include "learners/meta/variants.h"
#include "learners/registry.h"
#include "report/output_tables.h"
#include "serialization/format_record.h"
#include "serialization/record_encoding.h"
#include "serialization/schema_record.h"

namespace foldwise::python {
namespace {

// An external pipeline may handle levels that were unseen in training, such as new free text.
void accept_unseen_levels(SavedModel& saved) {
  TableFormat format = *get_table_format(saved);
  for (ColumnFormat& column : format.columns) column.unseen_probability = 1;
  saved.fitted.table_format = std::make_shared<TableFormat>(std::move(format));
}

Table make_prediction_table(const SavedModel& saved, const RunContext& run, const Table& table) {
  return make_prediction_output(saved, table, run.options, {&run.progress});
}

// The two bounds of each row, or for each class whether the row's set has it.
nb::object make_interval_array(TablePredictions predictions, std::size_t row_count) {
  if (predictions.intervals.empty()) return to_array(std::move(predictions.set_members), row_count);
  std::vector<double> bounds;
  bounds.reserve(2 * row_count);
  for (const Interval& interval : predictions.intervals)
    bounds.insert(bounds.end(), {interval.low, interval.high});
  return to_array(std::move(bounds), row_count);
}

nb::object make_probability_array(std::vector<double> values, const MetricContext& metric_context,
                                  std::size_t row_count) {
  if (metric_context.class_count > 2) return to_array(std::move(values), row_count);
  std::vector<double> probabilities(2 * row_count);
  for (std::size_t i = 0; i < probabilities.size(); ++i)
    probabilities[i] = metric_context.get_probability(&values[i / 2], i % 2);
  return to_array(std::move(probabilities), row_count);
}

nb::object make_class_index_array(std::span<const double> values, const MetricContext& metric_context,
                                  std::size_t row_count) {
  std::vector<std::int64_t> indices(row_count);
  for (std::size_t row = 0; row < row_count; ++row)
    indices[row] = metric_context.predict_label(&values[row * metric_context.get_output_count()]);
  return to_array(std::move(indices));
}

// Returns the array that `output` names, and the notes. "values" are laid out as Model::predict does.
nb::tuple predict_array(const SavedModel& saved, const RunContext& run, const Table& table,
                        std::string_view output) {
  TablePredictions predictions;
  {
    const nb::gil_scoped_release release;
    predictions = predict_table(saved, table, run.options, {&run.progress});
  }
  const std::vector<std::string> notes = std::move(predictions.notes);
  const MetricContext& metric_context = saved.fitted.configured_metric.context;
  const std::size_t row_count = table.get_row_count();
  if (output == "intervals")
    return nb::make_tuple(make_interval_array(std::move(predictions), row_count), notes);
  if (output == "probabilities")
    return nb::make_tuple(make_probability_array(std::move(predictions.values), metric_context, row_count),
                          notes);
  if (output == "classes")
    return nb::make_tuple(make_class_index_array(predictions.values, metric_context, row_count), notes);
  return nb::make_tuple(to_array(std::move(predictions.values)), notes);
}

// The training table's columns that the model knows. Absent under a time plan, which may read any column.
std::optional<std::vector<std::string>> list_known_columns(const SavedModel& saved) {
  if (!saved.fitted.schema.time.empty()) return std::nullopt;
  const std::shared_ptr<const TableFormat> format = get_table_format(saved);
  std::vector<std::string> names = saved.identifier_columns;
  for (const ColumnFormat& column : format->columns) names.push_back(column.name);
  return names;
}

// The columns that are sparse matrices.
std::vector<std::string> list_sparse_columns(const SavedModel& saved) {
  std::vector<std::string> names;
  for (const SparseFeature& feature : saved.fitted.schema.sparse_features) {
    if (!feature.is_text) names.push_back(feature.name);
  }
  return names;
}

void set_model_read_options(const SavedModel& saved, RunContext& run, bool is_for_prediction) {
  run.options.reading = apply_training_format(saved, run.options.reading);
  run.options.reading.keeps_empty_records = is_for_prediction;
  run.scans_added_columns = !is_for_prediction || saved.fitted.learner->get_info().is_external;
}

// Serializes what an external estimator's model needs for prediction, apart from its source.
std::string encode_external_model(const SavedModel& saved) {
  const FittedModel& fitted = saved.fitted;
  Record record;
  record.set("schema", store_schema(fitted.schema))
      .set("variant", std::string_view(fitted.learner->get_info().variant))
      .set("threshold", fitted.configured_metric.context.threshold)
      .set("model", fitted.model->to_record());
  if (fitted.table_format) record.set("columns", store_table_format(*fitted.table_format));
  store_output_fields(saved, record);
  return encode_record(record);
}

SavedModel decode_external_model(std::string_view contents, nb::handle source) {
  const Record record = decode_record(contents);
  // `source` is an ExternalLearner, or an ensemble's ExternalMembers.
  const bool is_ensemble = nb::hasattr(source, "learners");
  FittedModel fitted{
      .schema = load_schema(record.get_child("schema")),
      .learner = is_ensemble ? make_ensemble_learner()
                             : wrap_learner(make_external_spec(source).learner, record.get_text("variant"))};
  if (record.has_field("columns"))
    fitted.table_format =
        std::make_shared<TableFormat>(load_table_format(record.get_child("columns"), fitted.schema));
  fitted.model = load_with_recalibration(record.get_child("model"), fitted.schema, [&](const Record& stored) {
    if (!is_ensemble) return fitted.learner->load(stored, fitted.schema);
    std::vector<EnsembleMember> external_members;
    std::unique_ptr<Model> model = load_ensemble(stored, fitted.schema, [&](std::string_view name) {
      const nb::object external = source.attr("learners").attr("get")(name);
      if (external.is_none()) return find_learner(name);
      return external_members.emplace_back(make_external_spec(external).learner).learner;
    });
    fitted.learner = make_ensemble_learner(std::move(external_members));
    return model;
  });
  fitted.configured_metric.context = {.class_count = fitted.schema.classes.size(),
                                      .positive_class = fitted.schema.positive_class,
                                      .threshold = record.get_number("threshold"),
                                      .has_probabilities = fitted.learner->get_info().has_probabilities};
  SavedModel saved{.fitted = std::move(fitted)};
  load_output_fields(record, saved);
  return saved;
}

nb::bytes encode_saved_model(const SavedModel& saved) {
  // BytesIO grows in place and getvalue() does not copy, so a large file is in memory only once.
  const nb::object buffer = nb::module_::import_("io").attr("BytesIO")();
  const auto append = [&](std::string_view chunk) {
    buffer.attr("write")(nb::bytes(chunk.data(), chunk.size()));
  };
  if (saved.fitted.learner->get_info().is_external) {
    append(encode_external_model(saved));
  } else {
    write_model(saved, append);
  }
  return nb::bytes(buffer.attr("getvalue")());
}

SavedModel decode_saved_model(const nb::bytes& contents, const std::string& name, nb::handle source) {
  const std::string_view view(contents.c_str(), contents.size());
  return source.is_none() ? decode_model(view, name) : decode_external_model(view, source);
}

}  // namespace

void bind_models(nb::module_& module) {
  nb::class_<SavedModel>(module, "Model")
      .def_prop_ro("name", [](const SavedModel& saved) { return saved.fitted.learner->get_info().name; })
      .def_prop_ro("target", [](const SavedModel& saved) { return saved.fitted.schema.target; })
      .def_prop_ro("classes", [](const SavedModel& saved) { return saved.fitted.schema.classes; })
      .def_prop_ro("has_intervals",
                   [](const SavedModel& saved) { return saved.interval_calibration != nullptr; })
      .def_prop_ro(
          "has_probabilities",
          [](const SavedModel& saved) { return saved.fitted.configured_metric.context.has_probabilities; })
      .def("apply_parse_format", set_model_read_options)
      .def("accept_unseen_levels", accept_unseen_levels)
      .def_prop_ro("sparse_columns", list_sparse_columns)
      .def_prop_ro("known_columns", list_known_columns)
      .def("predict", predict_array)
      .def("predict_with_keys", make_prediction_table, nb::call_guard<nb::gil_scoped_release>())
      .def("encode", encode_saved_model)
      .def_static("decode", decode_saved_model, nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace foldwise::python
