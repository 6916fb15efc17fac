// Every option by its public name, declared once. The command line's flags, Python's keyword arguments and
// the reference docs all come from this table.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/command.h"
#include "foldwise/options.h"

namespace foldwise {

struct Setting {
  // The flag without its dashes: "fold-column".
  std::string name;
  // What the help calls its value. Empty for a switch.
  std::string placeholder;
  std::string help;
  void (*set_value)(Options& options, std::string_view value);
  bool repeatable = false;

  // Throws InputError naming the flag.
  void apply_value(Options& options, std::string_view value) const;
};

struct SettingGroup {
  std::string title;
  std::vector<Command> commands;
  std::vector<Setting> settings;

  [[nodiscard]] bool applies_to(Command command) const;
};

[[nodiscard]] std::span<const SettingGroup> get_setting_groups();

}  // namespace foldwise
