// The fitted models of any number of candidates on one training set. They share their support vectors, so
// prediction computes each distance once, and applies each kernel once.
#pragma once

#include <string>
#include <vector>

#include "learners/svm/kernel.h"

namespace foldwise::svm {

// bias + the sum of coefficients[i] * feature terms[i]. The features are the kernel's values at the support
// vectors; for the linear kernel, the encoded columns.
struct DecisionFunction {
  // The classes that a negative and a non-negative decision value vote for.
  std::size_t negative_class = 0;
  std::size_t positive_class = 0;
  double bias = 0;
  std::vector<Row> terms;
  std::vector<double> coefficients;
};

struct FittedCandidate {
  Kernel kernel;
  // One for a regression; otherwise one for each pair of the classes in training.
  std::vector<DecisionFunction> decision_functions;
};

struct SvmModelSet {
  Encoder encoder;
  EncodedFeatures support;
  std::vector<FittedCandidate> candidates;
  std::size_t output_count = 1;

  // Fills a row of `values` for each candidate.
  void predict(const Inputs& inputs, Rows rows, MatrixView values) const;

  // Requires exactly one candidate.
  [[nodiscard]] Record to_record() const;
  [[nodiscard]] static SvmModelSet load(const Record& record, const Schema& schema);
};

}  // namespace foldwise::svm
