#include "learners/neural/trainer.h"

#include <algorithm>
#include <cmath>

#include "core/string_format.h"
#include "foldwise/error.h"
#include "learners/neural/muon.h"
#include "learners/size_list.h"

namespace foldwise::neural {
namespace {

constexpr double first_moment_decay = 0.9;
constexpr double second_moment_decay = 0.95;
constexpr double warmup_steps = 10;
// The average gives step t a weight proportional to t to the power of this, minus one.
constexpr double averaging_power = 7;

// Multiples of the learning rate.
constexpr double coefficient_rate_factor = 0.3;
constexpr double level_rate_factor = 0.5;

constexpr double level_deviation = 0.2;
// A level of n training rows is replaced by the unseen level with probability this / (this + n).
constexpr double level_dropout_rows = 2;

// The weight of the newest of `step_count` terms in a bias-corrected exponential moving average.
float compute_moment_rate(double decay, std::size_t step_count) {
  return static_cast<float>((1 - decay) / (1 - std::pow(decay, step_count)));
}

TargetScaling fit_target_scaling(const Dataset& data, Rows rows) {
  if (data.is_classification()) return {};
  const auto [mean, standard_deviation] = compute_target_moments(data, rows);
  const auto [low, high] = std::ranges::minmax(gather_elements(data.target, rows));
  return {mean, standard_deviation > 0 ? standard_deviation : 1, {low, high}};
}

// The outputs of the best constant model. A class that is absent from `rows` gets a finite logit.
std::vector<double> compute_output_biases(const Dataset& data, Rows rows) {
  if (!data.is_classification()) return {0};
  std::vector<double> logits = sum_class_weights(data, rows);
  const double largest = std::ranges::max(logits);
  for (double& logit : logits) logit = std::log(std::max(logit / largest, 0.1 / rows.size()));
  if (logits.size() > 2) return logits;
  return {logits.back() - logits.front()};
}

// A key that differs between splits, so that their networks start apart, which improves their mean. It
// depends neither on row indices nor on the target's unit.
std::uint64_t hash_target_order(const Dataset& data, Rows rows) {
  std::uint64_t hash = 0;
  for (std::size_t i = 1; i < rows.size(); ++i)
    hash = hash * 1'000'003 + (data.target[rows[i]] > data.target[rows[i - 1]] ? 1 : 2);
  return hash;
}

bool has_bounded_values(std::span<const float> values) {
  // Larger weights overflow in a forward pass.
  return std::ranges::all_of(values, [](float value) { return std::abs(value) < 1e6F; });
}

}  // namespace

TrainingOptions TrainingOptions::from_params(const Params& params, std::size_t row_count) {
  const ParameterValue& sizes = params.at("hidden_layer_sizes");
  const std::size_t batch_size =
      params.has_keyword("batch_size", "auto") ? 200 : params.get_count("batch_size");
  return {.architecture = {.embedding_size = params.get_count("embedding_size"),
                           .hidden_sizes = std::holds_alternative<double>(sizes)
                                               ? std::vector{params.get_count("hidden_layer_sizes")}
                                               : parse_size_list(std::get<std::string>(sizes)),
                           .activation = parse_activation(std::get<std::string>(params.at("activation")))},
          .learning_rate = params.get_number("learning_rate_init"),
          .batch_size = std::clamp<std::size_t>(row_count, 1, batch_size),
          .alpha = params.get_number("alpha"),
          .weight_decay = params.get_number("weight_decay"),
          .dropout = params.get_number("dropout"),
          .solver = params.has_keyword("solver", "muon") ? Solver::muon : Solver::adam};
}

// Exists only during train_until.
struct Trainer::Workspace {
  struct Label {
    // A standardized number, or a class index.
    float target;
    // With mean 1.
    float weight;
  };

