// Appends features of the target's past, within each row's series.
//
// A row after the training rows is forecast from the last of them. A training row is given a pseudo-random
// lead from the range of the held-out rows' leads, and reads only what was known that long before it. So one
// model learns every lead, and no row's features read its own target, or a later one.
//
// For regression, one feature may be the *anchor*: the model then learns the target minus the anchor, from
// the other features minus the anchor. Trees can then follow a trend, and a penalty shrinks towards the
// anchor.
#pragma once

#include <memory>
#include <optional>

#include "data/transformer.h"
#include "learners/baseline/target_history.h"
#include "learners/meta/lags/lag_layout.h"

namespace foldwise {

// A row for each of `rows`. The columns are `layout.features` for each output, and then the steps since the
// series' latest known value. All are missing for a row with no earlier value in its series.
[[nodiscard]] Matrix compute_lag_values(const LagLayout& layout, const TargetHistory& history,
                                        const Inputs& inputs, Rows rows);

// The index of the feature that best predicts the target of those of `rows` that are not after `last_time`.
// Absent for classes, or if none is clearly better than the mean. `values` has a row for each of `rows`.
[[nodiscard]] std::optional<std::size_t> choose_anchor(const LagLayout& layout, ConstMatrixView values,
                                                       const Dataset& data, Rows rows, double last_time);

// Lag values as the inner model receives them.
struct AnchoredLags {
  Matrix values;
  // For each row, what its target and predictions are measured from. Empty without an anchor.
  std::vector<double> offsets;
};

class LagEncoder final : public Transformer {
 public:
  LagEncoder(LagLayout layout, TargetHistory history, std::optional<std::size_t> anchor)
      : layout_(std::move(layout)), history_(std::move(history)), anchor_(anchor) {}
  // Throws InputError if `record` is corrupt.
  [[nodiscard]] static LagEncoder load(const Record& record, const Schema& schema);

  [[nodiscard]] const LagLayout& get_layout() const { return layout_; }
  [[nodiscard]] const TargetHistory& get_history() const { return history_; }
  [[nodiscard]] std::optional<std::size_t> get_anchor() const { return anchor_; }

  // `values` are from compute_lag_values.
  [[nodiscard]] AnchoredLags subtract_anchor(Matrix values, const Inputs& inputs, Rows rows) const;
  [[nodiscard]] AnchoredLags encode_rows(const Inputs& inputs, Rows rows) const;

  [[nodiscard]] Schema transform_schema(const Schema& schema) const override;
  [[nodiscard]] Inputs transform(const Inputs& inputs, Rows rows) const override;
  [[nodiscard]] Record to_record() const override;
  [[nodiscard]] std::size_t get_size_in_bytes() const override { return history_.get_size_in_bytes(); }

 private:
  LagLayout layout_;
  TargetHistory history_;
  std::optional<std::size_t> anchor_;
};

// `rows` of `inputs`, with `values` after their numeric features.
[[nodiscard]] Inputs append_lag_values(const Inputs& inputs, Rows rows, ConstMatrixView values);

// `rows` of `data` with `lags` appended, and with their offsets subtracted from the target.
[[nodiscard]] Dataset make_lagged_dataset(const LagLayout& layout, const Dataset& data, Rows rows,
                                          const AnchoredLags& lags);

struct FittedLagEncoder {
  LagEncoder encoder;
  // The training rows, in their order.
  Dataset training_data;
};

// Learns from `rows` alone.
[[nodiscard]] FittedLagEncoder fit_lag_encoder(const LagLayout& layout, const Dataset& data, Rows rows,
                                               bool allows_anchor);

}  // namespace foldwise
