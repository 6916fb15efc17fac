#include "serialization/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <random>

#include "foldwise/error.h"
#include "serialization/file_descriptor.h"

namespace foldwise {
namespace {

namespace fs = std::filesystem;

void write_source(int descriptor, ByteSource source) {
  source([&](std::string_view chunk) { write_all(descriptor, chunk); });
}

// A temporary file in the directory of `destination`, removed on destruction unless it was renamed over it.
class TemporaryFile {
 public:
  explicit TemporaryFile(fs::path destination)
      : destination_(std::move(destination)),
        path_(destination_.parent_path() / fmt::format(".foldwise-{:08x}.part", std::random_device()())),
        file_(path_, O_WRONLY | O_CREAT | O_EXCL) {}
  ~TemporaryFile() { ::unlink(path_.c_str()); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  void write_and_rename(ByteSource source) const {
    if (fs::exists(destination_)) fs::permissions(path_, fs::status(destination_).permissions());
    write_source(file_.get_fd(), source);
    file_.sync_to_disk();
    fs::rename(path_, destination_);
  }

 private:
  fs::path destination_;
  fs::path path_;
  FileDescriptor file_;
};

// Whether `path`, whose directory is canonical, is /proc/PID/fd/N or /proc/PID/task/TID/fd/N. It looks like a
// symbolic link, but stands for an open file.
bool is_descriptor_link(const fs::path& path) {
  return path.native().starts_with("/proc/") && path.parent_path().filename() == "fd";
}

// Follows symbolic links, so that the file is replaced and not the link. Stops at a descriptor.
fs::path resolve_links(const std::string& path) {
  constexpr int max_link_count = 40;
  fs::path current = fs::absolute(path);
  for (int link_count = 0; link_count <= max_link_count; ++link_count) {
    current = fs::weakly_canonical(current.parent_path()) / current.filename();
    if (is_descriptor_link(current) || !fs::is_symlink(current)) return current;
    current = current.parent_path() / fs::read_symlink(current);
  }
  throw std::system_error(ELOOP, std::generic_category());
}

std::optional<int> find_own_descriptor(const fs::path& destination) {
  if (!is_descriptor_link(destination) ||
      !destination.native().starts_with(fs::canonical("/proc/self").native() + '/')) {
    return std::nullopt;
  }
  const std::string name = destination.filename();
  int fd = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), fd);
  return error == std::errc() && end == name.data() + name.size() ? std::optional(fd) : std::nullopt;
}

void require_writable_descriptor(int fd) {
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) throw std::system_error(EBADF, std::generic_category());
}

// A pipe or a device cannot be renamed over, and has no earlier contents to lose.
bool is_stream(const fs::path& path) { return fs::is_other(fs::status(path)); }

// Two outputs may be the same file before either exists.
bool is_same_file(const fs::path& destination, const std::string& other) {
  try {
    return destination == resolve_links(other) || (fs::exists(other) && fs::equivalent(destination, other));
  } catch (const std::system_error&) {
    return false;  // What is wrong with `other` is reported when it is opened.
  }
}

}  // namespace

OutputFile::OutputFile(std::string path, std::span<const std::string> protected_paths)
    : path_(std::move(path)) {
  if (path_ == "-") {
    descriptor_ = STDOUT_FILENO;
    return;
  }
  try {
    destination_ = resolve_links(path_);
    descriptor_ = find_own_descriptor(destination_);
    // A closed standard output fails when it is written, so that the run still gives its other outputs.
    if (descriptor_ && !is_standard_output()) require_writable_descriptor(*descriptor_);
    if (is_stream(destination_)) return;
    if (fs::is_directory(destination_)) throw std::system_error(EISDIR, std::generic_category());
    for (const std::string& other : protected_paths) {
      if (other.empty() || !is_same_file(destination_, other)) continue;
      throw InputError(
          fmt::format("writing {} would overwrite a file that this run uses. Choose another name.", path_));
    }
    if (descriptor_) return;
    const bool is_appended = is_descriptor_link(destination_);
    if ((is_appended || fs::exists(destination_)) && ::access(destination_.c_str(), W_OK) != 0)
      throw std::system_error(errno, std::generic_category());
    if (is_appended) return;
    const TemporaryFile write_probe(destination_);
  } catch (const std::system_error& error) {
    throw InputError(format_write_error(path_, error));
  }
}

void OutputFile::write(std::string_view contents) const {
  write([&](ByteSink sink) { sink(contents); });
}

void OutputFile::write(ByteSource source) const {
  try {
    if (descriptor_) {
      write_source(*descriptor_, source);
    } else if (is_descriptor_link(destination_) || is_stream(destination_)) {
      write_source(FileDescriptor(destination_, O_WRONLY | O_APPEND).get_fd(), source);
    } else {
      TemporaryFile(destination_).write_and_rename(source);
    }
  } catch (const std::system_error& error) {
    throw WriteError(format_write_error(path_, error), error.code());
  }
}

bool OutputFile::is_standard_output() const { return descriptor_ == STDOUT_FILENO; }

}  // namespace foldwise
