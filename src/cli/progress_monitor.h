#pragma once

#include <thread>

#include "core/progress.h"

namespace foldwise::cli {

// Installs a SIGINT handler: the first Ctrl-C requests a stop, and the second terminates the process. Until
// destruction, shows a progress bar with the remaining time for long runs, if standard error is a terminal.
class ProgressMonitor {
 public:
  explicit ProgressMonitor(bool show_progress);

  [[nodiscard]] static Progress& get_progress();

 private:
  std::jthread render_thread_;
};

}  // namespace foldwise::cli