  EncodedRows batch;
  ForwardPass pass;
  Buffer<float> gradient;
  std::vector<Label> labels;
  MuonOptimizer muon;
};

Trainer::Trainer(const Dataset& data, Rows rows, TrainingOptions options, const FitContext& context)
    : data_(data),
      rows_(rows.begin(), rows.end()),
      options_(std::move(options)),
      context_(context),
      target_scaling_(fit_target_scaling(data, rows)),
      network_(std::make_shared<const InputEncoder>(InputEncoder::fit(data, rows)), options_.architecture,
               data.schema.get_output_count()),
      parameterization_(network_),
      first_moments_(parameterization_.get_parameter_count(), 0),
      second_moments_(first_moments_),
      level_second_moments_(network_.encoder->categories.size()) {
  context_.seed = Random(context.seed, "mlp", {hash_target_order(data, rows)}).draw_bits();
  Random random(context_.seed, "mlp weights");
  parameters_ =
      parameterization_.draw_initial_parameters(network_, compute_output_biases(data, rows), random);
  initialize_levels(random);
  average_parameters_ = parameters_;
  average_level_table_ = network_.level_table;
}

void Trainer::initialize_levels(Random& random) {
  const InputEncoder& encoder = *network_.encoder;
  std::vector<double> counts(encoder.level_table_rows);
  level_settings_.resize(counts.size());
  const double batch_fraction = 1.0 * options_.batch_size / rows_.size();
  for (std::size_t feature = 0; feature < encoder.categories.size(); ++feature) {
    const InputEncoder::Category& category = encoder.categories[feature];
    for (const Row row : rows_) ++counts[category.level_rows[data_.inputs.codes(row, feature)]];
    for (const std::uint32_t level : category.level_rows) {
      if (level == category.unseen_row) continue;
      level_settings_[level].dropout_rate = level_dropout_rows / (level_dropout_rows + counts[level]);
      counts[category.unseen_row] += counts[level] * level_settings_[level].dropout_rate;
      // A rare level starts near zero, because its few updates could not undo a random start.
      const double deviation = level_deviation * counts[level] / (counts[level] + 50);
      for (float& value : network_.level_table.get_row(level).first(category.embedding_size))
        value = draw_initial_value(deviation, random);
    }
  }
  for (std::size_t level = 0; level < counts.size(); ++level)
    level_settings_[level].step_scale = 1 / std::sqrt(std::max(1.0, counts[level] * batch_fraction));
}

void Trainer::train_until(std::size_t epoch_count) {
  if (epoch_count <= epoch_count_) return;
  const InputEncoder& encoder = *network_.encoder;
  const std::size_t batch_size = options_.batch_size;
  if (!encoded_rows_) encoded_rows_ = encoder.encode(data_.inputs, rows_);
  Workspace workspace{
      .batch = {{batch_size, encoder.centres.size()}, {batch_size, encoder.categories.size()}},
      .pass = ForwardPass(network_, batch_size),
      .gradient = Buffer<float>(parameters_.size(), 0)};
  double mean_weight = 0;
  for (const Row row : rows_) mean_weight += data_.get_weight(row) / rows_.size();
  workspace.labels.reserve(rows_.size());
  for (const Row row : rows_) {
    workspace.labels.emplace_back(
        (data_.target[row] - target_scaling_.mean) / target_scaling_.standard_deviation,
        data_.get_weight(row) / mean_weight);
  }

  for (; epoch_count_ < epoch_count; ++epoch_count_) run_epoch(workspace);
  if (!has_bounded_values(average_parameters_) || !has_bounded_values(average_level_table_.get_values())) {
    throw FitError("the weights diverged with learning_rate_init=" + format_shortest(options_.learning_rate));
  }
}

void Trainer::run_epoch(Workspace& workspace) {
  Random random(context_.seed, "mlp epoch", {epoch_count_});
  std::vector<Row> order = make_indices(rows_.size());
  random.shuffle(order);
  // Batches have equal sizes, because a small last one would add noise.
  const std::size_t batch_count = divide_round_up(order.size(), options_.batch_size);
  // Averaging passes over the whole level table, so a large one makes it less frequent.
  const std::size_t averaging_interval = 4 + network_.level_table.get_row_count() / 1024;
  for (std::size_t batch = 0; batch < batch_count; ++batch) {
    context_.check_interrupt();
    const std::size_t begin = batch * order.size() / batch_count;
    const Rows indices = Rows(order).subspan(begin, (batch + 1) * order.size() / batch_count - begin);
    gather_batch(indices, workspace, random);
    parameterization_.write_weights(parameters_, network_);
    write_loss_derivatives(
        indices, workspace,
        workspace.pass.run(network_, workspace.batch, indices.size(), options_.dropout, &random));
    parameterization_.compute_gradient(parameters_, network_, workspace.batch, indices.size(), workspace.pass,
                                       workspace.gradient);
    ++step_count_;
    const float learning_rate = options_.learning_rate * std::min(1.0, step_count_ / warmup_steps);
    update_dense_parameters(workspace, learning_rate);
    update_levels(workspace, indices.size(), learning_rate);
    if ((batch_count - 1 - batch) % averaging_interval == 0) update_averages();
  }
}

void Trainer::gather_batch(Rows indices, Workspace& workspace, Random& random) const {
  const auto& categories = network_.encoder->categories;
  for (const Row index : indices) {
    __builtin_prefetch(encoded_rows_->positions.get_row(index).data());
    __builtin_prefetch(encoded_rows_->levels.get_row(index).data());
    __builtin_prefetch(&workspace.labels[index]);
  }
  // A linear congruential generator is enough for dropout, and far cheaper than `random`.
  std::uint64_t state = random.draw_bits();
  for (std::size_t i = 0; i < indices.size(); ++i) {
    std::ranges::copy(encoded_rows_->positions.get_row(indices[i]),
                      workspace.batch.positions.get_row(i).begin());
    for (std::size_t feature = 0; feature < categories.size(); ++feature) {
      const std::uint32_t level = encoded_rows_->levels(indices[i], feature);
      state = state * 6364136223846793005U + 1;
      const bool is_dropped = static_cast<int>(state >> 40) * 0x1p-24F < level_settings_[level].dropout_rate;
      workspace.batch.levels(i, feature) = is_dropped ? categories[feature].unseen_row : level;
    }
  }
}

void Trainer::write_loss_derivatives(Rows indices, const Workspace& workspace, FloatView outputs) const {
  const std::size_t output_count = network_.layers.back().output_size;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const auto [target, weight] = workspace.labels[indices[i]];
    const std::span<float> values = outputs.get_row(i).first(output_count);
    if (data_.is_classification()) convert_to_probabilities(values);
    if (output_count == 1) {
      values[0] -= target;
    } else {
      values[static_cast<std::size_t>(target)] -= 1;
    }
    for (float& value : values) value *= weight / indices.size();
  }
}

