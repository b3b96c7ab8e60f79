// The planner and the verifier were written apart. On random graphs they must agree.

#include <gmock/gmock.h>

#include <random>

#include "core/pipeline/quantize.h"
#include "tests/support/graph_builder.h"

namespace ql {
namespace {

constexpr int32_t kWidth = 32;

/// Graphs of [2, kWidth] tensors, with made-up ranges from 1e-9 to 1e6 and a random recipe.
class RandomRequest {
 public:
  explicit RandomRequest(int seed) : random_(seed) {
    for (int n = 1 + below(3); n > 0; --n) values_.push_back(g_.input(name(), shape_));
    for (int n = 2 + below(14); n > 0; --n) values_.push_back(add_op());
    std::vector<TensorId> outputs = {values_.back()};
    for (int n = below(4); n > 0; --n) outputs.push_back(pick(values_));
    request.model = std::make_shared<const PreparedModel>(g_.finish(outputs));
    request.statistics = std::make_shared<const Statistics>(ranges());
    request.settings = settings();
  }

  QuantizeRequest request;

 private:
  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  template <class T>
  T pick(const std::vector<T>& items) {
    return items[below(items.size())];
  }
  float magnitude() {
    return below(2) == 0 ? 1 : std::pow(10.0F, static_cast<float>(below(1500)) / 100 - 9);
  }
  std::string name() { return fmt::format("t{}", g_.graph().tensors.size()); }

  /// A new constant, or half of the time one that another op already has.
  TensorId constant(const Shape& shape) {
    std::vector<TensorId>& known = constants_[shape];
    if (known.empty() || below(2) == 0) known.push_back(g_.weights(name(), shape, magnitude()));
    return pick(known);
  }
  TensorId operand() { return below(5) == 0 ? constant(shape_) : pick(values_); }
  TensorId bias() { return constant({kWidth}); }
  Options fused(std::string_view table) {
    return Options(table).with("fused_activation_function", below(2) * below(4));
  }
  TensorId op(OpCode code, std::vector<TensorId> inputs, Options options = {},
              const Shape& shape = {}) {
    return g_.op(code, std::move(inputs), name(), shape.empty() ? shape_ : shape,
                 std::move(options));
  }
  TensorId reshape(TensorId x, const Shape& shape) {
    const Shape rank = {static_cast<int32_t>(shape.size())};
    return op(OpCode::RESHAPE, {x, g_.indices(name(), rank, shape)}, {}, shape);
  }

  TensorId convolution(TensorId x) {
    const Shape image = {1, 1, 2, kWidth};
    const bool depthwise = below(2) == 0;
    const TensorId weights = constant({depthwise ? 1 : kWidth, 1, 1, kWidth});
    const TensorId y = op(depthwise ? OpCode::DEPTHWISE_CONV_2D : OpCode::CONV_2D,
                          {reshape(x, image), weights, bias()},
                          fused(depthwise ? "DepthwiseConv2DOptions" : "Conv2DOptions"), image);
    return reshape(y, shape_);
  }

  TensorId add_op() {
    using enum schema::BuiltinOperator;
    const TensorId x = pick(values_);
    const auto dense = [&](TensorId input) {
      const TensorId weights = constant({kWidth, g_[input].shape.back()});
      return op(FULLY_CONNECTED, {input, weights, below(3) > 0 ? bias() : TensorId()},
                fused("FullyConnectedOptions"));
    };
    switch (below(13)) {
      case 0:
      case 1: return dense(x);
      case 2: return dense(g_.concatenate({x, operand(), operand()}, name()));
      case 3: return convolution(x);
      case 4: return op(ADD, {x, below(3) == 0 ? bias() : operand()}, fused("AddOptions"));
      case 5: return op(SUB, {operand(), x}, fused("SubOptions"));
      case 6: return op(MUL, {x, operand()}, fused("MulOptions"));
      case 7:
        return op(pick<OpCode>({MAXIMUM, MINIMUM, SQUARED_DIFFERENCE, PRELU}), {x, operand()});
      case 8:
        return op(BATCH_MATMUL, {x, constant({kWidth, kWidth})},
                  Options("BatchMatMulOptions").with("adj_y", below(2)));
      case 9: return op(SOFTMAX, {x}, Options("SoftmaxOptions").with("beta", 1.0F));
      case 10: {
        const TensorId less = op(LESS, {x, operand()});
        g_[less].type = DataType::BOOL;
        return op(SELECT_V2, {less, operand(), x});
      }
      case 11: {
        const TensorId axis = g_.indices(name(), {1}, {1});
        const TensorId reduced = op(pick<OpCode>({MEAN, SUM, REDUCE_MAX}), {x, axis},
                                    Options("ReducerOptions").with("keep_dims", 1), {2, 1});
        return op(SUB, {x, reduced}, fused("SubOptions"));
      }
      default:
        return op(pick<OpCode>({ABS, HARD_SWISH, L2_NORMALIZATION, LOG_SOFTMAX, LOGISTIC, NEG, RELU,
                                RELU6, TANH}),
                  {x});
    }
  }

