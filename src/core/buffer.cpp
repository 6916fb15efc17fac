#include "core/buffer.h"

#include <algorithm>
#include <cstdlib>

#include "core/huge_blocks.h"

namespace foldwise {

void* allocate_aligned(std::size_t bytes) {
  if (bytes >= 2 * huge_page_bytes) return allocate_huge_block(bytes);
  constexpr std::size_t cache_line = 64;
  void* block = nullptr;
  if (posix_memalign(&block, cache_line, std::max<std::size_t>(bytes, 1)) != 0) throw std::bad_alloc();
  return block;
}

void free_aligned(void* block) noexcept {
  if (!free_if_huge(block)) std::free(block);
}

}  // namespace foldwise
