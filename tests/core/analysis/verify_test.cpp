// A rejection test per rule. tests/oracle/test_check.py shows the runtimes failing on such models.

#include "core/analysis/verify.h"

#include <gmock/gmock.h>

#include <random>

#include "core/ops/versions.h"
#include "tests/support/graph_builder.h"

namespace ql {
namespace {

using enum schema::TensorType;
using test::GraphBuilder;

/// The rules that a model breaks, in order, with "?" after a warning.
std::string broken_rules(const Model& model, Target target = Target::kLiteRt) {
  std::vector<std::string> rules;
  for (const Finding& finding : verify(model, target)) {
    rules.push_back(std::string(finding.rule) + (finding.is_error() ? "" : "?"));
  }
  return fmt::to_string(fmt::join(rules, " "));
}

/// One op on quantized tensors, which is sound until a test spoils it.
struct OneOp {
  OneOp(OpCode code, int operands, DataType type = INT8, const Shape& shape = {1, 4},
        Options options = {}) {
    std::vector<TensorId> inputs(operands);
    for (TensorId& input : inputs) input = g.input("x", shape);
    result = g.op(code, inputs, "y", shape, std::move(options));
    for (Tensor& tensor : g.graph().tensors) {
      tensor.type = type;
      if (type != FLOAT32) tensor.quantization = Quantization::per_tensor(0.5F, 0);
    }
    op().version = known_versions(code).last;
  }

  Op& op() { return g.graph().ops.back(); }
  Tensor& x(int operand = 0) { return g[op().inputs[operand]]; }
  Tensor& y() { return g[result]; }
  OneOp& scales(float input, float output) {
    for (const TensorId id : g.graph().inputs) g[id].quantization.scales = {input};
    y().quantization.scales = {output};
    return *this;
  }
  std::string rules(Target target = Target::kLiteRt) {
    return broken_rules(g.finish({result}), target);
  }

  GraphBuilder g;
  TensorId result;
};

/// An int8 FULLY_CONNECTED of two units.
struct DenseLayer : OneOp {
  explicit DenseLayer(int32_t depth = 4, int8_t weight = 1, int32_t bias = 1000)
      : OneOp(OpCode::FULLY_CONNECTED, 1, INT8, {1, depth}, Options("FullyConnectedOptions")) {
    op().inputs.push_back(
        g.constant("w", {2, depth}, INT8, Buffer::of(std::vector(size_t{2} * depth, weight))));
    op().inputs.push_back(g.indices("b", {2}, {bias, bias}));
    x(1).quantization = {.scales = {0.5F, 0.25F}, .zero_points = {0, 0}};
    x(2).quantization = {.scales = {0.25F, 0.125F}, .zero_points = {0, 0}};
  }

