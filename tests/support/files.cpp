#include "support/files.h"

#include <cstdlib>
#include <fstream>

namespace foldwise::testing {

std::string get_source_path(std::string_view relative) {
  return std::filesystem::path(FOLDWISE_SOURCE_DIR) / relative;
}

std::string get_shared_data_path(std::string_view name) {
  return get_source_path("../shared/data/" + std::string(name));
}

TemporaryDirectory::TemporaryDirectory() {
  std::string pattern = std::filesystem::temp_directory_path() / "foldwise-XXXXXX";
  directory_ = mkdtemp(pattern.data());
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(directory_, ignored);
}

std::string TemporaryDirectory::write_file(std::string_view name, std::string_view contents) const {
  std::ofstream(get_path(name), std::ios::binary) << contents;
  return get_path(name);
}

}  // namespace foldwise::testing
