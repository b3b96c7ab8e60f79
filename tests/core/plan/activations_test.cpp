#include "tests/support/files.h"
#include "tests/support/graph_builder.h"
#include "tests/support/planned.h"

namespace ql::test {
namespace {

using enum Transformation;
using testing::HasSubstr;

const std::map<std::string, Range> kWideJoin = {{"wide", {-4, 4}}, {"joined", {-4, 4}}};

/// Op 1 writes "a" with `code`, and op 2 concatenates it with a wider input.
Model joined_after(OpCode code) {
  GraphBuilder g;
  const TensorId first = g.dense(g.input("x", {1, 4}), "first", 4);
  const TensorId a =
      code == OpCode::FULLY_CONNECTED ? g.dense(first, "a", 4) : g.op(code, {first}, "a", {1, 4});
  return g.finish({g.concatenate({a, g.input("wide", {1, 4})}, "joined")});
}

TEST(Activations, ADequantizeAndAnEqualQuantizeVanish) {
  const Planned p(joined_after(OpCode::TANH), int8_settings());
  EXPECT_EQ(p.steps("first"), "QUANTIZE_TENSOR 1.0");
  EXPECT_EQ(p.eliminated("first"), "ADD_DEQUANTIZE 1.0; ADD_QUANTIZE 1.0");
  EXPECT_EQ(p.steps("x"), "ADD_QUANTIZE 0.0");
  EXPECT_EQ(p.steps("joined"), "QUANTIZE_TENSOR out.0; ADD_DEQUANTIZE out.0");
}

TEST(Activations, ARequantizeFoldsIntoAFreeProducer) {
  const Planned p(joined_after(OpCode::FULLY_CONNECTED), int8_settings(), kWideJoin);
  EXPECT_EQ(p.steps("a"), "QUANTIZE_TENSOR 2.0");
  EXPECT_EQ(p.tensor("a").produced, p.tensor("joined").produced);
  EXPECT_TRUE(p.tensor("a").statistics_unused);
  EXPECT_THAT(p.text(p.tensor("a").eliminated.front().reason),
              HasSubstr("folds into FULLY_CONNECTED #1"));
}

TEST(Activations, ARequantizeStaysAfterAFixedScale) {
  const Planned p(joined_after(OpCode::TANH), int8_settings(), kWideJoin);
  EXPECT_EQ(p.steps("a"), "QUANTIZE_TENSOR 2.0; ADD_QUANTIZE 2.0");
  const Reason& reason = p.reason("a", kAddQuantize);
  EXPECT_THAT(p.text(reason), HasSubstr("TANH #1, which is constrained to a fixed scale"));
  EXPECT_NEAR(reason.cost.bits, 2, 0.01);
  EXPECT_TRUE(reason.fixes.empty());
}

TEST(Activations, ARequantizeStaysAfterASameScaleOpUntilItsFixIsApplied) {
  Planned p(joined_after(OpCode::SQUEEZE), int8_settings(), kWideJoin);
  const Reason reason = p.reason("a", kAddQuantize);
  EXPECT_THAT(p.text(reason), HasSubstr("SQUEEZE #1, which is constrained to its input's scale"));
  p.edit(reason.fixes.at(0));
  EXPECT_EQ(summarise(p.plan()).requantizes, 0);
}

TEST(Activations, ARequantizeStaysAfterAnIntegerInput) {
  GraphBuilder g;
  Settings settings = int8_settings();
  settings.io.reset();
  const Planned p(
      g.finish({g.concatenate({g.input("x", {1, 4}), g.input("wide", {1, 4})}, "joined")}),
      settings, kWideJoin);
  EXPECT_EQ(p.steps("x"), "QUANTIZE_TENSOR 0.0; ADD_QUANTIZE 0.0");
  EXPECT_THAT(p.text(p.reason("x", kAddQuantize)), HasSubstr("is an input of the subgraph"));
}

TEST(Activations, EachConsumerGetsWhatItWantsAndEqualOnesShareAStep) {
  GraphBuilder g;
  const TensorId a = g.dense(g.input("x", {1, 4}), "a", 4);
  const TensorId joined = g.concatenate({a, a, g.input("wide", {1, 4})}, "joined");
  const Model model =
      g.finish({joined, g.dense(a, "int8", 4), g.dense(a, "int16", 4), g.dense(a, "float", 4), a});
  const Planned p(model,
                  int8_settings({{"int16", "*", Scheme::make_static(8, 16)}, {"float", "*", {}}}),
                  kWideJoin);
  EXPECT_EQ(p.steps("a"),
            "QUANTIZE_TENSOR 1.0 1.1 2.0 3.0 4.0 out.4; ADD_QUANTIZE 1.0 1.1; ADD_QUANTIZE 3.0; "
            "ADD_DEQUANTIZE 4.0 out.4");
  EXPECT_THAT(p.text(p.tensor("a").instructions[1].reason),
              HasSubstr("FULLY_CONNECTED #2 also uses the tensor"));
}

TEST(Activations, OperandsThatAgreeGiveAConcatenationTheirScale) {
  GraphBuilder g;
  const TensorId x = g.input("x", {1, 4});
  const Planned p(
      g.finish({g.concatenate(
          {g.op(OpCode::TANH, {x}, "a", {1, 4}), g.op(OpCode::TANH, {x}, "b", {1, 4})}, "joined")}),
      int8_settings());
  EXPECT_EQ(summarise(p.plan()).requantizes, 0);
}

TEST(Activations, TheFixOfAFloatIslandRemovesItsConversions) {
  Planned p(joined_after(OpCode::TANH), int8_settings({{"^a;", "*", {}}}));
  EXPECT_EQ(p.text(p.op("a").reason), "TANH #1 stays float, as rule 1 asks. Costs 12 B of memory.");
  p.edit(RecipeEdit(p.reason("first", kAddDequantize).fixes.at(0)));
  EXPECT_EQ(p.steps("first"), "QUANTIZE_TENSOR 1.0");
}

TEST(Activations, APinTravelsBackThroughSameScaleOps) {
  Settings settings = int8_settings();
  settings.recipe.pins = {{"a", ScaleAndZeroPoint{0.002F, 3}}};
  const Planned p(joined_after(OpCode::SQUEEZE), settings);
  EXPECT_EQ(p.tensor("first").produced, (Form{DataType::INT8, AffineForm{0.002F, 3}}));
  EXPECT_EQ(p.steps("first"), "QUANTIZE_TENSOR 1.0");
  EXPECT_THAT(p.text(p.tensor("a").notes.at(0)), HasSubstr("clips values that reach [-1, 1]"));
}

TEST(Activations, InputRangesMustMatchTheFloatInputs) {
  Settings settings = int8_settings();
  settings.recipe.input_ranges = {{0, 255}};
  EXPECT_THAT([&] { Planned(joined_after(OpCode::TANH), settings); },
              Refuses("1 input ranges, but the model has 2 float inputs"));
  settings.recipe.input_ranges.push_back({-1, 1});
  EXPECT_EQ(Planned(joined_after(OpCode::TANH), settings).tensor("x").instructions.at(0).form,
            (Form{DataType::INT8, AffineForm{1, -128}}));
}

TEST(Activations, ATrainedInputQuantizerBeatsAGivenRange) {
  GraphBuilder g;
  const TensorId q = g.op(OpCode::QUANTIZE, {g.input("x", {1, 4})}, "q", {1, 4});
  g[q].type = DataType::INT8;
  g[q].quantization = Quantization::per_tensor(0.5F, 0);
  Settings settings = int8_settings();
  settings.io = DataType::INT8;
  settings.recipe.input_ranges = {{0, 1}};
  const Planned p(g.finish({q}), settings);
  EXPECT_EQ(p.tensor("x").produced, (Form{DataType::INT8, AffineForm{0.5F, 0}}));
}

TEST(Activations, LegacyScalesAreComputedInFloat) {
  const Range range = {-0.1F, 0.9F};
  Settings settings = int8_settings();
  const auto scale = [&] {
    return Planned(joined_after(OpCode::TANH), settings, {{"first", range}})
        .tensor("first")
        .produced.affine()
        ->scale;
  };
  const float in_double = scale();
  settings.recipe.legacy_float_scales = true;
  EXPECT_EQ(scale(), (range.max - range.min) / 255);
  EXPECT_EQ(in_double, static_cast<float>(range.width() / 255));
  EXPECT_NE(scale(), in_double);
}

TEST(Activations, WithoutStatisticsThePlanShowsItsStepsButIsProvisional) {
  const PreparedModel model(joined_after(OpCode::SQUEEZE));
  const Plan plan = make_plan(model, int8_settings());
  EXPECT_TRUE(plan.provisional);
  EXPECT_EQ(summarise(plan).requantizes, 1);
  EXPECT_FALSE(make_plan(model, {{{{.scheme = Scheme::make_dynamic()}}}}).provisional);
}

TEST(Activations, AFloatOpOnAnIntegerOnlyTargetIsRefused) {
  Settings settings = int8_settings();
  settings.target = Target::kEdgeTpu;
  const Planned p(joined_after(OpCode::SIN), settings);
  EXPECT_THAT(p.text(p.plan().refusals.at(0)), HasSubstr("there is no integer kernel for SIN"));
}

TEST(Activations, RotationsOfOneSizeAreShared) {
  GraphBuilder g;
  const TensorId x = g.input("x", {1, 16});
  Scheme whole = Scheme::make_dynamic(4);
  whole.algorithm = Algorithm::kHadamard;
  Scheme small = whole;
  small.weights->parameters = R"({"max_hadamard_size": 4})";
  const Planned p(g.finish({g.dense(x, "a", 4), g.dense(x, "b", 4), g.dense(x, "c", 4), x}),
                  {{{{".*", "*", whole}, {"b", "*", small}}}});
  EXPECT_EQ(p.steps("x"),
            "NO_QUANTIZE out.3; INSERT_HADAMARD_ROTATION 0.0 2.0; INSERT_HADAMARD_ROTATION 1.0");
}

}  // namespace
}  // namespace ql::test