  DenseLayer& make_dynamic() {
    for (Tensor* tensor : {&x(), &x(2), &y()}) {
      tensor->type = FLOAT32;
      tensor->quantization = {};
    }
    return *this;
  }
};

TEST(Verify, PassesSoundOpsOnEveryTarget) {
  for (const TargetTraits& target : all_targets()) {
    EXPECT_EQ(DenseLayer().rules(target.target), "");
    EXPECT_EQ(OneOp(OpCode::ADD, 2).rules(target.target), "");
  }
}

TEST(Verify, NamesTheOpAndTheTensors) {
  OneOp reshape(OpCode::RESHAPE, 1);
  const auto findings = verify(reshape.scales(1, 2).g.finish({reshape.result}), Target::kLiteRt);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_EQ(findings[0].op, OpId(0));
  EXPECT_EQ(findings[0].text,
            "RESHAPE #0 does not rescale, but 'x' is int8 with scale 1 and zero point 0 and 'y' is "
            "int8 with scale 2 and zero point 0.");
}

TEST(Verify, RejectsUnusableParameters) {
  EXPECT_EQ(OneOp(OpCode::ABS, 1).scales(0, NAN).rules(), "scale scale");
  OneOp shifted(OpCode::ABS, 1);
  shifted.x().quantization.zero_points = {128};
  EXPECT_EQ(shifted.rules(), "zero-point");
  DenseLayer miscounted;
  miscounted.x(1).quantization = {.scales = {1, 1, 1}, .zero_points = {0, 0, 0}};
  EXPECT_EQ(miscounted.rules(), "parameters");
}

TEST(Verify, RejectsTensorsThatNothingWrote) {
  OneOp abs(OpCode::ABS, 1);
  abs.g.graph().inputs.clear();
  EXPECT_EQ(abs.rules(), "unwritten");
  abs.op().outputs.clear();
  EXPECT_EQ(abs.rules(), "unwritten unwritten");
}

TEST(Verify, KnowsOpsAndTheirVersions) {
  OneOp add(OpCode::ADD, 2);
  add.op().version = 99;
  EXPECT_EQ(add.rules(), "version");
  add.op().version = 1;
  EXPECT_EQ(add.rules(), "old-version?");
  EXPECT_EQ(OneOp(OpCode::STABLEHLO_SORT, 1, FLOAT32).rules(), "no-kernel");
  EXPECT_EQ(OneOp(OpCode::CUSTOM, 1).rules(), "custom-op?");
}

TEST(Verify, RejectsTypesWithoutAKernel) {
  EXPECT_EQ(OneOp(OpCode::NEG, 1).rules(), "no-kernel");
  EXPECT_EQ(OneOp(OpCode::HARD_SWISH, 1, INT16).rules(), "no-kernel");
  OneOp add(OpCode::ADD, 2);
  add.x(1).type = INT16;
  EXPECT_EQ(add.rules(), "mixed-types");
  add.x(1) = {"x", INT8};
  EXPECT_EQ(add.rules(), "missing-scale");
  OneOp quantize(OpCode::QUANTIZE, 1, INT16);
  quantize.y().type = UINT8;
  EXPECT_EQ(quantize.rules(), "conversion");
  OneOp rotation(OpCode::CUSTOM, 1, FLOAT32, {1, 2, 2, 4});
  rotation.op().custom_code = "aeq.hadamard_rotation";
  EXPECT_EQ(rotation.rules(), "kernel-limit");
  EXPECT_EQ(OneOp(OpCode::CONV_2D, 1).rules(), "malformed");
  EXPECT_EQ(OneOp(OpCode::CONV_2D, 2, FLOAT32).rules(), "no-bias");
}

TEST(Verify, RejectsScalesThatAKernelAssumes) {
  EXPECT_EQ(OneOp(OpCode::MAXIMUM, 2).scales(1, 2).rules(), "same-scale same-scale");
  EXPECT_EQ(OneOp(OpCode::TRANSPOSE, 1).scales(1, 1.00001F).rules(), "");
  EXPECT_EQ(OneOp(OpCode::PACK, 1).scales(1, 1.00001F).rules(), "same-scale");
  EXPECT_EQ(OneOp(OpCode::CONCATENATION, 2, UINT8).scales(1, 2).rules(), "");
  EXPECT_EQ(OneOp(OpCode::LOGISTIC, 1).scales(1, 1.0F / 256).rules(), "fixed-scale");
  EXPECT_EQ(OneOp(OpCode::TANH, 1).rules(), "");
  EXPECT_EQ(OneOp(OpCode::TANH, 1).rules(Target::kMicro), "fixed-scale");
  EXPECT_EQ(OneOp(OpCode::RELU6, 1).scales(1, 2).rules(), "");
  EXPECT_EQ(OneOp(OpCode::RELU6, 1).scales(1, 2).rules(Target::kMicro), "same-scale");
  OneOp wide(OpCode::MUL, 2, INT16);
  wide.y().quantization.zero_points = {1};
  EXPECT_EQ(wide.rules(), "int16-zero-point");
}

TEST(Verify, RejectsScalesThatAKernelFailsOn) {
  EXPECT_EQ(OneOp(OpCode::ADD, 2).scales(1, 1e-3F).rules(), "wrap-around? xnnpack?");
  EXPECT_EQ(OneOp(OpCode::ADD, 2).scales(1, 1e-6F).rules(), "multiplier wrap-around? xnnpack?");
  EXPECT_EQ(OneOp(OpCode::SQUARED_DIFFERENCE, 2).scales(1, 1e-4F).rules(), "multiplier");
  EXPECT_EQ(OneOp(OpCode::ADD, 2, INT16, {4}, Options("AddOptions")).scales(1, 2).rules(),
            "power-of-two");
  EXPECT_EQ(OneOp(OpCode::DIV, 2).scales(1, 1).rules(), "division");
  EXPECT_EQ(OneOp(OpCode::DIV, 2).scales(1, 1.0F / 128).rules(), "");
  OneOp less(OpCode::LESS, 2);
  less.scales(1e-5F, 1).y() = {"y", BOOL};
  EXPECT_EQ(less.rules(), "comparison");
  const auto fused = [](int64_t kind) {
    return OneOp(OpCode::SUB, 2, INT8, {4},
                 Options("SubOptions").with("fused_activation_function", kind));
  };
  EXPECT_EQ(fused(3).scales(1e-10F, 1e-10F).rules(), "clamp");
  EXPECT_EQ(fused(4).rules(), "kernel-limit");
}

TEST(Verify, RejectsWeightsThatAKernelMisreads) {
  DenseLayer shifted;
  shifted.x(1).quantization.zero_points = {0, 3};
  EXPECT_EQ(shifted.rules(), "weight-zero-point");
  DenseLayer sideways(2);
  sideways.x(1).quantization.axis = 1;
  EXPECT_EQ(sideways.rules(), "channel-axis");
  DenseLayer product;
  product.op().code = OpCode::BATCH_MATMUL;
  product.op().version = 2;
  product.op().inputs.pop_back();
  EXPECT_EQ(product.rules(), "per-channel");
  product.x().type = product.y().type = FLOAT32;
  product.x().shape = {2, 1, 1, 1, 2};
  product.x(1).quantization = Quantization::per_tensor(1, 0);
  EXPECT_EQ(product.rules(), "kernel-limit");
}

TEST(Verify, RejectsTheInt4WeightThatTheDynamicKernelMisreads) {
  const auto rules = [](int8_t two_weights) {
    DenseLayer layer(64, two_weights);
    layer.make_dynamic().op().inputs.pop_back();
    layer.x(1).type = INT4;
    layer.x(1).shape = {4, 64};
    layer.x(1).quantization = Quantization::per_tensor(1, 0);
    return layer.rules();
  };
  EXPECT_EQ(rules(0x79), "");
  EXPECT_EQ(rules(0x78), "weight-range");
}

TEST(Verify, RejectsWrongBiasesAndSumsThatOverflow) {
  DenseLayer layer;
  layer.x(2).quantization.scales[1] *= 1.01F;
  EXPECT_EQ(layer.rules(), "bias-scale");
  layer.x(2).type = FLOAT32;
  EXPECT_EQ(layer.rules(), "bias-type");
  EXPECT_EQ(DenseLayer().scales(0.5F, 1e-4F).rules(), "multiplier");
  EXPECT_EQ(DenseLayer(4, 1, INT32_MAX).rules(), "accumulator");
  EXPECT_EQ(DenseLayer(140'000, 127).rules(), "accumulator");
  EXPECT_EQ(DenseLayer(140'000, 100).rules(), "");
}

TEST(Verify, ReadsNoWeightsThatCannotOverflow) {
  DenseLayer layer(4096);
  Model model = layer.g.finish({layer.result});
  model.buffers[layer.x(1).buffer] = Buffer(8192, [](uint64_t, std::span<std::byte>) { FAIL(); });
  EXPECT_EQ(broken_rules(model), "");
}

TEST(Verify, FollowsScalesIntoLoops) {
  OneOp body(OpCode::ABS, 1);
  OneOp loop(OpCode::WHILE, 1, INT8, {1, 4},
             Options("WhileOptions").with("cond_subgraph_index", 1).with("body_subgraph_index", 1));
  Model model = loop.g.finish({loop.result});
  model.subgraphs.add(body.g.finish({body.result}).subgraphs.front());
  EXPECT_EQ(broken_rules(model), "");
  model.subgraphs.back().tensors[body.result].quantization.scales = {0.25F};
  EXPECT_EQ(broken_rules(model), "same-scale same-scale");
}

TEST(Verify, FollowsScalesThroughVariables) {
  OneOp abs(OpCode::ABS, 1);
  GraphBuilder& g = abs.g;
  const TensorId handle = g.op(OpCode::VAR_HANDLE, {}, "state", {},
                               Options("VarHandleOptions").with("shared_name", std::string("s")));
  g[handle].type = RESOURCE;
  g.graph().ops.add({.code = OpCode::ASSIGN_VARIABLE, .inputs = {handle, abs.result}});
  const TensorId read = g.op(OpCode::READ_VARIABLE, {handle}, "read", {1, 4});
  g[read] = abs.y();
  EXPECT_EQ(abs.rules(), "");
  g[read].quantization.zero_points = {5};
  EXPECT_EQ(abs.rules(), "same-scale");
}

TEST(Verify, KnowsWhatEachTargetLacks) {
  EXPECT_EQ(OneOp(OpCode::GELU, 1, FLOAT32).rules(Target::kMicro), "micro-kernel");
  EXPECT_EQ(OneOp(OpCode::ADD, 2, UINT8).rules(Target::kMicro), "micro-kernel");
  EXPECT_EQ(DenseLayer().make_dynamic().rules(), "");
  EXPECT_EQ(DenseLayer().make_dynamic().rules(Target::kMicro), "hybrid");
  EXPECT_EQ(OneOp(OpCode::ADD, 2, FLOAT32).rules(Target::kEthosU), "float-op");
  EXPECT_EQ(OneOp(OpCode::GATHER, 1).rules(Target::kEthosU), "cpu-fallback?");
  EXPECT_EQ(OneOp(OpCode::SQRT, 1).rules(Target::kEthosU), "cpu-fallback? micro-kernel");
  EXPECT_EQ(OneOp(OpCode::SELECT_V2, 2).rules(Target::kEthosU), "npu-compiler");
  EXPECT_EQ(OneOp(OpCode::ADD, 2, INT16).rules(Target::kGpu), "int16");
  EXPECT_EQ(OneOp(OpCode::ADD, 2, INT8, {2, 2, 2, 2}).rules(Target::kEdgeTpu), "cpu-fallback?");
  OneOp open(OpCode::RELU, 1);
  open.y().shape_signature = {-1, 4};
  EXPECT_EQ(open.rules(Target::kEdgeTpu), "");
  open.y().shape_signature = {1, -1};
  EXPECT_EQ(open.rules(Target::kMicro), "static-shape?");
  EXPECT_EQ(open.rules(Target::kEdgeTpu), "static-shape cpu-fallback?");
}

TEST(Verify, OnTheEdgeTpuEverythingAfterACpuOpStaysOnTheCpu) {
  OneOp first(OpCode::ELU, 1);
  const TensorId last = first.g.op(OpCode::RELU, {first.result}, "z", {1, 4});
  first.g[last] = first.y();
  first.op().version = 2;
  EXPECT_EQ(broken_rules(first.g.finish({last}), Target::kEdgeTpu), "cpu-fallback? cpu-fallback?");
}

TEST(Verify, SurvivesOpsWithAnyOperandsAndOptions) {
  std::mt19937 random(1);
  const auto below = [&](size_t limit) { return static_cast<int32_t>(random() % limit); };
  const std::array types = {FLOAT32, INT8, INT8, INT8, INT16, UINT8, INT32, INT64, INT4, STRING};
  const std::array tables = {"Conv2DOptions", "SoftmaxOptions", "Pool2DOptions", "AddOptions"};
  size_t findings = 0;
  for (int round = 0; round < 40; ++round) {
    GraphBuilder g;
    const DataType usual = types[round % 6];
    for (int i = 0; i < 12; ++i) {
      Shape shape(below(5));
      for (int32_t& length : shape) length = below(4);
      const DataType type = below(3) > 0 ? usual : types[below(types.size())];
      const TensorId id = g.constant("t", shape, type, Buffer(Bytes(size_t{1024} * below(2))));
      g[id].quantization = {.scales = std::vector(below(4) > 0 ? 1 : below(3), 0.5F),
                            .zero_points = std::vector<int64_t>(below(4) > 0 ? 1 : below(3)),
                            .axis = below(4) - 1};
    }
    for (int i = 0; i < 2000; ++i) {
      Op op = {.code = static_cast<OpCode>(below(static_cast<size_t>(OpCode::MAX) + 3))};
      for (int n = below(5); n > 0; --n) op.inputs.emplace_back(below(13) - 1);
      for (int n = below(3); n > 0; --n) op.outputs.emplace_back(below(13) - 1);
      if (below(2) == 0) op.options = Options(tables[below(tables.size())]);
      g.graph().ops.add(std::move(op));
    }
    for (const TargetTraits& target : all_targets()) {
      for (const Finding& finding : verify(g.finish({}), target.target)) {
        ASSERT_TRUE(finding.op.valid() || finding.tensor.valid());
        ++findings;
      }
    }
  }
  EXPECT_GT(findings, 0);
}

}  // namespace
}  // namespace ql
