#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

#include "serialization/byte_sink.h"

namespace foldwise {

class WriteError : public std::runtime_error {
 public:
  WriteError(const std::string& message, std::error_code cause)
      : std::runtime_error(message), cause_(cause) {}

  [[nodiscard]] std::error_code get_cause() const { return cause_; }

 private:
  std::error_code cause_;
};

// Where an output goes, after any symbolic links, dangling ones too.
//   A regular file                  is written whole or not at all.
//   "-", /dev/stdout, /dev/fd/N     are written through the open descriptor, at its offset.
//   A FIFO, a device, or another process's descriptor is opened and appended to.
class OutputFile {
 public:
  // Throws InputError now, before any work, if `path` cannot be written or is one of `protected_paths`.
  OutputFile(std::string path, std::span<const std::string> protected_paths = {});

  // A regular file is written beside its destination, and renamed over it once all is on disk. Throws
  // WriteError if anything fails, a full disk too.
  void write(std::string_view contents) const;
  void write(ByteSource source) const;

  [[nodiscard]] bool is_standard_output() const;

 private:
  std::string path_;
  std::filesystem::path destination_;
  // Set if the destination is one of this process's descriptors.
  std::optional<int> descriptor_;
};

}  // namespace foldwise
