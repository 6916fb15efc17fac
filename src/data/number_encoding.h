// The vector kernel behind `Encoder::encode`.
#pragma once

#include "data/encoder.h"

namespace foldwise {

// Encodes encoded.get_column_count() numeric features of each row, starting at feature `first`.
void encode_numeric_features(const Encoder& encoder, const Inputs& inputs, Rows rows, std::size_t first,
                             MatrixView encoded);

}  // namespace foldwise
