#include "core/parallel.h"

#include <cblas.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <stdexcept>

#include "core/control_groups.h"
#include "core/huge_blocks.h"
#include "core/interruption.h"
#include "core/rows.h"

// What OpenBLAS itself calls before a fork. Not every build exports it.
extern "C" [[gnu::weak]] int blas_thread_shutdown_();  // NOLINT(readability-identifier-naming)

namespace foldwise {
namespace {

// Counts the engine calls in flight, so that the last one to end restores the host's thread count.
class BlasThreadLimit {
 public:
  explicit BlasThreadLimit(int delta) : delta_(delta) { update_limit_count(delta_); }
  ~BlasThreadLimit() { update_limit_count(-delta_); }
  BlasThreadLimit(const BlasThreadLimit&) = delete;
  BlasThreadLimit& operator=(const BlasThreadLimit&) = delete;

 private:
  static void update_limit_count(int delta) {
    static std::mutex mutex;
    static int limit_count = 0;
    static int host_thread_count = 1;
    const std::scoped_lock lock(mutex);
    const bool was_limited = limit_count > 0;
    limit_count += delta;
    if (was_limited == (limit_count > 0)) return;
    if (!was_limited) host_thread_count = openblas_get_num_threads();
    // Setting any count restarts a pool that was ended.
    if (host_thread_count != 1) openblas_set_num_threads(was_limited ? host_thread_count : 1);
  }

  int delta_;
};

}  // namespace

void parallel_for(std::size_t count, FunctionRef<void(std::size_t)> task) {
  Progress* const progress = get_current_progress();
  const auto run_task = [&](std::size_t index) { run_interruptibly(progress, [&] { task(index); }); };
  const std::size_t worker_count = std::min(count, get_thread_count());
  if (worker_count <= 1) {
    for (std::size_t index = 0; index < count; ++index) run_task(index);
    return;
  }
  std::atomic<std::size_t> next_index = 0;
  // Exceptions stay out of TBB: it would cancel sibling loops silently, and their callers would go on
  // with half-written results.
  std::exception_ptr failure;
  std::once_flag first_failure;
  const auto run_worker = [&](std::size_t /*worker*/) {
    try {
      for (std::size_t index = next_index++; index < count; index = next_index++) run_task(index);
    } catch (...) {
      next_index = count;
      std::call_once(first_failure, [&] { failure = std::current_exception(); });
    }
  };
  // Isolation keeps a thread that waits here from starting an outer task, with all of that task's memory.
  tbb::this_task_arena::isolate(
      [&] { tbb::parallel_for(std::size_t{0}, worker_count, run_worker, tbb::simple_partitioner()); });
  if (failure) std::rethrow_exception(failure);
}

void parallel_for_blocks(std::size_t count, std::size_t block_size,
                         FunctionRef<void(std::size_t, std::size_t)> task) {
  parallel_for(divide_round_up(count, block_size), [&](std::size_t index) {
    task(index * block_size, std::min(count, (index + 1) * block_size));
  });
}

std::size_t get_thread_count() { return tbb::this_task_arena::max_concurrency(); }

void run_with_threads(std::size_t max_threads, FunctionRef<void()> call) {
  if (openblas_get_parallel() == OPENBLAS_SEQUENTIAL) {
    throw std::runtime_error(
        "this is the serial build of OpenBLAS, which gives wrong products when two threads call it. "
        "Install the pthread build (libopenblas0-pthread).");
  }
  const BlasThreadLimit blas_limit(1);
  const HugeBlockReuse reuse;
  const std::size_t core_count = tbb::info::default_concurrency();
  // A container sees every core of its host, but threads beyond its quota only get each other throttled.
  static const std::optional<std::size_t> cpu_quota = read_cpu_quota();
  const std::size_t requested = max_threads == 0 ? cpu_quota.value_or(core_count) : max_threads;
  tbb::task_arena(static_cast<int>(std::min(requested, core_count))).execute([&] { call(); });
}

void run_with_host_blas_threads(FunctionRef<void()> call) {
  const BlasThreadLimit release(-1);
  call();
}

void shut_down_blas_pool() {
  openblas_set_num_threads(1);
  if (blas_thread_shutdown_ != nullptr) blas_thread_shutdown_();
}

}  // namespace foldwise
