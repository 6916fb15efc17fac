// A preprocessing step that is fitted on training rows, applied to any rows, and stored with a model.
#pragma once

#include <cstddef>
#include <memory>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise {

class Transformer {
 public:
  virtual ~Transformer() = default;

  // The schema of the transformed rows, given that of the rows it was fitted on.
  [[nodiscard]] virtual Schema transform_schema(const Schema& schema) const = 0;
  // Row i of the result is the transformed rows[i]. Safe to call from many threads.
  [[nodiscard]] virtual Inputs transform(const Inputs& inputs, Rows rows) const = 0;
  [[nodiscard]] virtual Record to_record() const = 0;
  [[nodiscard]] virtual std::size_t get_size_in_bytes() const = 0;
};

struct FittedTransformer {
  std::shared_ptr<const Transformer> transformer;
  // The training rows, in their order, for the next step to learn from. A transformer that reads the target
  // cross-fits them, so they differ from the result of Transformer::transform.
  Dataset training_data;
};

}  // namespace foldwise
