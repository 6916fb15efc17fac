// Gaussian naive Bayes on the encoded columns, as scikit-learn's GaussianNB: within a class, the columns are
// independent normals. Each variance is raised by var_smoothing times the largest variance of any column.
#pragma once

#include <vector>

#include "data/encoder.h"
#include "learners/linear/design.h"
#include "learners/model.h"

namespace foldwise::linear {

// A summary of each class's rows. They merge, like summaries.
struct ClassSummaries {
  std::vector<FeatureSummary> classes;

  ClassSummaries(const Dataset& data, Rows rows);
  void merge(const ClassSummaries& other);
};

// The parameters that do not depend on var_smoothing. Numeric features are in the Encoder's units, always
// centred.
struct ClassGaussians {
  Design design;
  std::vector<double> centre;
  std::vector<double> factor;
  std::vector<double> priors;
  // Shape (slots, classes). A level's mean is its frequency within the class.
  Matrix means;
  Matrix variances;
  double largest_variance = 0;

  [[nodiscard]] static ClassGaussians fit(const Schema& schema, const ClassSummaries& summaries,
                                          Scaling scaling);
};

class NaiveBayesModel final : public Model {
 public:
  NaiveBayesModel(ClassGaussians gaussians, double var_smoothing);
  [[nodiscard]] static NaiveBayesModel load(const Record& record, const Schema& schema);

  void predict(const Inputs& inputs, Rows rows, std::span<double> predictions) const override;
  [[nodiscard]] ModelDescription describe(const Schema& schema) const override;
  [[nodiscard]] Record to_record() const override;

 private:
  ClassGaussians gaussians_;
  double var_smoothing_;
  double smoothing_;
  // A column that is constant within a class is degenerate: its term in the score is about 1e9 times the
  // others. Degenerate terms are summed separately, and only their differences between classes are scaled, to
  // keep precision. One row per slot: the classes' regular terms, then their degenerate terms. For a numeric
  // feature they multiply the squared distance from the class mean; for a level they are added when it is
  // present.
  Matrix terms_;
  // Both parts, for a row at the means that has no level.
  std::vector<double> base_;
};

}  // namespace foldwise::linear
