// MEAN. Pooling and layer normalisation spend their time here, so floats take vector loops.

#include "core/runtime/kernel.h"
#include "core/runtime/kernels/broadcast.h"
#include "core/runtime/kernels/reduction.h"

namespace ql {
namespace {

/// `kept` is the input's shape with ones for the axes that are reduced.
Value mean_of_floats(const Value& input, const Shape& kept, int64_t count) {
  Value out = Value::zeros(DataType::FLOAT32, kept);
  const std::span<float> sums = out.writable<float>();
  for_each_run(input.shape(), kept, [&](const BroadcastRun& run) {
    const auto values = input.as<float>().subspan(run.out, run.length);
    if (run.b_advances) {
      simd::combine(simd::Binary::kAdd, {&sums[run.b]}, {values.data()}, {},
                    sums.subspan(run.b, run.length));
    } else {
      sums[run.b] += simd::sum(values);
    }
  });
  const auto divisor = static_cast<float>(count);
  simd::combine(simd::Binary::kDiv, {sums.data()}, {&divisor, false}, {}, sums);
  return out;
}

Value mean_of_integers(const Value& input, const Shape& kept, int64_t count) {
  Value out(input.type(), kept);
  const std::vector<int64_t> values = input.integers();
  std::vector<uint64_t> sums(out.size());
  for_each_run(input.shape(), kept, [&](const BroadcastRun& run) {
    for (int64_t i = 0; i < run.length; ++i)
      sums[run.b + i * run.b_advances] += values[run.out + i];
  });
  with_type<int32_t, int64_t, int16_t, int8_t, uint8_t>(input.type(), [&]<class T>(T) {
    for (size_t i = 0; i < sums.size(); ++i) {
      out.writable<T>()[i] =
          static_cast<T>(static_cast<int64_t>(sums[i]) / std::max<int64_t>(count, 1));
    }
  });
  return out;
}

void mean(Call& call) {
  const Value& input = call.input(0);
  const ReducedAxes axes(call);
  const Value out = input.type() == DataType::FLOAT32
                        ? mean_of_floats(input, axes.kept, axes.count)
                        : mean_of_integers(input, axes.kept, axes.count);
  call.set_output(0, out.reshaped(axes.output));
}

}  // namespace

void add_mean_kernels(KernelTable& table) { table.add(OpCode::MEAN, mean); }

}  // namespace ql
