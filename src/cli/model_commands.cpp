#include "cli/model_commands.h"

#include "api/apply.h"
#include "cli/run.h"
#include "cli/run_study.h"
#include "io/bytes.h"
#include "report/csv.h"
#include "report/output_tables.h"

namespace foldwise::cli {
namespace {

// Also sets the invocation's read options to the format of the model's training table.
SavedModel load_saved_model(Invocation& invocation) {
  const std::string name = invocation.model_path == "-" ? "standard input" : invocation.model_path;
  SavedModel saved = decode_model(load_bytes(invocation.model_path, name).view, name);
  invocation.options.reading = apply_training_format(saved, invocation.options.reading);
  return saved;
}

int run_predict(Invocation& invocation, const Outputs& outputs) {
  const SavedModel saved = load_saved_model(invocation);
  invocation.options.reading.keeps_empty_records = true;
  Table table = read_input_table(invocation);
  const Table predictions = make_prediction_output(saved, table, invocation.options);
  outputs.write(output_flag, to_csv(predictions));
  table.read_summary += predictions.read_summary;
  print_read_notes(invocation, table);
  return exit_success;
}

int run_test(Invocation& invocation, const Outputs& outputs) {
  const SavedModel saved = load_saved_model(invocation);
  return run_study_and_write(invocation, outputs,
                             [&](const auto&... arguments) { return test_saved_model(saved, arguments...); });
}

}  // namespace

std::vector<CommandInfo> make_model_commands() {
  return {{.command = Command::predict,
           .description = "Apply a saved model.",
           .examples = {"predict disease.model new-patients.csv --output predictions.csv",
                        "predict disease.model new-patients.csv --interval 0.9"},
           .outputs = {&output_flag},
           .run = run_predict,
           .takes_model = true},
          {.command = Command::test,
           .description = "Score a saved model on new rows, and check for drift.",
           .examples = {"test disease.model new-patients.csv"},
           .outputs = {&json_flag, &report_flag},
           .run = run_test,
           .takes_model = true}};
}

}  // namespace foldwise::cli
