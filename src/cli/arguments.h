// Command-line parsing.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/command.h"
#include "foldwise/options.h"

namespace foldwise::cli {

// Output file paths. An empty path disables the output, and "-" is standard output.
struct OutputPaths {
  std::string json;
  std::string report;
  std::string out_of_fold;
  std::string save;
  std::string output;
};

struct Invocation {
  Command command = Command::compare;
  std::string data_path;
  // For `predict` and `test`.
  std::string model_path;
  Options options;
  OutputPaths output_paths;
  // The value of --resume, or empty.
  std::string checkpoint_path;
  // The command and the flags that can change its result, in canonical order.
  std::vector<std::string> settings;
  bool quiet = false;
  // Shell-quoted, for the HTML report.
  std::string command_line;
};

// Returns nullopt after printing the output of --help or --version. Throws InputError.
[[nodiscard]] std::optional<Invocation> parse_arguments(std::span<const char* const> arguments);

}  // namespace foldwise::cli
