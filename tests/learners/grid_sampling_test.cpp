#include "learners/grid_sampling.h"
#include "learners/registry.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "core/random.h"
#include "foldwise/options.h"

namespace foldwise::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<Params> sample_spec(const ModelSpec& spec, std::size_t count, std::uint64_t seed = 0) {
  return sample_candidates(spec.learner->get_info(), spec.grid, count, seed);
}

TEST(GridSampling, MatchesSamplingTheExpandedGrid) {
  const ModelSpec spec("svm:C=1e-2..1e2/7:kernel=rbf,linear:gamma=1..5");
  const std::vector<Params> all = expand_candidates(spec);
  EXPECT_EQ(sample_spec(spec, 9, 3),
            gather_elements(all, Random(3, "random search").sample_indices(all.size(), 9)));
  EXPECT_EQ(sample_spec(spec, 1000), all);
}

TEST(GridSampling, IsUniformOverRangesTooLargeToList) {
  const std::vector<Params> drawn = sample_spec("svm:C=1e-6..1e6/1000000000000:gamma=1..4000000000000", 2000);
  ASSERT_EQ(drawn.size(), 2000);
  const auto count_eigenvalues_below = [&](std::string_view name, double bound) {
    return std::ranges::count_if(drawn,
                                 [&](const Params& params) { return params.get_number(name) <= bound; });
  };
  // A quarter of each axis. The binomial standard deviation is 19.
  EXPECT_NEAR(count_eigenvalues_below("C", 1e-3), 500, 80);
  EXPECT_NEAR(count_eigenvalues_below("gamma", 1e12), 500, 80);
  EXPECT_EQ(count_eigenvalues_below("C", 1e6), 2000);
  EXPECT_EQ(count_eigenvalues_below("gamma", 4e12), 2000);
}

TEST(GridSampling, NeverRepeatsACandidate) {
  EXPECT_EQ(sample_spec("knn:n_neighbors=1..3/1000000", 200).size(), 3);
}

TEST(GridSampling, TheLimitErrorStatesTheSizeOfTheWholeGrid) {
  for (const auto& [text, expected] :
       {std::pair{"knn:n_neighbors=1..1000000000", "1,000,000,000 candidates, and the limit is 100,000"},
        {"tree:max_leaf_nodes=2..501:min_samples_leaf=1..300:max_depth=1..7", "1,050,000 candidates"},
        {"svm:C=1..1e15:gamma=1..1e15", "1e+30 candidates"}}) {
    const ModelSpec spec(text);
    EXPECT_THAT([&] { require_expandable(spec.learner->get_info(), spec.grid); },
                ThrowsMessage<InputError>(HasSubstr(expected)));
  }
  EXPECT_THAT([] { return sample_spec("knn:n_neighbors=1..1000000000", 100'001); },
              ThrowsMessage<InputError>(HasSubstr("--candidates")));
}

}  // namespace
}  // namespace foldwise::testing
