// Help page footers: examples, and the built-in models and metrics.
#pragma once

#include <string>

#include "cli/commands.h"

namespace foldwise::cli {

[[nodiscard]] std::string format_program_footer();
[[nodiscard]] std::string format_command_footer(const CommandInfo& info);

}  // namespace foldwise::cli
