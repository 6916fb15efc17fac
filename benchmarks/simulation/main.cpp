// Prints the tables of docs/coverage.md.
#include <fmt/core.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <map>
#include <ranges>
#include <utility>

#include "alarms.h"
#include "scenarios.h"

namespace foldwise::simulation {
namespace {

void print_false_positives(std::size_t table_count) {
  std::map<std::string, std::size_t> counts;
  std::size_t false_positive_count = 0;
  for (std::uint64_t seed = 0; seed < table_count; ++seed) {
    const std::vector<std::string> finding_kinds = collect_finding_kinds(make_independent_table(seed));
    for (const std::string& finding_kind : finding_kinds) ++counts[finding_kind];
    false_positive_count +=
        std::ranges::any_of(finding_kinds, [](const std::string& kind) { return kind != "dominant_column"; })
            ? 1
            : 0;
  }
  fmt::print("{} of {} independent tables changed plan or raised an alarm.\n", false_positive_count,
             table_count);
  for (const auto& [kind, count] : counts) fmt::print("  {}: {}\n", kind, count);
}

void print_detection(std::size_t table_count) {
  fmt::print(
      "| Fault | Harmful tables | Any finding | Of that kind | Plan changed |\n|---|---|---|---|---|\n");
  for (const Fault& fault : faults) {
    const auto [harmful_count, detected_count, identified_count, plan_change_count] =
        measure_detection(fault, table_count);
    const double percent = 100.0 / harmful_count;
    fmt::print("| `{}` | {} of {} | {:.1f}% | {:.1f}% | {:.1f}% |\n", fault.kind, harmful_count, table_count,
               detected_count * percent, identified_count * percent, plan_change_count * percent);
  }
}

std::string format_interval_statistics(const IntervalStatistics& statistics) {
  return fmt::format("{:.1f}% | {:.3f} | {:+.3f}", 100 * statistics.get_coverage(), statistics.get_width(),
                     statistics.get_bias());
}

void print_coverage(const ReplicationOptions& replication, std::string_view filter) {
  fmt::print(
      "| Metric | Rows | Setting | Covers | Width | Bias | Too good | Naive covers | Width | Bias |\n"
      "|---|---|---|---|---|---|---|---|---|---|\n");
  for (const Scenario& scenario : list_special_scenarios()) {
    const std::string label =
        fmt::format("{} | {} | {}", scenario.metrics[0], scenario.row_count, scenario.name);
    if (!label.contains(filter)) continue;
    const Coverage coverage = measure_coverage(scenario, replication)[0];
    fmt::print("| {} | {} | {:.1f}% | {} |\n", label, format_interval_statistics(coverage.reported),
               100 * coverage.reported.optimistic_count / replication.count,
               format_interval_statistics(coverage.naive));
    std::fflush(stdout);
  }
}

// Four lines for each table, with a column for each metric.
void print_every_metric(const ReplicationOptions& replication, std::string_view filter,
                        const std::vector<std::string>& models) {
  std::vector<std::string> header;
  for (const Scenario& scenario : list_metric_scenarios(models)) {
    if (!scenario.name.contains(filter)) continue;
    if (std::exchange(header, scenario.metrics) != scenario.metrics)
      fmt::print("| Figure | Table | {} |\n", fmt::join(header, " | "));
    const std::vector<Coverage> coverages = measure_coverage(scenario, replication);
    const auto print_line = [&](std::string_view figure, const auto& format_cell) {
      fmt::print("| {} | {} | {} |\n", figure, scenario.name,
                 fmt::join(coverages | std::views::transform(format_cell), " | "));
    };
    print_line("covers",
               [](const Coverage& c) { return fmt::format("{:.1f}", 100 * c.reported.get_coverage()); });
    print_line("bias", [](const Coverage& c) { return fmt::format("{:+.3f}", c.reported.get_bias()); });
    print_line("width", [](const Coverage& c) {
      return fmt::format("{:.2f}", c.reported.width_sum / c.naive.width_sum);
    });
    print_line("recommends", [&](const Coverage& c) {
      return fmt::format("{:.1f}", 100.0 * c.recommendation_count / replication.count);
    });
    std::fflush(stdout);
  }
}

int run_simulation(std::span<char*> arguments) {
  const auto get_argument = [&](std::size_t index, const char* fallback) {
    return std::string(index < arguments.size() ? arguments[index] : fallback);
  };
  const std::string study = arguments.size() > 2 ? arguments[1] : "";
  const ReplicationOptions replication{.count = std::stoul(get_argument(2, "0")),
                                       .first_seed = std::stoul(get_argument(3, "0")),
                                       .nested = study == "nested"};
  if (study == "alarms") {
    print_false_positives(replication.count);
  } else if (study == "faults") {
    print_detection(replication.count);
  } else if (study == "coverage" || study == "nested") {
    print_coverage(replication, get_argument(4, ""));
  } else if (study == "metrics") {
    print_every_metric(replication, get_argument(4, ""),
                       {arguments.begin() + std::min<std::size_t>(5, arguments.size()), arguments.end()});
  } else {
    fmt::print(stderr,
               "usage: foldwise_simulation alarms|faults COUNT\n"
               "       foldwise_simulation coverage|nested COUNT [FIRST_SEED [FILTER]]\n"
               "       foldwise_simulation metrics COUNT [FIRST_SEED [FILTER [MODEL...]]]\n");
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace foldwise::simulation

int main(int argument_count, char** arguments) {
  try {
    return foldwise::simulation::run_simulation({arguments, static_cast<std::size_t>(argument_count)});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
