#include "data/sparse_compactor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>

#include "core/decompositions.h"
#include "core/interruption.h"
#include "core/parallel.h"
#include "core/products.h"
#include "core/random.h"
#include "data/sparse_encoder.h"
#include "data/sparse_products.h"
#include "data/sparse_ridge.h"

namespace foldwise {
namespace {

constexpr std::size_t max_densified_columns = 100;
constexpr std::size_t component_count = 12;
constexpr std::size_t selected_column_count = 12;
constexpr std::size_t compaction_block_rows = 1024;

bool is_densified(const SparseFeature& feature) {
  return !feature.is_text && feature.column_count <= max_densified_columns;
}

std::size_t count_projections(const Schema& schema) {
  return count_sparse_responses(schema) + component_count;
}

std::size_t get_compact_width(const Schema& schema, const SparseFeature& feature) {
  return is_densified(feature) ? feature.column_count : count_projections(schema) + selected_column_count;
}

}  // namespace

// The compact form of one sparse feature.
struct CompactForm {
  std::size_t width = 0;
  // Zero if the feature is made dense, and then the rest is empty.
  std::size_t projection_count = 0;
  SparseEncoder encoder;
  // A row for each encoded column: the ridge coefficients, then the singular vectors, then padding.
  Matrix projections;
  // Encoded columns. A feature with too few leaves the remaining compact columns zero.
  std::vector<int> selected_columns;

  // `values` must be zero.
  void write_rows(const SparseBlock& block, Rows rows, MatrixView values) const {
    if (projection_count == 0) {
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const SparseRow entries = get_sparse_row(*block.matrix, rows[i]);
        for (std::size_t entry = 0; entry < entries.size(); ++entry)
          values(i, entries.columns[entry]) = entries.values[entry];
      }
      return;
    }
    const SparseMatrix encoded = encoder.encode(block, rows);
    Matrix products(rows.size(), projections.get_column_count());
    multiply_sparse(encoded, projections, products);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::copy_n(products.get_row(i).begin(), projection_count, values.get_row(i).begin());
      const SparseRow entries = get_sparse_row(encoded, i);
      for (std::size_t j = 0; j < selected_columns.size(); ++j) {
        const auto found =
            std::ranges::lower_bound(entries.columns, static_cast<std::uint32_t>(selected_columns[j]));
        if (found != entries.columns.end() && std::cmp_equal(*found, selected_columns[j]))
          values(i, projection_count + j) = entries.values[found - entries.columns.begin()];
      }
    }
  }

  [[nodiscard]] std::size_t get_size_in_bytes() const {
    return encoder.get_size_in_bytes() + projections.get_values().size_bytes();
  }
};

struct FittedCompactForm {
  std::shared_ptr<const CompactForm> form;
  // Training rows by responses.
  Matrix cross_fitted_scores;
};

