// The commands that use a saved model.
#pragma once

#include <vector>

#include "cli/commands.h"

namespace foldwise::cli {

[[nodiscard]] std::vector<CommandInfo> make_model_commands();

}  // namespace foldwise::cli
