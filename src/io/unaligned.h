#pragma once

#include <cstring>

namespace foldwise {

template <class T>
[[nodiscard]] T load_unaligned(const void* buffer, std::size_t index = 0) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * sizeof(T), sizeof(T));
  return value;
}

}  // namespace foldwise
