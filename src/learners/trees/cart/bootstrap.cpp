#include "learners/trees/cart/bootstrap.h"

namespace foldwise::trees {

BootstrapSampler::BootstrapSampler(Rows rows, std::span<const double> weights) : rows_(rows) {
  if (weights.empty()) return;
  double total = 0;
  for (const Row row : rows) total += weights[row];
  std::vector<std::uint32_t> underfull;
  std::vector<std::uint32_t> overfull;
  slots_.reserve(rows.size());
  for (std::uint32_t index = 0; index < rows.size(); ++index) {
    slots_.push_back({weights[rows[index]] / total * rows.size(), {rows[index], rows[index]}});
    (slots_.back().probability < 1 ? underfull : overfull).push_back(index);
  }
  while (!underfull.empty() && !overfull.empty()) {
    Slot& receiver = slots_[underfull.back()];
    Slot& donor = slots_[overfull.back()];
    underfull.pop_back();
    receiver.rows[1] = donor.rows[0];
    donor.probability -= 1 - receiver.probability;
    if (donor.probability >= 1) continue;
    underfull.push_back(overfull.back());
    overfull.pop_back();
  }
}

void BootstrapSampler::draw_sample(std::size_t draw_count, KeyedRandom random,
                                   BootstrapSample& sample) const {
  for (const Row row : rows_) sample.counts[row] = 0;
  if (slots_.empty()) {
    for (std::size_t draw = 0; draw < draw_count; ++draw)
      sample.counts[rows_[random.draw_below(rows_.size())]] += 1;
  } else {
    for (std::size_t draw = 0; draw < draw_count; ++draw) {
      const Slot& slot = slots_[random.draw_below(slots_.size())];
      sample.counts[slot.rows[static_cast<std::size_t>(random.draw_uniform() >= slot.probability)]] += 1;
    }
  }
  sample.rows.resize(rows_.size());
  std::size_t drawn_count = 0;
  for (const Row row : rows_) {
    sample.rows[drawn_count] = row;
    drawn_count += static_cast<std::size_t>(sample.counts[row] > 0);
  }
  sample.rows.resize(drawn_count);
}

}  // namespace foldwise::trees
