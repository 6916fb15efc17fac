// The input is a table's file, and one more byte that chooses the options.
#include "table_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size > 0) foldwise::check_reading({reinterpret_cast<const char*>(data), size - 1}, data[size - 1]);
  return 0;
}