  Statistics ranges() {
    std::map<TensorRef, TensorStatistics> tensors;
    for (const TensorId id : g_.graph().tensors.ids()) {
      const float high = below(30) == 0 ? 0 : magnitude();
      tensors[{SubgraphId(0), id}] = {.min = high * pick<float>({-1, -1, -0.1F, 0, 0.5F}),
                                      .max = high};
    }
    return Statistics::of(std::move(tensors));
  }

  Scheme scheme(bool integer_only) {
    Scheme chosen = Scheme::make_static(pick<int>({8, 8, 4}), pick<int>({8, 8, 16}));
    const int bits = pick<int>({8, 4, 2});
    if (!integer_only) {
      chosen = pick<Scheme>({chosen,
                             chosen,
                             chosen,
                             {},
                             Scheme::make_dynamic(bits, 32 * below(2)),
                             Scheme::make_weight_only(bits),
                             Scheme::make_float16()});
    }
    if (chosen.weights && below(4) == 0) chosen.weights->granularity = Granularity::kTensor;
    if (chosen.algorithm == Algorithm::kMinMax && below(4) == 0) {
      chosen.algorithm = pick<Algorithm>({Algorithm::kOctav, Algorithm::kMse, Algorithm::kHadamard,
                                          Algorithm::kDecomposedHadamard});
    }
    return chosen;
  }

  Settings settings() {
    using enum schema::TensorType;
    Settings chosen = {.recipe = {{{.scheme = Scheme::make_static()}}},
                       .io = pick<std::optional<DataType>>({{}, FLOAT32, INT8, UINT8, INT16})};
    if (below(2) == 0) chosen.target = all_targets()[below(all_targets().size())].target;
    chosen.recipe.per_channel = below(8) > 0;
    for (const Op& each : g_.graph().ops) {
      if (below(2) == 0) continue;
      chosen.recipe.rules.add({.regex = fmt::format("^{};", g_[each.outputs.front()].name),
                               .scheme = scheme(traits_of(chosen.target).integer_only)});
    }
    return chosen;
  }

  const Shape shape_ = {2, kWidth};
  std::mt19937 random_;
  test::GraphBuilder g_;
  std::vector<TensorId> values_;
  std::map<Shape, std::vector<TensorId>> constants_;
};

TEST(RandomPlans, PassTheVerifierUnlessThePlannerRefusesThem) {
  constexpr int kGraphs = 1000;
  int exported = 0;
  for (int seed = 0; seed < kGraphs; ++seed) {
    const QuantizeRequest request = RandomRequest(seed).request;
    Progress progress;
    const Quantized result = quantize(request, progress);
    if (!result.plan.refusals.empty()) continue;
    ++exported;
    for (const Finding& finding : result.findings) {
      EXPECT_FALSE(finding.is_error() || finding.rule == "old-version")
          << "seed " << seed << ", " << traits_of(request.settings.target).key << ": "
          << finding.text;
    }
  }
  EXPECT_GT(exported, kGraphs / 2);
}

TEST(Export, IsStoppedByErrorsUnlessTheOpSkipsChecks) {
  test::GraphBuilder g;
  const TensorId y = g.dense(g.input("x", {1, 32}), "y", 4);
  QuantizeRequest request = {std::make_shared<const PreparedModel>(g.finish({y}))};
  Scheme blocks = Scheme::make_weight_only(4);
  blocks.weights = Scheme::make_dynamic(4, 32).weights;
  blocks.skip_checks = true;
  request.settings.recipe.rules.add({.scheme = blocks});
  Progress progress;
  Quantized result = quantize(request, progress);
  ASSERT_EQ(result.findings.size(), 1);
  EXPECT_EQ(result.findings[0].rule, "conversion");
  EXPECT_THAT(export_obstacles(*request.model, result), testing::IsEmpty());

  g.graph().ops.front().version = 99;
  request = {std::make_shared<const PreparedModel>(g.finish({y}))};
  result = quantize(request, progress);
  EXPECT_THAT(export_obstacles(*request.model, result),
              testing::ElementsAre(testing::HasSubstr("has version 99")));
}

}  // namespace
}  // namespace ql
