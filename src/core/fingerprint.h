// A 128-bit content hash: equal data have equal fingerprints, and collisions are negligible.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string_view>
#include <type_traits>

namespace foldwise {

class Fingerprint {
 public:
  Fingerprint& add(std::uint64_t number) { return add_bytes(&number, sizeof number); }
  Fingerprint& add(std::string_view text) { return add_bytes(text.data(), text.size()); }
  // Any contiguous numbers.
  template <std::ranges::contiguous_range Values>
    requires std::is_arithmetic_v<std::ranges::range_value_t<Values>>
  Fingerprint& add_values(const Values& values) {
    return add_bytes(values.data(), values.size() * sizeof(*values.data()));
  }

  // The fixed-size digest. The view is valid for the lifetime of the fingerprint.
  [[nodiscard]] std::string_view get_bytes() const { return {digest_.data(), digest_.size()}; }

 private:
  // Each addition is hashed alone and then chained, so that "ab", "c" differs from "a", "bc".
  Fingerprint& add_bytes(const void* data, std::size_t size);

  std::array<char, 16> digest_ = {};
};

}  // namespace foldwise
