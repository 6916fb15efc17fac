#pragma once

#include <cstddef>
#include <new>
#include <utility>
#include <vector>

namespace foldwise {

// Aligned for any vector width. Large blocks ask for huge pages: on a table of hundreds of megabytes,
// faulting in small pages costs more than the arithmetic.
[[nodiscard]] void* allocate_aligned(std::size_t bytes);
void free_aligned(void* block) noexcept;

template <class T>
struct BufferAllocator {
  using value_type = T;

  BufferAllocator() = default;
  template <class U>
  BufferAllocator(const BufferAllocator<U>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_aligned(count * sizeof(T))); }
  void deallocate(T* block, std::size_t /*count*/) noexcept { free_aligned(block); }
  template <class U>
  void construct(U* address) noexcept {
    ::new (static_cast<void*>(address)) U;
  }
  friend bool operator==(const BufferAllocator&, const BufferAllocator&) = default;
};

// A vector for bulk numbers. `Buffer<double>(n)` is left uninitialised; `Buffer<double>(n, 0.0)` is filled.
template <class T>
using Buffer = std::vector<T, BufferAllocator<T>>;

}  // namespace foldwise
