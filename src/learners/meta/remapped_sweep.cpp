#include "learners/meta/remapped_sweep.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace foldwise {
namespace {

class RemappingSink final : public PredictionSink {
 public:
  RemappingSink(PredictionSink* next, const SweepRemapping& remapping, std::size_t output_count)
      : next_(next), remapping_(remapping), output_count_(output_count) {}

  void consume(const PredictionBlock& block) override {
    PredictionBlock outer = block;
    if (!remapping_.splits.empty()) outer.split = remapping_.splits[block.split];
    std::vector<Row> rows;
    if (!remapping_.rows.empty()) outer.rows = rows = gather_elements(remapping_.rows, block.rows);
    Matrix values;
    if (remapping_.map_values) {
      values = Matrix(block.candidates.size(), block.rows.size() * output_count_);
      for (std::size_t c = 0; c < block.candidates.size(); ++c) {
        std::copy_n(block.values.get_row(c).begin(), values.get_column_count(), values.get_row(c).begin());
        remapping_.map_values(block, block.candidates[c], values.get_row(c));
      }
      outer.values = std::as_const(values).as_view();
    }
    if (remapping_.candidates.empty()) return next_->consume(outer);

    std::vector<std::size_t> candidates;
    for (std::size_t c = 0; c < block.candidates.size(); ++c) {
      const std::vector<std::size_t>& equal_candidates = remapping_.candidates[block.candidates[c]];
      candidates.push_back(equal_candidates.front());
      for (const std::size_t& duplicate : equal_candidates | std::views::drop(1))
        next_->consume({outer.split, {&duplicate, 1}, outer.rows, outer.values.slice_rows(c, 1)});
    }
    outer.candidates = candidates;
    next_->consume(outer);
  }

  void report_failure(std::size_t candidate, std::string_view cause) override {
    if (remapping_.candidates.empty()) return next_->report_failure(candidate, cause);
    for (const std::size_t outer : remapping_.candidates[candidate]) next_->report_failure(outer, cause);
  }

 private:
  PredictionSink* next_;
  const SweepRemapping& remapping_;
  std::size_t output_count_;
};

}  // namespace

void run_remapped_sweep(Sweep& inner, SweepRequest request, const SweepRemapping& remapping,
                        std::size_t output_count) {
  RemappingSink held_out(request.held_out_sink, remapping, output_count);
  RemappingSink training(request.training_sink, remapping, output_count);
  request.held_out_sink = &held_out;
  if (request.training_sink != nullptr) request.training_sink = &training;
  inner.run(request);
}

}  // namespace foldwise
