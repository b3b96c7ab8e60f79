#include "core/numeric/histogram.h"

#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "tests/support/files.h"
#include "tests/support/instruction_sets.h"

namespace ql::test {
namespace {

/// Normal values of many sizes, zeros, masks, and arbitrary bits: denormals, infinities and NaN.
std::vector<float> awkward_floats(std::mt19937& random, size_t count) {
  std::normal_distribution<float> normal(0, std::exp2(static_cast<float>(random() % 40) - 20));
  const uint32_t arbitrary = random() % 3;
  std::vector<float> values(count);
  for (float& x : values) {
    const uint32_t kind = random() % 10;
    x = kind < arbitrary       ? std::bit_cast<float>(static_cast<uint32_t>(random()))
        : kind < 4 * arbitrary ? 0
                               : normal(random);
  }
  if (random() % 2 == 0) std::fill_n(values.begin(), count / 3, random() % 2 == 0 ? -3e38F : 3e38F);
  return values;
}

Histogram counted_plainly(const std::vector<float>& values) {
  std::map<Histogram::Key, uint64_t> bins;
  for (const float x : values) {
    const int magnitude = static_cast<int>(std::bit_cast<uint32_t>(std::abs(x)) >> 16);
    if (std::isfinite(x)) ++bins[static_cast<Histogram::Key>(x < 0 ? -magnitude : magnitude)];
  }
  std::vector<Histogram::Key> keys;
  std::vector<uint64_t> counts;
  for (const auto& [key, count] : bins) {
    keys.push_back(key);
    counts.push_back(count);
  }
  return {keys, counts};
}

TEST(Histogram, CountsLikeAPlainLoopHoweverTheValuesArrive) {
  for_each_instruction_set([] {
    std::mt19937 random(1);
    for (int round = 0; round < 20; ++round) {
      HistogramBuilder builder;
      Histogram sum;
      std::vector<float> all;
      for (int piece = 0; piece < 4; ++piece) {
        const std::vector<float> values = awkward_floats(random, random() % (round * 300 + 9));
        builder.add(values);
        sum = sum + Histogram::of(values);
        all.insert(all.end(), values.begin(), values.end());
      }
      EXPECT_EQ(builder.histogram(), counted_plainly(all));
      EXPECT_EQ(sum, builder.histogram());
    }
  });
}

TEST(Histogram, CountsPastSixteenBitsAndThenWidens) {
  std::vector<float> values;
  for (int i = 0; i < 3 << 16; ++i) values.insert(values.end(), {1, -2});
  values.insert(values.end(), {1, 1e-20F, 1e20F});
  for_each_instruction_set([&] { EXPECT_EQ(Histogram::of(values), counted_plainly(values)); });
}

TEST(Histogram, AnOutlierCostsTheOtherBinsNothing) {
  const std::vector<float> values{-1e9F, -0.0F, 0, 1, 1.001F, 1.01F};
  const std::vector<Histogram::Bin> bins = Histogram::of(values).bins();
  ASSERT_EQ(bins.size(), 4);
  EXPECT_TRUE(bins[0].low < -1e9F && bins[0].high >= -1e9F);
  EXPECT_THAT(bins[1], testing::FieldsAre(0, 0, 2));
  EXPECT_THAT(bins[2], testing::FieldsAre(1, 1 + 1.0F / 128, 2));
}

TEST(Histogram, RefusesBinsOutOfOrder) {
  EXPECT_THAT([] { Histogram({2, 1}, {1, 1}); }, Refuses("damaged"));
  EXPECT_THAT([] { Histogram({0x7F80}, {1}); }, Refuses("damaged"));
}

}  // namespace
}  // namespace ql::test
