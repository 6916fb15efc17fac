// Threads. Work is partitioned by the data's shape, never by the thread count, and partial results are
// combined in index order: that is what makes a result the same for any number of threads.
#pragma once

#include <cstddef>

#include "core/function_ref.h"

namespace foldwise {

// Runs task(0) ... task(count - 1), starting them in that order. Calls may nest. The first exception stops
// the remaining tasks and is rethrown.
void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task);

// Runs task(begin, end) on consecutive blocks of `block_size` items.
void parallel_for_blocks(std::size_t count, std::size_t block_size,
                         FunctionRef<void(std::size_t, std::size_t)> task);

// How many tasks can run at once. For sizing memory only.
[[nodiscard]] std::size_t get_thread_count();

// Runs one engine call on at most `max_threads` threads (0: every core). OpenBLAS, whose thread count is
// global and may be shared with NumPy, is limited to one thread during the call.
void run_with_threads(std::size_t max_threads, FunctionRef<void()> call);

// Inside run_with_threads, restores the original OpenBLAS thread count while `call` runs external code.
void run_with_host_blas_threads(FunctionRef<void()> call);

// OpenBLAS starts a thread for every further core as it loads, and each spins for about a tenth of a second
// before it sleeps. The engine never uses them, and its own threads wait for the cores meanwhile.
//
// Stops those threads. Only for a program in which nothing else calls OpenBLAS, before its first engine call.
void shut_down_blas_pool();

}  // namespace foldwise
