#include "io/bytes.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <system_error>

#include "core/memory.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

// zlib counts in 32 bits, and a limit on size is checked between steps.
constexpr std::size_t max_step_bytes = std::size_t{16} << 20;

[[noreturn]] void throw_read_error(const std::string& name, int error_code) {
  throw InputError(
      fmt::format("cannot read {}: {}.", name, to_lower_case(std::generic_category().message(error_code))));
}

Bytes read_to_end(int descriptor, const std::string& name) {
  GrowableBuffer bytes(name);
  while (true) {
    const std::span<char> free_space = bytes.reserve_free_space();
    const ssize_t count = read(descriptor, free_space.data(), free_space.size());
    if (count == 0) return std::move(bytes).into_bytes();
    if (count > 0) {
      bytes.commit_bytes(count);
    } else if (errno == EINTR) {
      throw Interrupted();
    } else {
      throw_read_error(name, errno);
    }
  }
}

}  // namespace

void Bytes::release_pages(std::string_view part) const {
  if (!is_mapped_file) return;
  const std::size_t page_size = sysconf(_SC_PAGESIZE);
  const std::size_t page_offset = reinterpret_cast<std::uintptr_t>(part.data()) % page_size;
  madvise(const_cast<char*>(part.data()) - page_offset, (page_offset + part.size()) / page_size * page_size,
          MADV_DONTNEED);
}

void GrowableBuffer::FreeDeleter::operator()(char* block) const { std::free(block); }

std::span<char> GrowableBuffer::reserve_free_space() {
  constexpr std::size_t min_free_bytes = 4096;
  if (capacity_ - size_ < min_free_bytes) {
    auto growth = static_cast<double>(capacity_);
    if (growth >= min_checked_bytes) {
      // Half of the available memory stays free for the parsed table.
      growth = std::min(growth, get_available_memory().bytes / 2);
      if (growth < static_cast<double>(capacity_) / 8) reject_oversized_file(name_);
    }
    const std::size_t capacity = capacity_ + static_cast<std::size_t>(growth) + min_free_bytes;
    char* const old_block = block_.release();
    char* const block = static_cast<char*>(std::realloc(old_block, capacity));
    block_.reset(block != nullptr ? block : old_block);
    if (block == nullptr) throw std::bad_alloc();
    capacity_ = capacity;
  }
  return {block_.get() + size_, std::min(capacity_ - size_, max_step_bytes)};
}

Bytes GrowableBuffer::into_bytes() && {
  const std::string_view contents = get_view();
  return {.view = contents, .owner = std::move(block_)};
}

Bytes load_bytes(const std::string& path, const std::string& name) {
  if (path == "-") return read_to_end(STDIN_FILENO, name);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw_read_error(name, errno);
  const auto close_file = [](const int* open_file) { close(*open_file); };
  const std::unique_ptr<const int, decltype(close_file)> file_guard(&descriptor);

  struct stat status = {};
  const bool has_size = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  const std::size_t size = status.st_size;
  void* const pages = has_size ? mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : MAP_FAILED;
  if (pages == MAP_FAILED) return read_to_end(descriptor, name);
  return {.view = {static_cast<const char*>(pages), size},
          .owner = std::shared_ptr<void>(pages, [size](void* mapped) { munmap(mapped, size); }),
          .is_mapped_file = true};
}

Bytes decompress_gzip(std::string_view compressed, const std::string& name, std::size_t max_bytes) {
  constexpr int gzip_format = 16 + MAX_WBITS;
  z_stream stream = {};
  if (inflateInit2(&stream, gzip_format) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> stream_guard(&stream, inflateEnd);

  GrowableBuffer text(name);
  while (true) {
    const std::span<char> free_space = text.reserve_free_space();
    const std::size_t input_size = std::min(compressed.size(), max_step_bytes);
    stream.next_in = reinterpret_cast<const Bytef*>(compressed.data());
    stream.avail_in = input_size;
    stream.next_out = reinterpret_cast<Bytef*>(free_space.data());
    stream.avail_out = free_space.size();
    const int status = inflate(&stream, Z_NO_FLUSH);
    compressed.remove_prefix(input_size - stream.avail_in);
    text.commit_bytes(free_space.size() - stream.avail_out);
    check_decompressed_size(name, text.get_view().size(), max_bytes);
    if (status == Z_STREAM_END) {
      // Parallel compressors write several members, and archivers pad the last with zeros.
      if (compressed.find_first_not_of('\0') == std::string_view::npos) return std::move(text).into_bytes();
      inflateReset(&stream);
    } else if (status != Z_OK) {
      throw InputError(fmt::format("{} is a gzip file that is damaged or cut short. Copy it again.", name));
    }
  }
}

}  // namespace foldwise
