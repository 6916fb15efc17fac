// Random streams keyed by index, so that neither threads nor the order of calls change a result.
// The standard library's distributions and shuffle differ between platforms, and are not used.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace foldwise {

class Random {
 public:
  // For example Random(seed, "bootstrap", {tree}). Streams with different keys are independent.
  Random(std::uint64_t seed, std::string_view purpose, std::initializer_list<std::uint64_t> keys = {});

  [[nodiscard]] std::uint64_t draw_bits();
  // Uniform on 0 ... bound - 1.
  [[nodiscard]] std::uint64_t draw_below(std::uint64_t bound);
  // Uniform on [0, 1).
  [[nodiscard]] double draw_uniform();
  [[nodiscard]] double draw_normal();

  template <class Values>
  void shuffle(Values& values) {
    // Drawing a batch of indices before any swap lets their cache misses overlap.
    std::array<std::size_t, 256> swap_indices;
    for (std::size_t count = values.size(); count > 1;) {
      const std::size_t batch_size = std::min(swap_indices.size(), count - 1);
      for (std::size_t i = 0; i < batch_size; ++i) swap_indices[i] = draw_below(count - i);
      for (std::size_t i = 0; i < batch_size; ++i) std::swap(values[--count], values[swap_indices[i]]);
    }
  }

  // `count` different values of 0 ... population - 1, ascending; all of them if there are no more.
  [[nodiscard]] std::vector<std::uint32_t> sample_indices(std::size_t population, std::size_t count);

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
  std::uint64_t buffered_bits_ = 0;
};

}  // namespace foldwise
