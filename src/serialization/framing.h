// The container format of saved models and checkpoint files. The header line gives the kind and version:
// "foldwise model 1". Frames follow: eight bytes of length, eight of checksum, and the payload.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "serialization/byte_sink.h"

namespace foldwise {

struct FileFormat {
  // "model" or "journal".
  std::string_view kind;
  unsigned version = 1;
  // The flag that writes such a file.
  std::string_view flag;

  [[nodiscard]] std::string format_header_line() const;
  // What follows the first line. Throws InputError for a file of another kind, or of a later version.
  [[nodiscard]] std::string_view parse_body(std::string_view contents, const std::string& name) const;
};

void append_frame(std::string& contents, std::string_view payload);

// Runs `payload` twice, because its length and checksum precede it.
void write_frame(ByteSource payload, ByteSink sink);

// Removes the first frame from `remaining` and returns its payload. A truncated or corrupt frame is not
// removed.
[[nodiscard]] std::optional<std::string_view> consume_frame(std::string_view& remaining);

}  // namespace foldwise
