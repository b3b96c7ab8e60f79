#include "core/runtime/kernels/recurrent.h"

#include <algorithm>
#include <cmath>

#include "core/runtime/kernels/dynamic_range.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

/// Separate sums for neighbouring elements let the compiler use vector instructions.
float dot_product(const float* a, std::span<const float> b) {
  std::array<float, 16> lanes{};
  size_t i = 0;
  for (; i + lanes.size() <= b.size(); i += lanes.size()) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += a[i + lane] * b[i + lane];
  }
  float sum = 0;
  for (const float lane : lanes) sum += lane;
  for (; i < b.size(); ++i) sum += a[i] * b[i];
  return sum;
}

/// `input` and `extra` (which may be no value) have two leading axes, for time and the batch.
Value run_cell(Call& call, const CellFactory& make, const Value& input, const Value& extra,
               bool time_major, bool backward) {
  expect_rank(input.shape(), 3, "input");
  const Shape& in = input.shape();
  if (in[2] == 0) fail("its input has no features");
  if (extra) {
    expect_rank(extra.shape(), 3, "auxiliary input");
    expect_shape(extra.shape(), {in[0], in[1], extra.shape()[2]}, "auxiliary input");
  }
  const CellShape shape{in[time_major], in[2], extra ? extra.shape()[2] : 0, backward};
  const std::unique_ptr<Cell> cell = make(call, shape);
  const int64_t width = cell->outputs();
  Value out(DataType::FLOAT32, {in[0], in[1], cell->outputs()});
  const int64_t steps = out.size() == 0 ? 0 : in[!time_major];
  for (int64_t i = 0; i < steps; ++i) {
    call.check_cancelled();
    const int64_t time = backward ? steps - 1 - i : i;
    for (int64_t sequence = 0; sequence < shape.batch; ++sequence) {
      const int64_t row = time_major ? time * in[1] + sequence : sequence * in[1] + time;
      Cell::Step step{sequence, row, input.as<float>().subspan(row * in[2], in[2])};
      if (extra) step.extra = extra.as<float>().subspan(row * shape.extra, shape.extra);
      cell->step(step, out.writable<float>().subspan(row * width, width));
    }
  }
  cell->finish();
  return out;
}

}  // namespace

Value shaped_input(Call& call, int index, const Shape& shape, bool optional) {
  if (optional && !call.has_input(index)) return {};
  expect_shape(call.input_shape(index), shape, fmt::format("input {}", index).c_str());
  const Tensor& tensor = call.input_tensor(index);
  if (tensor.type == DataType::UINT8) unsupported("its input {} is uint8", index);
  return call.input(index);
}

FloatWeights::FloatWeights(Call& call, int index, int32_t rows, int32_t columns)
    : values_(shaped_input(call, index, {rows, columns})),
      quantized_(call.input_tensor(index).is_quantized()),
      asymmetric_(call.options().flag("asymmetric_quantize_inputs")) {}

void FloatWeights::accumulate(std::span<const float> vector, std::span<float> sums) const {
  if (!values_) return;
  Value rounded;
  if (quantized_) {
    rounded = Value::from_bytes(DataType::FLOAT32, {values_.shape()[1]}, std::as_bytes(vector));
    round_to_dynamic_range(rounded.writable<float>(), asymmetric_);
    vector = rounded.as<float>();
  }
  const float* matrix = values_.as<float>().data();
  for (size_t row = 0; row < sums.size(); ++row) {
    sums[row] += dot_product(matrix + row * vector.size(), vector);
  }
}

Levels::Levels(Call& call, int index, DataType type, const Shape& shape) {
  const Tensor& tensor = call.input_tensor(index);
  if (held_type(tensor.type) != type) {
    unsupported("its input {} is {}, not {}", index, type_name(tensor.type), type_name(type));
  }
  expect_shape(call.input_shape(index), shape, fmt::format("input {}", index).c_str());
  scale = single_scale(tensor);
  zero_point = static_cast<int32_t>(tensor.quantization.zero_points[0]);
  for (const int64_t stored : call.stored_input(index).integers()) {
    values.push_back(static_cast<int32_t>(stored - zero_point));
  }
}

int64_t Levels::row_times(int64_t row, std::span<const int32_t> vector) const {
  const int32_t* weight = values.data() + row * vector.size();
  int64_t sum = 0;
  for (const int64_t x : vector) sum += x * *weight++;
  return sum;
}

Value Levels::stored(const Tensor& tensor, Shape shape) const {
  const auto shifted = [this](int32_t level) { return level + zero_point; };
  return converted(map_elements<int32_t>(Value::of(std::move(shape), values), shifted),
                   tensor.type);
}

std::vector<int32_t> stored_bias(Call& call, int index, int32_t length) {
  if (!call.has_input(index)) return std::vector<int32_t>(length);
  expect_shape(call.input_shape(index), {length}, "bias");
  const std::span<const int32_t> values = call.stored_input(index).as<int32_t>();
  return {values.begin(), values.end()};
}

void run_one_step(Call& call, const CellFactory& make) {
  const Shape& in = call.input_shape(0);
  expect_rank(in, 2, "input");
  const Value out =
      run_cell(call, make, call.input(0).reshaped({1, in[0], in[1]}), {}, true, false);
  call.set_output(0, out.reshaped({in[0], out.shape()[2]}));
}

void run_sequence(Call& call, const CellFactory& make) {
  call.set_output(
      0, run_cell(call, make, call.input(0), {}, call.options().flag("time_major"), false));
}

void run_both_ways(Call& call, const CellFactory& make, int extra_input, int extra_weights) {
  const bool time_major = call.options().flag("time_major");
  const Value& input = call.input(0);
  const Value extra = call.has_input(extra_weights) ? call.input(extra_input) : Value();
  // An auxiliary input without weights is what the backward cell reads.
  const Value& backward_input =
      !extra && call.has_input(extra_input) ? call.input(extra_input) : input;
  const Value forward = run_cell(call, make, input, extra, time_major, false);
  const Value backward = run_cell(call, make, backward_input, extra, time_major, true);
  if (!call.options().flag("merge_outputs")) {
    call.set_output(0, forward);
    return call.set_output(1, backward);
  }
  Shape shape = forward.shape();
  const int64_t first = shape[2];
  shape[2] = to_length(first + backward.shape()[2]);
  Value out(DataType::FLOAT32, shape);
  copy_view(forward, View(forward.shape()), out, View(shape).narrow(2, 0, first));
  copy_view(backward, View(backward.shape()), out, View(shape).narrow(2, first, shape[2] - first));
  call.set_output(0, std::move(out));
}

}  // namespace ql
