#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include "core/parallel.h"

namespace foldwise::trees {

// Runs task(worker, index) for each index below `count`. A worker is scratch state that serves one task at a
// time, and must not affect a result. make_worker() runs only when a thread without one gets a task.
template <class Worker, class MakeWorker, class Task>
void parallel_for_workers(std::size_t count, std::vector<std::unique_ptr<Worker>>& workers,
                          const MakeWorker& make_worker, const Task& task) {
  workers.resize(std::max(workers.size(), std::min(count, get_thread_count())));
  std::atomic<std::size_t> next_index = 0;
  parallel_for(std::min(count, workers.size()), [&](std::size_t worker) {
    for (std::size_t index = next_index++; index < count; index = next_index++) {
      if (!workers[worker]) workers[worker] = make_worker();
      task(*workers[worker], index);
    }
  });
}

}  // namespace foldwise::trees