namespace {

// Subspace iteration on X'X from a random start. A vector beyond the rank of X is zero.
Matrix compute_singular_vectors(const SparseMatrix& encoded, std::uint64_t seed) {
  constexpr std::size_t iteration_count = 3;
  Matrix vectors(encoded.column_count, component_count);
  if (encoded.column_count == 0) return vectors;
  Random random(seed, "singular vectors");
  for (double& value : vectors.get_values()) value = random.draw_uniform() - 0.5;
  const Matrix ones(encoded.get_row_count(), component_count, 1.0);
  for (std::size_t iteration = 0; iteration < iteration_count; ++iteration) {
    check_interruption();
    Matrix products(encoded.column_count, component_count, 0.0);
    add_normal_product(encoded, ones, vectors, products);
    Matrix gram(component_count, component_count, 0.0);
    add_gram(products, gram);
    const SymmetricEigen eigen = compute_symmetric_eigen(std::move(gram));
    Matrix rotation(component_count, component_count, 0.0);
    for (std::size_t component = 0; component < component_count; ++component) {
      const std::size_t index = component_count - 1 - component;
      if (!(eigen.values[index] > 1e-12 * eigen.values.back())) break;
      for (std::size_t j = 0; j < component_count; ++j)
        rotation(j, component) = eigen.vectors(index, j) / std::sqrt(eigen.values[index]);
    }
    multiply_matrices(products, rotation, vectors);
  }
  return vectors;
}

// Ranks the columns by the largest fraction of a response's variance that each explains.
std::vector<int> select_correlated_columns(const SparseMatrix& encoded, std::span<const double> weights,
                                           std::span<const SparseResponse> responses) {
  const double total_weight = std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<double> sums(encoded.column_count, 0.0);
  std::vector<double> squares = sums;
  Matrix weighted(encoded.get_row_count(), round_up_to_lanes(responses.size()), 0.0);
  std::vector<double> variances(responses.size(), 0.0);
  for (std::size_t row = 0; row < encoded.get_row_count(); ++row) {
    const double weight = weights[row] / total_weight;
    const SparseRow entries = get_sparse_row(encoded, row);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      sums[entries.columns[i]] += weight * entries.values[i];
      squares[entries.columns[i]] += weight * entries.values[i] * entries.values[i];
    }
    for (std::size_t k = 0; k < responses.size(); ++k) {
      weighted(row, k) = weight * responses[k].values[row];
      variances[k] += weighted(row, k) * responses[k].values[row];
    }
  }
  Matrix covariances(encoded.column_count, weighted.get_column_count(), 0.0);
  add_transposed_product(encoded, weighted, covariances);
  std::vector<double> strengths(encoded.column_count, 0.0);
  for (std::size_t column = 0; column < strengths.size(); ++column) {
    const double variance = squares[column] - sums[column] * sums[column];
    for (std::size_t k = 0; k < responses.size() && variance > 1e-10 * squares[column]; ++k)
      strengths[column] =
          std::fmax(strengths[column], std::pow(covariances(column, k), 2) / (variance * variances[k]));
  }
  std::vector<int> columns = make_indices<int>(strengths.size());
  const std::size_t count = std::min(columns.size(), selected_column_count);
  std::ranges::partial_sort(columns, columns.begin() + count, {},
                            [&](int column) { return std::pair(-strengths[column], column); });
  return {columns.begin(), columns.begin() + count};
}

FittedCompactForm fit_compact_form(const Dataset& data, std::size_t feature, Rows rows, std::uint64_t seed) {
  const SparseBlock& block = *data.inputs.sparse_blocks[feature];
  CompactForm form{.width = get_compact_width(data.schema, data.schema.sparse_features[feature])};
  if (is_densified(data.schema.sparse_features[feature]))
    return {std::make_shared<const CompactForm>(std::move(form))};
  form.projection_count = count_projections(data.schema);
  form.encoder = SparseEncoder::fit(block, rows, Scaling::standard);
  const SparseMatrix encoded = form.encoder.encode(block, rows);
  const std::vector<double> weights = gather_weights(data, rows);
  const std::vector<SparseResponse> responses = make_sparse_responses(data, rows);
  form.projections = Matrix(encoded.column_count, round_up_to_lanes(form.projection_count), 0.0);
  Matrix scores(rows.size(), responses.size());
  parallel_for(responses.size() + 1, [&](std::size_t task) {
    if (task < responses.size()) {
      const CrossFittedRidge ridge = fit_cross_fitted_ridge(encoded, weights, responses[task].values, seed);
      for (std::size_t row = 0; row < rows.size(); ++row) scores(row, task) = ridge.scores[row];
      for (std::size_t column = 0; column < encoded.column_count; ++column)
        form.projections(column, task) = ridge.coefficients[column];
      return;
    }
    const Matrix vectors = compute_singular_vectors(encoded, seed);
    for (std::size_t column = 0; column < encoded.column_count; ++column)
      std::ranges::copy(vectors.get_row(column), &form.projections(column, responses.size()));
    form.selected_columns = select_correlated_columns(encoded, weights, responses);
  });
  return {std::make_shared<const CompactForm>(std::move(form)), std::move(scores)};
}

}  // namespace

