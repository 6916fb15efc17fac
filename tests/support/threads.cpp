#include "support/threads.h"

#include <tbb/global_control.h>
#include <tbb/task_arena.h>

#include "core/parallel.h"

namespace foldwise::testing {

void run_with_exact_threads(std::size_t thread_count, FunctionRef<void()> call) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, thread_count);
  run_with_threads(1, [&] { tbb::task_arena(static_cast<int>(thread_count)).execute([&] { call(); }); });
}

}  // namespace foldwise::testing
