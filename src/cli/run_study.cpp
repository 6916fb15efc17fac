#include "cli/run_study.h"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "api/apply.h"
#include "cli/progress_monitor.h"
#include "cli/run.h"
#include "core/parallel.h"
#include "core/string_format.h"
#include "report/csv.h"
#include "report/html.h"
#include "report/json.h"
#include "report/tables.h"
#include "report/text.h"
#include "report/text_writer.h"
#include "serialization/checkpoint_file.h"

namespace foldwise::cli {
namespace {

void save_model(const StudyResult& result, const Table& table, const Outputs& outputs) {
  if (result.selection.interrupted) {
    std::fputs("No model was saved, because the run was interrupted.\n", stderr);
    return;
  }
  require_no_leak(result);
  const SavedModel saved = make_saved_model(result, table);
  outputs.write(save_flag, [&](ByteSink sink) { write_model(saved, sink); });
}

OptionalOutputs get_required_outputs(const Invocation& invocation, const Outputs& outputs) {
  const OptionalOutputs extras{
      .fitted_model = outputs.is_requested(save_flag),
      // A saved model's prediction intervals come from them.
      .out_of_fold = outputs.is_requested(out_of_fold_flag) || outputs.is_requested(save_flag),
      .importance = invocation.command == Command::compare &&
                    std::ranges::all_of(invocation.options.models, is_ensemble_spec)};
  return outputs.is_requested(report_flag) ? add_html_extras(extras) : extras;
}

int write_result(const StudyResult& result, const Invocation& invocation, const Outputs& outputs) {
  outputs.print_text(to_text(result));
  if (outputs.is_requested(json_flag)) outputs.write(json_flag, to_json(result));
  if (outputs.is_requested(report_flag)) outputs.write(report_flag, to_html(result, invocation.command_line));
  if (result.out_of_fold && outputs.is_requested(out_of_fold_flag))
    outputs.write(out_of_fold_flag, to_csv(make_out_of_fold_table(result)));
  if (result.selection.interrupted) return exit_interrupted;
  const bool is_serious = std::ranges::any_of(result.diagnostics.findings, &Finding::serious);
  return invocation.command == Command::check && is_serious ? exit_serious_finding : exit_success;
}

}  // namespace

Table read_input_table(const Invocation& invocation) {
  Table table;
  run_with_threads(invocation.options.threads,
                   [&] { table = read_table(invocation.data_path, make_read_options(invocation.options)); });
  return table;
}

void print_read_notes(const Invocation& invocation, const Table& table) {
  // The first line only gives the format and the size.
  if (invocation.quiet || !table.read_summary.contains('\n')) return;
  TextWriter writer;
  writer.add_lines(split_string(table.read_summary, '\n'));
  std::fputs(writer.get_text().c_str(), stderr);
}

int run_study_and_write(Invocation& invocation, const Outputs& outputs,
                        FunctionRef<StudyResult(const Table&, const Options&, const RunControl&)> study) {
  invocation.options.reading.keeps_date_text = outputs.is_requested(out_of_fold_flag);
  const auto start = std::chrono::steady_clock::now();
  const Table table = read_input_table(invocation);
  const std::chrono::duration<double> read_duration = std::chrono::steady_clock::now() - start;

  Options& options = invocation.options;
  options.extras = get_required_outputs(invocation, outputs);
  std::optional<CheckpointFile> checkpoint_store;
  if (!invocation.checkpoint_path.empty())
    checkpoint_store.emplace(invocation.checkpoint_path, table, invocation.settings);
  StudyResult result = [&] {
    const ProgressMonitor monitor(!invocation.quiet);
    return study(table, options,
                 {&ProgressMonitor::get_progress(), checkpoint_store ? &*checkpoint_store : nullptr});
  }();
  result.seconds.read = read_duration.count();
  if (checkpoint_store && checkpoint_store->get_hit_count() > 0 && !invocation.quiet) {
    // fmt::print would throw if standard error is closed, before the outputs are written.
    std::fprintf(stderr, "Took %s of finished work from %s.\n",
                 format_count(checkpoint_store->get_hit_count(), "batch", "batches").c_str(),
                 escape_control_characters(invocation.checkpoint_path).c_str());
  }
  const int status = write_result(result, invocation, outputs);
  if (outputs.is_requested(save_flag)) save_model(result, table, outputs);
  return status;
}

}  // namespace foldwise::cli
