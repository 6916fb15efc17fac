// A buffer pool for matrices that are filled a row at a time. Page faults cost as much as computing the
// kernel values, so later solves reuse released blocks.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "core/buffer.h"

namespace foldwise::svm {

class Workspace {
 public:
  // The float kernel matrix of this many points takes 256 MB.
  static constexpr std::size_t default_max_points = 8192;

  // Uninitialised floats, borrowed for the life of this object.
  class ScratchBuffer {
   public:
    ScratchBuffer(Workspace& workspace, std::size_t count);
    ~ScratchBuffer();
    ScratchBuffer(const ScratchBuffer&) = delete;
    ScratchBuffer& operator=(const ScratchBuffer&) = delete;

    [[nodiscard]] float* data() { return block_.data(); }

   private:
    Workspace& workspace_;
    Buffer<float> block_;
  };

  explicit Workspace(std::size_t max_points = default_max_points) : max_points_(max_points) {}

  // The largest number of points in one kernel matrix.
  [[nodiscard]] std::size_t get_max_points() const { return max_points_; }

 private:
  std::size_t max_points_;
  std::mutex mutex_;
  // Smallest first.
  std::vector<Buffer<float>> free_blocks_;
  std::size_t block_count_ = 0;
};

}  // namespace foldwise::svm
