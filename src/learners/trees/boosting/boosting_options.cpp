#include "learners/trees/boosting/boosting_options.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "learners/objectives/objective.h"
#include "learners/trees/boosting/histogram_splitter.h"
#include "learners/trees/cart/tree_parameters.h"
#include "learners/trees/size_parameters.h"

namespace foldwise::trees {
namespace {

Parameter make_fraction_parameter(std::string name, std::string help, double default_value,
                                  SimplerDirection simpler_direction = SimplerDirection::neither) {
  return {.name = std::move(name),
          .help = std::move(help),
          .default_value = default_value,
          .number_kind = NumberKind::real,
          .max_value = 1,
          .is_min_exclusive = true,
          .simpler_direction = simpler_direction};
}

// The first keyword is the default.
// The parameters that checkpoint keys omit at their default values.
std::vector<Parameter> make_optional_parameters() {
  return {
      make_fraction_parameter("subsample", "The fraction of the rows that each tree's splits are chosen on.",
                              1),
      make_fraction_parameter(
          "max_features", "The fraction of the features that each split draws, or each symmetric tree.", 1),
      make_keyword_parameter("splitter", "Whether a split tries every threshold, or random ones.",
                             {"best", "random"}),
      make_keyword_parameter("loss", "The loss to minimize. auto is squared_error or log_loss.",
                             objectives::list_loss_names()),
      make_fraction_parameter("quantile", "The quantile that loss=quantile predicts.", 0.5),
      make_keyword_parameter("class_weight", "balanced weights each class by the inverse of its frequency.",
                             {"none", "balanced"}),
      make_keyword_parameter("grow_policy", "A symmetric tree applies one rule to all nodes of each depth.",
                             {"leafwise", "symmetric"}),
      {.name = "target_encoding",
       .help = "Categorical features with at least this many levels are replaced by target statistics.",
       .default_value = "none",
       .number_kind = NumberKind::integer,
       .min_value = 2,
       .keywords = {"none"}},
      {.name = "max_pairs",
       .help = "The maximum number of pairs of categorical features that target_encoding adds.",
       .default_value = 0.0,
       .number_kind = NumberKind::integer,
       .max_value = 1000}};
}

}  // namespace

std::size_t TreeOptions::get_symmetric_depth() const {
  return std::min({max_depth, max_symmetric_depth, static_cast<std::size_t>(std::bit_width(max_leaves)) - 1});
}

std::size_t TreeOptions::count_sampled_features(std::size_t feature_count) const {
  return static_cast<std::size_t>(std::ceil(feature_fraction * static_cast<double>(feature_count)));
}

std::vector<Parameter> make_boosting_parameters() {
  std::vector<Parameter> parameters = {
      {.name = "max_iter",
       .help = "The number of rounds. Among three classes or more, a leafwise round has a tree a class.",
       .default_value = 100.0,
       .number_kind = NumberKind::integer,
       .min_value = 1,
       .max_value = 100'000,
       .simpler_direction = SimplerDirection::lower},
      make_fraction_parameter("learning_rate", "The fraction of each tree's correction that is applied.", 0.1,
                              SimplerDirection::lower),
      make_max_leaf_nodes_parameter(31.0),
      make_max_depth_parameter(),
      make_min_samples_leaf_parameter(20),
      {.name = "l2_regularization",
       .help = "The penalty on the squares of the leaves' values.",
       .default_value = 0.0,
       .number_kind = NumberKind::real,
       .simpler_direction = SimplerDirection::higher},
      {.name = "max_bins",
       .help = "The maximum number of bins for a numeric feature.",
       .default_value = static_cast<double>(max_boosting_bins),
       .number_kind = NumberKind::integer,
       .min_value = 2,
       .max_value = max_boosting_bins,
       .simpler_direction = SimplerDirection::lower}};
  for (Parameter& parameter : make_optional_parameters()) {
    parameter.is_keyed_only_if_set = true;
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

BoostingOptions parse_boosting_options(const Params& params, const Schema& schema) {
  BoostingOptions options{
      .binning = {.max_bins = params.get_count("max_bins"),
                  .min_level_rows = std::min(categorical_smoothing, params.get_count("min_samples_leaf"))},
      .tree = {.max_leaves = params.get_count("max_leaf_nodes"),
               .max_depth = params.get_count("max_depth"),
               .min_leaf_rows = params.get_count("min_samples_leaf"),
               .l2 = params.get_number("l2_regularization"),
               .learning_rate = params.get_number("learning_rate"),
               .row_fraction = params.get_number("subsample"),
               .feature_fraction = params.get_number("max_features"),
               .has_random_thresholds = params.has_keyword("splitter", "random")},
      .is_symmetric = params.has_keyword("grow_policy", "symmetric"),
      .loss = std::get<std::string>(params.at("loss")),
      .quantile = params.get_number("quantile"),
      .balances_classes = params.has_keyword("class_weight", "balanced")};
  // Without categorical features the value has no effect, and configurations can share their bins.
  if (schema.categorical_features.empty()) options.binning.min_level_rows = 1;
  const std::size_t min_levels = params.get_count("target_encoding");
  const auto has_many_levels = [&](const CategoricalFeature& category) {
    return category.levels.size() + 1 >= min_levels;
  };
  if (std::ranges::any_of(schema.categorical_features, has_many_levels))
    options.binning.target_encoding = {min_levels, params.get_count("max_pairs")};
  return options;
}

double compute_mean_weight(std::span<const double> weights) {
  return weights.empty() ? 1 : std::accumulate(weights.begin(), weights.end(), 0.0) / weights.size();
}

}  // namespace foldwise::trees
