// RESHAPE, CONCATENATION and PAD.

#include <algorithm>
#include <cstring>

#include "core/runtime/conversion.h"
#include "core/runtime/fused_activation.h"
#include "core/runtime/kernel.h"

namespace ql {
namespace {

void reshape(Call& call) {
  const Value& input = call.stored_input(0);
  std::vector<int64_t> lengths;
  if (call.has_input(1) && call.input_shape(1).size() == 1) {
    lengths = call.input(1).integers();
  } else {
    lengths = call.options().integers("new_shape");
    // Old converters wrote a scalar's shape like this.
    if (lengths == std::vector<int64_t>{0} && input.size() == 1) lengths.clear();
  }
  if (const auto open = std::ranges::find(lengths, -1); open != lengths.end()) {
    // Zero lengths are left out on both sides, so that an empty tensor keeps its other lengths.
    const auto product = [](const auto& all) {
      double total = 1;
      for (const auto length : all) total *= length > 0 ? static_cast<double>(length) : 1;
      return total;
    };
    const bool stays_empty = input.size() == 0 && std::ranges::count(lengths, 0) == 0;
    *open = stays_empty ? 0 : static_cast<int64_t>(product(input.shape()) / product(lengths));
  }
  call.set_output(0, input.reshaped(to_shape(lengths)));
}

void concatenation(Call& call) {
  const Tensor& output = call.output_tensor(0);
  Shape shape = call.input_shape(0);
  const bool scalars = shape.empty();
  if (scalars) shape = {1};
  const int axis = resolve_axis(call.options().integer("axis"), static_cast<int>(shape.size()));
  std::vector<Value> parts;
  int64_t length = 0;
  for (int i = 0; i < call.input_count(); ++i) {
    const Tensor& tensor = call.input_tensor(i);
    const bool same = tensor.quantization.scales == output.quantization.scales &&
                      tensor.quantization.zero_points == output.quantization.zero_points;
    // Of LiteRT's kernels, only the one for uint8 rescales.
    const bool rescale = !same && output.type == DataType::UINT8;
    Value part = to_stored(rescale ? call.input(i) : call.stored_input(i), output);
    if (scalars) part = part.reshaped({1});
    if (part.shape().size() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      fail("its inputs {} and {} cannot be joined along axis {}", format_shape(call.input_shape(0)),
           format_shape(part.shape()), axis);
    }
    length += shape[axis];
    parts.push_back(std::move(part));
  }
  shape[axis] = to_shape(std::array{length}).front();

  Value out(output.type, shape);
  std::byte* to = out.writable_bytes().data();
  const int64_t outer = out.size() == 0 ? 0 : element_count(std::span(shape).first(axis));
  std::vector<std::span<const std::byte>> pieces;
  pieces.reserve(parts.size());
  for (const Value& part : parts) {
    pieces.push_back(part.bytes().first(part.bytes().size() / std::max<int64_t>(outer, 1)));
  }
  for (int64_t i = 0; i < outer; ++i) {
    for (const auto piece : pieces)
      to = std::copy_n(piece.data() + i * piece.size(), piece.size(), to);
  }
  if (out.type() == DataType::FLOAT32) {
    activate(fused_activation(call.options()), out.writable<float>());
  }
  call.set_output(0, std::move(out));
}

/// Copies `input` into `out`, `before[axis]` from the start of each axis.
void copy_into(const Value& input, const std::vector<int64_t>& before, Value& out) {
  // Trailing axes without padding are copied together with the last one that has some.
  int inner = input.rank() - 1;
  while (inner > 0 && input.shape()[inner] == out.shape()[inner]) --inner;
  const size_t run = element_count(std::span(input.shape()).subspan(inner)) * input.element_bytes();
  std::vector<int64_t> strides(inner + 1);
  int64_t position = 0;
  for (int axis = 0; axis <= inner; ++axis) {
    strides[axis] = element_count(std::span(out.shape()).subspan(axis + 1)) * out.element_bytes();
    position += before[axis] * strides[axis];
  }
  Shape index(inner);
  for (size_t done = 0; done < input.bytes().size(); done += run) {
    std::memcpy(&out.writable_bytes()[position], &input.bytes()[done], run);
    for (int axis = inner - 1; axis >= 0; --axis) {
      position += strides[axis];
      if (++index[axis] < input.shape()[axis]) break;
      position -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
}

void pad(Call& call) {
  const Value& input = call.stored_input(0);
  const std::vector<int64_t> amounts = call.input(1).integers();
  if (std::ssize(amounts) != 2 * input.rank()) {
    fail("it has {} paddings for {} dimensions", amounts.size(), input.rank());
  }
  if (input.rank() == 0) return call.set_output(0, input);
  const Shape paddings = to_shape(amounts);
  std::vector<int64_t> before;
  std::vector<int64_t> lengths;
  for (int axis = 0; axis < input.rank(); ++axis) {
    before.push_back(paddings[2 * axis]);
    lengths.push_back(before.back() + input.shape()[axis] + paddings[2 * axis + 1]);
  }
  const Value filler =
      call.has_input(2) ? call.stored_input(2) : stored_zeros(call.output_tensor(0), {});
  if (filler.size() != 1 || filler.type() != input.type()) {
    fail("its padding value must be one {}", type_name(input.type()));
  }
  Value out(input.type(), to_shape(lengths));
  // Doubling what is filled takes few copies at any element size.
  const std::span<std::byte> bytes = out.writable_bytes();
  if (!bytes.empty()) std::ranges::copy(filler.bytes(), bytes.begin());
  for (size_t filled = out.element_bytes(); filled < bytes.size(); filled *= 2) {
    std::memcpy(&bytes[filled], bytes.data(), std::min(filled, bytes.size() - filled));
  }
  copy_into(input, before, out);
  call.set_output(0, std::move(out));
}

}  // namespace

void add_assembly_kernels(KernelTable& table) {
  table.add(OpCode::RESHAPE, reshape);
  table.add(OpCode::CONCATENATION, concatenation);
  table.add(OpCode::PAD, pad);
  table.add(OpCode::PADV2, pad);
}

}  // namespace ql
