#include <fmt/core.h>

#include "api/settings.h"
#include "binding.h"
#include "cli/outputs.h"
#include "cli/run.h"
#include "core/string_format.h"
#include "foldwise/version.h"
#include "learners.h"
#include "learners/meta/ensemble.h"
#include "learners/registry.h"
#include "scorers.h"
#include "serialization/output_file.h"

namespace foldwise::python {
namespace {

// For each setting: its name, whether it is a boolean flag, whether it repeats, and the commands that take
// it.
nb::list describe_settings() {
  nb::list descriptions;
  for (const SettingGroup& group : get_setting_groups()) {
    nb::list commands;
    for (const Command command : group.commands) commands.append(get_name(command));
    for (const Setting& setting : group.settings)
      descriptions.append(
          nb::make_tuple(setting.name, setting.placeholder.empty(), setting.repeatable, commands));
  }
  return descriptions;
}

const Setting* find_setting(std::string_view name) {
  for (const SettingGroup& group : get_setting_groups()) {
    const auto setting = std::ranges::find(group.settings, name, &Setting::name);
    if (setting != group.settings.end()) return &*setting;
  }
  return nullptr;
}

void apply_setting(RunContext& run, std::string_view name, std::string_view value) {
  const Setting* const setting = find_setting(name);
  if (setting == nullptr) throw InputError(fmt::format("there is no setting {}.", quote_text(name)));
  setting->apply_value(run.options, value);
}

// The length of the user's own text that `text` starts with: one of `paths`, or quoted text. Zero if none.
std::size_t measure_user_text(std::string_view text, std::span<const std::string> paths) {
  std::size_t length = 0;
  if (text.starts_with('"') || text.starts_with('\'')) length = text.find(text[0], 1) + 1;
  for (const std::string& path : paths) {
    if (text.starts_with(path)) length = std::max(length, path.size());
  }
  return length;
}

bool accepts_value(const Setting& setting, std::string_view value) {
  try {
    Options options;
    setting.apply_value(options, value);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// The word after the space that `text` starts with, if it is one of a fixed set of values of `setting`.
std::string_view find_choice(std::string_view text, const Setting& setting) {
  if (setting.placeholder.empty() || !text.starts_with(' ')) return {};
  const std::string_view word = text.substr(1, text.find_first_not_of("-_abcdefghijklmnopqrstuvwxyz", 1) - 1);
  return !word.empty() && accepts_value(setting, word) && !accepts_value(setting, "unlisted") ? word : "";
}

// Removes the flag of `setting` from the start of `text`, and returns its keyword.
std::string consume_flag(std::string_view& text, const Setting& setting, bool starts_message) {
  text.remove_prefix(2 + setting.name.size());
  std::string keyword = setting.name;
  std::ranges::replace(keyword, '-', '_');
  const bool is_switch = setting.placeholder.empty();
  const bool has_value = !is_switch && text.starts_with(' ') && text.find_first_of("\"0123456789") == 1;
  const std::string_view choice = find_choice(text, setting);
  if (starts_message && !has_value && choice.empty()) return keyword;
  if (keyword == "model") keyword = "models";
  if (!choice.empty()) {
    text.remove_prefix(1 + choice.size());
    return fmt::format("{}=\"{}\"", keyword, choice);
  }
  if (has_value) text.remove_prefix(1);
  return keyword + (is_switch ? "=True" : "=");
}

// Rewrites the settings that `message` names, `--fold-column "f"` as `fold_column="f"`. A flag starts a word,
// outside the user's own text.
std::string replace_flags(std::string_view message, const std::vector<std::string>& paths) {
  std::string result;
  while (!message.empty()) {
    const bool starts_word = result.empty() || std::string_view(" (=").contains(result.back());
    const std::size_t user_text_length = starts_word ? measure_user_text(message, paths) : 0;
    const std::string_view word = message.substr(0, message.find_first_not_of("-abcdefghijklmnopqrstuvwxyz"));
    const bool is_flag = starts_word && user_text_length == 0 && word.starts_with("--");
    if (const Setting* const setting = is_flag ? find_setting(word.substr(2)) : nullptr) {
      result += consume_flag(message, *setting, result.empty());
    } else {
      const std::size_t length = std::max<std::size_t>(user_text_length, 1);
      result += message.substr(0, length);
      message.remove_prefix(length);
    }
  }
  return result;
}

// Applies the command line's checks to a study's files, which `paths` has by keyword. Throws InputError.
void validate_outputs(std::map<std::string, std::string> paths) {
  cli::Invocation invocation{.data_path = paths["data"],
                             .model_path = paths["model"],
                             .output_paths = {.json = paths["json"],
                                              .report = paths["report"],
                                              .out_of_fold = paths["out_of_fold"],
                                              .save = paths["save"]},
                             .checkpoint_path = paths["resume"]};
  invocation.options.test.file = paths["test"];
  const cli::Outputs outputs(
      invocation, std::array{&cli::json_flag, &cli::report_flag, &cli::out_of_fold_flag, &cli::save_flag});
}

std::vector<std::string> list_model_names() {
  std::vector<std::string> names = {std::string(ensemble_name)};
  for (const auto& learner : get_built_in_learners()) names.push_back(learner->get_info().name);
  return names;
}

std::vector<std::string_view> list_metric_names() {
  std::vector<std::string_view> names;
  for (const Metric& metric : get_all_metrics()) names.push_back(metric.name);
  return names;
}

int run_command(const std::vector<nb::bytes>& arguments) {
  std::vector<const char*> argument_pointers(arguments.size());
  std::ranges::transform(arguments, argument_pointers.begin(), &nb::bytes::c_str);
  const nb::gil_scoped_release release;
  return cli::run_program(argument_pointers);
}

void bind_run(nb::module_& module) {
  nb::class_<RunContext>(module, "Run", nb::is_weak_referenceable())
      .def(nb::init<>())
      .def("set", apply_setting)
      .def("add_external_learner",
           [](RunContext& run, nb::handle source) {
             run.options.models.push_back(make_external_spec(source));
           })
      .def("set_test_table",
           [](RunContext& run, const Table& table) {
             run.options.test.table = std::make_shared<const Table>(table);
           })
      .def("add_split",
           [](RunContext& run, const Vector<Row>& training, const Vector<Row>& held_out) {
             run.hooks->splits.push_back({to_vector(training), to_vector(held_out)});
           })
      .def("set_sweep_factory",
           [](RunContext& run, nb::handle get_source) {
             run.hooks->wrap_learner = make_remote_adapter(get_source);
           })
      .def("set_metric_resolver",
           [](RunContext& run, nb::handle find) { run.hooks->find_metric = make_metric_finder(find); })
      .def("resume",
           [](RunContext& run, std::string path, std::vector<std::string> arguments) {
             run.checkpoint_path = std::move(path);
             run.arguments = std::move(arguments);
           })
      .def("enable_importance", [](RunContext& run) { run.options.extras.importance = true; })
      .def("request_stop", [](RunContext& run) { run.progress.request_stop(); })
      .def("restart", [](RunContext& run) { std::construct_at(&run.progress); })
      .def_prop_ro("progress_fraction",
                   [](const RunContext& run) { return run.progress.get_completed_fraction(); });
}

}  // namespace
}  // namespace foldwise::python

NB_MODULE(_engine, module) {
  using namespace foldwise;
  using namespace foldwise::python;
  // A result in a script's globals references its scorer, which references those globals. That cycle should
  // not be reported as a leak at exit.
  nanobind::set_leak_warnings(false);
  const nb::exception<InputError> input_error(module, "InputError", PyExc_ValueError);
  const nb::exception<FitError> fit_error(module, "FitError", PyExc_RuntimeError);
  const nb::exception<Interrupted> interrupted(module, "Interrupted", PyExc_RuntimeError);

  module.attr("version") = version();
  module.def("list_settings", describe_settings);
  module.def("replace_flags", replace_flags);
  module.def("validate_outputs", validate_outputs);
  module.def("get_model_names", list_model_names);
  module.def("get_metric_names", list_metric_names);
  module.def("format_suggestion", [](std::string_view word, const std::vector<std::string>& choices) {
    return format_suggestion(word, choices);
  });
  module.def("sum_confusion", sum_confusion);
  module.def("run_command", run_command);
  nb::class_<OutputFile>(module, "OutputFile")
      .def(nb::init<std::string, const std::vector<std::string>&>())
      .def("write", [](const OutputFile& file, const nb::bytes& contents) {
        file.write({contents.c_str(), contents.size()});
      });

  register_parquet_decoder();
  bind_tables(module);
  bind_run(module);
  bind_datasets(module);
  bind_selection(module);
  bind_sweeps(module);
  bind_models(module);
  bind_results(module);
  bind_refit(module);
}
