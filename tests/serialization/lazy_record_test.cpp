#include <gtest/gtest.h>

#include "serialization/record_encoding.h"

namespace foldwise::testing {
namespace {

TEST(LazyRecord, StreamsTheBytesOfTheMaterializedRecord) {
  // Around the sizes at which MessagePack changes an array's header.
  for (const std::size_t child_count : {0, 1, 15, 16, 65'535, 65'536}) {
    Record record;
    for (char name = 'a'; name <= (child_count == 1 ? 'z' : 'c'); ++name)
      record.set(std::string(1, name), 0.5);
    const LazyRecord lazy = add_lazy_children(record, "b list", child_count, [](std::size_t index) {
      return LazyRecord{.record = Record().set("index", static_cast<double>(index))};
    });
    std::string streamed;
    write_record(lazy, [&](std::string_view chunk) { streamed += chunk; });
    EXPECT_TRUE(streamed == encode_record(materialize_record(lazy))) << child_count;
  }
}

}  // namespace
}  // namespace foldwise::testing
