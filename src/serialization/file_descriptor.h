#pragma once

#include <string>
#include <string_view>
#include <system_error>

namespace foldwise {

// An owned file descriptor, never 0, 1 or 2. Every failure throws std::system_error.
class FileDescriptor {
 public:
  // `flags` as open(2) takes them.
  FileDescriptor(const std::string& path, int flags);
  ~FileDescriptor();
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;

  [[nodiscard]] int get_fd() const { return fd_; }
  // Returns once all that was written is on the disk.
  void sync_to_disk() const;

 private:
  int fd_;
};

void write_all(int descriptor, std::string_view contents);

// The user-facing message for a failed write to `path`.
[[nodiscard]] std::string format_write_error(const std::string& path, const std::system_error& error);

}  // namespace foldwise
