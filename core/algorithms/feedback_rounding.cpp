// Rounding is sequential along a row, so the vectors run across rows: every matrix here has a
// column ("lane") for each attempt at each output channel.

#include "core/algorithms/feedback_rounding.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms/weight_scales.h"
#include "core/numeric/row_kernels.h"

namespace ql {
namespace {

/// Columns that are rounded one by one before a product passes their errors on to the rest.
constexpr int64_t kFeedbackRun = 64;

/// Each column `times` in a row.
Matrix with_repeated_columns(Matrix matrix, int64_t times) {
  if (times == 1) return matrix;
  Matrix repeated(matrix.rows(), matrix.columns() * times);
  float* out = repeated.values().data();
  for (const float value : matrix.values()) out = std::fill_n(out, times, value);
  return repeated;
}

class FeedbackRounder {
 public:
  FeedbackRounder(const LayerLoss& loss, const Matrix& weights, const Matrix& scales,
                  const RoundingFreedom& freedom)
      : loss_(loss),
        freedom_(freedom),
        depth_(weights.columns()),
        block_(depth_ / scales.columns()),
        weights_(depth_, weights.rows()),
        scales_(scales.view().transposed()),
        bounds_(2, weights.rows()) {
    const Matrix columns(weights.view().transposed());
    for (int64_t k = 0; k < depth_; ++k)
      std::ranges::copy(columns[loss.order()[k]], weights_[k].begin());
    for (int64_t row = 0; row < weights.rows(); ++row) {
      const int64_t zero = freedom.zero_points.empty() ? 0 : freedom.zero_points[row];
      bounds_[0][row] = static_cast<float>(freedom.grid.min - zero);
      bounds_[1][row] = static_cast<float>(freedom.grid.max - zero);
    }
  }

  RoundedRows run() {
    const int64_t rows = weights_.columns();
    if (freedom_.search && narrow()) clip_scales();
    std::vector<Matrix> pending;
    for (const LayerLoss::Segment& segment : loss_.segments()) {
      pending.push_back(with_repeated_columns(
          loss_.pending(segment, weights_.view().row_range(segment.first, segment.upper.rows())),
          freedom_.attempts));
    }
    spread_attempts();
    integers_ = Matrix(depth_, weights_.columns());
    losses_.assign(weights_.columns(), 0);
    for (size_t i = 0; i < pending.size(); ++i) round_segment(loss_.segments()[i], pending[i]);

    RoundedRows best = {{rows, depth_}, {rows, scales_.rows()}};
    const Matrix lanes(integers_.view().transposed());
    for (int64_t row = 0; row < rows; ++row) {
      const auto first = losses_.begin() + row * freedom_.attempts;
      const int64_t lane = std::min_element(first, first + freedom_.attempts) - losses_.begin();
      for (int64_t k = 0; k < depth_; ++k) best.integers[row][loss_.order()[k]] = lanes[lane][k];
      for (int64_t b = 0; b < scales_.rows(); ++b) best.scales[row][b] = scales_[b][lane];
    }
    return best;
  }

 private:
  bool narrow() const { return freedom_.grid.max < 127; }
  int64_t block_of(int64_t position) const { return loss_.order()[position] / block_; }

  float allowed(float scale, int64_t row) const {
    if (freedom_.blocks) return nearest_block_scale(scale);
    return std::max(std::min(scale, freedom_.most_scale),
                    freedom_.least_scales.empty() ? 0 : freedom_.least_scales[row]);
  }

  RoundingStep step_at(int64_t position, float pivot, const Matrix& scales) const {
    return {.lanes = weights_.columns(),
            .pivot = pivot,
            .weights = weights_[position].data(),
            .scales = scales[block_of(position)].data(),
            .lows = bounds_[0].data(),
            .highs = bounds_[1].data()};
  }

