#include "core/fingerprint.h"

#include <xxhash.h>

#include <bit>

namespace foldwise {

Fingerprint& Fingerprint::add_bytes(const void* data, std::size_t size) {
  const std::array chain = {std::bit_cast<XXH128_hash_t>(digest_), XXH3_128bits(data, size)};
  digest_ = std::bit_cast<decltype(digest_)>(XXH3_128bits(chain.data(), sizeof chain));
  return *this;
}

}  // namespace foldwise
