#include "cli/outputs.h"

#include <unistd.h>

#include <vector>

#include "cli/run.h"
#include "foldwise/error.h"

namespace foldwise::cli {

Outputs::Outputs(const Invocation& invocation, std::span<const OutputFlag* const> flags) {
  std::vector<std::string> used_paths = {invocation.data_path == "-" ? "/dev/stdin" : invocation.data_path,
                                         invocation.model_path, invocation.options.test.file};
  if (!invocation.checkpoint_path.empty()) {
    // The checkpoint file is written incrementally, but must pass the same checks. It must not be standard
    // output or standard error, where printed text would corrupt it.
    std::vector<std::string> protected_paths = used_paths;
    protected_paths.insert(protected_paths.end(), {"/dev/stdout", "/dev/stderr"});
    const OutputFile checkpoint_store(invocation.checkpoint_path, protected_paths);
    used_paths.push_back(invocation.checkpoint_path);
  }
  for (const OutputFlag* flag : flags) {
    std::string path = invocation.output_paths.*flag->path;
    if (path.empty() && flag == &output_flag) path = "-";
    if (path.empty()) continue;
    if (files_.try_emplace(flag, path, used_paths).first->second.is_standard_output()) {
      if (!prints_text_)
        throw InputError("only one output can go to standard output. Give the other a file.");
      if (flag == &save_flag && isatty(STDOUT_FILENO) != 0)
        throw InputError("a saved model is not text. Give --save a file, or a pipe.");
      prints_text_ = false;
    }
    used_paths.push_back(path);
  }
  if (invocation.quiet && !files_.empty()) prints_text_ = false;
}

void Outputs::write(const OutputFlag& flag, std::string_view contents) const {
  write(flag, [&](ByteSink sink) { sink(contents); });
}

void Outputs::write(const OutputFlag& flag, ByteSource source) const {
  const OutputFile& file = files_.at(&flag);
  try {
    file.write(source);
  } catch (const WriteError& error) {
    record_failure(file, error);
  }
}

void Outputs::print_text(std::string_view text) const {
  if (!prints_text_) return;
  const OutputFile standard_output("-");
  try {
    standard_output.write(text);
  } catch (const WriteError& error) {
    const bool has_no_reader =
        error.get_cause() == std::errc::broken_pipe || error.get_cause() == std::errc::bad_file_descriptor;
    // If there are output files, the text is only a summary, so a closed standard output is not an error.
    if (!has_no_reader || files_.empty()) record_failure(standard_output, error);
  }
}

void Outputs::record_failure(const OutputFile& file, const WriteError& error) const {
  if (file.is_standard_output() && error.get_cause() == std::errc::broken_pipe) {
    has_broken_pipe_ = true;
  } else {
    failures_ += (failures_.empty() ? "" : " ") + std::string(error.what());
  }
}

int Outputs::resolve_exit_status(int command_status) const {
  if (!failures_.empty()) throw std::runtime_error(failures_);
  return has_broken_pipe_ && command_status == exit_success ? exit_broken_pipe : command_status;
}

}  // namespace foldwise::cli
