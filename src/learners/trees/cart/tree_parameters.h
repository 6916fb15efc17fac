// The hyperparameters of scikit-learn's decision trees, which all exact tree learners declare and read alike.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "learners/trees/cart/incremental_tree.h"

namespace foldwise::trees {

[[nodiscard]] Parameter make_keyword_parameter(std::string name, std::string help,
                                               std::vector<std::string> keywords);
[[nodiscard]] Parameter make_n_estimators_parameter(double default_value);
[[nodiscard]] Parameter make_max_features_parameter(std::string default_value);
[[nodiscard]] Parameter make_ccp_alpha_parameter();
[[nodiscard]] Parameter make_splitter_parameter();
[[nodiscard]] Parameter make_class_weight_parameter();

// `leading`, followed by the common tree parameters that it lacks. The first `released_count` are part of
// every checkpoint key, and the others only when they are set.
[[nodiscard]] std::vector<Parameter> add_tree_parameters(std::vector<Parameter> leading,
                                                         std::size_t released_count = no_limit);

// Throws InputError if the keyword of parameter `name` belongs to the other task than that of `data`.
void validate_task_keyword(const Dataset& data, const Params& params, std::string_view name,
                           std::initializer_list<std::string_view> class_keywords,
                           std::initializer_list<std::string_view> regression_keywords);
// The same for `criterion` and `class_weight`.
void validate_tree_params(const Dataset& data, const Params& params);

[[nodiscard]] SplitSettings read_split_settings(const Dataset& data, std::size_t training_row_count,
                                                const Params& params);
[[nodiscard]] TreeSizeLimits read_size_limits(std::size_t training_row_count, const Params& params);
// Sets the parameters that read_size_limits reads to constants.
[[nodiscard]] Params reset_size_limits(const Params& params);
// Groups the candidates that differ only in those parameters and in n_estimators.
[[nodiscard]] std::vector<std::vector<std::size_t>> group_by_shared_tree(std::span<const Params> candidates);

// The time to grow one tree on `row_count` distinct rows.
[[nodiscard]] double estimate_tree_seconds(const Dataset& data, double row_count,
                                           const SplitSettings& settings, const TreeSizeLimits& limits);
// The memory of FeatureColumns and of two threads' trees.
[[nodiscard]] double estimate_tree_bytes(const Dataset& data);

}  // namespace foldwise::trees
