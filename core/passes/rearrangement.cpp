#include "core/passes/rearrangement.h"

#include <cstring>
#include <mutex>

#include "core/model/constants.h"
#include "core/numeric/packing.h"

namespace ql {
namespace {

Bytes permuted(const Bytes& data, size_t element, const Rearrangement& change) {
  std::vector<int64_t> strides;
  strides.reserve(change.permutation.size());
  for (const int32_t axis : change.permutation)
    strides.push_back(element_count(std::span(change.from).subspan(axis + 1)));
  Bytes result(element_count(change.to) * element);
  std::vector<int32_t> index(change.to.size());
  int64_t source = 0;
  for (size_t at = 0; at < result.size(); at += element) {
    std::memcpy(&result[at], &data[source * element], element);
    for (size_t axis = index.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < change.to[axis]) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

Bytes permuted_elements(const Buffer& data, DataType type, const Rearrangement& change) {
  const int bits = type_bits(type);
  const int64_t count = element_count(change.from);
  Bytes stored(storage_bytes(type, count));
  data.read(0, stored);
  if (bits >= 8) return permuted(stored, bits / 8, change);
  Bytes wide(count);
  const auto as_integers = [](Bytes& bytes) {
    return std::span(reinterpret_cast<int8_t*>(bytes.data()), bytes.size());
  };
  unpack_bits(stored, bits, true, as_integers(wide));
  wide = permuted(wide, 1, change);
  pack_bits(as_integers(wide), bits, stored);
  return stored;
}

/// Empty unless `order` names each axis once and leads to the declared result.
std::vector<int32_t> permutation_of(const Model& model, TensorRef order, const Shape& from,
                                    const Shape& to) {
  const Tensor& tensor = model.tensor(order);
  const auto rank = static_cast<int32_t>(from.size());
  if (tensor.type != DataType::INT32 || tensor.elements() != rank || std::ssize(to) != rank)
    return {};
  std::vector<int32_t> axes = dense_data(model, order).read_all<int32_t>();
  axes.resize(rank);
  std::vector<bool> seen(rank);
  for (int32_t i = 0; i < rank; ++i) {
    int32_t& axis = axes[i];
    if (axis < 0) axis += rank;
    if (axis < 0 || axis >= rank || seen[axis] || from[axis] != to[i]) return {};
    seen[axis] = true;
  }
  return axes;
}

}  // namespace

bool stored_alike(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.shape == b.shape && a.sparsity == b.sparsity &&
         a.is_quantized() == b.is_quantized() &&
         (!a.is_quantized() || (a.quantization == b.quantization && !a.quantization.blocks));
}

std::optional<Rearrangement> Rearrangement::of(const Model& model, OpRef op) {
  using enum schema::BuiltinOperator;
  const Op& found = model.op(op);
  if (found.code != TRANSPOSE && found.code != RESHAPE && found.code != SQUEEZE &&
      found.code != EXPAND_DIMS) {
    return {};
  }
  if (!found.input(0).valid() || found.outputs.size() != 1 || !found.outputs[0].valid()) return {};
  const Subgraph& graph = model.subgraphs[op.subgraph];
  const Tensor& input = graph.tensors[found.inputs[0]];
  const Tensor& output = graph.tensors[found.outputs[0]];
  const TensorId second = found.input(1);
  if (second.valid() &&
      (!model.is_constant(graph.tensors[second]) || std::ranges::count(graph.inputs, second) > 0)) {
    return {};
  }
  if (input.type != output.type || type_bits(input.type) == 0 ||
      input.elements() != output.elements()) {
    return {};
  }
  Rearrangement change = {input.shape, output.shape};
  if (found.code != TRANSPOSE) return change;
  if (!second.valid()) return {};
  change.permutation = permutation_of(model, {op.subgraph, second}, input.shape, output.shape);
  if (change.permutation.empty()) return {};
  return change;
}

Buffer Rearrangement::apply(Buffer data, DataType type) const {
  if (std::ranges::is_sorted(permutation)) return data;
  struct Held {
    std::mutex mutex;
    Bytes bytes;
  };
  return {storage_bytes(type, element_count(to)),
          [change = *this, data = std::move(data), type, held = std::make_shared<Held>()](
              uint64_t offset, std::span<std::byte> out) {
            std::unique_lock lock(held->mutex);
            if (held->bytes.empty()) held->bytes = permuted_elements(data, type, change);
            lock.unlock();
            std::memcpy(out.data(), held->bytes.data() + offset, out.size());
          }};
}

std::optional<int32_t> Rearrangement::axis_after(int32_t axis) const {
  if (axis < 0 || axis >= std::ssize(from)) return {};
  const auto inner = [](const Shape& shape, int32_t of) {
    return element_count(std::span(shape).subspan(of + 1));
  };
  for (int32_t i = 0; i < std::ssize(to); ++i) {
    const bool same = permutation.empty() ? to[i] == from[axis] && inner(to, i) == inner(from, axis)
                                          : permutation[i] == axis;
    if (same) return i;
  }
  return {};
}

std::optional<Quantization> Rearrangement::parameters_after(Quantization parameters) const {
  if (parameters.blocks) return {};
  if (!parameters.per_channel()) return parameters;
  const std::optional<int32_t> axis = axis_after(from.size() == 1 ? 0 : parameters.axis);
  if (!axis) return {};
  parameters.axis = *axis;
  return parameters;
}

}  // namespace ql
