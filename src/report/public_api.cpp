// The functions of include/foldwise/result.h and model.h, on the engine's own types.
#include "api/apply.h"
#include "api/curve.h"
#include "api/interval_calibration.h"
#include "api/study.h"
#include "core/parallel.h"
#include "foldwise/model.h"
#include "io/bytes.h"
#include "report/html.h"
#include "report/json.h"
#include "report/output_tables.h"
#include "report/text.h"
#include "serialization/output_file.h"

namespace foldwise {
namespace {

Result summarize_study(StudyResult study) {
  Result result{.metric = std::string(study.get_primary_metric().name)};
  if (const ModelSelectionResult& selection = study.selection; selection.selected_id) {
    const Candidate& candidate = selection.get_selected_candidate();
    result.winner = {.model = selection.get_selected_model().get_learner_info().name,
                     .params = {std::from_range, candidate.params.get_entries()},
                     .score = candidate.get_score(),
                     .estimate = selection.estimate.value,
                     .interval = selection.estimate.interval,
                     .threshold = study.decision_metrics.value_or(DecisionMetrics()).threshold};
  }
  result.details = std::make_shared<const StudyResult>(std::move(study));
  return result;
}

}  // namespace

Result compare(const Table& table, const Options& options) {
  return summarize_study(run_compare(table, options));
}
Result tune(const Table& table, const Options& options) { return summarize_study(run_tune(table, options)); }
Result curve(const Table& table, const Options& options) {
  return summarize_study(run_curve(table, options));
}
Result check(const Table& table, const Options& options) {
  return summarize_study(run_check(table, options));
}
Result score(const Table& table, const Options& options) {
  return summarize_study(score_prediction_columns(table, options));
}

std::string to_text(const Result& result) { return to_text(*result.details); }
std::string to_json(const Result& result) { return to_json(*result.details); }
std::string to_html(const Result& result, std::string_view command_line) {
  return to_html(*result.details, command_line);
}

TrainedModel::TrainedModel(const Result& result, const Table& table) {
  if (!result.details->fitted_model)
    throw InputError("the result has no fitted model. Set Options::extras.fitted_model.");
  require_no_leak(*result.details);
  const StudyResult& study = *result.details;
  SavedModel saved = make_saved_model(study, table);
  if (!saved.interval_calibration && study.selection.selected_id)
    run_with_threads(study.problem->options.threads,
                     [&] { saved.interval_calibration = calibrate_intervals(study); });
  saved_ = std::make_shared<const SavedModel>(std::move(saved));
}

TrainedModel::TrainedModel(const std::string& path)
    : saved_(std::make_shared<const SavedModel>(decode_model(load_bytes(path, path).view, path))) {}

void TrainedModel::save(const std::string& path) const {
  OutputFile(path).write([&](ByteSink sink) { write_model(*saved_, sink); });
}

ReadOptions TrainedModel::get_read_options() const { return apply_training_format(*saved_, {}); }

Table TrainedModel::predict(const Table& table, std::optional<double> interval_level) const {
  Table output = make_prediction_output(*saved_, table, {.interval_level = interval_level});
  // Rows are in the table's order, so they need no numbers.
  output.columns.erase(output.columns.begin());
  return output;
}

Result TrainedModel::test(const Table& table) const {
  return summarize_study(test_saved_model(*saved_, table));
}

}  // namespace foldwise
