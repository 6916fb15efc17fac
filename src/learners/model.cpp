#include "learners/model.h"

#include "core/parallel.h"

namespace foldwise {

std::vector<double> predict_rows(const Model& model, const Inputs& inputs, Rows rows,
                                 std::size_t output_count) {
  std::vector<double> predictions(rows.size() * output_count);
  parallel_for_blocks(rows.size(), 1024, [&](std::size_t begin, std::size_t end) {
    model.predict(inputs, rows.subspan(begin, end - begin),
                  std::span(predictions).subspan(begin * output_count, (end - begin) * output_count));
  });
  return predictions;
}

}  // namespace foldwise
