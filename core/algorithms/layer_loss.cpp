#include "core/algorithms/layer_loss.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/numeric/row_kernels.h"

namespace ql {
namespace {

constexpr int64_t kWidestSegment = 3072;
/// Without rows there is nothing to make up for, so the segments may as well be cheap.
constexpr int64_t kIdleSegment = 16;

/// Subtracts each column's mean, and returns the means.
std::vector<float> centre_columns(Matrix& matrix) {
  std::vector<float> means(matrix.columns());
  if (matrix.empty()) return means;
  const std::vector<float> shares(matrix.rows(), 1 / static_cast<float>(matrix.rows()));
  add_rows(means, matrix.values().data(), matrix.columns(), shares);
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    const std::span<float> values = matrix[row];
    std::ranges::transform(values, means, values.begin(), std::minus());
  }
  return means;
}

void reorder_columns(Matrix& matrix, const std::vector<int32_t>& order) {
  std::vector<float> before(order.size());
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    const std::span<float> values = matrix[row];
    std::ranges::copy(values, before.begin());
    for (size_t i = 0; i < order.size(); ++i) values[i] = before[order[i]];
  }
}

}  // namespace

LayerLoss::LayerLoss(LayerRows rows, const Options& options)
    : rows_(std::move(rows)), order_(rows_.inputs.columns()) {
  const int64_t depth = rows_.inputs.columns();
  if (options.centred) {
    input_means_ = centre_columns(rows_.inputs);
    drift_means_ = centre_columns(rows_.drift);
  }
  std::vector<float> energies(depth);
  for (int64_t row = 0; row < rows_.inputs.rows(); ++row) {
    const std::span<const float> values = rows_.inputs[row];
    for (int64_t i = 0; i < depth; ++i) energies[i] += values[i] * values[i];
  }
  const double total = std::accumulate(energies.begin(), energies.end(), 0.0);
  valid_ = std::isfinite(total) &&
           std::ranges::all_of(rows_.drift.values(), [](float x) { return std::isfinite(x); });
  if (!valid_) return;
  std::iota(order_.begin(), order_.end(), 0);
  std::ranges::stable_sort(order_, {}, [&](int32_t column) { return energies[column]; });
  reorder_columns(rows_.inputs, order_);
  reorder_columns(rows_.drift, order_);

  const int64_t widest = rows_.inputs.empty() ? kIdleSegment : kWidestSegment;
  const int64_t count = (depth + widest - 1) / widest;
  const auto mean_energy = static_cast<float>(total > 0 ? total / static_cast<double>(depth) : 1);
  for (int64_t i = 0; i < count; ++i) {
    Segment& segment = segments_.emplace_back(Segment{depth * i / count});
    prepare(segment, depth * (i + 1) / count - segment.first, options, mean_energy);
  }
}

void LayerLoss::prepare(Segment& segment, int64_t width, const Options& options,
                        float mean_energy) {
  const MatrixView inputs = rows_.inputs.view().column_range(segment.first, width);
  Matrix& upper = segment.upper = Matrix(width, width);
  add_product({upper.values().data(), width, 1, true}, inputs.transposed(), inputs);
  // Few rows show correlations that are not there, so these are shrunk by how few there are.
  const float shrinkage =
      0.001F + 0.5F * static_cast<float>(width) / static_cast<float>(inputs.rows + 1);
  for (int64_t i = 0; i < width; ++i)
    upper[i][i] += shrinkage * upper[i][i] + options.damping * mean_energy;
  valid_ = valid_ && factorise(upper);
  if (!valid_ || rows_.drift.empty() || 2 * options.channels < width) return;
  segment.solved_drift =
      product(inputs.transposed(), rows_.drift.view().column_range(segment.first, width));
  solve_transposed(upper, segment.solved_drift);
}

Matrix LayerLoss::pending(const Segment& segment, MatrixView weights) const {
  if (rows_.drift.empty()) return {weights.rows, weights.columns};
  if (!segment.solved_drift.empty()) return product(segment.solved_drift.view(), weights);
  const Matrix missing =
      product(rows_.drift.view().column_range(segment.first, weights.rows), weights);
  // As rows of channels, so that the large operand is packed and not transposed.
  Matrix result(product(missing.view().transposed(),
                        rows_.inputs.view().column_range(segment.first, weights.rows))
                    .view()
                    .transposed());
  solve_transposed(segment.upper, result);
  return result;
}

float LayerLoss::bias_offset(std::span<const float> weights, std::span<const float> errors) const {
  return static_cast<float>(
      std::inner_product(drift_means_.begin(), drift_means_.end(), weights.begin(), 0.0) +
      std::inner_product(input_means_.begin(), input_means_.end(), errors.begin(), 0.0));
}

}  // namespace ql
