#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "api/settings.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "foldwise/version.h"

namespace foldwise::cli {
namespace {

void add_setting(CLI::App& app, const Setting& setting, const std::string& group, Options& options) {
  const auto apply_value = [&setting, &options](const std::string& value) {
    setting.apply_value(options, value);
  };
  if (setting.placeholder.empty()) {
    app.add_flag_callback(
           "--" + setting.name, [apply_value] { apply_value(""); }, setting.help)
        ->group(group);
    return;
  }
  // CLI11's value parsing would strip the brackets from a column named "[a]".
  const auto apply_values = [apply_value](const CLI::results_t& values) {
    std::ranges::for_each(values, apply_value);
    return true;
  };
  app.add_option("--" + setting.name, apply_values, setting.help)
      ->type_name(setting.placeholder)
      ->group(group)
      ->multi_option_policy(setting.repeatable ? CLI::MultiOptionPolicy::TakeAll
                                               : CLI::MultiOptionPolicy::Throw);
}

void add_output_flags(CLI::App& app, const CommandInfo& info, Invocation& invocation) {
  for (const OutputFlag* flag : info.outputs) {
    app.add_option(std::string(flag->name), invocation.output_paths.*flag->path, std::string(flag->help))
        ->type_name("FILE")
        ->group("Output");
  }
  if (info.command == Command::compare || info.command == Command::tune || info.command == Command::curve) {
    app.add_option("--resume", invocation.checkpoint_path,
                   "Keep finished work in this file. If the run is stopped, the same command continues it.")
        ->type_name("FILE")
        ->group("Output");
  }
  app.add_flag("--quiet", invocation.quiet,
               "Show no progress, and print nothing if the result goes to a file.")
      ->group("Output");
}

void add_command(CLI::App& program, const CommandInfo& info, Invocation& invocation) {
  CLI::App& app = *program.add_subcommand(std::string(get_name(info.command)), std::string(info.description));
  if (info.takes_model)
    app.add_option("MODEL", invocation.model_path, "A file written by --save.")->required()->type_name("");
  app.add_option("DATA", invocation.data_path,
                 "A table: delimited text, .gz or .xlsx; or - for standard input.")
      ->required()
      ->type_name("");
  for (const SettingGroup& group : get_setting_groups()) {
    if (!group.applies_to(info.command)) continue;
    for (const Setting& setting : group.settings) add_setting(app, setting, group.title, invocation.options);
  }
  add_output_flags(app, info, invocation);
  app.footer(format_command_footer(info));
  app.allow_extras();
  app.callback([&invocation, &info] { invocation.command = info.command; });
}

[[noreturn]] void reject_extra_argument(const CLI::App& app, const std::string& argument) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : app.get_options()) flags.push_back(option->get_name());
  throw InputError(fmt::format("{0} does not take {1}.{2} See foldwise {0} --help.", app.get_name(),
                               quote_text(argument), format_suggestion(argument, flags)));
}

void validate_command_name(std::string_view command_name) {
  std::vector<std::string> names;
  for (const CommandInfo& info : get_commands()) names.emplace_back(get_name(info.command));
  if (command_name.starts_with('-') || std::ranges::contains(names, command_name)) return;
  throw InputError(fmt::format("there is no command {}.{} The commands are {}.", quote_text(command_name),
                               format_suggestion(command_name, names), format_list(names)));
}

std::string quote_shell_argument(std::string_view argument) {
  const auto is_shell_safe = [](unsigned char character) {
    return std::isalnum(character) != 0 || std::string_view("-_./:=,%+@").contains(character);
  };
  if (!argument.empty() && std::ranges::all_of(argument, is_shell_safe)) return std::string(argument);
  std::string quoted = "'";
  for (const char character : argument)
    quoted += character == '\'' ? std::string("'\\''") : std::string(1, character);
  return quoted + "'";
}

std::vector<std::string> collect_result_settings(const CLI::App& app, Command command) {
  std::vector<std::string> result_settings = {app.get_name()};
  for (const SettingGroup& group : get_setting_groups()) {
    for (const Setting& setting : group.settings) {
      if (!group.applies_to(command) || setting.name == "threads") continue;
      const std::string flag = "--" + setting.name;
      for (const std::string& value : app.get_option(flag)->results())
        result_settings.push_back(setting.placeholder.empty() ? flag
                                                              : flag + " " + quote_shell_argument(value));
    }
  }
  return result_settings;
}

}  // namespace

std::optional<Invocation> parse_arguments(std::span<const char* const> arguments) {
  Invocation invocation{.command_line = "foldwise"};
  for (const char* argument : arguments.subspan(1))
    invocation.command_line += " " + quote_shell_argument(argument);
  if (arguments.size() > 1) validate_command_name(arguments[1]);

  CLI::App program("Which model should I use, how well will it do, and can I trust that number?", "foldwise");
  program.get_formatter()->column_width(28);
  program.set_version_flag("--version", fmt::format("foldwise {}", version()));
  program.require_subcommand(1);
  for (const CommandInfo& info : get_commands()) add_command(program, info, invocation);
  program.footer(format_program_footer());
  try {
    program.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    program.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    const std::string command =
        program.get_subcommands().empty() ? "" : program.get_subcommands()[0]->get_name() + " ";
    throw InputError(fmt::format("{}. See foldwise {}--help.", error.what(), command));
  }
  const CLI::App& subcommand = *program.get_subcommands().front();
  if (!subcommand.remaining().empty()) reject_extra_argument(subcommand, subcommand.remaining().front());
  invocation.settings = collect_result_settings(subcommand, invocation.command);
  return invocation;
}

}  // namespace foldwise::cli
