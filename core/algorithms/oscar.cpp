#include "core/algorithms/oscar.h"

#include <algorithm>
#include <cmath>

#include "core/model/channel_summary.h"

namespace ql {
namespace {

/// What the weights' columns are multiplied by: the inverse of the input's factors.
using Gains = std::vector<double>;

void for_each_row(const Buffer& weights, int64_t depth,
                  const std::function<void(std::span<const float>)>& visit) {
  for_each_tile(weights, 0, static_cast<int64_t>(weights.size() / sizeof(float)), depth,
                [&](int64_t, std::span<float> tile) {
                  for (int64_t i = 0; i < std::ssize(tile); i += depth)
                    visit(tile.subspan(i, depth));
                });
}

/// With a geometric mean of 1, and within four orders of magnitude of it.
Gains centred(Gains gains) {
  double logs = 0;
  for (const double gain : gains) logs += std::log(gain);
  const double mean = std::exp(logs / static_cast<double>(gains.size()));
  for (double& gain : gains) gain = std::clamp(gain / mean, 1e-4, 1e4);
  return gains;
}

struct Assessment {
  /// Proportional to the output's noise under min/max scales.
  double noise = 0;
  /// For each column, the squares of those of its weights that set a scale.
  std::vector<double> peaks;
};

Assessment assess(const Buffer& weights, const std::vector<double>& energies, const Gains& gains,
                  int64_t group) {
  const int64_t depth = std::ssize(gains);
  std::vector<double> group_energies(depth / group);
  for (int64_t i = 0; i < depth; ++i)
    group_energies[i / group] += energies[i] / (gains[i] * gains[i]);
  Assessment result = {.peaks = std::vector<double>(depth)};
  for_each_row(weights, depth, [&](std::span<const float> row) {
    for (int64_t first = 0; first < depth; first += group) {
      int64_t peak = first;
      double height = 0;
      for (int64_t i = first; i < first + group; ++i) {
        if (const double own = std::abs(row[i]) * gains[i]; own > height) {
          height = own;
          peak = i;
        }
      }
      result.noise += height * height * group_energies[first / group];
      result.peaks[peak] += double{row[peak]} * row[peak];
    }
  });
  return result;
}

}  // namespace

// The start, the floors and the three damped rounds are AI Edge Quantizer's, so that a recipe
// means the same.
std::vector<float> oscar_factors(const Buffer& weights, std::span<const float> energies,
                                 int64_t group) {
  constexpr int kRounds = 3;
  constexpr double kTiny = 1e-12;
  const int64_t depth = std::ssize(energies);
  const double quietest = std::ranges::max(energies) * 1e-8 + kTiny;
  std::vector<double> floored(depth);
  for (int64_t i = 0; i < depth; ++i) floored[i] = std::max<double>(energies[i], quietest);
  std::vector<double> squares(depth, kTiny);
  for_each_row(weights, depth, [&](std::span<const float> row) {
    for (int64_t i = 0; i < depth; ++i) squares[i] += double{row[i]} * row[i];
  });
  const auto balancing = [&](const std::vector<double>& peaks) {
    Gains gains(depth);
    for (int64_t i = 0; i < depth; ++i)
      gains[i] = std::pow(floored[i] / std::max(peaks[i], squares[i] / 4), 0.25);
    return centred(std::move(gains));
  };

  double least = assess(weights, floored, Gains(depth, 1), group).noise;
  std::vector<float> factors;
  Gains gains = balancing(squares);
  for (int round = 0; round <= kRounds; ++round) {
    const Assessment tried = assess(weights, floored, gains, group);
    if (tried.noise < least) {
      least = tried.noise;
      factors.clear();
      for (const double gain : gains) factors.push_back(static_cast<float>(1 / gain));
    }
    const Gains next = balancing(tried.peaks);
    for (int64_t i = 0; i < depth; ++i) gains[i] = std::sqrt(gains[i] * next[i]);
    gains = centred(std::move(gains));
  }
  return factors;
}

// The error is convex and piecewise quadratic in the bound, so Newton's steps from zero rise to its
// minimum and stop there.
float oscar_bound(std::span<const float> values, std::span<const float> energies, float levels) {
  const double quietest = energies.empty() ? 1 : std::ranges::max(energies) * 1e-8 + 1e-12;
  for (double bound = 0;;) {
    double all = 0;
    double clipped = 0;
    double moment = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const double energy =
          energies.empty() ? 1 : std::max<double>(energies[i % energies.size()], quietest);
      all += energy;
      if (!(std::abs(values[i]) > bound)) continue;
      clipped += energy;
      moment += energy * std::abs(values[i]);
    }
    const double next = moment / (all / (12.0 * levels * levels) + clipped);
    if (!(next > bound)) return static_cast<float>(bound);
    bound = next;
  }
}

}  // namespace ql
