#include "learners/trees/cart/tree_parameters.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "learners/trees/size_parameters.h"

namespace foldwise::trees {
namespace {

Parameter make_regularizing_parameter(std::string name, std::string help,
                                      double max_value = std::numeric_limits<double>::infinity()) {
  return {.name = std::move(name),
          .help = std::move(help),
          .default_value = 0.0,
          .number_kind = NumberKind::real,
          .max_value = max_value,
          .simpler_direction = SimplerDirection::higher};
}

std::vector<Parameter> list_common_parameters() {
  return {
      make_max_depth_parameter(),
      make_min_samples_leaf_parameter(1),
      {.name = "min_samples_split",
       .help = "The minimum number of training rows in a node that is split.",
       .default_value = 2.0,
       .number_kind = NumberKind::integer,
       .min_value = 2,
       .simpler_direction = SimplerDirection::higher},
      make_max_features_parameter("none"),
      make_keyword_parameter(
          "criterion",
          "The impurity that splits decrease. auto is gini for classes, and squared_error "
          "for regression, which friedman_mse equals.",
          {"auto", "gini", "entropy", "log_loss", "squared_error", "friedman_mse", "poisson"}),
      make_max_leaf_nodes_parameter("none"),
      make_regularizing_parameter("min_impurity_decrease",
                                  "The minimum decrease in the whole tree's mean impurity from one split."),
      make_ccp_alpha_parameter(),
      make_regularizing_parameter("min_weight_fraction_leaf",
                                  "The minimum fraction of the total weight in a leaf.", 0.5),
      make_regularizing_parameter("min_samples_leaf_fraction",
                                  "min_samples_leaf as a fraction of the training rows. The larger applies.",
                                  1),
      make_regularizing_parameter("min_samples_split_fraction",
                                  "min_samples_split as a fraction of the training rows. The larger applies.",
                                  1)};
}

std::size_t read_max_features(const Dataset& data, const Params& params) {
  const double feature_count = data.schema.get_total_feature_count();
  double count = feature_count;
  if (const double* number = std::get_if<double>(&params.at("max_features"))) {
    count = *number <= 1 ? *number * feature_count : *number;
  } else if (params.has_keyword("max_features", "log2")) {
    count = std::log2(feature_count);
  } else if (params.has_keyword("max_features", "sqrt") ||
             (params.has_keyword("max_features", "auto") && data.is_classification())) {
    count = std::sqrt(feature_count);
  }
  return static_cast<std::size_t>(std::max(1.0, std::min(count, feature_count)));
}

Criterion read_criterion(const Dataset& data, const Params& params) {
  if (!data.is_classification())
    return params.has_keyword("criterion", "poisson") ? Criterion::poisson : Criterion::squared_error;
  const bool is_entropy =
      params.has_keyword("criterion", "entropy") || params.has_keyword("criterion", "log_loss");
  return is_entropy ? Criterion::entropy : Criterion::gini;
}

std::size_t read_row_limit(const Params& params, std::string_view count_name, std::string_view fraction_name,
                           std::size_t row_count) {
  return std::max(params.get_count(count_name),
                  static_cast<std::size_t>(std::ceil(params.get_number(fraction_name) * row_count)));
}

}  // namespace

Parameter make_keyword_parameter(std::string name, std::string help, std::vector<std::string> keywords) {
  Parameter parameter{.name = std::move(name), .help = std::move(help), .default_value = keywords.front()};
  parameter.keywords = std::move(keywords);
  return parameter;
}

Parameter make_n_estimators_parameter(double default_value) {
  return {.name = "n_estimators",
          .help = "The number of trees.",
          .default_value = default_value,
          .number_kind = NumberKind::integer,
          .min_value = 1,
          .max_value = 100'000,
          .simpler_direction = SimplerDirection::lower};
}

Parameter make_max_features_parameter(std::string default_value) {
  return {.name = "max_features",
          .help =
              "How many features each split draws: up to 1 a fraction of them, above 1 a count. auto is "
              "sqrt for classes, and all of them for regression. none is all of them.",
          .default_value = std::move(default_value),
          .number_kind = NumberKind::real,
          .is_min_exclusive = true,
          .keywords = {"auto", "sqrt", "log2", "none"}};
}

Parameter make_ccp_alpha_parameter() {
  return make_regularizing_parameter(
      "ccp_alpha", "Prunes the branches that lower the impurity by no more than this a leaf.");
}

Parameter make_splitter_parameter() {
  return make_keyword_parameter(
      "splitter", "Whether a feature is tried at every threshold, or at one random one.", {"best", "random"});
}

Parameter make_class_weight_parameter() {
  return make_keyword_parameter("class_weight",
                                "balanced weights each class by the inverse of its frequency in the fit.",
                                {"none", "balanced"});
}

std::vector<Parameter> add_tree_parameters(std::vector<Parameter> leading, std::size_t released_count) {
  for (Parameter& parameter : list_common_parameters()) {
    if (!std::ranges::contains(leading, parameter.name, &Parameter::name))
      leading.push_back(std::move(parameter));
  }
  for (std::size_t index = released_count; index < leading.size(); ++index)
    leading[index].is_keyed_only_if_set = true;
  return leading;
}

void validate_task_keyword(const Dataset& data, const Params& params, std::string_view name,
                           std::initializer_list<std::string_view> class_keywords,
                           std::initializer_list<std::string_view> regression_keywords) {
  const bool has_classes = data.is_classification();
  for (const std::string_view keyword : has_classes ? regression_keywords : class_keywords) {
    if (!params.has_keyword(name, keyword)) continue;
    throw InputError(fmt::format(
        "{}={} applies only to {}, and this task is {}. Remove it, or change --task.", name, keyword,
        has_classes ? "regression" : "classification", has_classes ? "classification" : "regression"));
  }
}

void validate_tree_params(const Dataset& data, const Params& params) {
  validate_task_keyword(data, params, "criterion", {"gini", "entropy", "log_loss"},
                        {"squared_error", "friedman_mse", "poisson"});
  validate_task_keyword(data, params, "class_weight", {"balanced", "balanced_subsample"}, {});
}

SplitSettings read_split_settings(const Dataset& data, std::size_t training_row_count, const Params& params) {
  return {.criterion = read_criterion(data, params),
          .max_features = read_max_features(data, params),
          .min_leaf_rows =
              read_row_limit(params, "min_samples_leaf", "min_samples_leaf_fraction", training_row_count),
          .min_leaf_weight_fraction = params.get_number("min_weight_fraction_leaf")};
}

TreeSizeLimits read_size_limits(std::size_t training_row_count, const Params& params) {
  return {.max_leaves = params.get_count("max_leaf_nodes"),
          .max_depth = params.get_count("max_depth"),
          .min_split_rows =
              read_row_limit(params, "min_samples_split", "min_samples_split_fraction", training_row_count),
          .min_impurity_decrease = params.get_number("min_impurity_decrease"),
          .ccp_alpha = params.get_number("ccp_alpha")};
}

Params reset_size_limits(const Params& params) {
  return params.with_value("max_leaf_nodes", "none")
      .with_value("max_depth", "none")
      .with_value("min_samples_split", 2.0)
      .with_value("min_samples_split_fraction", 0.0)
      .with_value("min_impurity_decrease", 0.0)
      .with_value("ccp_alpha", 0.0);
}

std::vector<std::vector<std::size_t>> group_by_shared_tree(std::span<const Params> candidates) {
  return group_candidates_ignoring(candidates,
                                   {"n_estimators", "max_leaf_nodes", "max_depth", "min_samples_split",
                                    "min_samples_split_fraction", "min_impurity_decrease", "ccp_alpha"});
}

double estimate_tree_seconds(const Dataset& data, double row_count, const SplitSettings& settings,
                             const TreeSizeLimits& limits) {
  const bool has_classes = is_class_criterion(settings.criterion);
  // Nodes of few classes are pure long before they are single rows.
  const double rows_per_leaf = std::max({has_classes ? (settings.has_random_thresholds ? 3.0 : 6.0) : 1.0,
                                         1.5 * settings.min_leaf_rows, limits.min_split_rows / 2.0});
  const double leaf_count =
      std::max(1.0, std::min({row_count / rows_per_leaf, static_cast<double>(limits.max_leaves),
                              std::exp2(std::min<std::size_t>(limits.max_depth, 60))}));
  const double depth = std::min<double>(estimate_depth(leaf_count), limits.max_depth);
  const double feature_count = std::min(settings.max_features, data.schema.get_feature_count());
  const double categorical_fraction = static_cast<double>(data.schema.categorical_features.size()) /
                                      std::max<std::size_t>(data.schema.get_feature_count(), 1);
  double value_seconds = 2.5e-9;
  if (!settings.has_random_thresholds) {
    const double channel_count = has_classes ? std::min<std::size_t>(data.schema.classes.size(), 8) : 2;
    value_seconds = 3.5e-9 + channel_count * (settings.criterion == Criterion::entropy ? 1.2e-9 : 0.4e-9);
  }
  // Reads miss the second-level cache from a few thousand rows on.
  const double cache_penalty = 1 + 1.3 * row_count / (row_count + 5000);
  return row_count * depth * (1.2e-8 + feature_count * value_seconds) * cache_penalty +
         leaf_count * (3e-7 + feature_count * (2e-8 + 1.5e-7 * categorical_fraction));
}

double estimate_tree_bytes(const Dataset& data) {
  return data.get_row_count() * (16.0 * data.schema.numeric_features.size() + 300);
}

}  // namespace foldwise::trees
