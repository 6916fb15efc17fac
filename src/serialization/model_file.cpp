#include "serialization/model_file.h"

#include <fmt/core.h>

#include <algorithm>

#include "foldwise/version.h"
#include "learners/meta/variants.h"
#include "learners/model.h"
#include "learners/registry.h"
#include "serialization/format_record.h"
#include "serialization/framing.h"
#include "serialization/interval_record.h"
#include "serialization/model_record.h"
#include "serialization/record_encoding.h"
#include "serialization/schema_record.h"

namespace foldwise {
namespace {

using Text = std::string_view;

// Any change that an earlier reader would misread, in a learner's record too, takes the next version.
constexpr FileFormat model_format{.kind = "model", .version = 2, .flag = "--save"};

Record store_params(const Params& params) {
  Record record;
  for (const auto& [name, value] : params.get_entries()) {
    if (const double* number = std::get_if<double>(&value)) {
      record.set(name, *number);
    } else {
      record.set(name, Text(std::get<std::string>(value)));
    }
  }
  return record;
}

// A parameter that was added after the file was written has its default value.
Params load_params(const Record& record, const LearnerInfo& learner_info) {
  Params params(learner_info.parameters);
  for (const auto& [name, field] : record.get_fields()) {
    const bool is_number = std::holds_alternative<std::vector<double>>(field);
    const ParameterValue value =
        is_number ? ParameterValue(record.get_number(name)) : ParameterValue(record.get_text(name));
    const auto declared = std::ranges::find(learner_info.parameters, name, &Parameter::name);
    Record::require_valid_field(declared != learner_info.parameters.end() && declared->accepts_value(value),
                                "params");
    params = params.with_value(name, value);
  }
  return params;
}

Record store_metric(const ConfiguredMetric& configured_metric) {
  const MetricContext& metric_context = configured_metric.context;
  Record record;
  record.set("name", configured_metric.metric->name)
      .set("threshold", metric_context.threshold)
      .set("costs", std::vector{metric_context.costs.false_negative, metric_context.costs.false_positive})
      .set("target_centre", metric_context.target_centre);
  return record;
}

ConfiguredMetric load_metric(const Record& record, const Schema& schema, const LearnerInfo& learner_info) {
  const std::vector<double>& costs = record.get_numbers("costs", 2);
  const MetricContext metric_context{
      .class_count = schema.classes.size(),
      .positive_class = schema.positive_class,
      .threshold = record.get_number("threshold"),
      .costs = {costs[0], costs[1]},
      .has_probabilities = schema.classes.empty() || learner_info.has_probabilities,
      .target_centre = record.get_number("target_centre")};
  const Metric& metric = find_metric(record.get_text("name"));
  Record::require_valid_field(metric.task == schema.task && metric.supports_output(metric_context), "metric");
  Record::require_valid_field(metric_context.threshold >= 0 && metric_context.threshold <= 1, "threshold");
  return {&metric, metric_context};
}

Record store_cv_estimate(const Estimate& cv_estimate) {
  Record record;
  record.set("estimate", cv_estimate.value).set("optimism", cv_estimate.optimism);
  if (cv_estimate.interval)
    record.set("interval", std::vector{cv_estimate.interval->low, cv_estimate.interval->high});
  return record;
}

Estimate load_cv_estimate(const Record& record) {
  Estimate cv_estimate{.optimism = record.get_number("optimism"), .value = record.get_number("estimate")};
  if (record.has_field("interval")) {
    const std::vector<double>& ends = record.get_numbers("interval", 2);
    cv_estimate.interval = {ends[0], ends[1]};
  }
  return cv_estimate;
}

Record store_read_options(const ReadOptions& read_options) {
  Record record;
  record.set("decimal", read_options.decimal ? Text(&*read_options.decimal, 1) : Text())
      .set("date_order", Text(read_options.date_order))
      .set("missing", read_options.missing);
  return record;
}

ReadOptions load_read_options(const Record& record) {
  ReadOptions read_options{.date_order = record.get_text("date_order"),
                           .missing = record.get_texts("missing")};
  if (!record.get_text("decimal").empty()) read_options.decimal = record.get_text("decimal").front();
  return read_options;
}

FittedModel load_fitted_model(const Record& record) {
  FittedModel fitted{
      .schema = load_schema(record.get_child("schema")),
      .learner = wrap_learner(find_learner(record.get_text("learner")), record.get_text("variant")),
      .cv_estimate = load_cv_estimate(record.get_child("promise"))};
  const Schema& schema = fitted.schema;
  const LearnerInfo& learner_info = fitted.learner->get_info();
  Record::require_valid_field(
      learner_info.supports_task(schema.task) && !(learner_info.needs_time && schema.time.empty()),
      "learner");
  if (record.has_field("columns"))
    fitted.table_format =
        std::make_shared<TableFormat>(load_table_format(record.get_child("columns"), schema));
  fitted.params = load_params(record.get_child("params"), learner_info);
  fitted.configured_metric = load_metric(record.get_child("metric"), schema, learner_info);
  fitted.model = load_selected_model(*fitted.learner, record.get_child("model"), schema);
  return fitted;
}

SavedModel load_saved_model(const Record& record) {
  SavedModel saved{.fitted = load_fitted_model(record),
                   .read_options = load_read_options(record.get_child("spelling")),
                   .weight_column = record.get_text("weight"),
                   .group_column = record.get_text("group"),
                   .drop_incomplete = record.get_index("drop_incomplete", 2) == 1};
  saved.profile = FeatureProfile::load(record.get_child("profile"), saved.fitted.schema);
  load_output_fields(record, saved);
  return saved;
}

}  // namespace

void store_output_fields(const SavedModel& saved, Record& record) {
  if (!saved.identifier_columns.empty()) record.set("identifiers", saved.identifier_columns);
  if (saved.interval_calibration)
    record.set("intervals", store_interval_calibration(*saved.interval_calibration));
}

void load_output_fields(const Record& record, SavedModel& saved) {
  if (record.has_field("identifiers")) saved.identifier_columns = record.get_texts("identifiers");
  if (!record.has_field("intervals")) return;
  saved.interval_calibration = std::make_shared<const IntervalCalibration>(
      load_interval_calibration(record.get_child("intervals"), saved.fitted.schema));
}

void write_model(const SavedModel& saved, ByteSink sink) {
  const FittedModel& fitted = saved.fitted;
  const LearnerInfo& learner_info = fitted.learner->get_info();
  if (learner_info.is_external) {
    throw InputError(fmt::format("{} is not one of foldwise's own models. Save it with its own library.",
                                 learner_info.name));
  }
  Record record;
  if (fitted.table_format) record.set("columns", store_table_format(*fitted.table_format));
  record.set("written_by", Text(version()))
      .set("schema", store_schema(fitted.schema))
      .set("learner", Text(learner_info.name))
      .set("variant", Text(learner_info.variant))
      .set("params", store_params(fitted.params))
      .set("metric", store_metric(fitted.configured_metric))
      .set("promise", store_cv_estimate(fitted.cv_estimate))
      .set("profile", saved.profile.to_record())
      .set("spelling", store_read_options(saved.read_options))
      .set("weight", Text(saved.weight_column))
      .set("group", Text(saved.group_column))
      .set("drop_incomplete", saved.drop_incomplete ? 1.0 : 0.0);
  store_output_fields(saved, record);
  const LazyRecord lazy = add_lazy_children(
      std::move(record), "model", 1, [&](std::size_t) { return make_lazy_model_record(*fitted.model); });
  sink(model_format.format_header_line());
  write_frame([&](ByteSink payload) { write_record(lazy, payload); }, sink);
}

std::string encode_model(const SavedModel& saved) {
  std::string contents;
  write_model(saved, [&](std::string_view chunk) { contents += chunk; });
  return contents;
}

SavedModel decode_model(std::string_view contents, const std::string& name) {
  std::string_view body = model_format.parse_body(contents, name);
  const std::optional<std::string_view> payload = consume_frame(body);
  if (!payload || !body.empty())
    throw InputError(
        fmt::format("{} is damaged or cut short. Copy it again, or save the model again.", name));
  try {
    return load_saved_model(decode_record(*payload));
  } catch (const InputError& error) {
    const std::string_view cause = error.what();
    throw InputError(fmt::format("cannot load {}: {}{} Save the model again with this version of foldwise.",
                                 name, cause, cause.ends_with('.') ? "" : "."));
  }
}

}  // namespace foldwise
