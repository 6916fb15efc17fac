#include "api/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "api/setting_values.h"
#include "core/string_format.h"
#include "foldwise/error.h"
#include "learners/parameters.h"

namespace foldwise {
namespace {

using Text = std::string_view;
using enum Command;

constexpr bool repeatable = true;
constexpr std::size_t max_repeats = 1000;

// clang-format off
SettingGroup make_target_settings() {
  return {"Target", {compare, tune, curve, check, split, score}, {
    {"target", "COL", "The column to predict: a name, or a number from 1.",
     [](Options& o, Text v) { o.target = v; }},
    {"task", "KIND", "regression or classification. Otherwise inferred, and printed.",
     [](Options& o, Text v) { o.task.kind = Task(parse_choice_option(v, {"regression", "classification"})); }},
    {"positive", "LABEL", "The class that precision and recall are about. Otherwise inferred, and printed.",
     [](Options& o, Text v) { o.task.positive = v; }},
  }};
}

SettingGroup make_model_settings() {
  return {"Models", {compare, tune, curve}, {
    {"model", "SPEC", "A model and the values to try, such as knn:n_neighbors=1..50. Repeatable.",
     [](Options& o, Text v) { o.models.emplace_back(v); }, repeatable},
    {"scale", "HOW", "standard (the default) or none: whether numbers are centred and scaled in each split.",
     [](Options& o, Text v) { o.scaling = Scaling(parse_choice_option(v, {"standard", "none"})); }},
    {"target-transform", "HOW", "log or none. Models learn the log of the target; scores stay in its units.",
     [](Options& o, Text v) { o.task.transform = TargetTransform(1 + parse_choice_option(v, {"none", "log"})); }},
  }};
}

SettingGroup make_preset_settings() {
  return {"Effort", {compare, check, split}, {
    {"preset", "NAME", "fast, balanced (the default) or best: how many models and folds a compare without --model tries.",
     [](Options& o, Text v) { o.preset = Preset(parse_choice_option(v, {"fast", "balanced", "best"})); }},
  }};
}

SettingGroup make_ensemble_settings() {
  return {"Ensemble", {compare}, {
    {"ensemble", "", "Also try a weighted mean of the models. The default without --model; the same as --model ensemble.",
     [](Options& o, Text) { o.ensemble = true; }},
    {"no-ensemble", "", "Select a single model, and not a weighted mean of several.",
     [](Options& o, Text) { o.ensemble = false; }},
  }};
}

SettingGroup make_search_settings() {
  return {"Search", {compare, tune}, {
    {"search", "HOW", "grid (the default), grow, race or random.",
     [](Options& o, Text v) { o.search.method = SearchMethod(parse_choice_option(v, {"grid", "grow", "race", "random"})); }},
    {"patience", "N", "grow stops after this many steps without gain. Default 3.",
     [](Options& o, Text v) { o.search.patience = parse_count_option(v, 1); }},
    {"candidates", "N", "How many candidates random draws from each grid. Default 20.",
     [](Options& o, Text v) { o.search.candidate_count = parse_count_option(v, 1); }},
    {"pick", "RULE", "best (the default), or one-se: the simplest within one standard error of the best.",
     [](Options& o, Text v) { o.search.selection_rule = SelectionRule(parse_choice_option(v, {"best", "one-se"})); }},
    {"nested", "", "Estimate by nested cross-validation: repeat the whole choice inside each split.",
     [](Options& o, Text) { o.nested = true; }},
  }};
}

SettingGroup make_curve_settings() {
  return {"Learning curve", {curve}, {
    {"goal", "SCORE", "The score that you need. Default: the best default model's.",
     [](Options& o, Text v) { o.curve.goal = parse_number_option(v); }},
    {"sizes", "A,B", "Fractions of the training rows. Default 0.1,0.2,...,1.",
     [](Options& o, Text v) { o.curve.sizes = parse_fraction_list(v); }},
  }};
}

SettingGroup make_prediction_settings() {
  return {"Predictions", {score}, {
    {"predictions", "A,B", "Columns of predictions: numbers, labels, or the positive class's probability.",
     [](Options& o, Text v) { o.predictions.emplace_back(v); }, repeatable},
  }};
}

SettingGroup make_scoring_settings() {
  return {"Scoring", {compare, tune, curve, check, score}, {
    {"metric", "A,B", "The first decides. Default rmse; accuracy; roc_auc when one of two classes is under 10%; log_loss with --threshold.",
     [](Options& o, Text v) { std::ranges::move(split_string(v, ','), std::back_inserter(o.metrics)); }, repeatable},
    {"cost", "fn=5,fp=1", "What a missed positive and a false alarm cost. Sets the metric and the threshold.",
     [](Options& o, Text v) { o.task.costs = parse_costs_option(v); }},
    {"threshold", "P|GOAL", "The probability above which a row is called positive (default 0.5), or a goal that chooses it: recall=0.8, precision=0.9 or f1.",
     [](Options& o, Text v) { parse_threshold_option(v, o.task); }},
  }};
}

SettingGroup make_segment_settings() {
  return {"Segments", {compare, tune, score, test}, {
    {"by", "A,B", "Also score the winner on each value of these columns.",
     [](Options& o, Text v) { o.segment_columns.emplace_back(v); }, repeatable},
  }};
}

SettingGroup make_column_settings() {
  return {"Columns and rows", {compare, tune, curve, check, split}, {
    {"features", "A,B", "Use only these columns.",
     [](Options& o, Text v) { o.columns.features.emplace_back(v); }, repeatable},
    {"drop", "A,B", "Leave these columns out.",
     [](Options& o, Text v) { o.columns.drop.emplace_back(v); }, repeatable},
    {"keep", "A,B", "Keep columns that a check flags as identifiers or leaks.",
     [](Options& o, Text v) { o.columns.keep.emplace_back(v); }, repeatable},
    {"categorical", "A,B", "Treat these columns as categories: each distinct text is a level.",
     [](Options& o, Text v) { o.columns.categorical.emplace_back(v); }, repeatable},
    {"text", "A,B", "Treat these columns as free text. Otherwise inferred, and printed.",
     [](Options& o, Text v) { o.columns.text.emplace_back(v); }, repeatable},
    {"lags", "HOW", "auto (the default) or none: whether a time plan's models get the target's past as features.",
     [](Options& o, Text v) { o.columns.lags = parse_choice_option(v, {"auto", "none"}) == 0; }},
    {"drop-incomplete", "", "Leave out rows with a missing feature, rather than impute.",
     [](Options& o, Text) { o.columns.drop_incomplete = true; }},
    {"train-from", "DATE", "Leave out rows from before this date.",
     [](Options& o, Text v) { o.columns.train_from = v; }},
  }};
}

SettingGroup make_identifier_settings() {
  return {"Identifiers", {compare, tune, curve, check, split, predict}, {
    {"id", "A,B", "Columns that are no features, and are copied beside each row's prediction. A saved model remembers them.",
     [](Options& o, Text v) { o.columns.identifiers.emplace_back(v); }, repeatable},
  }};
}

SettingGroup make_interval_settings() {
  return {"Prediction intervals", {predict}, {
    {"interval", "LEVEL", "Add a range, or a set of classes, that holds the true value this often, such as 0.9.",
     [](Options& o, Text v) { o.interval_level = parse_fraction_option(v, "0.9"); }},
  }};
}

SettingGroup make_row_settings() {
  return {"How rows relate", {compare, tune, curve, check, split, score, test}, {
    {"weight", "COL", "Row weights, for fitting, scaling and scoring alike.",
     [](Options& o, Text v) { o.columns.weight = v; }},
    {"group", "COL", "Rows with the same value belong together. With --time, each value is a series.",
     [](Options& o, Text v) { o.splits.group = v; }},
    {"time", "COL", "Dates or numbers. Train on the past, and validate on what follows.",
     [](Options& o, Text v) { o.splits.time = v; }},
  }};
}

SettingGroup make_split_settings() {
  return {"Splits", {compare, tune, curve, check, split}, {
    {"folds", "N|loo", "How many folds, or leave-one-out. Default 10; fewer for a class of under 20 rows, or as --preset chooses.",
     [](Options& o, Text v) {
       o.splits.leave_one_out = to_lower_case(v) == "loo";
       if (!o.splits.leave_one_out) o.splits.folds = parse_count_option(v, 2);
     }},
    {"repeats", "N", "Repeat the k-fold split this many times. Default 1; 3 to 6 for the default folds under 1,000 rows.",
     [](Options& o, Text v) { o.splits.repeats = parse_count_option(v, 1, max_repeats); }},
    {"holdout", "SHARE", "One split that holds out this fraction of the rows, such as 0.25.",
     [](Options& o, Text v) { o.splits.holdout = parse_fraction_option(v); }},
    {"in-order", "", "Take contiguous blocks, or the last rows, with no shuffle.",
     [](Options& o, Text) { o.splits.in_order = true; }},
    {"shuffle", "", "Declare the rows independent: never split by copies, group or time unasked.",
     [](Options& o, Text) { o.splits.shuffle = true; }},
    {"fold-column", "COL", "Take each row's fold from this column.",
     [](Options& o, Text v) { o.splits.fold_column = v; }},
    {"horizon", "SPAN", "How far ahead each time split predicts: 90d, 13w, 6mo, or a number.",
     [](Options& o, Text v) { o.splits.horizon = v; }},
    {"gap", "SPAN", "The time skipped between training and held-out rows.",
     [](Options& o, Text v) { o.splits.gap = v; }},
    {"window", "SPAN", "How far back each time split trains. Default: from the start.",
     [](Options& o, Text v) { o.splits.window = v; }},
  }};
}

SettingGroup make_test_settings() {
  return {"The holdout test set", {compare, tune, curve, check, split}, {
    {"test", "SHARE", "Hold out this fraction of the rows. Only the selected model is scored on them, once.",
     [](Options& o, Text v) { o.test.fraction = parse_fraction_option(v); }},
    {"test-from", "DATE", "Hold out the rows from this date on as the test set.",
     [](Options& o, Text v) { o.test.from = v; }},
    {"test-file", "FILE", "Take the test rows from another file.",
     [](Options& o, Text v) { o.test.file = v; }},
  }};
}

SettingGroup make_reading_settings() {
  return {"Reading", {compare, tune, curve, check, split, score, predict, test}, {
    {"encoding", "NAME", "The file's encoding, such as windows-1252. Default UTF-8.",
     [](Options& o, Text v) { o.reading.encoding = v; }},
    {"sheet", "NAME", "The sheet of a workbook: a name, or a number from 1.",
     [](Options& o, Text v) { o.reading.sheet = v; }},
    {"separator", "CHAR", "One character, tab or space.",
     [](Options& o, Text v) { o.reading.separator = parse_separator_option(v); }},
    {"decimal", "CHAR", "The decimal mark: a point or a comma.",
     [](Options& o, Text v) { o.reading.decimal = ".,.,"[parse_choice_option(v, {".", ",", "point", "comma"})]; }},
    {"header", "", "The first row names the columns, and no survey header follows it.",
     [](Options& o, Text) { o.reading.header = true; }},
    {"no-header", "", "The first row is data.",
     [](Options& o, Text) { o.reading.header = false; }},
    {"date-order", "ORDER", "dmy, mdy or ymd: settles dates such as 03/04/05.",
     [](Options& o, Text v) { o.reading.date_order = std::array{"dmy", "mdy", "ymd"}[parse_choice_option(v, {"dmy", "mdy", "ymd"})]; }},
    {"missing", "TEXT", "One more spelling of a missing cell. Repeatable.",
     [](Options& o, Text v) { o.reading.missing.emplace_back(v); }, repeatable},
  }};
}

SettingGroup make_execution_settings() {
  return {"Running", {compare, tune, curve, check, split, score, predict, test}, {
    {"seed", "N", "Decides every random choice. Default 0.",
     [](Options& o, Text v) { o.seed = parse_count_option(v, 0, no_limit); }},
    {"threads", "N", "Default: every core, or a container's CPU quota. The result is the same for any number.",
     [](Options& o, Text v) { o.threads = parse_count_option(v, 1); }},
    {"no-checks", "", "Skip the checks, and the automatic choice of plan that rests on them.",
     [](Options& o, Text) { o.checks = false; }},
  }};
}
// clang-format on

}  // namespace

std::string_view get_name(Command command) {
  constexpr std::array names = {"compare", "tune", "curve", "check", "split", "score", "predict", "test"};
  return names.at(static_cast<std::size_t>(command));
}

void Setting::apply_value(Options& options, std::string_view value) const {
  try {
    if (!placeholder.empty() && value.empty()) throw InputError("needs a value.");
    set_value(options, value);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--{} {}", name, error.what()));
  }
}

bool SettingGroup::applies_to(Command command) const { return std::ranges::contains(commands, command); }

std::span<const SettingGroup> get_setting_groups() {
  static const std::array groups = {
      make_target_settings(),   make_model_settings(),  make_preset_settings(),     make_ensemble_settings(),
      make_search_settings(),   make_curve_settings(),  make_prediction_settings(), make_scoring_settings(),
      make_segment_settings(),  make_column_settings(), make_identifier_settings(), make_interval_settings(),
      make_row_settings(),      make_split_settings(),  make_test_settings(),       make_reading_settings(),
      make_execution_settings()};
  return groups;
}

}  // namespace foldwise
