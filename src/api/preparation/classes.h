// Finds and encodes a target's classes, merging labels that differ only in case or whitespace.
//
// "Yes", "yes" and "yes " are one class. "Aa" and "aa" may be two genotypes, so labels whose case may be
// significant are rejected unless --task is given.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/preparation/study_dataset.h"

namespace foldwise {

inline constexpr std::size_t max_classes = 1000;

[[nodiscard]] bool is_declared_categorical(const Table& table, const Options& options,
                                           const std::string& name);

// The classes of a categorical `column`, in level order, each named by its most frequent label. Throws
// InputError for more than `max_classes` classes or for ambiguous labels.
[[nodiscard]] std::vector<std::string> find_classes(const Table& table, const Options& options,
                                                    const Column& column, Rows rows,
                                                    Diagnostics& diagnostics);

// Each row's class index, valid up to the first unknown label, whose code is at least the class count.
[[nodiscard]] std::vector<std::int32_t> encode_classes(const Schema& schema, const Column& column, Rows rows);

}  // namespace foldwise
