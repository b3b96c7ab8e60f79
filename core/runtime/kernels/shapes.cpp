// Ops that report a shape, change one, or make a tensor from one.

#include <algorithm>
#include <cmath>

#include "core/runtime/conversion.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

void output_lengths(Call& call, const Shape& shape) {
  set_integers(call, 0, {to_length(std::ssize(shape))}, {shape.begin(), shape.end()});
}

Shape shape_operand(Call& call, int index) { return to_shape(call.input(index).integers()); }

void squeeze(Call& call) {
  const Value& input = call.stored_input(0);
  const std::vector<int64_t> axes = call.options().integers("squeeze_dims");
  std::vector<bool> dropped(input.rank(), axes.empty());
  for (const int64_t named : axes) {
    const int axis = resolve_axis(named, input.rank());
    if (input.shape()[axis] != 1) fail("its axis {} does not have a length of 1", axis);
    dropped[axis] = true;
  }
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!dropped[axis] || input.shape()[axis] != 1) shape.push_back(input.shape()[axis]);
  }
  call.set_output(0, input.reshaped(shape));
}

void expand_dims(Call& call) {
  const Value& input = call.stored_input(0);
  Shape shape = input.shape();
  shape.insert(shape.begin() + resolve_axis(integer_input(call, 1), input.rank() + 1), 1);
  call.set_output(0, input.reshaped(shape));
}

void fill(Call& call) {
  call.set_output(0, expanded(call.stored_input(1).reshaped({}), shape_operand(call, 0)));
}

template <class T>
Value sequence_of(T start, T limit, T delta) {
  using Wide = long double;
  const Wide distance = std::is_integral_v<T> ? Wide(limit) - start : Wide(limit - start);
  const Wide steps = std::ceil(std::is_integral_v<T> ? distance / delta : T(distance / delta));
  if (delta == 0 || !(distance / delta >= 0 && steps <= INT32_MAX)) {
    fail("it cannot count from {} to {} in steps of {}", start, limit, delta);
  }
  Value out(type_of<T>(), {static_cast<int32_t>(steps)});
  // Floats are summed step by step, so that they drift as LiteRT's do.
  for (T& element : out.writable<T>()) element = std::exchange(start, wrapping_sum(start, delta));
  return out;
}

void range(Call& call) {
  const Value start = widened(single_input(call, 0));
  with_type<float, int64_t>(start.type(), [&]<class T>(T) {
    const auto operand = [&](int index) { return widened(single_input(call, index)).as<T>()[0]; };
    const Value out = sequence_of(operand(0), operand(1), operand(2));
    call.set_output(0, converted(out, call.input(0).type()));
  });
}

void cast(Call& call) {
  // LiteRT casts what is stored and ignores any scale.
  Value out = converted(call.stored_input(0), call.output_tensor(0).type);
  if (type_bits(call.output_tensor(0).type) < 8) {
    const IntegerRange limits = range_of(call.output_tensor(0).type);
    out = converted(
        map_elements<int64_t>(converted(call.stored_input(0), DataType::INT64),
                              [=](int64_t x) { return std::clamp(x, limits.min, limits.max); }),
        out.type());
  }
  call.set_output(0, std::move(out));
}

void bitcast(Call& call) {
  const DataType type = call.output_tensor(0).type;
  for (const DataType each : {call.input_tensor(0).type, type}) {
    if (held_type(each) != each) unsupported("the bits of {} are not kept", type_name(each));
  }
  const Value& input = call.stored_input(0);
  const int from = type_bits(input.type());
  const int to = std::max(type_bits(type), 1);
  Shape shape = input.shape();
  if (from > to) shape.push_back(from / to);
  if (from < to && !shape.empty()) shape.pop_back();
  call.set_output(0, Value::from_bytes(type, shape, input.bytes()));
}

}  // namespace

void add_shapes_kernels(KernelTable& table) {
  table.add(OpCode::SHAPE, [](Call& call) { output_lengths(call, call.input_shape(0)); });
  table.add(OpCode::RANK,
            [](Call& call) { set_integers(call, 0, {}, {std::ssize(call.input_shape(0))}); });
  table.add(OpCode::BROADCAST_ARGS, [](Call& call) {
    output_lengths(call, broadcast_shape(shape_operand(call, 0), shape_operand(call, 1)));
  });
  table.add(OpCode::BROADCAST_TO, [](Call& call) {
    call.set_output(0, expanded(call.stored_input(0), shape_operand(call, 1)));
  });
  table.add(OpCode::ZEROS_LIKE, [](Call& call) {
    call.set_output(0, stored_zeros(call.output_tensor(0), call.input_shape(0)));
  });
  table.add(OpCode::SQUEEZE, squeeze);
  table.add(OpCode::EXPAND_DIMS, expand_dims);
  table.add(OpCode::FILL, fill);
  table.add(OpCode::RANGE, range);
  table.add(OpCode::CAST, cast);
  table.add(OpCode::BITCAST, bitcast);
}

}  // namespace ql
