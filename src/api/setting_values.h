// Parsers for option values. Each throws an InputError that completes "--flag ...".
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "foldwise/options.h"

namespace foldwise {

[[nodiscard]] double parse_number_option(std::string_view text);
[[nodiscard]] std::size_t parse_count_option(std::string_view text, std::size_t min_value,
                                             std::size_t max_value = 1'000'000'000);
// Between 0 and 1, written as 0.25 or 25%.
[[nodiscard]] double parse_fraction_option(std::string_view text, std::string_view example = "0.25");
// Ascending, above 0 and up to 1.
[[nodiscard]] std::vector<double> parse_fraction_list(std::string_view text);
// The position of `text` among `choices`.
[[nodiscard]] std::size_t parse_choice_option(std::string_view text,
                                              std::initializer_list<std::string_view> choices);
// "fn=5,fp=1".
[[nodiscard]] MisclassificationCosts parse_costs_option(std::string_view text);
// Sets the threshold from "0.3", or its goal from "recall=0.8", "precision=0.9" or "f1".
void parse_threshold_option(std::string_view text, TaskOptions& task);
// One character, or "tab", "space", "comma" or "semicolon".
[[nodiscard]] char parse_separator_option(std::string_view text);

}  // namespace foldwise
