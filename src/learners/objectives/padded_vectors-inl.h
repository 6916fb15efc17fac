// Vector loads and stores that may pass the end of an array. Highway includes this once for each target.
//
// The tail of an array uses the same instructions as the rest, so that a row's result does not depend on its
// index.
#if defined(FOLDWISE_PADDED_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FOLDWISE_PADDED_VECTORS_INL_H
#undef FOLDWISE_PADDED_VECTORS_INL_H
#else
#define FOLDWISE_PADDED_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <span>

HWY_BEFORE_NAMESPACE();
namespace foldwise::padded::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Lanes past the end of `values` are zero.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_padded(Tag tag, std::span<const hn::TFromD<Tag>> values, std::size_t offset) {
  if (offset + hn::Lanes(tag) <= values.size()) return hn::LoadU(tag, &values[offset]);
  hn::TFromD<Tag> lanes[hn::MaxLanes(Tag())] = {};
  std::copy_n(&values[offset], values.size() - offset, lanes);
  return hn::LoadU(tag, lanes);
}

template <class Tag>
HWY_INLINE void store_padded(hn::Vec<Tag> vector, Tag tag, std::span<hn::TFromD<Tag>> values,
                             std::size_t offset) {
  if (offset + hn::Lanes(tag) <= values.size()) return hn::StoreU(vector, tag, &values[offset]);
  hn::TFromD<Tag> lanes[hn::MaxLanes(Tag())];
  hn::StoreU(vector, tag, lanes);
  std::copy_n(lanes, values.size() - offset, &values[offset]);
}

// Lanes past `size` are zero. The others are those of `values`, or 1 if it is empty.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_padded_or_ones(Tag tag, std::span<const double> values, std::size_t size,
                                            std::size_t offset) {
  if (!values.empty()) return load_padded(tag, values, offset);
  if (offset + hn::Lanes(tag) <= size) return hn::Set(tag, 1.0);
  return hn::IfThenElseZero(hn::FirstN(tag, size - offset), hn::Set(tag, 1.0));
}

}  // namespace foldwise::padded::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
