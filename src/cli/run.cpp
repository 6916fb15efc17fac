#include "cli/run.h"

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "cli/commands.h"
#include "foldwise/error.h"
#include "report/text_writer.h"

namespace foldwise::cli {
namespace {

int report_error(int status, std::string_view message) {
  std::fprintf(stderr, "error: %s\n", escape_control_characters(message).c_str());
  return status;
}

}  // namespace

int run_program(std::span<const char* const> arguments) noexcept {
  // A broken pipe or an exceeded file size limit then makes write() fail instead of killing the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    std::optional<Invocation> invocation = parse_arguments(arguments);
    if (!invocation) return exit_success;
    const CommandInfo& info = *std::ranges::find(get_commands(), invocation->command, &CommandInfo::command);
    const Outputs outputs(*invocation, info.outputs);
    return outputs.resolve_exit_status(info.run(*invocation, outputs));
  } catch (const InputError& error) {
    return report_error(exit_bad_input, error.what());
  } catch (const Interrupted&) {
    return report_error(exit_interrupted, "interrupted before any model had finished.");
  } catch (const std::bad_alloc&) {
    return report_error(exit_failure, "out of memory. Use fewer rows, columns, candidates or --threads.");
  } catch (const std::exception& error) {
    return report_error(exit_failure, error.what());
  }
}

}  // namespace foldwise::cli
