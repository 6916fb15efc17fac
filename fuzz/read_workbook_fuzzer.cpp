// The input is a workbook's parts, one to a line as "name contents", and one more byte that chooses the
// options. They are zipped here, because a mutated zip file fails its checksums before any XML is read.
#include <zip.h>

#include <memory>

#include "core/string_format.h"
#include "table_checks.h"

namespace foldwise {
namespace {

std::string zip_parts(std::string_view input) {
  const std::vector<std::string> lines = split_string(input, '\n');
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> buffer(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_t* const archive = zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr);
  zip_source_keep(buffer.get());
  for (const std::string& line : lines) {
    const std::size_t space_index = line.find(' ');
    if (space_index == std::string::npos) continue;
    zip_source_t* const part =
        zip_source_buffer(archive, line.data() + space_index + 1, line.size() - space_index - 1, 0);
    const zip_int64_t index = zip_file_add(archive, line.substr(0, space_index).c_str(), part, 0);
    if (index < 0) {
      zip_source_free(part);
    } else {
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
    }
  }
  if (zip_close(archive) != 0) zip_discard(archive);

  zip_stat_t status;
  if (zip_source_stat(buffer.get(), &status) != 0 || zip_source_open(buffer.get()) != 0) return {};
  std::string contents(status.size, '\0');
  zip_source_read(buffer.get(), contents.data(), contents.size());
  zip_source_close(buffer.get());
  return contents;
}

}  // namespace
}  // namespace foldwise

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0)
    foldwise::check_reading(foldwise::zip_parts({reinterpret_cast<const char*>(data), size - 1}),
                            data[size - 1]);
  return 0;
}
