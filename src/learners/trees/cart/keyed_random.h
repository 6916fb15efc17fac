// The random draws of one tree node (SplitMix64).
//
// A node's key is derived from its parent's, so its draws depend on the seed, the tree and the path from the
// root alone. A tree under tighter size limits is then a subtree of the same tree, in whatever order the
// nodes are grown. `Random` would cost more to construct than a small node does to split.
#pragma once

#include <cstdint>

namespace foldwise::trees {

class KeyedRandom {
 public:
  explicit KeyedRandom(std::uint64_t key) : state_(key) {}

  // The key of an independent stream.
  [[nodiscard]] static std::uint64_t derive_key(std::uint64_t key, std::uint64_t index) {
    return mix_bits(~key - (index + 1) * 0xd1b54a32d192ed03);
  }

  [[nodiscard]] std::uint64_t draw_bits() { return mix_bits(state_ += 0x9e3779b97f4a7c15); }
  // Uniform on 0 ... bound - 1.
  [[nodiscard]] std::uint64_t draw_below(std::uint64_t bound) {
    return static_cast<std::uint64_t>((static_cast<__uint128_t>(draw_bits()) * bound) >> 64);
  }
  // Uniform on [0, 1).
  [[nodiscard]] double draw_uniform() {
    return static_cast<double>(static_cast<std::int64_t>(draw_bits() >> 11)) * 0x1p-53;
  }

 private:
  [[nodiscard]] static std::uint64_t mix_bits(std::uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t state_;
};

}  // namespace foldwise::trees
