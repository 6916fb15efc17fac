#include "foldwise/options.h"
#include "learners/registry.h"

#include <gmock/gmock.h>

namespace foldwise {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(ModelSpec, ARangeExpandsToConsecutiveIntegers) {
  EXPECT_EQ(ModelSpec("knn:n_neighbors=2..4,9").grid[0].values,
            (std::vector<ParameterValue>{2.0, 3.0, 4.0, 9.0}));
}

TEST(ModelSpec, ARangeWithACountIsLogSpaced) {
  const std::vector<ParameterValue> values = ModelSpec("ridge:alpha=1e-3..1e3/7").grid[0].values;
  ASSERT_EQ(values.size(), 7);
  EXPECT_EQ(values.front(), ParameterValue(1e-3));
  EXPECT_DOUBLE_EQ(std::get<double>(values[4]), 10);
  EXPECT_EQ(values.back(), ParameterValue(1e3));
}

TEST(ModelSpec, TheLastAxisVariesFastestAndOtherParametersKeepTheirDefaults) {
  const std::vector<Params> candidates =
      expand_candidates(ModelSpec("tree:max_depth=2,none:min_samples_leaf=1,5"));
  ASSERT_EQ(candidates.size(), 4);
  EXPECT_EQ(candidates[1].get_count("max_depth"), 2);
  EXPECT_EQ(candidates[1].get_count("min_samples_leaf"), 5);
  EXPECT_EQ(candidates[2].get_count("max_depth"), no_limit);
  EXPECT_EQ(candidates[3].get_number("ccp_alpha"), 0);
}

TEST(ModelSpec, ErrorMessageNamesTheCause) {
  const std::initializer_list<std::pair<const char*, const char*>> cases = {
      {"rigde", "Did you mean \"ridge\"?"},
      {"ridge:alpa=1", "Did you mean \"alpha\"?"},
      {"ridge:alpha", "alpha needs a value"},
      {"ridge:alpha=", "alpha must be a number"},
      {"ridge:alpha=-1", "not \"-1\""},
      {"ridge:alpha=nan", "not \"nan\""},
      {"ridge:alpha=0.1..0.5", "say how many values"},
      {"ridge:alpha=0..1/5", "must start above zero"},
      {"ridge:alpha=1:alpha=2", "given twice"},
      {"knn:n_neighbors=9..1", "is descending"},
      {"knn:n_neighbors=1.5", "a whole number"},
      {"baseline:alpha=1", "has no parameters"}};
  for (const auto& error_case : cases) {
    EXPECT_THAT([&] { return ModelSpec(error_case.first); },
                ThrowsMessage<InputError>(HasSubstr(error_case.second)))
        << error_case.first;
  }
}

}  // namespace
}  // namespace foldwise
