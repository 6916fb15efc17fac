#include "cli/commands.h"

#include <fmt/core.h>

#include <cstdio>

#include "api/curve.h"
#include "api/study.h"
#include "cli/model_commands.h"
#include "cli/run.h"
#include "cli/run_study.h"
#include "report/csv.h"
#include "report/output_tables.h"
#include "report/text_writer.h"

namespace foldwise::cli {
namespace {

template <auto study>
int run_study_command(Invocation& invocation, const Outputs& outputs) {
  return run_study_and_write(invocation, outputs,
                             [](const auto&... arguments) { return study(arguments...); });
}

int run_split(Invocation& invocation, const Outputs& outputs) {
  invocation.options.reading.keeps_date_text = true;
  const Table table = read_input_table(invocation);
  const PreparedStudy preparation = prepare_splits(table, invocation.options);
  outputs.write(output_flag, to_csv(make_split_output(preparation, table)));
  print_read_notes(invocation, table);
  TextWriter writer;
  writer.add_line(fmt::format("Wrote {}. {}", preparation.plan.description, preparation.plan.reason));
  writer.add_lines(preparation.diagnostics.notes);
  if (!invocation.quiet) std::fputs(writer.get_text().c_str(), stderr);
  return exit_success;
}

std::vector<CommandInfo> make_table_commands() {
  return {
      {Command::compare,
       "Which method is best, and how good is it?",
       {"compare patients.csv --target disease --save disease.model",
        "compare patients.csv --target disease --model logistic --model knn:n_neighbors=1..50",
        "compare sales.csv --target units --time week --group store --test 0.2"},
       {&json_flag, &report_flag, &out_of_fold_flag, &save_flag},
       run_study_command<run_compare>},
      {Command::tune,
       "Score against a hyperparameter, and select its value.",
       {"tune houses.csv --target price --model ridge",
        "tune houses.csv --target price --features area --model polynomial:degree=1..10",
        "tune patients.csv --target disease --model tree --search grow --pick one-se"},
       {&json_flag, &report_flag, &out_of_fold_flag, &save_flag},
       run_study_command<run_tune>},
      {Command::curve,
       "The learning curve: is the model short of rows, or of power?",
       {"curve houses.csv --target price --model linear --goal 40000",
        "curve patients.csv --target disease --model logistic --model forest --report curve.html"},
       {&json_flag, &report_flag},
       run_study_command<run_curve>},
      {Command::check,
       "Can cross-validation be trusted on this table?",
       {"check sales.csv --target units"},
       {&json_flag, &report_flag},
       run_study_command<run_check>},
      {Command::split,
       "Write each row's fold, for use in any other tool.",
       {"split patients.csv --target disease --folds 5 --output folds.csv",
        "split sales.csv --time week --horizon 8w"},
       {&output_flag},
       run_split},
      {Command::score,
       "Score predictions that were made elsewhere.",
       {"score guesses.csv --target price --predictions old_model,new_model"},
       {&json_flag, &report_flag},
       run_study_command<score_prediction_columns>},
  };
}

}  // namespace

std::span<const CommandInfo> get_commands() {
  static const std::vector<CommandInfo> all = [] {
    std::vector<CommandInfo> command_infos = make_table_commands();
    for (CommandInfo& info : make_model_commands()) command_infos.push_back(std::move(info));
    return command_infos;
  }();
  return all;
}

}  // namespace foldwise::cli
