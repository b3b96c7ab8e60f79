#include "core/numeric/half.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"
#include "tests/support/planned.h"

namespace ql::test {
namespace {

using enum Transformation;
using testing::HasSubstr;

TensorId dense_with(GraphBuilder& g, TensorId x, TensorId weights, std::string name,
                    TensorId bias = {}) {
  return g.op(OpCode::FULLY_CONNECTED, {x, weights, bias}, std::move(name), {1, 8});
}

/// Ops "a", "b" and "c" share the 8x8 weights "w".
Model three_users() {
  GraphBuilder g;
  const TensorId x = g.input("x", {1, 8});
  const TensorId w = g.weights("w", {8, 8});
  return g.finish({dense_with(g, x, w, "a"), dense_with(g, x, w, "b"), dense_with(g, x, w, "c")});
}

Settings dynamic_settings(const std::vector<Rule>& more) {
  Settings settings = int8_settings(more);
  settings.recipe.rules.front().scheme = Scheme::make_dynamic();
  return settings;
}

int64_t data_bytes(const Model& model) {
  int64_t bytes = 0;
  for (const Buffer& buffer : model.buffers) bytes += static_cast<int64_t>(buffer.size());
  return bytes;
}

TEST(Constants, OneFormNeedsNoCopy) {
  const Planned p(three_users(), dynamic_settings({{"b", "*", Scheme::make_weight_only()}}));
  EXPECT_EQ(p.steps("w"), "QUANTIZE_TENSOR 0.1 1.1 2.1; ADD_DEQUANTIZE 1.1");
  EXPECT_EQ(data_bytes(p.applied()), 64);
}

TEST(Constants, EachFurtherFormIsACopyAndTheLastKeepsTheOriginal) {
  const Planned p(three_users(),
                  dynamic_settings({{"a", "*", {}}, {"b", "*", Scheme::make_dynamic(4)}}));
  EXPECT_EQ(p.steps("w"),
            "DUPLICATE_TENSOR 0.1; NO_QUANTIZE 0.1; DUPLICATE_TENSOR 1.1; QUANTIZE_TENSOR 1.1; "
            "QUANTIZE_TENSOR 2.1");
  EXPECT_EQ(p.eliminated("w"), "DUPLICATE_TENSOR 2.1");
  EXPECT_EQ(p.reason("w", kDuplicateTensor).cost.file_bytes, 32 + 8 * 12);
  const Model applied = p.applied();
  EXPECT_EQ(applied.tensor(p.ref("w")).type, DataType::INT8);
  EXPECT_EQ(data_bytes(applied), 256 + 32 + 64);
}

TEST(Constants, TheFixOfACopyRemovesIt) {
  Planned p(three_users(), dynamic_settings({{"a", "*", Scheme::make_dynamic(4)}}));
  p.edit(RecipeEdit(p.reason("w", kDuplicateTensor).fixes.at(0)));
  EXPECT_EQ(summarise(p.plan()).copies, 0);
}

TEST(Constants, ABiasIsCopiedForAnotherInputScale) {
  GraphBuilder g;
  const TensorId w = g.weights("w", {8, 8});
  const TensorId bias = g.weights("bias", {8});
  const Model model = g.finish({dense_with(g, g.input("x", {1, 8}), w, "a", bias),
                                dense_with(g, g.input("z", {1, 8}), w, "b", bias)});
  EXPECT_EQ(Planned(model, int8_settings()).steps("bias"), "QUANTIZE_TENSOR 0.2 1.2");
  const Planned p(model, int8_settings(), {{"z", {0, 100}}});
  EXPECT_EQ(p.steps("bias"), "DUPLICATE_TENSOR 0.2; QUANTIZE_TENSOR 0.2; QUANTIZE_TENSOR 1.2");
  EXPECT_EQ(p.steps("w"), "QUANTIZE_TENSOR 0.1 1.1");
}

/// A second subgraph like the first, on the same buffers, with "2" after every name.
Model with_twin_subgraph(Model model) {
  Subgraph twin = model.subgraphs.front();
  for (Tensor& tensor : twin.tensors) tensor.name += "2";
  model.subgraphs.add(std::move(twin));
  return model;
}

TEST(Constants, EqualFormsStaySharedAcrossSubgraphs) {
  const Planned p(with_twin_subgraph(three_users()),
                  dynamic_settings({{"a", "*", Scheme::make_dynamic(4)}}));
  EXPECT_EQ(p.steps("w2"), p.steps("w"));
  EXPECT_EQ(p.eliminated("w"), "DUPLICATE_TENSOR 1.1 2.1; DUPLICATE_BUFFER 0.1");
  EXPECT_EQ(p.reason("w2", kDuplicateTensor).cost.file_bytes, 0);
  EXPECT_EQ(data_bytes(p.applied()), 32 + 64);
}

TEST(Constants, ASharedBufferIsCopiedForAnotherForm) {
  Settings settings = dynamic_settings({});
  settings.recipe.subgraphs = {SubgraphId(1)};
  const Planned p(with_twin_subgraph(three_users()), settings);
  EXPECT_EQ(p.steps("w"), "NO_QUANTIZE 0.1 1.1 2.1");
  EXPECT_EQ(p.steps("w2"), "DUPLICATE_BUFFER 0.1 1.1 2.1; QUANTIZE_TENSOR 0.1 1.1 2.1");
  EXPECT_EQ(data_bytes(p.applied()), 256 + 64);
}

TEST(Constants, Float16WeightsAreQuantizedAndKeptForFloatUsers) {
  GraphBuilder g;
  const TensorId x = g.input("x", {1, 8});
  const TensorId stored =
      g.constant("half", {8, 8}, DataType::FLOAT16, Buffer::of(std::vector(64, to_float16(0.5F))));
  const TensorId w = g.op(OpCode::DEQUANTIZE, {stored}, "w", {8, 8});
  const Model model = g.finish({dense_with(g, x, w, "a"), dense_with(g, x, w, "b")});
  const Model all = Planned(model, dynamic_settings({})).applied();
  EXPECT_EQ(all.subgraphs.front().ops.size(), 2);
  EXPECT_EQ(data_bytes(all), 64);
  EXPECT_EQ(data_bytes(Planned(model, dynamic_settings({{"a", "*", {}}})).applied()), 128 + 64);
}

TEST(Constants, SmallWeightsStayFloatWhereTheRuleSetsAThreshold) {
  Scheme scheme = Scheme::make_dynamic();
  scheme.min_weight_elements = 65;
  const Planned p(three_users(), dynamic_settings({{"a", "*", scheme}}));
  EXPECT_THAT(p.text(p.op("a").reason),
              HasSubstr("it has 64 weights, and rule 1 asks for at least 65"));
}

TEST(Constants, ScalesPerChannelCanBeTurnedOff) {
  Settings settings = dynamic_settings({});
  settings.recipe.per_channel = false;
  const Planned p(three_users(), settings);
  EXPECT_EQ(p.applied().tensor(p.ref("w")).quantization.scales.size(), 1);
}

TEST(Constants, NanInWeightsIsRefusedByName) {
  for (const Scheme& scheme :
       {Scheme::make_static(), Scheme::make_dynamic(), Scheme::make_dynamic(4, 32)}) {
    GraphBuilder g;
    std::vector<float> values(8 * 32, 1);
    values[77] = NAN;
    const Model model =
        g.finish({dense_with(g, g.input("x", {1, 32}), g.constant("w", {8, 32}, values), "y")});
    const auto write = [&] {
      const Model applied = Planned(model, {{{{.scheme = scheme}}}}).applied();
      for (const Buffer& buffer : applied.buffers) buffer.read_all();
    };
    EXPECT_THAT(write, Refuses("'w' holds NaN"));
  }
}

TEST(Constants, AnyRangeOfQuantizedDataReadsLikeTheWhole) {
  for (const Scheme& scheme :
       {Scheme::make_dynamic(2), Scheme::make_dynamic(4, 32), Scheme::make_float16()}) {
    GraphBuilder g;
    const Model model = g.finish({g.dense(g.input("x", {1, 4128}), "y", 9)});
    const Model applied = Planned(model, {{{{.scheme = scheme}}}}).applied();
    for (const Buffer& buffer : applied.buffers) {
      const Bytes whole = buffer.read_all();
      Bytes pieces(whole.size());
      for (size_t at = 0; at < whole.size(); at += 777)
        buffer.read(at, std::span(pieces).subspan(at, std::min<size_t>(777, whole.size() - at)));
      EXPECT_TRUE(pieces == whole);
    }
  }
}

}  // namespace
}  // namespace ql::test
