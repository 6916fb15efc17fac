// The Muon optimizer: Nesterov momentum, with each weight matrix's update orthogonalized.
//
// A layer's gradient is dominated by a few singular directions. Newton-Schulz iterations move all singular
// values towards 1 with matrix products alone, so the weak directions are learned in far fewer epochs.
#pragma once

#include "learners/neural/kernels.h"

namespace foldwise::neural {

inline constexpr std::size_t newton_schulz_steps = 3;

// Scratch space, which grows to the largest layer.
class MuonOptimizer {
 public:
  // The matrices are outputs by padded inputs. Of `step`, only the learning rate and the penalties apply: the
  // update has about the size of Adam's.
  void apply_step(const OptimizerStep& step, ConstFloatView gradient, FloatView momentum, FloatView weights);

 private:
  // `matrix` is a view of `tall_`. Returns a view of the result, which is then in `tall_`.
  FloatView orthogonalize_columns(FloatView matrix);

  Buffer<float> direction_;
  Buffer<float> tall_;
  Buffer<float> product_;
  Buffer<float> gram_;
  Buffer<float> polynomial_;
};

}  // namespace foldwise::neural
