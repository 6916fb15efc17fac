// Sampling rows with replacement, with probabilities proportional to their weights.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/rows.h"
#include "learners/trees/cart/keyed_random.h"

namespace foldwise::trees {

// The rows that were drawn, each listed once.
struct BootstrapSample {
  std::vector<Row> rows;
  // How often each of `rows` was drawn, indexed by dataset row.
  std::vector<double> counts;
};

// Walker's alias method: each draw takes constant time.
class BootstrapSampler {
 public:
  // `rows` must outlive this. `weights` is indexed by dataset row, or empty for equal probabilities.
  BootstrapSampler(Rows rows, std::span<const double> weights);

  // sample.counts must cover the dataset. The rows keep their order.
  void draw_sample(std::size_t draw_count, KeyedRandom random, BootstrapSample& sample) const;

 private:
  // A draw picks a slot uniformly, and takes rows[0] with `probability`, else rows[1].
  struct Slot {
    double probability;
    Row rows[2];
  };

  Rows rows_;
  std::vector<Slot> slots_;
};

}  // namespace foldwise::trees
