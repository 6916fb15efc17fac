// A record with one list of children that are made on demand. A record holds every number as a double, so all
// the trees of a forest would take more memory than the forest itself; one tree at a time takes almost none.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <utility>

#include "core/record.h"

namespace foldwise {

struct LazyRecord {
  Record record;
  // The field of `record` that is the placeholder for the children. Empty if there are none.
  std::string list_name;
  std::size_t child_count = 0;
  // May be called more than once for an index.
  std::function<LazyRecord(std::size_t)> make_child;
};

[[nodiscard]] inline LazyRecord add_lazy_children(Record record, std::string list_name,
                                                  std::size_t child_count,
                                                  std::function<LazyRecord(std::size_t)> make_child) {
  record.set(list_name, std::vector<Record>());
  return {std::move(record), std::move(list_name), child_count, std::move(make_child)};
}

[[nodiscard]] inline Record materialize_record(LazyRecord lazy) {
  if (lazy.list_name.empty()) return std::move(lazy.record);
  std::vector<Record> children;
  children.reserve(lazy.child_count);
  for (std::size_t index = 0; index < lazy.child_count; ++index)
    children.push_back(materialize_record(lazy.make_child(index)));
  return std::move(lazy.record.set(lazy.list_name, std::move(children)));
}

}  // namespace foldwise