// Every dense learner of a run needs the same forms, one for each split.
class CompactionCache {
 public:
  // Two threads may fit the same form, with the same result.
  static FittedCompactForm find_or_fit(const Dataset& data, std::size_t feature, Rows rows,
                                       std::uint64_t seed) {
    constexpr std::size_t max_bytes = 150'000'000;
    Fingerprint fingerprint;
    fingerprint.add(seed)
        .add(data.schema.classes.size())
        .add_values(rows)
        .add_values(gather_elements(data.target, rows))
        .add_values(gather_weights(data, rows));
    const std::string key(fingerprint.get_bytes());
    static std::mutex mutex;
    std::unique_lock lock(mutex);
    std::shared_ptr<CompactionCache>& cache = data.inputs.sparse_blocks[feature]->compaction_cache;
    if (!cache) cache = std::make_shared<CompactionCache>();
    if (const auto found = cache->forms_.find(key); found != cache->forms_.end()) return found->second;
    lock.unlock();
    FittedCompactForm fitted = fit_compact_form(data, feature, rows, seed);
    const std::size_t bytes =
        fitted.form->get_size_in_bytes() + fitted.cross_fitted_scores.get_values().size_bytes();
    lock.lock();
    if (cache->bytes_ + bytes <= max_bytes && cache->forms_.emplace(key, fitted).second)
      cache->bytes_ += bytes;
    return fitted;
  }

 private:
  std::map<std::string, FittedCompactForm> forms_;
  std::size_t bytes_ = 0;
};

namespace {

class SparseCompactor final : public Transformer {
 public:
  explicit SparseCompactor(std::vector<std::shared_ptr<const CompactForm>> forms)
      : forms_(std::move(forms)) {}

  [[nodiscard]] Schema transform_schema(const Schema& schema) const override {
    Schema compact = make_compact_schema(schema);
    std::size_t first = schema.numeric_features.size();
    for (std::size_t feature = 0; feature < forms_.size(); ++feature) {
      const CompactForm& form = *forms_[feature];
      for (std::size_t j = 0; j < form.selected_columns.size(); ++j) {
        compact.numeric_features[first + form.projection_count + j].name =
            form.encoder.get_column_name(schema.sparse_features[feature], form.selected_columns[j]);
      }
      first += form.width;
    }
    return compact;
  }

  [[nodiscard]] Inputs transform(const Inputs& inputs, Rows rows) const override {
    return replace_sparse_blocks(inputs, rows, compute_numbers(inputs, rows));
  }

  // The numeric features of `inputs`, then each compact form.
  [[nodiscard]] Matrix compute_numbers(const Inputs& inputs, Rows rows) const {
    std::size_t width = inputs.numeric_values.get_column_count();
    for (const auto& form : forms_) width += form->width;
    Matrix numbers(rows.size(), width, 0.0);
    parallel_for_blocks(rows.size(), compaction_block_rows, [&](std::size_t begin, std::size_t end) {
      for (std::size_t i = begin; i < end; ++i)
        std::ranges::copy(inputs.numeric_values.get_row(rows[i]), numbers.get_row(i).begin());
      std::size_t first = inputs.numeric_values.get_column_count();
      for (std::size_t feature = 0; feature < forms_.size(); ++feature) {
        forms_[feature]->write_rows(
            *inputs.sparse_blocks[feature], rows.subspan(begin, end - begin),
            numbers.as_view().slice_rows(begin, end - begin).slice_columns(first, forms_[feature]->width));
        first += forms_[feature]->width;
      }
    });
    return numbers;
  }

  [[nodiscard]] static Inputs replace_sparse_blocks(Inputs inputs, Rows rows, Matrix numbers) {
    inputs.numeric_values = inputs.numeric_values.slice_columns(0, 0);
    inputs.sparse_blocks.clear();
    Inputs selected = inputs.select_rows(rows);
    const auto owner = std::make_shared<const std::pair<Matrix, decltype(selected.owner)>>(std::move(numbers),
                                                                                           selected.owner);
    selected.numeric_values = owner->first;
    selected.owner = owner;
    return selected;
  }

