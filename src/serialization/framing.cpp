#include "serialization/framing.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>
#include <cstdint>
#include <cstring>
#include <memory>

#include "foldwise/error.h"
#include "foldwise/version.h"

namespace foldwise {
namespace {

struct FrameHeader {
  std::uint64_t length = 0;
  std::uint64_t checksum = 0;
};

std::uint64_t compute_checksum(std::string_view payload) {
  return XXH3_64bits(payload.data(), payload.size());
}

}  // namespace

std::string FileFormat::format_header_line() const { return fmt::format("foldwise {} {}\n", kind, version); }

std::string_view FileFormat::parse_body(std::string_view contents, const std::string& name) const {
  const std::string prefix = fmt::format("foldwise {} ", kind);
  unsigned file_version = 0;
  if (contents.starts_with(prefix)) {
    const char* const end = contents.data() + contents.size();
    contents = {std::from_chars(contents.data() + prefix.size(), end, file_version).ptr, end};
  }
  if (file_version == 0 || !contents.starts_with('\n')) {
    throw InputError(fmt::format("{} is not a foldwise {}. Name a file that {} wrote.", name, kind, flag));
  }
  if (file_version > version) {
    throw InputError(fmt::format(
        "{} is a {} of format {}, from a newer foldwise; version {} reads up to format {}. Upgrade foldwise.",
        name, kind, file_version, foldwise::version(), version));
  }
  return contents.substr(1);
}

void append_frame(std::string& contents, std::string_view payload) {
  write_frame([&](ByteSink sink) { sink(payload); }, [&](std::string_view chunk) { contents += chunk; });
}

void write_frame(ByteSource payload, ByteSink sink) {
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> hash(XXH3_createState(), XXH3_freeState);
  if (!hash) throw std::bad_alloc();
  XXH3_64bits_reset(hash.get());
  FrameHeader header;
  payload([&](std::string_view chunk) {
    header.length += chunk.size();
    XXH3_64bits_update(hash.get(), chunk.data(), chunk.size());
  });
  header.checksum = XXH3_64bits_digest(hash.get());
  sink({reinterpret_cast<const char*>(&header), sizeof header});
  payload(sink);
}

std::optional<std::string_view> consume_frame(std::string_view& remaining) {
  FrameHeader header;
  if (remaining.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, remaining.data(), sizeof header);
  const std::string_view payload = remaining.substr(sizeof header, header.length);
  if (payload.size() != header.length || compute_checksum(payload) != header.checksum) return std::nullopt;
  remaining.remove_prefix(sizeof header + payload.size());
  return payload;
}

}  // namespace foldwise
