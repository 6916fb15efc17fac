#include "io/byte_finder.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "io/byte_finder.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::HWY_NAMESPACE::inline byte_finder_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Sets bits of `bitmask`, which start as zeros.
void mark_bytes(std::string_view window, ByteFinder::TargetBytes targets, std::uint8_t* bitmask) {
  const hn::ScalableTag<std::uint8_t> tag;
  const std::size_t lanes = hn::Lanes(tag);
  std::size_t index = 0;
  for (; lanes >= 8 && index + lanes <= window.size(); index += lanes) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(&window[index]));
    auto is_target = hn::FirstN(tag, 0);
    for (const std::uint8_t byte : targets) is_target = hn::Or(is_target, hn::Eq(bytes, hn::Set(tag, byte)));
    hn::StoreMaskBits(tag, is_target, bitmask + index / 8);
  }
  for (; index < window.size(); ++index) {
    if (std::ranges::count(targets, window[index]) > 0) bitmask[index / 8] |= 1U << (index % 8);
  }
}

}  // namespace
}  // namespace foldwise::HWY_NAMESPACE::inline byte_finder_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise {

HWY_EXPORT(mark_bytes);

void ByteFinder::mark_window(std::size_t offset) {
  const std::string_view window = text_.substr(offset, max_window_size);
  window_start_ = offset;
  window_size_ = window.size();
  bitmask_ = {};
  HWY_DYNAMIC_DISPATCH(mark_bytes)(window, targets_, bitmask_.data());
}

}  // namespace foldwise
#endif
