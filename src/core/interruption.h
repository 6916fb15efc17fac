// Lets Ctrl-C stop any parallel loop between two tasks, however deep it lies and whether or not it has a
// Context.
#pragma once

#include "core/function_ref.h"
#include "core/progress.h"

namespace foldwise {

// Runs `work`, whose parallel loops throw Interrupted after progress->request_stop(). `progress` may be null.
void run_interruptibly(Progress* progress, FunctionRef<void()> work);

// The `progress` of the innermost run_interruptibly call on this thread, or null.
[[nodiscard]] Progress* get_current_progress();

// For a long serial loop with no Context. Throws Interrupted if the enclosing run_interruptibly has a stop
// request.
inline void check_interruption() {
  if (Progress* progress = get_current_progress()) progress->throw_if_stopped();
}

}  // namespace foldwise
