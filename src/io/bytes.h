// A file's contents, and the steps that turn them into UTF-8 text. `name` is the file name in messages.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/limits.h"

namespace foldwise {

struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
  bool is_mapped_file = false;

  // Advises the kernel that `part` may be evicted. It remains readable: mapped pages are reloaded on demand.
  void release_pages(std::string_view part) const;
};

// A byte buffer of unknown final size. Grows with realloc, to avoid holding two copies.
class GrowableBuffer {
 public:
  explicit GrowableBuffer(std::string name) : name_(std::move(name)) {}

  // Returns writable space at the end; commit_bytes then keeps its first `count` bytes. Throws InputError
  // before the buffer exhausts the available memory.
  [[nodiscard]] std::span<char> reserve_free_space();
  void commit_bytes(std::size_t count) { size_ += count; }
  [[nodiscard]] std::string_view get_view() const { return {block_.get(), size_}; }
  [[nodiscard]] Bytes into_bytes() &&;

 private:
  struct FreeDeleter {
    void operator()(char* block) const;
  };
  std::string name_;
  std::unique_ptr<char, FreeDeleter> block_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// `path` "-" is standard input.
[[nodiscard]] Bytes load_bytes(const std::string& path, const std::string& name);

[[nodiscard]] Bytes decompress_gzip(std::string_view compressed, const std::string& name,
                                    std::size_t max_bytes = max_decompressed_bytes);

// Valid UTF-8 without a byte-order mark, or an InputError that names the first line that is not `encoding`.
[[nodiscard]] Bytes decode_to_utf8(Bytes bytes, const std::string& encoding, const std::string& name);

}  // namespace foldwise
