#pragma once

#include <optional>

#include "core/fingerprint.h"
#include "core/record.h"

namespace foldwise {

// Content-addressed store of completed batches, so that an interrupted run can resume. A key covers every
// input of its batch. Nested cross-validation calls it from several threads at once.
class CheckpointStore {
 public:
  virtual ~CheckpointStore() = default;

  [[nodiscard]] virtual std::optional<Record> lookup(const Fingerprint& key) = 0;
  virtual void insert(const Fingerprint& key, const Record& record) = 0;
};

}  // namespace foldwise
