#include "serialization/file_descriptor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

namespace foldwise {

FileDescriptor::FileDescriptor(const std::string& path, int flags)
    : fd_(::open(path.c_str(), O_CLOEXEC | flags, 0666)) {
  if (fd_ < 0) throw std::system_error(errno, std::generic_category());
  if (fd_ > STDERR_FILENO) return;
  // A standard stream is closed. Whatever is printed to it must not reach this file.
  const int standard_fd = std::exchange(fd_, ::fcntl(fd_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  const int cause = errno;
  ::close(standard_fd);
  if (fd_ < 0) throw std::system_error(cause, std::generic_category());
}

FileDescriptor::~FileDescriptor() { ::close(fd_); }

void FileDescriptor::sync_to_disk() const {
  if (::fsync(fd_) != 0) throw std::system_error(errno, std::generic_category());
}

void write_all(int descriptor, std::string_view contents) {
  while (!contents.empty()) {
    const ssize_t written = ::write(descriptor, contents.data(), contents.size());
    if (written >= 0) {
      contents.remove_prefix(written);
    } else if (errno == EAGAIN) {
      // An inherited descriptor may be non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category());
    }
  }
}

std::string format_write_error(const std::string& path, const std::system_error& error) {
  return fmt::format("cannot write {}: {}.", path == "-" ? "to standard output" : path,
                     error.code().message());
}

}  // namespace foldwise
