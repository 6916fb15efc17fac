#include "cli/help.h"

#include <fmt/core.h>

#include "learners/meta/ensemble.h"
#include "learners/registry.h"
#include "metrics/metric.h"

namespace foldwise::cli {
namespace {

std::string format_models_help() {
  std::string text =
      "Model names:\n"
      "  A SPEC is NAME[:PARAM=VALUES]... A bare name takes its default grid. VALUES is a list (0.1,1,10),\n"
      "  a count (1..50), or log-spaced (1e-3..1e3/100). Any model but a baseline also takes n_features,\n"
      "  as in linear:n_features=1..20: its best columns, ranked inside each split.\n\n";
  Learners learners = get_built_in_learners();
  learners.push_back(make_ensemble_learner());
  for (const auto& learner : learners) {
    const LearnerInfo& declaration = learner->get_info();
    text += fmt::format("  {:<26}{}\n", declaration.name, declaration.summary);
    for (const Parameter& parameter : declaration.parameters) {
      constexpr std::size_t name_width = 24;
      const std::string name =
          parameter.name.size() < name_width ? parameter.name : fmt::format("{}\n{:28}", parameter.name, "");
      text += fmt::format("    {:<24}{}\n{:28}({}; default {})\n", name, parameter.help, "",
                          parameter.describe_valid_values(), to_string(parameter.default_value));
    }
  }
  return text + "\n";
}

std::string format_metrics_help() {
  std::string text = "Metric names:\n";
  for (const Metric& metric : get_all_metrics())
    text += fmt::format("  {:<26}{}\n", metric.name, metric.help);
  return text + "\n";
}

}  // namespace

std::string format_program_footer() {
  std::string text = "Examples:\n";
  for (const CommandInfo& info : get_commands())
    text += fmt::format("  foldwise {}\n", info.examples.front());
  return text + "\nfoldwise COMMAND --help lists a command's flags.";
}

std::string format_command_footer(const CommandInfo& info) {
  const bool runs_models =
      info.command == Command::compare || info.command == Command::tune || info.command == Command::curve;
  std::string text = runs_models ? format_models_help() : "";
  if (runs_models || info.command == Command::score) text += format_metrics_help();
  text += "Examples:";
  for (const std::string_view example : info.examples) text += fmt::format("\n  foldwise {}", example);
  return text;
}

}  // namespace foldwise::cli
