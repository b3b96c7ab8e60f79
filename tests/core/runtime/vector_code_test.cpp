#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "core/runtime/simd/depthwise.h"
#include "core/runtime/simd/elementwise.h"
#include "core/runtime/simd/product.h"
#include "core/runtime/simd/quantized.h"
#include "tests/support/instruction_sets.h"

namespace ql::test {
namespace {

Value normal_value(int count) {
  std::mt19937 random(count);
  std::normal_distribution<float> normal;
  Value value(DataType::FLOAT32, {count});
  for (float& x : value.writable<float>()) x = normal(random);
  return value;
}

TEST(VectorCode, FunctionsAreAsGoodAsTheStandardLibrarys) {
  using enum simd::Unary;
  const std::map<simd::Unary, double (*)(double)> plain{
      {kExp, [](double x) { return std::exp(x); }},
      {kLogistic, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {kTanh, [](double x) { return std::tanh(x); }},
      {kGelu, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }}};
  std::vector<float> inputs{0, 88.7F, -1e30F};
  for (int i = -200; i <= 43; ++i) {
    for (const float sign : {1.0F, -1.0F})
      inputs.push_back(sign * std::exp(static_cast<float>(i) / 10));
  }
  for_each_instruction_set([&] {
    for (const auto& [function, exact] : plain) {
      std::vector<float> out(inputs.size());
      simd::map(function, inputs, out.data());
      for (size_t i = 0; i < out.size(); ++i) {
        const double size = std::abs(function == kGelu ? inputs[i] : exact(inputs[i]));
        ASSERT_NEAR(out[i], exact(inputs[i]), 1e-6 * size) << inputs[i];
      }
    }
  });
}

TEST(VectorCode, NanAndOverflowAreNotHidden) {
  for_each_instruction_set([] {
    std::vector<float> values{std::nanf(""), 89};
    simd::map(simd::Unary::kExp, values, values.data());
    EXPECT_EQ(values[1], HUGE_VALF);
    simd::clamp(values, {0, 6}, values.data());
    EXPECT_THAT(values, testing::ElementsAre(testing::IsNan(), 6));
  });
}

TEST(VectorCode, QuantizingRoundsHalvesAwayFromZeroAndSaturates) {
  for_each_instruction_set([] {
    const std::vector<float> real{0.25F, -0.25F, 0.24999999F, 1.25F, 1e30F, -HUGE_VALF};
    std::vector<int8_t> levels(real.size());
    simd::quantize(real, 0.5F, 3, -128, 127, levels.data());
    EXPECT_THAT(levels, testing::ElementsAre(4, 2, 3, 6, 127, -128));
  });
}

TEST(VectorCode, ProductsOfEverySmallSizeEqualAPlainLoop) {
  constexpr int kDepth = 5;
  const Value a = normal_value(14 * kDepth);
  const Value b = normal_value(35 * kDepth);
  const Value bias = normal_value(35);
  for_each_instruction_set([&] {
    for (int rows = 1, columns = 35; rows <= 14; ++rows, columns -= 2) {
      std::vector<float> out(rows * columns);
      const simd::PackedMatrix matrix(b.as<float>().data(), {columns, kDepth, kDepth});
      simd::multiply({a.as<float>().data(), kDepth, rows, 0, columns, out.data(), columns}, matrix,
                     bias.as<float>().data(), {-1, 2});
      for (int i = 0; i < rows * columns; ++i) {
        const float* row = &a.as<float>()[i / columns * kDepth];
        const double sum =
            std::inner_product(row, row + kDepth, &b.as<float>()[i % columns * kDepth],
                               double{bias.as<float>()[i % columns]});
        ASSERT_NEAR(out[i], std::clamp(sum, -1.0, 2.0), 1e-5);
      }
    }
  });
}

TEST(VectorCode, DepthwiseRunsEqualAPlainLoop) {
  constexpr int kChannels = 19;
  const Value input = normal_value(8 * kChannels);
  const Value weights = normal_value(2 * kChannels);
  const std::vector<simd::Tap> taps{{0, 0}, {kChannels, kChannels}};
  const float* x = input.as<float>().data();
  const float* w = weights.as<float>().data();
  for_each_instruction_set([&] {
    for (const int pixels : {1, 4, 7}) {
      std::vector<float> out(pixels * kChannels);
      simd::depthwise({x, 0, kChannels, pixels, kChannels, taps, w, w, out.data()}, {});
      for (int i = 0; i < pixels * kChannels; ++i) {
        const int c = i % kChannels;
        ASSERT_NEAR(out[i], w[c] + x[i] * w[c] + x[i + kChannels] * w[c + kChannels], 1e-5);
      }
    }
  });
}

}  // namespace
}  // namespace ql::test
