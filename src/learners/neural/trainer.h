// Mini-batch training of a multilayer perceptron on squared error or cross-entropy.
//
// The learning rate is constant after a warm-up, and the model is a moving average of the weights over a
// window that grows with the step count. Averaging removes the gradient noise, as a decaying rate would, but
// nothing depends on the final epoch count: a fit of n epochs is a prefix of every longer one.
#pragma once

#include <optional>
#include <vector>

#include "learners/learner.h"
#include "learners/neural/backpropagation.h"
#include "learners/neural/mlp_model.h"

namespace foldwise::neural {

enum class Solver { adam, muon };

struct TrainingOptions {
  Architecture architecture;
  double learning_rate = 0.001;
  // At most the number of training rows.
  std::size_t batch_size = 200;
  // The penalty alpha / 2 * |weights|^2 is added to the summed loss of each batch.
  double alpha = 0;
  double weight_decay = 0;
  double dropout = 0;
  // For the hidden layers' weights. Everything else always uses Adam.
  Solver solver = Solver::adam;

  [[nodiscard]] static TrainingOptions from_params(const Params& params, std::size_t row_count);
};

class Trainer {
 public:
  // `data` must outlive the trainer.
  Trainer(const Dataset& data, Rows rows, TrainingOptions options, const FitContext& context);

  // Continues until `epoch_count` epochs are complete. Throws FitError if the weights diverge.
  void train_until(std::size_t epoch_count);
  [[nodiscard]] MlpModel make_model() const;

  [[nodiscard]] std::size_t get_epoch_count() const { return epoch_count_; }
  // Without the encoded training rows.
  [[nodiscard]] std::size_t get_size_in_bytes() const;
  [[nodiscard]] std::size_t get_encoded_bytes() const;
  // The next call of train_until encodes them again.
  void release_encoded_rows() { encoded_rows_.reset(); }

 private:
  struct Workspace;

  void initialize_levels(Random& random);
  void run_epoch(Workspace& workspace);
  void gather_batch(Rows indices, Workspace& workspace, Random& random) const;
  void write_loss_derivatives(Rows indices, const Workspace& workspace, FloatView outputs) const;
  void update_dense_parameters(Workspace& workspace, float learning_rate);
  void update_levels(const Workspace& workspace, std::size_t row_count, float learning_rate);
  void update_averages();

  const Dataset& data_;
  std::vector<Row> rows_;
  TrainingOptions options_;
  FitContext context_;
  TargetScaling target_scaling_;
  std::optional<EncodedRows> encoded_rows_;

  // Its level table is trained in place, and the rest is derived from `parameters_` at each step.
  Network network_;
  Parameterization parameterization_;
  Buffer<float> parameters_;
  Buffer<float> first_moments_;
  Buffer<float> second_moments_;
  Buffer<float> average_parameters_;

  struct LevelSettings {
    float step_scale = 1;
    float dropout_rate = 0;
  };
  // For each row of the level table.
  std::vector<LevelSettings> level_settings_;
  // For each categorical feature, the moving mean square of one row's embedding gradient.
  std::vector<float> level_second_moments_;
  FloatMatrix average_level_table_;

  std::size_t epoch_count_ = 0;
  std::size_t step_count_ = 0;
  std::size_t averaged_step_count_ = 0;
};

}  // namespace foldwise::neural
