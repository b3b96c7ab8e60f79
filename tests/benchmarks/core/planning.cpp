#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "core/calibration/calibrate.h"

#include "tests/support/graph_builder.h"
#include "tests/support/planned.h"

namespace ql::test {
namespace {

/// Gated residual blocks of eight ops, each with a requantize.
Model residual_blocks(int64_t ops) {
  GraphBuilder g;
  TensorId x = g.input("x", {1, 32});
  for (int64_t block = 0; block < ops / 8; ++block) {
    const auto name = [&](const char* part) { return fmt::format("block_{}/{}", block, part); };
    const TensorId gate =
        g.op(OpCode::LOGISTIC, {g.dense(x, name("gate"), 32)}, name("sigmoid"), {1, 32});
    const TensorId mixed =
        g.op(OpCode::MUL, {gate, g.dense(x, name("up"), 32)}, name("mul"), {1, 32});
    const TensorId down = g.dense(g.concatenate({gate, mixed}, name("join")), name("down"), 32);
    x = g.op(OpCode::TANH, {g.op(OpCode::ADD, {x, down}, name("add"), {1, 32})}, name("tanh"),
             {1, 32});
  }
  return g.finish({x});
}

/// Planning again after an edit, as the window does: the weights' summaries are already there.
void planning(benchmark::State& state) {
  const PreparedModel model(residual_blocks(state.range(0)));
  Progress progress;
  const Statistics statistics = calibrate(
      model.model(), Samples::of({{Value::of({1, 32}, std::vector(32, 0.5F))}}), progress);
  const Settings settings = int8_settings(
      {{"block_1\\d/", "*", Scheme::make_static(8, 16)}, {"^block_7/add;$", "ADD", {}}});
  make_plan(model, settings, &statistics);
  while (state.KeepRunning()) benchmark::DoNotOptimize(make_plan(model, settings, &statistics));
}
BENCHMARK(planning)->Arg(2'000)->Arg(20'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace ql::test
