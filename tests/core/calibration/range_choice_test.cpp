#include "core/calibration/range_choice.h"

#include <gmock/gmock.h>

#include <random>

namespace ql::test {
namespace {

/// Laplace values; with `rectified`, the negative ones are zero.
std::vector<float> long_tailed(bool rectified) {
  std::mt19937 random(1);
  std::exponential_distribution<float> magnitude(1);
  std::vector<float> values(40000);
  for (float& x : values)
    x = magnitude(random) * (random() % 2 == 0 ? 1.0F : rectified ? 0.0F : -0.5F);
  return values;
}

double measured_error(const std::vector<float>& values, Range range, Grid grid, bool symmetric) {
  const auto [scale, zero_point] = fit_range(range, grid, symmetric, 1e-30F);
  double total = 0;
  for (const float x : values) {
    const float level =
        std::clamp<float>(std::round(x / scale), grid.min - zero_point, grid.max - zero_point);
    total += std::pow(x - level * scale, 2);
  }
  return total / static_cast<double>(values.size());
}

TEST(RangeChoice, LeastSquaresIsAsGoodAsASearchOnTheValuesThemselves) {
  for (const auto& [bits, rectified, symmetric] :
       {std::tuple(4, true, false), std::tuple(6, false, false), std::tuple(6, false, true)}) {
    const Grid grid = Grid::of(bits);
    const std::vector<float> values = long_tailed(rectified);
    const TensorStatistics tensor = TensorStatistics::of(values);
    const Range chosen = choose_range(
        tensor, {.method = RangeMethod::kLeastSquares, .grid = grid, .symmetric = symmetric});
    const double error = measured_error(values, chosen, grid, symmetric);
    EXPECT_NEAR(expected_squared_error(tensor, chosen, grid, symmetric), error, error * 0.1);
    for (int tenths = 3; tenths <= 10; ++tenths) {
      const Range other{tensor.min * tenths / 10, tensor.max * tenths / 10};
      EXPECT_LE(error, 1.03 * measured_error(values, other, grid, symmetric))
          << bits << " " << tenths;
    }
  }
}

TEST(RangeChoice, PercentileAndEntropyIgnoreOneFarOutlier) {
  std::vector<float> values = long_tailed(false);
  values.push_back(-1e9F);
  const TensorStatistics tensor = TensorStatistics::of(values);
  EXPECT_EQ(choose_range(tensor, {}).min, -1e9F);
  for (const RangeMethod method : {RangeMethod::kPercentile, RangeMethod::kEntropy}) {
    const Range range = choose_range(tensor, {method});
    EXPECT_TRUE(range.min > -8 && range.min < -3) << range.min;
    EXPECT_TRUE(range.max > 6 && range.max <= tensor.max) << range.max;
  }
}

TEST(RangeChoice, EvenlySpreadValuesAreNotClipped) {
  std::vector<float> values(20000);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i) / 5000 - 1;
  for (const RangeMethod method : {RangeMethod::kLeastSquares, RangeMethod::kEntropy}) {
    const Range range = choose_range(TensorStatistics::of(values), {method});
    EXPECT_NEAR(range.min, -1, 0.03);
    EXPECT_NEAR(range.max, 3, 0.03);
  }
}

TEST(RangeChoice, EveryMethodKeepsAConstantOrABareRange) {
  for (int method = 0; method < std::ssize(kRangeMethodNames); ++method) {
    const RangeChoice choice{static_cast<RangeMethod>(method)};
    EXPECT_EQ(choose_range({.min = -2, .max = 5}, choice), (Range{-2, 5}));
    for (const float x : {0.0F, 3.0F, -0.1F}) {
      EXPECT_EQ(choose_range(TensorStatistics::of(std::vector(100, x)), choice), (Range{x, x}));
    }
  }
}

}  // namespace
}  // namespace ql::test
