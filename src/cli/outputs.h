// A command's output files, all validated before the computation starts.
#pragma once

#include <map>
#include <span>
#include <string_view>

#include "cli/arguments.h"
#include "serialization/output_file.h"

namespace foldwise::cli {

struct OutputFlag {
  std::string_view name;
  std::string_view help;
  std::string OutputPaths::* path;
};

inline constexpr OutputFlag json_flag{
    "--json", "The whole result as JSON. With -, it is all that is printed.", &OutputPaths::json};
inline constexpr OutputFlag report_flag{"--report", "A page with plots, in one HTML file.",
                                        &OutputPaths::report};
inline constexpr OutputFlag out_of_fold_flag{
    "--out-of-fold", "The winner's prediction for each held-out row, as CSV.", &OutputPaths::out_of_fold};
inline constexpr OutputFlag save_flag{"--save", "The winner, refitted, for predict and test.",
                                      &OutputPaths::save};
inline constexpr OutputFlag output_flag{"--output", "Where the CSV goes. Default: standard output.",
                                        &OutputPaths::output};

class Outputs {
 public:
  // Throws InputError for a file that cannot be written, is an input, or is named twice.
  Outputs(const Invocation& invocation, std::span<const OutputFlag* const> flags);

  [[nodiscard]] bool is_requested(const OutputFlag& flag) const { return files_.contains(&flag); }
  // A write error is deferred to `resolve_exit_status`, so that the other outputs are still written.
  void write(const OutputFlag& flag, std::string_view contents) const;
  void write(const OutputFlag& flag, ByteSource source) const;
  // Prints the text report, unless another output uses standard output or --quiet suppresses it.
  void print_text(std::string_view text) const;
  // Throws if an output could not be written. A broken pipe on standard output does not throw.
  [[nodiscard]] int resolve_exit_status(int command_status) const;

 private:
  void record_failure(const OutputFile& file, const WriteError& error) const;

  std::map<const OutputFlag*, OutputFile> files_;
  bool prints_text_ = true;
  mutable std::string failures_;
  mutable bool has_broken_pipe_ = false;
};

}  // namespace foldwise::cli
