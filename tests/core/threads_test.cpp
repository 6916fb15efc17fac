#include <gtest/gtest.h>

#include <barrier>
#include <set>
#include <thread>
#include <vector>

#include "core/parallel.h"
#include "support/threads.h"

namespace foldwise::testing {
namespace {

// The thread-invariance tests compare nothing unless this holds.
TEST(Parallel, ExactThreadCountsMayExceedTheCoreCount) {
  const std::size_t thread_count = std::min(std::thread::hardware_concurrency() + 2, 16U);
  std::vector<std::thread::id> thread_ids(thread_count);
  std::barrier all_started(static_cast<std::ptrdiff_t>(thread_count));
  run_with_exact_threads(thread_count, [&] {
    ASSERT_EQ(get_thread_count(), thread_count);
    parallel_for(thread_count, [&](std::size_t task) {
      thread_ids[task] = std::this_thread::get_id();
      all_started.arrive_and_wait();
    });
  });
  EXPECT_EQ(std::set(thread_ids.begin(), thread_ids.end()).size(), thread_count);
}

}  // namespace
}  // namespace foldwise::testing