  [[nodiscard]] Record to_record() const override {
    std::vector<Record> records(forms_.size());
    for (std::size_t feature = 0; feature < forms_.size(); ++feature) {
      const CompactForm& form = *forms_[feature];
      if (form.projection_count == 0) continue;
      records[feature]
          .set("encoder", form.encoder.to_record())
          .set("projections", form.projections.as_view())
          .set_numbers("selected_columns", form.selected_columns);
    }
    return Record().set("forms", std::move(records));
  }

  [[nodiscard]] std::size_t get_size_in_bytes() const override {
    std::size_t bytes = 0;
    for (const auto& form : forms_) bytes += form->get_size_in_bytes();
    return bytes;
  }

 private:
  std::vector<std::shared_ptr<const CompactForm>> forms_;
};

std::string format_compact_name(const Schema& schema, const SparseFeature& feature, std::size_t index) {
  const std::size_t response_count = count_sparse_responses(schema);
  if (is_densified(feature)) return fmt::format("{}[{}]", feature.name, index);
  if (index < response_count)
    return response_count == 1 ? feature.name + " (score)"
                               : fmt::format("{} (score {})", feature.name, index + 1);
  return fmt::format("{} (component {})", feature.name, index + 1 - response_count);
}

}  // namespace

Schema make_compact_schema(const Schema& schema) {
  Schema compact = schema;
  compact.sparse_features.clear();
  for (const SparseFeature& feature : schema.sparse_features) {
    for (std::size_t index = 0; index < get_compact_width(schema, feature); ++index)
      compact.numeric_features.push_back({format_compact_name(schema, feature, index), feature.name});
  }
  return compact;
}

FittedTransformer fit_sparse_compactor(const Dataset& data, Rows rows, std::uint64_t seed) {
  std::vector<FittedCompactForm> fitted;
  std::vector<std::shared_ptr<const CompactForm>> forms;
  forms.reserve(data.schema.sparse_features.size());
  for (std::size_t feature = 0; feature < data.schema.sparse_features.size(); ++feature)
    forms.push_back(fitted.emplace_back(CompactionCache::find_or_fit(data, feature, rows, seed)).form);
  const auto compactor = std::make_shared<const SparseCompactor>(std::move(forms));
  Matrix numbers = compactor->compute_numbers(data.inputs, rows);
  std::size_t first = data.schema.numeric_features.size();
  for (const auto& [form, scores] : fitted) {
    for (std::size_t row = 0; row < scores.get_row_count(); ++row)
      std::ranges::copy(scores.get_row(row), &numbers(row, first));
    first += form->width;
  }
  return {compactor,
          {.schema = compactor->transform_schema(data.schema),
           .inputs = SparseCompactor::replace_sparse_blocks(data.inputs, rows, std::move(numbers)),
           .target = gather_elements(data.target, rows),
           .weights = gather_elements(data.weights, data.weights.empty() ? Rows() : rows)}};
}

double estimate_compaction_seconds(const Dataset& data, double row_count) {
  const double value_count = count_sparse_values(data.inputs) * row_count / data.get_row_count();
  return value_count * (8e-8 + 4e-8 * count_sparse_responses(data.schema));
}

std::shared_ptr<const Transformer> load_sparse_compactor(const Record& record, const Schema& schema) {
  const std::vector<Record>& records = record.get_children("forms");
  Record::require_valid_field(records.size() == schema.sparse_features.size(), "forms");
  std::vector<std::shared_ptr<const CompactForm>> forms;
  for (std::size_t index = 0; index < records.size(); ++index) {
    const SparseFeature& feature = schema.sparse_features[index];
    CompactForm form{.width = get_compact_width(schema, feature)};
    if (!is_densified(feature)) {
      form.projection_count = count_projections(schema);
      form.encoder = SparseEncoder::load(records[index].get_child("encoder"), feature);
      form.projections = records[index].get_matrix("projections", form.encoder.get_width(),
                                                   round_up_to_lanes(form.projection_count));
      form.selected_columns = records[index].get_integers("selected_columns", 0, form.encoder.get_width());
      Record::require_valid_field(form.selected_columns.size() <= selected_column_count, "selected_columns");
    }
    forms.push_back(std::make_shared<const CompactForm>(std::move(form)));
  }
  return std::make_shared<const SparseCompactor>(std::move(forms));
}

}  // namespace foldwise
