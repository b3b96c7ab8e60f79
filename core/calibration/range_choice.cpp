#include "core/calibration/range_choice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ql {
namespace {

/// The magnitudes on one side of zero. Values are taken as spread evenly over their bins.
class HistogramSide {
 public:
  HistogramSide(const TensorStatistics& tensor, bool negative) {
    for (const Histogram::Bin& bin : tensor.histogram.bins()) {
      if (negative ? bin.low >= 0 : bin.high <= 0) continue;
      const double low = std::clamp(bin.low, tensor.min, tensor.max);
      const double high = std::clamp(bin.high, tensor.min, tensor.max);
      bins_.push_back(
          {negative ? -high : low, negative ? -low : high, static_cast<double>(bin.count)});
    }
    if (negative) std::ranges::reverse(bins_);
    // Sums from both ends, because a difference of sums would lose everything beside an outlier.
    inner_.resize(bins_.size() + 1);
    outer_.resize(bins_.size() + 1);
    for (size_t i = 0, j = bins_.size(); j > 0; ++i, --j) {
      inner_[i + 1] = inner_[i].with(bins_[i]);
      outer_[j - 1] = outer_[j].with(bins_[j - 1]);
    }
  }

  double count() const { return inner_.back().count; }
  double largest() const { return bins_.empty() ? 0 : bins_.back().high; }

  /// Where it could be cut, from the inside out.
  std::vector<double> edges() const {
    std::vector<double> all;
    all.reserve(bins_.size());
    for (const Stretch& bin : bins_) all.push_back(bin.high);
    return all;
  }

  double edge_within(double limit) const {
    const size_t kept = bins_below(limit);
    return kept == 0 ? 0 : bins_[kept - 1].high;
  }

  double count_below(double magnitude) const {
    const size_t i = bins_below(magnitude);
    if (i == bins_.size() || magnitude <= bins_[i].low) return inner_[i].count;
    return inner_[i].count +
           bins_[i].count * (magnitude - bins_[i].low) / (bins_[i].high - bins_[i].low);
  }

  /// The least edge with at most `allowed` values beyond it.
  double edge_leaving(double allowed) const {
    const auto kept = std::ranges::partition_point(
        outer_, [=](const Moments& beyond) { return beyond.count > allowed; });
    return kept == outer_.begin() ? 0 : bins_[kept - outer_.begin() - 1].high;
  }

  /// The sum of squared errors with levels `step` apart up to `limit`.
  double squared_error(double limit, double step) const {
    const size_t kept = bins_below(limit);
    const size_t zeroed = std::min(kept, bins_below(step / 2));
    const Moments& clipped = outer_[kept];
    return inner_[zeroed].squares + (inner_[kept].count - inner_[zeroed].count) * step * step / 12 +
           std::max(0.0, clipped.squares - 2 * limit * clipped.sum + limit * limit * clipped.count);
  }

 private:
  struct Stretch {
    double low;
    double high;
    double count;
  };
  struct Moments {
    double count = 0;
    double sum = 0;
    double squares = 0;

    Moments with(const Stretch& bin) const {
      const double square = (bin.low * bin.low + bin.low * bin.high + bin.high * bin.high) / 3;
      return {count + bin.count, sum + bin.count * (bin.low + bin.high) / 2,
              squares + bin.count * square};
    }
  };

  size_t bins_below(double magnitude) const {
    return std::ranges::upper_bound(bins_, magnitude, {}, &Stretch::high) - bins_.begin();
  }

  std::vector<Stretch> bins_;
  std::vector<Moments> inner_;
  std::vector<Moments> outer_;
};

/// How far a range reaches below and above zero.
using Reach = std::array<double, 2>;

class RangeSearch {
 public:
  RangeSearch(const TensorStatistics& tensor, Grid grid, bool symmetric)
      : sides_{{{tensor, true}, {tensor, false}}}, grid_(grid), symmetric_(symmetric) {}

  Reach whole() const { return {sides_[0].largest(), sides_[1].largest()}; }

  Reach leaving(double allowed) const {
    return {sides_[0].edge_leaving(allowed), sides_[1].edge_leaving(allowed)};
  }

  double squared_error(Reach reach) const {
    if (symmetric_) reach.fill(std::max(reach[0], reach[1]));
    const double size = step(reach);
    return sides_[0].squared_error(reach[0], size) + sides_[1].squared_error(reach[1], size);
  }

