// Recognises a model's training rows in a later table, without holding their values.
//
// It is a Bloom filter of one hash per row, over the features and the target. Beyond `max_row_count` rows it
// holds only those whose hash is below a threshold. A later table is sampled by the same rule, so the count
// of matches scales up without bias.
#pragma once

#include <cstdint>
#include <vector>

#include "core/record.h"
#include "data/dataset.h"

namespace foldwise {

struct RowOverlap {
  // Zero if there are no more matches than chance explains.
  std::size_t row_count = 0;
  // Whether `row_count` is scaled up from a sample.
  bool is_estimate = false;
};

class RowFilter {
 public:
  static constexpr std::size_t max_row_count = 1 << 16;

  // Matches no row.
  RowFilter() = default;
  // `has_duplicates` says that equal rows of `data` are known to be duplicates, and not coincidences.
  RowFilter(const Dataset& data, Rows rows, bool has_duplicates);

  [[nodiscard]] bool is_empty() const { return bytes_.empty(); }
  // The rows of `later` that are in the filter. `later` has the schema of the filter's rows.
  [[nodiscard]] RowOverlap count_overlap(const Dataset& later) const;

  [[nodiscard]] Record to_record() const;
  // Throws InputError for a damaged record.
  [[nodiscard]] static RowFilter load(const Record& record);

 private:
  [[nodiscard]] std::size_t get_bit_index(std::uint64_t hash, std::size_t probe) const;
  [[nodiscard]] bool contains(std::uint64_t hash) const;
  [[nodiscard]] bool exceeds_chance(double match_count, double tested_count) const;

  std::vector<std::uint8_t> bytes_;
  double sampling_rate_ = 1;
  // The fraction of the sampled rows that equal another by chance. Negative if rows cannot coincide.
  double collision_rate_ = -1;
  // The sum of all rows' hashes, which identifies the whole table even if every row could be a coincidence.
  double checksum_ = 0;
};

}  // namespace foldwise
