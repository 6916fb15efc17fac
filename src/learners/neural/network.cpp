#include "learners/neural/network.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "learners/neural/float_record.h"
#include "learners/size_list.h"

namespace foldwise::neural {
namespace {

// Calls visit(name, matrix) for each embedding table, without its padding.
void visit_tables(auto& network, const auto& visit) {
  const std::size_t numeric_width = network.encoder->centres.size() * network.architecture.embedding_size;
  visit("numeric_table",
        network.numeric_table.as_view().slice_rows(0, missing_value_row + 1).slice_columns(0, numeric_width));
  visit("level_table", network.level_table.as_view().slice_rows(0, network.encoder->level_table_rows));
}

void visit_layer(auto& layer, const auto& visit) {
  visit("weights", layer.weights.as_view().slice_columns(0, layer.output_size));
  visit("biases", View(layer.biases.data(), 1, layer.output_size));
}

void gather_level_embeddings(const Network& network, View<const std::uint32_t> levels, FloatView inputs) {
  constexpr std::size_t half = max_level_embedding_size / 2;
  std::size_t column = network.encoder->centres.size() * network.architecture.embedding_size;
  for (std::size_t feature = 0; feature < levels.get_column_count(); ++feature) {
    const std::size_t size = network.encoder->categories[feature].embedding_size;
    for (std::size_t row = 0; row < levels.get_row_count(); ++row) {
      const float* embedding = &network.level_table(levels(row, feature), 0);
      // Constant sizes compile to single vector moves.
      std::copy_n(embedding, half, &inputs(row, column));
      if (size > half) std::copy_n(embedding + half, half, &inputs(row, column + half));
    }
    column += size;
  }
}

}  // namespace

Activation parse_activation(std::string_view name) {
  return static_cast<Activation>(std::ranges::find(activation_names, name) - activation_names.begin());
}

Network::Network(std::shared_ptr<const InputEncoder> input_encoder, Architecture layout,
                 std::size_t output_count)
    : encoder(std::move(input_encoder)),
      architecture(std::move(layout)),
      numeric_table(numeric_table_rows, pad_to_vectors(encoder->centres.size() * architecture.embedding_size),
                    0),
      level_table(pad_to_vectors(encoder->level_table_rows), max_level_embedding_size, 0) {
  std::size_t input_size = encoder->get_input_size(architecture.embedding_size);
  const auto add_layer = [&](std::size_t size) {
    const std::size_t padded_size = pad_to_vectors(size);
    layers.push_back(
        {input_size, size, FloatMatrix(input_size, padded_size, 0), Buffer<float>(padded_size, 0)});
    input_size = size;
  };
  for (const std::size_t size : architecture.hidden_sizes) add_layer(size);
  add_layer(output_count);
}

std::size_t Network::get_size_in_bytes() const {
  std::size_t count = numeric_table.get_values().size() + level_table.get_values().size();
  for (const Layer& layer : layers) count += layer.weights.get_values().size() + layer.biases.size();
  return count * sizeof(float);
}

Record Network::to_record() const {
  Record record;
  record.set("encoder", encoder->to_record());
  record.set("embedding_size", static_cast<double>(architecture.embedding_size));
  record.set("activation", activation_names[std::to_underlying(architecture.activation)]);
  visit_tables(*this,
               [&](std::string_view name, ConstFloatView table) { store_matrix(record, name, table); });
  std::vector<Record> children(layers.size());
  for (std::size_t index = 0; index < layers.size(); ++index) {
    visit_layer(layers[index], [&](std::string_view name, ConstFloatView matrix) {
      store_matrix(children[index], name, matrix);
    });
  }
  record.set("layers", Record::Field(std::move(children)));
  return record;
}

Network Network::load(const Record& record, const Schema& schema) {
  auto encoder =
      std::make_shared<const InputEncoder>(InputEncoder::load(record.get_child("encoder"), schema));
  Architecture architecture{.embedding_size = record.get_index("embedding_size", max_embedding_size + 1),
                            .activation = parse_activation(record.get_text("activation"))};
  Record::require_valid_field(architecture.embedding_size > 0, "embedding_size");
  Record::require_valid_field(
      std::cmp_less(std::to_underlying(architecture.activation), activation_names.size()), "activation");

  // Sizes are checked against the stored weights before anything is allocated.
  const std::vector<Record>& children = record.get_children("layers");
  Record::require_valid_field(children.size() >= 2 && children.size() <= max_size_list_length + 1, "layers");
  std::size_t input_size = encoder->get_input_size(architecture.embedding_size);
  for (const Record& child : children) {
    const std::size_t size = child.get_numbers("biases").size();
    Record::require_valid_field(size > 0 && child.get_numbers("weights").size() == input_size * size,
                                "weights");
    architecture.hidden_sizes.push_back(size);
    input_size = size;
  }
  Record::require_valid_field(input_size == schema.get_output_count(), "biases");
  architecture.hidden_sizes.pop_back();

  Network network(std::move(encoder), std::move(architecture), schema.get_output_count());
  visit_tables(network, [&](std::string_view name, FloatView table) { load_matrix(record, name, table); });
  for (std::size_t index = 0; index < children.size(); ++index) {
    visit_layer(network.layers[index],
                [&](std::string_view name, FloatView matrix) { load_matrix(children[index], name, matrix); });
  }
  return network;
}

ForwardPass::ForwardPass(const Network& network, std::size_t max_row_count) {
  values.emplace_back(max_row_count, pad_to_vectors(network.layers.front().input_size), 0);
  for (const Layer& layer : network.layers) {
    values.emplace_back(max_row_count, layer.biases.size());
    if (&layer != &network.layers.back()) derivatives.emplace_back(max_row_count, layer.biases.size());
  }
}

FloatView ForwardPass::run(const Network& network, const EncodedRows& rows, std::size_t row_count,
                           float dropout_rate, Random* random) {
  // Backpropagation has overwritten the padding, which lies in the last vector of each row.
  if (const std::size_t width = values[0].get_column_count(); width > 0) {
    for (std::size_t row = 0; row < row_count; ++row)
      std::fill_n(&values[0](row, width - max_lanes), max_lanes, 0);
  }
  interpolate_embeddings(rows.positions.as_view().slice_rows(0, row_count),
                         network.architecture.embedding_size, network.numeric_table, values[0]);
  gather_level_embeddings(network, rows.levels.as_view().slice_rows(0, row_count), values[0]);
  for (std::size_t index = 0; index < network.layers.size(); ++index) {
    const Layer& layer = network.layers[index];
    FloatMatrix& outputs = values[index + 1];
    compute_product(values[index], layer.weights, outputs.as_view().slice_rows(0, row_count), layer.biases);
    if (index == derivatives.size()) break;
    const Dropout dropout{dropout_rate,
                          dropout_rate > 0 ? static_cast<std::uint32_t>(random->draw_bits()) : 0};
    apply_activation(network.architecture.activation, dropout,
                     outputs.get_values().first(row_count * outputs.get_column_count()),
                     derivatives[index].get_values());
  }
  return values.back().as_view().slice_rows(0, row_count);
}

template <class Real>
void convert_to_probabilities(std::span<Real> logits) {
  // Keeps probabilities positive, and gradients out of the slow subnormal range.
  constexpr Real max_log_odds = sizeof(Real) == sizeof(float) ? 20 : 35;
  if (logits.size() == 1) {
    logits[0] = 1 / (1 + std::exp(-std::clamp(logits[0], -max_log_odds, max_log_odds)));
    return;
  }
  const Real highest = std::ranges::max(logits);
  Real total = 0;
  for (Real& value : logits) {
    value = std::exp(std::max(value - highest, -max_log_odds));
    total += value;
  }
  for (Real& value : logits) value /= total;
}

template void convert_to_probabilities(std::span<float> logits);
template void convert_to_probabilities(std::span<double> logits);

}  // namespace foldwise::neural
