#include "learners/trees/selection_kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "learners/trees/selection_kernels.cpp"
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace foldwise::trees::HWY_NAMESPACE::inline selection_kernels {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Words = hn::CappedTag<std::uint32_t, selection_lanes>;
constexpr Words words;

}  // namespace

// It compresses in a register and stores it whole: some processors are very slow to compress to
// memory.
std::size_t partition_by_mask(Rows rows, const std::uint8_t* goes_left, Row* left, Row* right) {
  const hn::Rebind<std::uint8_t, Words> bytes;
  std::size_t left_count = 0;
  for (std::size_t offset = 0; offset < rows.size(); offset += hn::Lanes(words)) {
    const auto row_vector = hn::LoadU(words, &rows[offset]);
    const auto is_left = hn::Ne(hn::PromoteTo(words, hn::LoadU(bytes, goes_left + offset)), hn::Zero(words));
    hn::StoreU(hn::Compress(row_vector, is_left), words, left + left_count);
    hn::StoreU(hn::Compress(row_vector, hn::Not(is_left)), words, right + (offset - left_count));
    left_count += hn::CountTrue(words, is_left);
  }
  return left_count;
}

}  // namespace foldwise::trees::HWY_NAMESPACE::inline selection_kernels
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace foldwise::trees {

HWY_EXPORT(partition_by_mask);

std::size_t partition_by_mask(Rows rows, const std::uint8_t* goes_left, Row* left, Row* right) {
  return HWY_DYNAMIC_DISPATCH(partition_by_mask)(rows, goes_left, left, right);
}

}  // namespace foldwise::trees
#endif
