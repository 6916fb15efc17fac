#include "core/interruption.h"

#include <utility>

namespace foldwise {
namespace {

thread_local Progress* current_progress = nullptr;

}  // namespace

void run_interruptibly(Progress* progress, FunctionRef<void()> work) {
  if (progress != nullptr) progress->throw_if_stopped();
  Progress* const outer = std::exchange(current_progress, progress);
  try {
    work();
  } catch (...) {
    current_progress = outer;
    throw;
  }
  current_progress = outer;
}

Progress* get_current_progress() { return current_progress; }

}  // namespace foldwise
