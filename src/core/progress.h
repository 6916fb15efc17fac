// Thread-safe progress counters and stop flag, shared between a run and its observer.
#pragma once

#include <algorithm>
#include <atomic>

#include "foldwise/error.h"

namespace foldwise {

class Progress {
 public:
  // Safe in a signal handler.
  void request_stop() noexcept { is_stop_requested_ = true; }
  // Long loops call this several times a second.
  void throw_if_stopped() const {
    if (is_stop_requested_) throw Interrupted();
  }

  // Work is counted in the cost model's seconds.
  void add_expected_work(double work) { expected_work_ += work; }
  void add_completed_work(double work) { completed_work_ += work; }
  [[nodiscard]] double get_completed_fraction() const {
    return expected_work_ > 0 ? std::min(1.0, completed_work_ / expected_work_) : 0.0;
  }

 private:
  std::atomic<bool> is_stop_requested_ = false;
  std::atomic<double> expected_work_ = 0;
  std::atomic<double> completed_work_ = 0;
};

}  // namespace foldwise
