#include "core/huge_blocks.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <list>
#include <mutex>
#include <new>

#include "core/rows.h"

namespace foldwise {
namespace {

constexpr std::size_t max_idle_bytes = std::size_t{160} << 20;

struct HugeBlock {
  void* start = nullptr;
  std::size_t bytes = 0;
};

struct BlockPool {
  std::mutex mutex;
  std::size_t reuse_scope_count = 0;
  // Lists, so that freeing a block allocates nothing. `idle` is ordered oldest first.
  std::list<HugeBlock> in_use;
  std::list<HugeBlock> idle;
  std::size_t idle_bytes = 0;

  void trim_idle_blocks(std::size_t bytes) {
    for (; idle_bytes > bytes; idle.pop_front()) {
      idle_bytes -= idle.front().bytes;
      std::free(idle.front().start);
    }
  }
};

// Never destroyed: a host program's own static objects may free blocks as it exits.
BlockPool& get_block_pool() {
  static auto* const pool = new BlockPool;
  return *pool;
}

}  // namespace

void* allocate_huge_block(std::size_t bytes) {
  if (bytes > PTRDIFF_MAX) throw std::bad_alloc();
  const std::size_t size = divide_round_up(bytes, huge_page_bytes) * huge_page_bytes;
  BlockPool& pool = get_block_pool();
  const std::scoped_lock lock(pool.mutex);
  const auto reusable_block = std::ranges::find_if(pool.idle, [&](const HugeBlock& block) {
    return block.bytes >= size && block.bytes <= size + size / 8;
  });
  if (reusable_block != pool.idle.end()) {
    pool.idle_bytes -= reusable_block->bytes;
    pool.in_use.splice(pool.in_use.begin(), pool.idle, reusable_block);
    return reusable_block->start;
  }
  // Free as many idle bytes as are allocated, so that the pool does not raise peak memory.
  pool.trim_idle_blocks(pool.idle_bytes - std::min(size, pool.idle_bytes));
  std::list<HugeBlock> new_blocks = {{.bytes = size}};
  if (posix_memalign(&new_blocks.front().start, huge_page_bytes, size) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(new_blocks.front().start, bytes, MADV_HUGEPAGE);
#endif
  pool.in_use.splice(pool.in_use.begin(), new_blocks);
  return pool.in_use.front().start;
}

bool free_if_huge(void* block) noexcept {
  if (block == nullptr || reinterpret_cast<std::uintptr_t>(block) % huge_page_bytes != 0) return false;
  BlockPool& pool = get_block_pool();
  const std::scoped_lock lock(pool.mutex);
  const auto found = std::ranges::find(pool.in_use, block, &HugeBlock::start);
  if (found == pool.in_use.end()) return false;
  pool.idle_bytes += found->bytes;
  pool.idle.splice(pool.idle.end(), pool.in_use, found);
  pool.trim_idle_blocks(pool.reuse_scope_count > 0 ? max_idle_bytes : 0);
  return true;
}

HugeBlockReuse::HugeBlockReuse() {
  const std::scoped_lock lock(get_block_pool().mutex);
  ++get_block_pool().reuse_scope_count;
}

HugeBlockReuse::~HugeBlockReuse() {
  const std::scoped_lock lock(get_block_pool().mutex);
  if (--get_block_pool().reuse_scope_count == 0) get_block_pool().trim_idle_blocks(0);
}

}  // namespace foldwise
