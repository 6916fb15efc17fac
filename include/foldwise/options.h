// The options of a study. An empty field selects the default. Columns are named as Table::find_column takes
// them; an item of a list may hold several, with commas between.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "foldwise/table.h"
#include "foldwise/types.h"

namespace foldwise {

enum class SearchMethod { grid, grow, race, random };

// The best score, or the simplest candidate within one standard error of it.
enum class SelectionRule { best, one_se };

struct SearchOptions {
  SearchMethod method = SearchMethod::grid;
  // `grow` stops after this many steps without gain.
  std::size_t patience = 3;
  // How many candidates `random` draws.
  std::size_t candidate_count = 20;
  SelectionRule selection_rule = SelectionRule::best;
};

class Learner;
struct ExtensionHooks;

// A model and the values to try, as users write it:
//   knn:n_neighbors=1..50          counts
//   ridge:alpha=1e-3..1e3/100      100 log-spaced values
//   svm:C=0.1,1,10:gamma=scale     lists
struct ModelSpec {
  std::shared_ptr<const Learner> learner;
  // Empty if the spec has no parameters, in which case the learner's default grid applies.
  ParameterGrid grid;

  ModelSpec(std::shared_ptr<const Learner> base_learner, ParameterGrid values)
      : learner(std::move(base_learner)), grid(std::move(values)) {}
  // Throws InputError.
  ModelSpec(std::string_view text);
  ModelSpec(const std::string& text) : ModelSpec(std::string_view(text)) {}
  ModelSpec(const char* text) : ModelSpec(std::string_view(text)) {}
};

struct ColumnOptions {
  std::vector<std::string> features;
  std::vector<std::string> drop;
  // Retained even if a check flags them as identifiers or leaks.
  std::vector<std::string> keep;
  std::vector<std::string> categorical;
  std::string weight;
  bool drop_incomplete = false;
  // Rows with an earlier time are left out.
  std::string train_from;
  // No features: they are copied beside each row's prediction.
  std::vector<std::string> identifiers;
  // Free text, beside the columns that are inferred to be.
  std::vector<std::string> text;
  // Under a time plan, whether the target's past values are features.
  bool lags = true;
};

enum class TargetTransform { automatic, none, log };

// What a decision threshold is chosen to achieve.
struct ThresholdGoal {
  enum class Kind { recall, precision, f1 };

  Kind kind = Kind::f1;
  // The recall or precision to reach. F1 is maximized.
  double value = 0;
};

struct TaskOptions {
  std::optional<Task> kind;
  std::string positive;
  TargetTransform transform = TargetTransform::automatic;
  std::optional<MisclassificationCosts> costs;
  std::optional<double> threshold;
  // Chooses the threshold after the model is selected. It excludes `threshold` and `costs`.
  std::optional<ThresholdGoal> threshold_goal;
};

struct SplitOptions {
  std::optional<std::size_t> folds;
  bool leave_one_out = false;
  std::optional<std::size_t> repeats;
  std::optional<double> holdout;
  bool in_order = false;
  // Declares the rows independent.
  bool shuffle = false;
  std::string group;
  std::string time;
  std::string fold_column;
  // Spans of time, as TimeSpan::parse takes them.
  std::string horizon;
  std::string gap;
  std::string window;
};

// The holdout test set. At most one source may be set.
struct TestOptions {
  std::optional<double> fraction;
  std::string from;
  std::string file;
  std::shared_ptr<const Table> table;
};

struct CurveOptions {
  std::optional<double> goal;
  // Fractions of each split's training rows.
  std::vector<double> sizes;
};

// Parts of a result that cost time, and are computed only on request.
struct OptionalOutputs {
  bool training_scores = false;
  bool fitted_model = false;
  bool out_of_fold = false;
  bool importance = false;
};

struct Options {
  std::string target;
  std::vector<ModelSpec> models;
  // What `compare` tries when `models` is empty. The default is Preset::balanced.
  std::optional<Preset> preset;
  // Whether `compare` adds a weighted mean of its models. By default it does so when `models` is empty.
  std::optional<bool> ensemble;
  // The first is the primary metric, which selects the model.
  std::vector<std::string> metrics;
  // For `score`: the columns that hold predictions.
  std::vector<std::string> predictions;
  ReadOptions reading;
  ColumnOptions columns;
  TaskOptions task;
  Scaling scaling = Scaling::standard;
  SplitOptions splits;
  TestOptions test;
  SearchOptions search;
  bool nested = false;
  CurveOptions curve;
  OptionalOutputs extras;
  bool checks = true;
  std::uint64_t seed = 0;
  // 0 uses every core.
  std::size_t threads = 0;
  // The selected model is also scored on each value of these columns.
  std::vector<std::string> segment_columns;
  // For `predict`: the coverage of each row's prediction interval or set.
  std::optional<double> interval_level;
  // For the language bindings.
  std::shared_ptr<const ExtensionHooks> hooks;
};

// `options.reading`, with the role of each column that the options name. Read a study's table with it, so
// that a category, class, group or fold keeps its text: "1.1" is then not "1.10", and "NA" is a level.
[[nodiscard]] ReadOptions make_read_options(const Options& options);

}  // namespace foldwise
