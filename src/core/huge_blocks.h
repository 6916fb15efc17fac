// Blocks of several megabytes, which come straight from the operating system.
//
// The kernel zeroes each page before first use, which can take longer than the work done on the page.
// Successive splits request the same sizes, so freed blocks are pooled for reuse during an engine call.
#pragma once

#include <cstddef>

namespace foldwise {

inline constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

// Aligned to a huge page. Throws std::bad_alloc.
[[nodiscard]] void* allocate_huge_block(std::size_t bytes);
// Returns false, with no effect, if `block` was not returned by allocate_huge_block.
[[nodiscard]] bool free_if_huge(void* block) noexcept;

// Scope guard: freed blocks are pooled only while an instance exists.
class HugeBlockReuse {
 public:
  HugeBlockReuse();
  ~HugeBlockReuse();
  HugeBlockReuse(const HugeBlockReuse&) = delete;
  HugeBlockReuse& operator=(const HugeBlockReuse&) = delete;
};

}  // namespace foldwise
