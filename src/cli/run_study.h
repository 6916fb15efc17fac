// Code shared by the commands that run a study.
#pragma once

#include "api/study_result.h"
#include "cli/arguments.h"
#include "cli/outputs.h"
#include "core/function_ref.h"

namespace foldwise::cli {

[[nodiscard]] Table read_input_table(const Invocation& invocation);

// For commands that write a table: reports skipped lines and inferred formats on standard error.
void print_read_notes(const Invocation& invocation, const Table& table);

// Reads the table, runs `study` with a progress bar and writes the outputs. Returns the exit status.
[[nodiscard]] int run_study_and_write(
    Invocation& invocation, const Outputs& outputs,
    FunctionRef<StudyResult(const Table&, const Options&, const RunControl&)> study);

}  // namespace foldwise::cli