  /// Takes for each block the scale with which nearest rounding loses least, each error weighed by
  /// the part of it that no other column can make up for.
  void clip_scales() {
    const int tries = freedom_.blocks ? 12 : 24;
    const float tightest = (freedom_.blocks ? 0.7F : 0.3F) * (freedom_.grid.max == 1 ? 0.4F : 1);
    const int64_t rows = weights_.columns();
    const Matrix covering = scales_;
    Matrix least;
    Matrix scratch(3, rows);
    for (int i = 0; i < tries; ++i) {
      const float share = std::lerp(1.03F, tightest, static_cast<float>(i) / (tries - 1.0F));
      Matrix tried = covering;
      for (int64_t b = 0; b < tried.rows(); ++b) {
        for (int64_t row = 0; row < rows; ++row)
          tried[b][row] = allowed(covering[b][row] * share, row);
      }
      Matrix losses(tried.rows(), rows);
      for (const LayerLoss::Segment& segment : loss_.segments()) {
        for (int64_t k = 0; k < segment.upper.rows(); ++k) {
          RoundingStep step = step_at(segment.first + k, segment.upper[k][k], tried);
          step.pending = scratch[0].data();
          step.integers = scratch[1].data();
          step.errors = scratch[2].data();
          step.losses = losses[block_of(segment.first + k)].data();
          round_step(step);
        }
      }
      if (i == 0) least = losses;
      for (size_t j = 0; j < losses.values().size(); ++j) {
        if (losses.values()[j] > least.values()[j]) continue;
        least.values()[j] = losses.values()[j];
        scales_.values()[j] = tried.values()[j];
      }
    }
  }

  /// Feedback pushes weights outwards, so most attempts are wider than the scale so far.
  void spread_attempts() {
    const int64_t attempts = freedom_.attempts;
    if (attempts == 1) return;
    for (Matrix* matrix : {&weights_, &scales_, &bounds_})
      *matrix = with_repeated_columns(std::move(*matrix), attempts);
    const float spacing = (narrow() ? 0.5F : 0.2F) / static_cast<float>(attempts);
    for (int64_t b = 0; b < scales_.rows(); ++b) {
      for (int64_t lane = 0; lane < scales_.columns(); ++lane) {
        const int64_t place = lane % attempts - attempts / 4;
        float& scale = scales_[b][lane];
        scale = allowed(scale * (1 + spacing * static_cast<float>(place)), lane / attempts);
      }
    }
  }

  void round_segment(const LayerLoss::Segment& segment, Matrix& pending) {
    const Matrix& upper = segment.upper;
    const int64_t lanes = weights_.columns();
    Matrix errors(std::min(kFeedbackRun, upper.rows()) + 1, lanes);
    for (int64_t end = upper.rows(); end > 0; end -= kFeedbackRun) {
      const int64_t first = std::max<int64_t>(end - kFeedbackRun, 0);
      for (int64_t k = end - 1; k >= first; --k) {
        add_rows(pending[k], errors[k + 1 - first].data(), lanes,
                 upper[k].subspan(k + 1, end - k - 1));
        RoundingStep step = step_at(segment.first + k, upper[k][k], scales_);
        step.pending = pending[k].data();
        step.integers = integers_[segment.first + k].data();
        step.errors = errors[k - first].data();
        step.losses = losses_.data();
        round_step(step);
      }
      add_product({pending.values().data(), lanes},
                  upper.view().row_range(0, first).column_range(first, end - first),
                  errors.view().row_range(0, end - first));
    }
  }

  const LayerLoss& loss_;
  const RoundingFreedom& freedom_;
  int64_t depth_;
  int64_t block_;
  /// These two have a row for each position in the loss's order.
  Matrix weights_;
  Matrix integers_;
  Matrix scales_;
  /// The lowest integer of each lane, and the highest.
  Matrix bounds_;
  std::vector<float> losses_;
};

}  // namespace

RoundedRows round_with_feedback(const LayerLoss& loss, const Matrix& weights, const Matrix& scales,
                                const RoundingFreedom& freedom) {
  return FeedbackRounder(loss, weights, scales, freedom).run();
}

}  // namespace ql