void Trainer::update_dense_parameters(Workspace& workspace, float learning_rate) {
  const OptimizerStep common_step{
      .learning_rate = learning_rate,
      .first_moment_rate = compute_moment_rate(first_moment_decay, step_count_),
      .second_moment_rate = compute_moment_rate(second_moment_decay, step_count_)};
  for (const ParameterBlock& block : parameterization_.get_blocks()) {
    OptimizerStep step = common_step;
    if (block.kind != ParameterKind::feature_scales && block.kind != ParameterKind::biases) {
      step.l2_penalty = options_.alpha / options_.batch_size;
      step.weight_decay = options_.weight_decay;
    }
    if (block.kind == ParameterKind::coefficients) step.learning_rate *= coefficient_rate_factor;
    if (block.kind == ParameterKind::hidden_weights && options_.solver == Solver::muon) {
      workspace.muon.apply_step(step, block.get_matrix(workspace.gradient), block.get_matrix(first_moments_),
                                block.get_matrix(parameters_));
      continue;
    }
    apply_adam_step(step, block.get_values(workspace.gradient), block.get_values(first_moments_),
                    block.get_values(second_moments_), block.get_values(parameters_));
  }
}

// Only the rows of the batch's levels change, so a step's cost does not depend on the number of levels. All
// levels of a feature share one second moment: with its own, a rare level would take full steps on noise.
void Trainer::update_levels(const Workspace& workspace, std::size_t row_count, float learning_rate) {
  constexpr std::size_t half = max_level_embedding_size / 2;
  const InputEncoder& encoder = *network_.encoder;
  const FloatMatrix& gradient = workspace.pass.values[0];
  const float moment_rate = compute_moment_rate(second_moment_decay, step_count_);
  std::size_t column = encoder.centres.size() * options_.architecture.embedding_size;
  for (std::size_t feature = 0; feature < encoder.categories.size(); ++feature) {
    const std::size_t size = encoder.categories[feature].embedding_size;
    std::array<float, half> squares{};
    for (std::size_t offset = column; offset < column + size; offset += half) {
      for (std::size_t row = 0; row < row_count; ++row) {
        for (std::size_t i = 0; i < half; ++i)
          squares[i] += gradient(row, offset + i) * gradient(row, offset + i);
      }
    }
    const float mean_square = std::ranges::fold_left(squares, 0.0F, std::plus()) / (row_count * size);
    float& second_moment = level_second_moments_[feature];
    second_moment += moment_rate * (mean_square + 1e-20F - second_moment);
    const float rate = level_rate_factor * learning_rate / std::sqrt(second_moment);

    for (std::size_t offset = 0; offset < size; offset += half) {
      for (std::size_t row = 0; row < row_count; ++row) {
        const std::uint32_t level = workspace.batch.levels(row, feature);
        const float step = rate * level_settings_[level].step_scale;
        float* const embedding = &network_.level_table(level, offset);
        std::array<float, half> updated;
        for (std::size_t i = 0; i < half; ++i)
          updated[i] = embedding[i] - step * gradient(row, column + offset + i);
        std::ranges::copy(updated, embedding);
      }
    }
    column += size;
  }
}

void Trainer::update_averages() {
  const float rate = 1 - std::pow(1.0 * averaged_step_count_ / step_count_, averaging_power);
  add_scaled(rate, parameters_, 1 - rate, average_parameters_);
  add_scaled(rate, network_.level_table.get_values(), 1 - rate, average_level_table_.get_values());
  averaged_step_count_ = step_count_;
}

MlpModel Trainer::make_model() const {
  Network network = network_;
  network.level_table = average_level_table_;
  parameterization_.write_weights(average_parameters_, network);
  return {std::move(network), data_.schema.task, target_scaling_};
}

std::size_t Trainer::get_encoded_bytes() const {
  if (!encoded_rows_) return 0;
  return encoded_rows_->positions.get_values().size_bytes() + encoded_rows_->levels.get_values().size_bytes();
}

std::size_t Trainer::get_size_in_bytes() const {
  return rows_.size() * sizeof(Row) + 4 * parameters_.size() * sizeof(float) +
         3 * network_.get_size_in_bytes();
}

}  // namespace foldwise::neural
