#include "core/random.h"

#include <Random123/philox.h>
#include <xxhash.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_set>

#include "core/rows.h"

namespace foldwise {

Random::Random(std::uint64_t seed, std::string_view purpose, std::initializer_list<std::uint64_t> keys)
    : key_(XXH64(keys.begin(), keys.size() * sizeof(std::uint64_t),
                 XXH64(purpose.data(), purpose.size(), seed))) {}

std::uint64_t Random::draw_bits() {
  if (counter_++ % 2 == 1) return buffered_bits_;
  const auto pair = r123::Philox2x64()({{counter_, 0}}, {{key_}});
  buffered_bits_ = pair[1];
  return pair[0];
}

// The bias is below bound / 2^64.
std::uint64_t Random::draw_below(std::uint64_t bound) {
  return static_cast<std::uint64_t>((static_cast<__uint128_t>(draw_bits()) * bound) >> 64);
}

double Random::draw_uniform() { return static_cast<double>(draw_bits() >> 11) * 0x1p-53; }

double Random::draw_normal() {
  const double radius = std::sqrt(-2 * std::log(1 - draw_uniform()));
  return radius * std::cos(2 * std::numbers::pi * draw_uniform());
}

std::vector<std::uint32_t> Random::sample_indices(std::size_t population, std::size_t count) {
  if (count >= population) return make_indices(population);
  // Floyd's method: the work follows the sample, not the population.
  std::unordered_set<std::uint32_t> chosen(2 * count);
  for (std::size_t last = population - count; last < population; ++last) {
    if (!chosen.insert(draw_below(last + 1)).second) chosen.insert(last);
  }
  std::vector<std::uint32_t> sorted(chosen.begin(), chosen.end());
  std::ranges::sort(sorted);
  return sorted;
}

}  // namespace foldwise
