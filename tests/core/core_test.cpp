#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cmath>

#include "core/interruption.h"
#include "core/parallel.h"
#include "core/random.h"
#include "core/reproducible_sum.h"
#include "core/sorting.h"
#include "core/string_format.h"
#include "foldwise/error.h"

namespace foldwise {
namespace {

double sum_reproducibly(const std::vector<double>& terms) {
  ReproducibleSum sum;
  for (const double term : terms) sum.add(term);
  return sum.get_value();
}

TEST(ReproducibleSum, GivesTheSameBitsInAnyOrder) {
  Random random(1, "terms");
  std::vector<double> terms(500);
  long double exact = 0;
  for (double& term : terms)
    exact += term = random.draw_normal() * std::pow(10.0, 60 * random.draw_uniform() - 30);
  const double first = sum_reproducibly(terms);
  EXPECT_NEAR(first / static_cast<double>(exact), 1, 1e-15);
  for (int trial = 0; trial < 20; ++trial) {
    random.shuffle(terms);
    EXPECT_EQ(sum_reproducibly(terms), first);
  }
}

TEST(ReproducibleSum, AvoidsCancellationError) { EXPECT_EQ(sum_reproducibly({1e17, 1, -1e17, 0.5}), 1.5); }

TEST(ReproducibleSum, IsNotANumberAfterAnInfiniteTerm) {
  EXPECT_TRUE(std::isnan(sum_reproducibly({1, INFINITY, 2})));
}

TEST(Random, NormalDrawsHaveMeanZeroAndVarianceOne) {
  Random random(7, "moments");
  constexpr int draws = 40'000;
  double sum = 0;
  double squares = 0;
  for (int draw = 0; draw < draws; ++draw) {
    const double value = random.draw_normal();
    sum += value;
    squares += value * value;
  }
  EXPECT_NEAR(sum / draws, 0, 4 / std::sqrt(draws));
  EXPECT_NEAR(squares / draws, 1, 4 * std::sqrt(2.0 / draws));
}

TEST(Random, AShuffleIsFisherAndYates) {
  for (const std::size_t size : {0, 1, 2, 256, 257, 258, 1000}) {
    std::vector<Row> expected = make_indices(size);
    Random draws(1, "a");
    for (std::size_t count = size; count > 1; --count)
      std::swap(expected[count - 1], expected[draws.draw_below(count)]);
    std::vector<Row> shuffled = make_indices(size);
    Random(1, "a").shuffle(shuffled);
    EXPECT_EQ(shuffled, expected);
  }
}

TEST(Random, AStreamDependsOnEveryKey) {
  const auto first = Random(1, "a", {2}).draw_bits();
  EXPECT_EQ(Random(1, "a", {2}).draw_bits(), first);
  EXPECT_NE(Random(2, "a", {2}).draw_bits(), first);
  EXPECT_NE(Random(1, "b", {2}).draw_bits(), first);
  EXPECT_NE(Random(1, "a", {3}).draw_bits(), first);
}

// From Random123's Philox2x64, with the stream's key and the counters 1 and 3.
TEST(Random, BitsAreThoseOfPhilox) {
  Random random(1, "a", {2});
  for (const std::uint64_t expected :
       {0x7B049F4846271F50U, 0xD9B11549359868DCU, 0x849279088F292B2EU, 0x9A12438B9590BBFCU}) {
    EXPECT_EQ(random.draw_bits(), expected);
  }
}

TEST(Random, ASampleHasNoRepeats) {
  const auto sample = Random(1, "sample").sample_indices(50, 49);
  EXPECT_EQ(sample.size(), 49);
  EXPECT_EQ(std::ranges::adjacent_find(sample, std::greater_equal()), sample.end());
  EXPECT_LT(sample.back(), 50);
}

TEST(Sorting, EqualValuesKeepTheirOrder) {
  EXPECT_EQ(argsort(std::vector{2.0, -0.0, -3.0, 0.0, 2.0}), (std::vector<Row>{2, 1, 3, 0, 4}));
}

TEST(Parallel, AnExceptionInANestedLoopReachesTheCaller) {
  const auto run_nested_loops = [] {
    parallel_for(4, [](std::size_t outer) {
      parallel_for(4, [&](std::size_t inner) {
        if (outer == 2 && inner == 1) throw FitError("this one");
      });
    });
  };
  EXPECT_THROW(run_nested_loops(), FitError);
}

TEST(Parallel, AnInterruptibleLoopStopsBetweenTasks) {
  Progress progress;
  std::atomic<std::size_t> started = 0;
  const auto run_loop = [&] {
    parallel_for(10'000, [&](std::size_t /*task*/) {
      ++started;
      progress.request_stop();
    });
  };
  EXPECT_THROW(run_interruptibly(&progress, run_loop), Interrupted);
  EXPECT_LE(started, get_thread_count());
  EXPECT_NO_THROW(run_loop());
}

TEST(Parallel, BlocksCoverEveryItemOnce) {
  std::atomic<std::size_t> total = 0;
  parallel_for_blocks(1001, 64, [&](std::size_t begin, std::size_t end) {
    for (std::size_t item = begin; item < end; ++item) total += item;
  });
  EXPECT_EQ(total, 1000 * 1001 / 2);
}

TEST(StringFormat, FormatsCountsAndSignificantDigits) {
  EXPECT_EQ(format_count(20640, "row"), "20,640 rows");
  EXPECT_EQ(format_significant(0.84512), "0.845");
  EXPECT_EQ(format_significant(-68712.4), "-68,712");
  EXPECT_EQ(format_significant(9.9996), "10.0");
  EXPECT_EQ(format_shortest(0.1), "0.1");
  EXPECT_EQ(format_shortest(-0.0), "0");
  EXPECT_EQ(format_shortest(-999'999'999'999'999), "-999999999999999");
  EXPECT_EQ(format_shortest(1e15), "1000000000000000");
  EXPECT_EQ(format_shortest(1e19), "1e+19");
}

TEST(StringFormat, OnlyACloseNameIsSuggested) {
  const std::vector<std::string> names = {"age", "disease_status"};
  EXPECT_EQ(format_suggestion("Disease", names), " Did you mean \"disease_status\"?");
  EXPECT_EQ(format_suggestion("cholesterol", names), "");
}

}  // namespace
}  // namespace foldwise
