// Any text gives either a grid whose candidates are acceptable, or an InputError.
#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "foldwise/options.h"
#include "learners/grid_sampling.h"
#include "learners/registry.h"

namespace foldwise {
namespace {

bool is_valid_spec(const ModelSpec& spec) {
  const LearnerInfo& learner_info = spec.learner->get_info();
  // Listing a large grid would take most of the fuzzer's time.
  constexpr std::size_t draw_count = 100;
  const std::vector<Params> sampled = sample_candidates(learner_info, spec.grid, draw_count, 0);
  for (const Params& params : sampled) {
    const auto is_accepted = [&](const Parameter& parameter) {
      return parameter.accepts_value(params.at(parameter.name));
    };
    if (!std::ranges::all_of(learner_info.parameters, is_accepted)) return false;
  }
  return !sampled.empty() &&
         (count_candidates(learner_info, spec.grid) > draw_count || sampled == expand_candidates(spec));
}

}  // namespace
}  // namespace foldwise

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    if (!foldwise::is_valid_spec(std::string_view(reinterpret_cast<const char*>(data), size))) std::abort();
  } catch (const foldwise::InputError& error) {
    if (*error.what() == '\0') std::abort();
  }
  return 0;
}