  /// One end at a time, or both together if they must be alike.
  Reach least_squares() const {
    Reach best = whole();
    double least = squared_error(best);
    for (int turn = 0; turn < (symmetric_ ? 2 : 4); ++turn) {
      const int side = turn % 2;
      const std::vector<double> edges = sides_[side].edges();
      for (auto edge = edges.rbegin(); edge != edges.rend(); ++edge) {
        // Clipping only grows from here on.
        if (sides_[side].squared_error(*edge, 0) > least) break;
        Reach tried = symmetric_ ? Reach{*edge, *edge} : best;
        tried[side] = *edge;
        if (const double error = squared_error(tried); error < least) {
          least = error;
          best = tried;
        }
      }
    }
    return best;
  }

  /// The limit on magnitudes that loses least information, among those that keep 90% of a side.
  Reach least_divergence() const {
    constexpr int kCandidates = 128;
    const double narrowest = std::max(sides_[0].edge_leaving(sides_[0].count() / 10),
                                      sides_[1].edge_leaving(sides_[1].count() / 10));
    std::vector<double> limits = sides_[0].edges();
    std::ranges::copy(sides_[1].edges(), std::back_inserter(limits));
    std::erase_if(limits, [=](double limit) { return limit < narrowest; });
    std::ranges::sort(limits, std::greater());
    Reach best = whole();
    double least = HUGE_VAL;
    for (size_t i = 0; i < limits.size(); i += limits.size() / kCandidates + 1) {
      const Reach tried{sides_[0].edge_within(limits[i]), sides_[1].edge_within(limits[i])};
      const double lost = divergence(0, tried) + divergence(1, tried);
      if (lost < least) {
        least = lost;
        best = tried;
      }
    }
    return best;
  }

 private:
  double step(Reach reach) const {
    const double levels = static_cast<double>(grid_.max) - grid_.min;
    return symmetric_ ? std::max(reach[0], reach[1]) / std::floor(levels / 2)
                      : (reach[0] + reach[1]) / levels;
  }

  /// Kullback-Leibler, times the count: from the values in eighths of a step, with those that are
  /// clipped in the last eighth, to each step's own values spread evenly over it. Zeros are exact,
  /// and take no part.
  double divergence(int which, Reach reach) const {
    constexpr int kParts = 8;
    constexpr double kMostSteps = 512;
    const HistogramSide& side = sides_[which];
    if (reach[which] <= 0) return 0;
    const int steps =
        static_cast<int>(std::clamp(std::round(reach[which] / step(reach)), 1.0, kMostSteps));
    const double kept = side.count_below(reach[which]);
    double total = 0;
    double below = 0;
    for (int level = 0; level < steps; ++level) {
      std::array<double, kParts> parts{};
      const double before = below;
      for (int part = 0; part < kParts; ++part) {
        const double next =
            side.count_below(reach[which] * (level * kParts + part + 1) / (steps * kParts));
        parts[part] = next - std::exchange(below, next);
      }
      // A step that holds nothing of its own still needs some share, for what is clipped into it.
      const double even =
          std::max(below - before, 1e-3) / kParts * side.count() / std::max(kept, 1.0);
      if (level == steps - 1) parts.back() += side.count() - kept;
      for (const double count : parts) total += count > 0 ? count * std::log(count / even) : 0;
    }
    return total;
  }

  std::array<HistogramSide, 2> sides_;
  Grid grid_;
  bool symmetric_;
};

}  // namespace

Range choose_range(const TensorStatistics& tensor, const RangeChoice& choice) {
  if (choice.method == RangeMethod::kMinMax || tensor.histogram.empty())
    return {tensor.min, tensor.max};
  const RangeSearch search(tensor, choice.grid, choice.symmetric);
  const double allowed =
      static_cast<double>(tensor.histogram.total()) * (1 - choice.percentile / 100);
  const Reach reach = choice.method == RangeMethod::kPercentile     ? search.leaving(allowed)
                      : choice.method == RangeMethod::kLeastSquares ? search.least_squares()
                                                                    : search.least_divergence();
  return {std::clamp(static_cast<float>(0 - reach[0]), tensor.min, tensor.max),
          std::clamp(static_cast<float>(reach[1]), tensor.min, tensor.max)};
}

double expected_squared_error(const TensorStatistics& tensor, Range range, Grid grid,
                              bool symmetric) {
  if (tensor.histogram.empty()) return 0;
  const Reach reach{std::max(-range.min, 0.0F), std::max(range.max, 0.0F)};
  return RangeSearch(tensor, grid, symmetric).squared_error(reach) /
         static_cast<double>(tensor.histogram.total());
}

}  // namespace ql
