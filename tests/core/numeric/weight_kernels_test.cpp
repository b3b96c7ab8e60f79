#include "core/numeric/weight_kernels.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <random>

#include "core/numeric/packing.h"

namespace ql {
namespace {

/// Runs once per instruction set that this processor has.
class WeightKernels : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  /// Multiples of 1/8, so that sums are exact and halves are common.
  std::vector<float> eighths(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(below(801) - 400) / 8;
    return values;
  }

  std::mt19937 random_{1};
};

TEST_P(WeightKernels, RangesAndRoundingEqualPlainLoops) {
  for (int round = 0; round < 200; ++round) {
    const Channels channels = {1 + below(40), round % 2 == 0 ? 1 : 1 + below(70)};
    const int64_t first = below(500);
    const std::vector<float> values = eighths(below(600));
    std::vector<float> scales(channels.count);
    std::vector<float> zeros(channels.count);
    for (float& scale : scales) scale = static_cast<float>(1 + below(12)) / 12;
    for (float& zero : zeros) zero = static_cast<float>(below(20) - 10);

    std::array<std::vector<float>, 3> expected;
    expected.fill(std::vector<float>(channels.count));
    auto totals = expected;
    std::vector<int8_t> expected_steps;
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const int64_t c = (first + i) / channels.run % channels.count;
      expected[0][c] = std::min(expected[0][c], values[i]);
      expected[1][c] = std::max(expected[1][c], values[i]);
      expected[2][c] += std::abs(values[i]);
      const float steps = std::nearbyint(values[i] / scales[c] + zeros[c]);
      expected_steps.push_back(static_cast<int8_t>(std::clamp(steps, -127.0F, 127.0F)));
    }

    accumulate_channels(values, first, channels,
                        {totals[0].data(), totals[1].data(), totals[2].data()});
    ASSERT_EQ(totals, expected);
    std::vector<int8_t> steps(values.size());
    round_channels(values, first, channels, scales.data(), zeros.data(), {-127, 127}, steps.data());
    ASSERT_EQ(steps, expected_steps);
  }
}

TEST_P(WeightKernels, BlockMagnitudesKeepNan) {
  std::vector<float> values(96, 1);
  values[5] = -7;
  values[40] = NAN;
  std::vector<float> magnitudes(3);
  block_magnitudes(values, 32, magnitudes.data());
  EXPECT_THAT(magnitudes, testing::ElementsAre(7, testing::IsNan(), 1));
}

TEST_P(WeightKernels, TailEqualsAPlainLoop) {
  const std::vector<float> values = eighths(1001);
  Tail expected;
  for (const float value : values) {
    if (std::abs(value) >= 20) expected = {expected.count + 1, expected.sum + std::abs(value)};
  }
  EXPECT_EQ(tail_beyond(values, 20).count, expected.count);
  EXPECT_EQ(tail_beyond(values, 20).sum, expected.sum);
}

TEST_P(WeightKernels, RotationEqualsTheMatrixProduct) {
  for (const unsigned size : {2U, 4U, 8U, 16U, 32U, 64U, 128U, 256U, 512U, 1024U}) {
    const std::vector<float> values = eighths(2 * size);
    std::vector<float> rotated = values;
    hadamard_rotate(rotated, size);
    for (unsigned i = 0; i < 2 * size; ++i) {
      double sum = 0;
      for (unsigned j = 0; j < size; ++j) {
        sum += values[i / size * size + j] * (std::popcount(i & j) % 2 == 0 ? 1 : -1);
      }
      ASSERT_NEAR(rotated[i], sum / std::sqrt(size), 1e-4);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(EachInstructionSet, WeightKernels,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

TEST(Packing, PutsTheFirstValueInTheLowestBits) {
  const std::vector<int8_t> values = {1, -2, -1};
  std::vector<std::byte> packed(2);
  pack_bits(values, 4, packed);
  EXPECT_THAT(packed, testing::ElementsAre(std::byte{0xe1}, std::byte{0x0f}));
  pack_bits(values, 2, packed);
  EXPECT_EQ(packed[0], std::byte{0b11'10'01});
  std::vector<int8_t> unpacked(3);
  unpack_bits(packed, 2, true, unpacked);
  EXPECT_EQ(unpacked, values);
}

}  // namespace
}  // namespace ql
