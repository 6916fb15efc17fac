#include "diagnostics/row_filter.h"

#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/parallel.h"
#include "data/sparse_block.h"
#include "diagnostics/levels.h"

namespace foldwise {
namespace {

// Saved models depend on these two values, and on the hash functions below.
constexpr std::size_t bytes_per_row = 3;
constexpr std::size_t probe_count = 12;
// An upper bound: (1 - exp(-probe_count / (8 * bytes_per_row)))^probe_count is 1.4e-5.
constexpr double false_positive_rate = 2e-5;
// The negative logarithm of the largest acceptable false alarm probability.
constexpr double min_log_likelihood_ratio = 5.5;

// Values are narrowed to float, so that a row still matches after it was written with fewer digits.
float to_canonical_float(double value) {
  constexpr double max_value = std::numeric_limits<float>::max();
  return std::isnan(value) ? std::numeric_limits<float>::infinity()
                           : static_cast<float>(std::clamp(value, -max_value, max_value)) + 0.0F;
}

std::vector<std::uint64_t> hash_rows(const Dataset& data, Rows rows) {
  std::vector<std::uint64_t> hashes(rows.size());
  parallel_for_blocks(rows.size(), 1 << 13, [&](std::size_t begin, std::size_t end) {
    std::vector<float> values(data.schema.numeric_features.size() + 1);
    for (std::size_t index = begin; index < end; ++index) {
      const Row row = rows[index];
      std::ranges::transform(data.inputs.numeric_values.get_row(row), values.begin(), to_canonical_float);
      values.back() = to_canonical_float(data.target[row]);
      const auto codes = data.inputs.codes.get_row(row);
      hashes[index] = XXH3_64bits(values.data(), values.size() * sizeof(float)) +
                      3 * XXH3_64bits(codes.data(), codes.size_bytes());
      for (const auto& block : data.inputs.sparse_blocks)
        hashes[index] = 5 * hashes[index] + hash_sparse_row(*block, row);
    }
  });
  return hashes;
}

double to_unit_interval(std::uint64_t hash) { return static_cast<double>(hash >> 11) * 0x1p-53; }

double compute_checksum(std::span<const std::uint64_t> hashes) {
  return to_unit_interval(std::accumulate(hashes.begin(), hashes.end(), std::uint64_t{0}));
}

void keep_sampled_hashes(std::vector<std::uint64_t>& hashes, double sampling_rate) {
  std::erase_if(hashes, [&](std::uint64_t hash) { return to_unit_interval(hash) >= sampling_rate; });
}

// Whether the target and the numeric features have so many values that equal rows cannot be a coincidence.
bool has_high_entropy(const Dataset& data, Rows rows) {
  const std::vector<Row> sample = sample_rows(rows, 256, {});
  const double pair_count = sample.size() * (sample.size() - 1.0) / 2;
  const auto estimate_collision_probability = [&](std::vector<double> values) {
    return (count_same_label_pairs(label_by_value(std::move(values))) + 1) / (pair_count + 1);
  };
  // The wide margin allows for dependent columns.
  const double max_probability = 1e-6 / rows.size();
  double probability = estimate_collision_probability(gather_elements(data.target, sample));
  for (std::size_t feature = 0;
       feature < data.schema.numeric_features.size() && probability > max_probability; ++feature)
    probability *= estimate_collision_probability(get_numeric_values(data, feature, sample));
  return probability <= max_probability;
}

// Of `count` successes in `trial_count` trials: the observed rate against `probability`.
double compute_log_likelihood_ratio(double count, double trial_count, double probability) {
  const auto compute_term = [](double observed, double expected) {
    return observed > 0 ? observed * std::log(observed / expected) : 0;
  };
  return compute_term(count, trial_count * probability) +
         compute_term(trial_count - count, trial_count * (1 - probability));
}

}  // namespace

RowFilter::RowFilter(const Dataset& data, Rows rows, bool has_duplicates)
    : sampling_rate_(std::min(1.0, static_cast<double>(max_row_count) / rows.size())) {
  std::vector<std::uint64_t> hashes = hash_rows(data, rows);
  checksum_ = compute_checksum(hashes);
  keep_sampled_hashes(hashes, sampling_rate_);
  std::vector<double> keys(hashes.size());
  std::ranges::transform(hashes, keys.begin(), to_unit_interval);
  const std::vector<double> set_sizes = count_rows_per_label(label_by_value(std::move(keys)));

  // Good-Turing: a new row is unseen about as often as a training row is unique.
  const double collision_rate =
      hashes.empty() ? 1 : 1 - 1.0 * std::ranges::count(set_sizes, 1.0) / hashes.size();
  if (!has_duplicates && (collision_rate > 0.01 || !has_high_entropy(data, rows)))
    collision_rate_ = collision_rate;

  constexpr std::size_t min_capacity = 64;
  bytes_.resize(bytes_per_row * std::max(set_sizes.size(), min_capacity));
  for (const std::uint64_t hash : hashes) {
    for (std::size_t probe = 0; probe < probe_count; ++probe) {
      const std::size_t bit = get_bit_index(hash, probe);
      bytes_[bit / 8] |= 1U << (bit % 8);
    }
  }
}

std::size_t RowFilter::get_bit_index(std::uint64_t hash, std::size_t probe) const {
  return XXH3_64bits_withSeed(&hash, sizeof hash, probe) % (8 * bytes_.size());
}

bool RowFilter::contains(std::uint64_t hash) const {
  for (std::size_t probe = 0; probe < probe_count; ++probe) {
    const std::size_t bit = get_bit_index(hash, probe);
    if ((bytes_[bit / 8] & (1U << (bit % 8))) == 0) return false;
  }
  return true;
}

bool RowFilter::exceeds_chance(double match_count, double tested_count) const {
  if (match_count <= (std::max(collision_rate_, 0.0) + false_positive_rate) * tested_count ||
      compute_log_likelihood_ratio(match_count, tested_count, false_positive_rate) < min_log_likelihood_ratio)
    return false;
  if (collision_rate_ < 0) return true;
  // A two-sample G-test. Training rows coincide in pairs, so they count as half as many trials.
  const double training_count = bytes_.size() / (2.0 * bytes_per_row);
  const double collision_count = collision_rate_ * training_count;
  const double pooled_rate = (match_count + collision_count) / (tested_count + training_count);
  return compute_log_likelihood_ratio(match_count, tested_count, pooled_rate) +
             compute_log_likelihood_ratio(collision_count, training_count, pooled_rate) >=
         min_log_likelihood_ratio;
}

RowOverlap RowFilter::count_overlap(const Dataset& later) const {
  if (is_empty()) return {};
  std::vector<std::uint64_t> hashes = hash_rows(later, make_indices(later.get_row_count()));
  if (compute_checksum(hashes) == checksum_) return {later.get_row_count()};
  keep_sampled_hashes(hashes, sampling_rate_);
  const std::size_t match_count =
      std::ranges::count_if(hashes, [&](std::uint64_t hash) { return contains(hash); });
  if (!exceeds_chance(match_count, hashes.size())) return {};
  return {match_count * later.get_row_count() / hashes.size(), sampling_rate_ < 1};
}

Record RowFilter::to_record() const {
  Record record;
  record.set_numbers("bytes", bytes_)
      .set("sampling_rate", sampling_rate_)
      .set("collision_rate", collision_rate_)
      .set("checksum", checksum_);
  return record;
}

RowFilter RowFilter::load(const Record& record) {
  RowFilter filter;
  const std::vector<int> bytes = record.get_integers("bytes", 0, 256);
  filter.bytes_.assign(bytes.begin(), bytes.end());
  filter.sampling_rate_ = record.get_number("sampling_rate");
  filter.collision_rate_ = record.get_number("collision_rate");
  filter.checksum_ = record.get_number("checksum");
  Record::require_valid_field(filter.sampling_rate_ > 0 && filter.sampling_rate_ <= 1, "sampling_rate");
  Record::require_valid_field(filter.collision_rate_ <= 1, "collision_rate");
  return filter;
}

}  // namespace foldwise
