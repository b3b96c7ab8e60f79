#include "core/runtime/interpreter.h"

#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "core/support/parallel.h"
#include "tests/support/files.h"
#include "tests/support/graph_builder.h"

namespace ql::test {
namespace {

using testing::ElementsAre;
constexpr SubgraphId kMainGraph(0);

std::vector<float> floats_of(const Value& value) {
  return {value.as<float>().begin(), value.as<float>().end()};
}

TEST(Interpreter, ShowsInputsAndResultsAndEvaluatesConstantsOnce) {
  GraphBuilder graph;
  int reads = 0;
  const Buffer counted(sizeof(float), [&](uint64_t, std::span<std::byte> out) {
    ++reads;
    Buffer::of<float>({-3}).read(0, out);
  });
  const TensorId x = graph.input("x", {2});
  const TensorId constant = graph.constant("c", {1}, DataType::FLOAT32, counted);
  const TensorId y = graph.op(
      OpCode::ADD, {x, graph.op(OpCode::RELU_N1_TO_1, {constant}, "folded", {1})}, "y", {2});
  const Model model = graph.finish({y});
  const Program program(model);
  struct : Observer {
    void tensor(TensorRef ref, const Value&) override { seen.push_back(ref.tensor); }
    std::vector<TensorId> seen;
  } observer;
  for (int run = 0; run < 2; ++run) {
    const auto outputs =
        Interpreter(program).run(kMainGraph, {Value::of<float>({2}, {1, 5})}, &observer);
    EXPECT_THAT(floats_of(outputs[0]), ElementsAre(0, 4));
  }
  EXPECT_THAT(observer.seen, ElementsAre(x, y, x, y));
  EXPECT_EQ(reads, 1);
}

TEST(Interpreter, RunsOneQuantizedOpOnRealValues) {
  GraphBuilder graph;
  const TensorId x = graph.input("x", {3}, DataType::INT8);
  const TensorId y = graph.op(OpCode::MUL, {x, x}, "y", {3});
  graph[x].quantization = Quantization::per_tensor(1, 0);
  graph[y].type = DataType::INT8;
  graph[y].quantization = Quantization::per_tensor(2, 0);
  const Model model = graph.finish({y});
  const Program program(model);
  const std::vector operands(2, Value::of<float>({3}, {0.4F, 3.2F, 50}));
  EXPECT_THAT(floats_of(Interpreter(program).run_op({kMainGraph, OpId(0)}, operands)[0]),
              ElementsAre(0, 10, 254));
}

TEST(Interpreter, GivesTheSameBitsOnAnyNumberOfThreads) {
  GraphBuilder graph;
  const Model model = graph.finish({graph.dense(graph.input("x", {9, 700}), "y", 500)});
  std::vector<float> input(9 * 700);
  std::iota(input.begin(), input.end(), 0.1F);
  std::vector<std::vector<float>> results;
  for (const int threads : {1, 0}) {
    set_thread_limit(threads);
    const Program program(model);
    results.push_back(
        floats_of(Interpreter(program).run(kMainGraph, {Value::of({9, 700}, input)})[0]));
  }
  EXPECT_EQ(results[0], results[1]);
}

TEST(Interpreter, RefusesMoreValuesThanTheMemoryHolds) {
  // They are never written to, so they take addresses only.
  std::vector<Value> held;
  const auto hold_ever_more = [&] {
    while (held.size() < 1 << 20) held.emplace_back(DataType::UINT8, Shape{1 << 28});
  };
  EXPECT_THAT(hold_ever_more, Refuses("three quarters of this computer's memory"));
  held.pop_back();
  EXPECT_NO_THROW(Value(DataType::UINT8, {1 << 28}));
}

TEST(Interpreter, RefusesOpsOutOfOrder) {
  GraphBuilder graph;
  const TensorId first = graph.op(OpCode::RELU, {graph.input("x", {1})}, "first", {1});
  const TensorId second = graph.op(OpCode::RELU, {first}, "second", {1});
  std::ranges::reverse(graph.graph().ops);
  const Model model = graph.finish({second});
  const Program program(model);
  EXPECT_THAT([&] { Interpreter(program).run(kMainGraph, {Value::of<float>({1}, {0})}); },
              Refuses("'first' is read before any op has written it"));
}

/// One op with operands and options that are drawn at random, but often fit together.
class ArbitraryOp {
 public:
  ArbitraryOp(OpCode code, const char* table, uint32_t seed) : random_(seed) {
    using enum schema::TensorType;
    const DataType usual = pick<DataType>({FLOAT32, FLOAT32, INT8, UINT8, INT16});
    const int rank = pick({0, 1, 2, 3, 4, 4, 4, 5});
    const int32_t length = pick({1, 2, 2, 3});
    std::vector<TensorId> operands;
    for (int count = pick({0, 1, 2, 2, 2, 3, 3, 4}); count > 0; --count) {
      const bool indices = chance(4);
      Shape shape(indices ? 1 : chance(5) ? pick({0, 1, 2, 4}) : rank);
      for (int32_t& each : shape)
        each = indices ? pick({1, 2, rank, 2 * rank}) : chance(5) ? pick({0, 1, 1, 4}) : length;
      Value value = Value::zeros(indices     ? INT32
                                 : chance(9) ? pick<DataType>({FLOAT32, INT8, INT64, BOOL})
                                             : usual,
                                 shape);
      if (indices) {
        for (int32_t& x : value.writable<int32_t>())
          x = chance(3) ? pick({-1, 0, 1, 5, INT32_MIN}) : length;
      }
      operands.push_back(chance(12) ? TensorId() : operand(value));
    }
    Options options = table == nullptr || chance(20) ? Options() : Options(table);
    for (const Options::Field& field : options.describe()) {
      if (!field.name.starts_with("beta") && !field.name.starts_with("alpha") &&
          field.name != "weights_format") {
        options =
            options.with(field.name, int64_t{chance(4) ? pick({-1, 0, 0, 2, 3, INT32_MAX}) : 1});
      }
    }
    const TensorId y = graph_.op(code, operands, "y", {1}, options);
    graph_[y].type = usual;
    quantize(y);
    model = graph_.finish({y});
  }

