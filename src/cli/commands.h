// Each subcommand's description, output flags and entry point.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cli/arguments.h"
#include "cli/outputs.h"

namespace foldwise::cli {

struct CommandInfo {
  Command command;
  std::string_view description;
  std::vector<std::string_view> examples;
  std::vector<const OutputFlag*> outputs;
  // Returns the exit status.
  int (*run)(Invocation& invocation, const Outputs& outputs);
  bool takes_model = false;
};

[[nodiscard]] std::span<const CommandInfo> get_commands();

}  // namespace foldwise::cli
