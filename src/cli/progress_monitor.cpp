#include "cli/progress_monitor.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <condition_variable>
#include <csignal>
#include <mutex>

#include "report/result_format.h"

namespace foldwise::cli {
namespace {

// Global, because the signal handler accesses it.
Progress shared_progress;

extern "C" void handle_interrupt(int /*signal*/) {
  shared_progress.request_stop();
  std::signal(SIGINT, SIG_DFL);
}

void run_progress_bar(const std::stop_token& stop) {
  using namespace std::chrono_literals;
  constexpr std::size_t bar_width = 30;
  constexpr double min_fraction_for_eta = 0.02;
  const auto start = std::chrono::steady_clock::now();
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any stop_condition;
  bool is_drawn = false;
  while (!stop_condition.wait_for(lock, stop, is_drawn ? 200ms : 1000ms,
                                  [&] { return stop.stop_requested(); })) {
    const double done_fraction = shared_progress.get_completed_fraction();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    const bool has_eta = done_fraction > min_fraction_for_eta && done_fraction < 1;
    fmt::print(
        stderr, "\r[{:{}}] {:3.0f}%  {}\x1b[K",
        std::string(static_cast<std::size_t>(done_fraction * bar_width), '#'), bar_width, 100 * done_fraction,
        has_eta ? "about " +
                      format_elapsed_time(std::ceil(elapsed.count() * (1 - done_fraction) / done_fraction)) +
                      " left"
                : "");
    is_drawn = true;
  }
  if (is_drawn) fmt::print(stderr, "\r\x1b[K");
}

}  // namespace

ProgressMonitor::ProgressMonitor(bool show_progress) {
  std::signal(SIGINT, handle_interrupt);
  if (show_progress && isatty(STDERR_FILENO) != 0) render_thread_ = std::jthread(run_progress_bar);
}

Progress& ProgressMonitor::get_progress() { return shared_progress; }

}  // namespace foldwise::cli