  Model model;
  std::vector<Value> inputs;

 private:
  bool chance(int one_in) { return random_() % one_in == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[random_() % choices.size()];
  }

  TensorId operand(const Value& value) {
    const bool constant = chance(2);
    if (!constant) inputs.push_back(value);
    const TensorId id =
        constant ? graph_.constant("c", value.shape(), value.type(),
                                   Buffer(Bytes(value.bytes().begin(), value.bytes().end())))
                 : graph_.input("x", value.shape(), value.type());
    quantize(id);
    return id;
  }

  void quantize(TensorId id) {
    if (type_bits(graph_[id].type) > 16 || chance(20)) return;
    const size_t count = chance(6) ? 2 : 1;
    graph_[id].quantization = {
        .scales = std::vector(count, chance(9) ? pick({0.0F, -1.0F, 1e-30F, HUGE_VALF}) : 0.5F),
        .zero_points = std::vector<int64_t>(chance(20) ? 0 : count, pick({0, 0, 3, 300})),
        .axis = pick({0, 0, 3, -1})};
  }

  std::mt19937 random_;
  GraphBuilder graph_;
};

TEST(Interpreter, RunsOrRefusesArbitraryOpsButNeverCrashes) {
  using enum schema::BuiltinOperator;
  const std::vector<std::pair<OpCode, const char*>> kinds{
      {CONV_2D, "Conv2DOptions"},
      {CONV_3D, "Conv3DOptions"},
      {CONV_3D_TRANSPOSE, "Conv3DOptions"},
      {DEPTHWISE_CONV_2D, "DepthwiseConv2DOptions"},
      {TRANSPOSE_CONV, "TransposeConvOptions"},
      {FULLY_CONNECTED, "FullyConnectedOptions"},
      {BATCH_MATMUL, "BatchMatMulOptions"},
      {AVERAGE_POOL_2D, "Pool2DOptions"},
      {MAX_POOL_2D, "Pool2DOptions"},
      {DIV, "DivOptions"},
      {CONCATENATION, "ConcatenationOptions"},
      {MEAN, "ReducerOptions"},
      {SOFTMAX, "SoftmaxOptions"},
      {RESIZE_BILINEAR, "ResizeBilinearOptions"},
      {RESIZE_NEAREST_NEIGHBOR, "ResizeNearestNeighborOptions"},
      {RESHAPE, nullptr},
      {PADV2, nullptr},
      {PRELU, nullptr},
      {QUANTIZE, nullptr}};
  int ran = 0;
  for (const auto& [code, table] : kinds) {
    for (uint32_t seed = 0; seed < 300; ++seed) {
      const ArbitraryOp op(code, table, seed);
      const Program program(op.model);
      try {
        ran += static_cast<bool>(Interpreter(program).run(kMainGraph, op.inputs).front());
      } catch (const Error& error) {
        ASSERT_THAT(error.what(), testing::StartsWith(op_code_name(code) + " #0 cannot be run: "));
      }
    }
  }
  EXPECT_GT(ran, 300);
}

}  // namespace
}  // namespace ql::test
