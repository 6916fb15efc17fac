#include <fmt/core.h>
#include <xxhash.h>

#include <array>

#include "data/sparse_block.h"
#include "foldwise/version.h"
#include "report/html/blocks.h"
#include "report/html/sections.h"
#include "report/note_sentences.h"

namespace foldwise::html {
namespace {

// Hashes the parsed values, so the result does not depend on the file format.
std::uint64_t hash_dataset(const Dataset& data) {
  std::uint64_t hash = 0;
  const auto add_to_hash = [&](const auto& values) {
    hash = XXH3_64bits_withSeed(values.data(), values.size() * sizeof(values[0]), hash);
  };
  for (Row row = 0; row < data.get_row_count(); ++row) {
    if (!data.schema.numeric_features.empty()) add_to_hash(data.inputs.numeric_values.get_row(row));
    if (!data.schema.categorical_features.empty()) add_to_hash(data.inputs.codes.get_row(row));
    for (const auto& block : data.inputs.sparse_blocks) add_to_hash(std::array{hash_sparse_row(*block, row)});
  }
  add_to_hash(data.inputs.times);
  add_to_hash(data.target);
  add_to_hash(data.weights);
  return hash;
}

Markup render_definition(std::string_view term, const Markup& value) {
  return {make_element("dt", term), make_element("dd", value)};
}

}  // namespace

Markup render_provenance_section(const StudyResult& result, std::string_view command_line) {
  Markup method;
  for (const std::string& sentence : describe_method(result)) method += make_element("p", sentence);
  const Markup entries = {
      command_line.empty()
          ? Markup()
          : render_definition("Command", make_element("code", render_text_with_flags(command_line))),
      render_definition("Seed", std::to_string(result.problem->options.seed)),
      render_definition("Version", fmt::format("foldwise {}", version())),
      render_definition(
          "Data hash",
          make_element("code", fmt::format("{:016x}", hash_dataset(result.problem->dataset.data)),
                       {{"title", "XXH3 of the features, target and weights of the rows that were scored"}})),
      render_definition("Method", method)};
  return render_section("To reproduce this", "", make_element("dl.provenance", entries));
}

}  // namespace foldwise::html
