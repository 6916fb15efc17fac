// Records as bytes, in MessagePack. A record is a map. Its texts and its children are arrays, with nil for no
// children. Its numbers are one extension value, in the narrowest type that holds them all exactly: most of a
// forest's numbers are small integers.
#pragma once

#include <string>
#include <string_view>

#include "core/lazy_record.h"
#include "serialization/byte_sink.h"

namespace foldwise {

[[nodiscard]] std::string encode_record(const Record& record);

// The same bytes as for the materialized record, with one lazy child in memory at a time.
void write_record(const LazyRecord& lazy, ByteSink sink);

// Throws InputError for any bytes that are not a record. Memory stays within a multiple of their size.
[[nodiscard]] Record decode_record(std::string_view bytes);

}  // namespace foldwise
