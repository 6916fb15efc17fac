#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace foldwise::testing {

// A path below the repository's root.
[[nodiscard]] std::string get_source_path(std::string_view relative);

// A real table in the directory beside the repository, which may be absent.
[[nodiscard]] std::string get_shared_data_path(std::string_view name);

#define SKIP_WITHOUT_SHARED(name)                                                \
  if (!std::filesystem::exists(::foldwise::testing::get_shared_data_path(name))) \
  GTEST_SKIP() << "needs ../shared/data/" << (name)

// A directory that is removed when the test ends.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  [[nodiscard]] std::string get_path(std::string_view name) const { return directory_ / name; }
  // Returns the file's path.
  std::string write_file(std::string_view name, std::string_view contents) const;

 private:
  std::filesystem::path directory_;
};

}  // namespace foldwise::testing
