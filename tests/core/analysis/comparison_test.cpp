#include "core/analysis/comparison.h"

#include <gmock/gmock.h>

#include "tests/support/graph_builder.h"
#include "tests/support/instruction_sets.h"

namespace ql::test {
namespace {

Deviation deviation_of(const std::vector<float>& reference, const std::vector<float>& actual) {
  Deviation deviation;
  deviation.add(reference, actual);
  return deviation;
}

TEST(Deviation, HoldsAtAnyMagnitude) {
  for_each_instruction_set([] {
    for (const float unit : {1.0F, 1e30F, 1e-30F}) {
      const Deviation deviation = deviation_of({3 * unit, 4 * unit}, {3 * unit, 4.5F * unit});
      EXPECT_NEAR(deviation.snr_db(), 20, 1e-4);
      EXPECT_NEAR(deviation.largest_error() / unit, 0.5, 1e-5);
      EXPECT_NEAR(deviation.cosine(), 27 / (5 * std::hypot(3, 4.5)), 1e-6);
    }
  });
}

TEST(Deviation, EqualMasksAreNoErrorAndNanIsTheWorst) {
  EXPECT_EQ(deviation_of({1, -HUGE_VALF}, {1, -HUGE_VALF}).snr_db(), HUGE_VAL);
  EXPECT_EQ(deviation_of({1, 2}, {1, std::nanf("")}).snr_db(), -HUGE_VAL);
  EXPECT_EQ(deviation_of({1, 2}, {1}).snr_db(), -HUGE_VAL);
}

TEST(Compare, FollowsTensorsThroughConversionsAndRunsEachModelOnItsOwnState) {
  // sum = x + state. The second model rounds the state to whole numbers, so it never leaves zero.
  const auto build = [](bool rounds) {
    GraphBuilder graph;
    const TensorId x = graph.input("x", {1});
    TensorId state = graph.input("state", {1});
    if (rounds) {
      state = graph.op(OpCode::QUANTIZE, {state}, "levels", {1});
      graph[state].type = DataType::INT8;
      graph[state].quantization = Quantization::per_tensor(1, 0);
      state = graph.op(OpCode::DEQUANTIZE, {state}, "rounded", {1});
    }
    return graph.finish({graph.op(OpCode::ADD, {x, state}, "", {1})});
  };
  const auto read = [](int64_t) { return std::vector{Value::of<float>({1}, {0.25F}), Value()}; };
  const Samples samples({{.count = 4, .read = read, .is_sequence = true, .feeds = {{0, 1}}}});
  Progress progress;
  const Comparison comparison = compare(build(false), build(true), samples, progress);
  EXPECT_EQ(comparison.outputs[0].deviation.largest_error(), 0.75);
  EXPECT_EQ(comparison.outputs[0].worst_sample, 3);
  std::vector<int> counterparts;
  for (const TensorComparison& each : comparison.tensors)
    counterparts.push_back(each.reference.tensor.value);
  EXPECT_THAT(counterparts, testing::ElementsAre(0, 1, 1, 1, 2));
  ASSERT_EQ(comparison.ops.size(), 1);
  EXPECT_EQ(comparison.ops[0].own.mse(), 0);
}

}  // namespace
}  // namespace ql::test
