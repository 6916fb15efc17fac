// A sum whose value does not depend on the order of its terms, so threads may add to it as they finish.
//
// The exponent range of doubles is divided into fixed bins of 32 bits. A term is split along those bins, and
// the chunks are added as integers, with no carry between bins. Only the four highest bins that any term
// reached are kept. Neither step depends on order, and what is dropped lies 84 bits or more below the largest
// term.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace foldwise {

class ReproducibleSum {
 public:
  static constexpr int bin_count = 4;
  // A top bin that marks an infinite or NaN term.
  static constexpr int non_finite_bin = 100;

  ReproducibleSum() = default;
  ReproducibleSum(int top_bin, std::array<std::int64_t, bin_count> bins) : top_bin_(top_bin), bins_(bins) {}

  void add(double term) {
    const auto bits = std::bit_cast<std::uint64_t>(term);
    const int exponent = static_cast<int>(bits >> 52) & 0x7FF;
    if (exponent == 0) return;
    constexpr std::uint64_t implicit_bit = std::uint64_t{1} << 52;
    const __uint128_t significand = static_cast<__uint128_t>((bits & (implicit_bit - 1)) | implicit_bit)
                                    << (exponent % 32);
    const std::int64_t sign = term < 0 ? -1 : 1;
    const auto extract_chunk = [&](int shift) {
      return sign * static_cast<std::uint32_t>(significand >> shift);
    };
    add({exponent == 0x7FF ? non_finite_bin : exponent / 32 + 2,
         {extract_chunk(64), extract_chunk(32), extract_chunk(0), 0}});
  }

  void add(const ReproducibleSum& other) {
    if (other.top_bin_ > top_bin_) {
      const int upward_shift = other.top_bin_ - top_bin_;
      for (int bin = bin_count - 1; bin >= 0; --bin)
        bins_[bin] = bin >= upward_shift ? bins_[bin - upward_shift] : 0;
      top_bin_ = other.top_bin_;
    }
    const int bin_offset = top_bin_ - other.top_bin_;
    for (int bin = bin_offset; bin < bin_count; ++bin) bins_[bin] += other.bins_[bin - bin_offset];
  }

  [[nodiscard]] double get_value() const {
    if (top_bin_ == 0) return 0;
    if (top_bin_ == non_finite_bin) return std::numeric_limits<double>::quiet_NaN();
    long double total = 0;
    for (const std::int64_t bin : bins_) total = total * 0x1p32L + bin;
    return std::ldexp(static_cast<double>(total), 32 * (top_bin_ - bin_count + 1) - 1075);
  }

  [[nodiscard]] int get_top_bin() const { return top_bin_; }
  [[nodiscard]] const std::array<std::int64_t, bin_count>& get_bins() const { return bins_; }

 private:
  int top_bin_ = 0;
  std::array<std::int64_t, bin_count> bins_ = {};
};

}  // namespace foldwise
