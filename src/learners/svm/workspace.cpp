#include "learners/svm/workspace.h"

#include <algorithm>

namespace foldwise::svm {
namespace {

auto find_first_fit(std::vector<Buffer<float>>& blocks, std::size_t count) {
  return std::ranges::lower_bound(blocks, count, {}, [](const Buffer<float>& block) { return block.size(); });
}

}  // namespace

Workspace::ScratchBuffer::ScratchBuffer(Workspace& workspace, std::size_t count) : workspace_(workspace) {
  const std::scoped_lock lock(workspace.mutex_);
  std::vector<Buffer<float>>& free_blocks = workspace.free_blocks_;
  if (free_blocks.empty()) {
    // With capacity for every block, releasing one cannot throw.
    free_blocks.reserve(++workspace.block_count_);
  } else {
    const auto selected = std::min(find_first_fit(free_blocks, count), free_blocks.end() - 1);
    block_ = std::move(*selected);
    free_blocks.erase(selected);
  }
  // Training sets differ a little in size. Pages that are never touched cost nothing.
  if (block_.size() < count) block_ = Buffer<float>(count + count / 8);
}

Workspace::ScratchBuffer::~ScratchBuffer() {
  const std::scoped_lock lock(workspace_.mutex_);
  const auto index = find_first_fit(workspace_.free_blocks_, block_.size());
  workspace_.free_blocks_.insert(index, std::move(block_));
}

}  // namespace foldwise::svm
