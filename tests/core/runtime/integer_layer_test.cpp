#include <gmock/gmock.h>

#include <random>

#include "core/runtime/accumulator.h"
#include "core/runtime/conversion.h"
#include "core/runtime/interpreter.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"
#include "tests/support/instruction_sets.h"

namespace ql::test {
namespace {

constexpr OpRef kLayer{SubgraphId(0), OpId(0)};

/// Rows times weights, with a random zero point for the input and for each channel, written as a
/// dense layer, a 1x1 convolution or a matrix product.
struct RandomIntegerLayer {
  static constexpr int kRows = 11;
  static constexpr int kDepth = 277;
  static constexpr int kUnits = 19;

  RandomIntegerLayer(OpCode code, DataType input_type, DataType weight_type) {
    const bool flat = code != OpCode::CONV_2D;
    const auto shape = [&](int rows, int columns) {
      return flat ? Shape{rows, columns} : Shape{rows, 1, 1, columns};
    };
    input = levels(input_type, shape(kRows, kDepth));
    weights = levels(weight_type, shape(kUnits, kDepth));
    x = graph.input("x", input.shape(), input_type);
    w = graph.constant("w", weights.shape(), weight_type,
                       Buffer(Bytes(weights.bytes().begin(), weights.bytes().end())));
    graph[x].quantization = {.scales = {0x1p-4F / (1 << (type_bits(input_type) - 8))},
                             .zero_points = levels(input_type, {1}).integers()};
    graph[w].quantization = {.scales = std::vector(kUnits, 0x1p-8F),
                             .zero_points = levels(weight_type, {kUnits}).integers()};
    Options options("FullyConnectedOptions");
    if (!flat)
      options = Options("Conv2DOptions").with("stride_w", int64_t{1}).with("stride_h", int64_t{1});
    if (code == OpCode::BATCH_MATMUL)
      options = Options("BatchMatMulOptions").with("adj_y", int64_t{1});
    y = graph.op(code, {x, w}, "y", shape(kRows, kUnits), options);
    graph[y].type = DataType::INT16;
    graph[y].quantization = Quantization::per_tensor(0x1p-2F, 5);
  }

  Value levels(DataType type, const Shape& shape) {
    Value value(type, shape);
    for (std::byte& byte : value.writable_bytes()) byte = static_cast<std::byte>(random());
    return value;
  }

  std::vector<int64_t> plain_sums() {
    const std::vector<int64_t> a = input.integers();
    const std::vector<int64_t> b = weights.integers();
    std::vector<int64_t> sums(kRows * kUnits);
    for (int i = 0; i < kRows * kUnits; ++i) {
      for (int k = 0; k < kDepth; ++k) {
        sums[i] += (a[i / kUnits * kDepth + k] - graph[x].quantization.zero_points[0]) *
                   (b[i % kUnits * kDepth + k] - graph[w].quantization.zero_points[i % kUnits]);
      }
    }
    return sums;
  }

  std::vector<int64_t> run() {
    const Model model = graph.finish({y});
    const Program program(model);
    return Interpreter(program).run(SubgraphId(0), {input}).front().integers();
  }

  std::mt19937 random{1};
  GraphBuilder graph;
  Value input;
  Value weights;
  TensorId x;
  TensorId w;
  TensorId y;
};

TEST(IntegerLayer, EqualsAPlainSumWithMixedSignsAndAZeroPointForEachChannel) {
  using enum schema::TensorType;
  for (const OpCode code : {OpCode::FULLY_CONNECTED, OpCode::CONV_2D, OpCode::BATCH_MATMUL}) {
    for (const auto& [input, weights] :
         {std::pair(INT8, INT8), {INT8, UINT8}, {UINT8, INT8}, {UINT8, UINT8}, {INT16, UINT8}}) {
      RandomIntegerLayer layer(code, input, weights);
      const IntegerLayer parameters(layer.graph.graph(), layer.graph.graph().ops[kLayer.op],
                                    layer.kUnits, {});
      std::vector<int64_t> expected;
      for (const int64_t sum : layer.plain_sums()) {
        const int64_t channel = std::ssize(expected) % layer.kUnits;
        parameters.requantize({&expected.emplace_back(sum), 1}, channel);
        ASSERT_NEAR(expected.back(), sum * parameters.multiplier(0) + 5, 0.51);
      }
      for_each_instruction_set([&] { EXPECT_EQ(layer.run(), expected) << op_code_name(code); });
    }
  }
}

TEST(IntegerLayer, NamesWhatDoesNotFit) {
  const auto run_after = [](const auto& damage) {
    return [damage] {
      RandomIntegerLayer layer(OpCode::FULLY_CONNECTED, DataType::INT8, DataType::INT8);
      damage(layer);
      layer.run();
    };
  };
  EXPECT_THAT(
      run_after([](auto& l) { l.graph[l.w].quantization.scales.resize(3); }),
      Refuses("FULLY_CONNECTED #0 cannot be run: its weight tensor has 3 scales where 1 or 19"));
  EXPECT_THAT(run_after([](auto& l) { l.graph[l.y].type = DataType::FLOAT32; }),
              Refuses("its output is float32"));
  EXPECT_THAT(run_after([](auto& l) { l.graph[l.x].quantization.zero_points = {200}; }),
              Refuses("zero point 200"));
}

TEST(AccumulatorTerms, AreThoseOfTheFormula) {
  GraphBuilder graph;
  const TensorId x = graph.input("x", {1, 2}, DataType::INT8);
  const TensorId w = graph.constant("w", {1, 2}, DataType::INT8, Buffer::of<int8_t>({5, -1}));
  const TensorId y =
      graph.op(OpCode::FULLY_CONNECTED, {x, w, graph.indices("b", {1}, {100})}, "y", {1, 1});
  graph[y].type = DataType::INT8;
  graph[x].quantization = Quantization::per_tensor(0.5F, -28);
  graph[w].quantization = Quantization::per_tensor(0.25F, 2);
  graph[y].quantization = Quantization::per_tensor(1, 0);
  const AccumulatorTerms terms =
      accumulator_terms(graph.finish({y}), kLayer).value_or(AccumulatorTerms());
  // The worst input is (127, -128): 100 + 155 * 3 + 100 * 3.
  EXPECT_THAT(terms.channels, testing::ElementsAre(testing::FieldsAre(2, 100, 28 * 4, 2 * -28 * 2,
                                                                      0.125, 1 << 30, -2, 865)));
  EXPECT_DOUBLE_EQ(terms.headroom_bits(), 31 - std::log2(865));
  EXPECT_EQ(form_that_litert_lacks(graph.finish({y}), kLayer), std::nullopt);
}

TEST(AccumulatorTerms, FormsThatLiteRtLacksAreFlagged) {
  const auto flag = [](DataType input) {
    RandomIntegerLayer layer(OpCode::CONV_2D, input, DataType::INT8);
    return form_that_litert_lacks(layer.graph.finish({layer.y}), kLayer);
  };
  EXPECT_EQ(flag(DataType::UINT8), "it multiplies uint8 by int8 weights");
  EXPECT_EQ(flag(DataType::INT8), "its weights have a zero point for each channel");
}

}  // namespace
}  // namespace ql::test
