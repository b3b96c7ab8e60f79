#include "core/model/constants.h"

#include <cstring>

#include "core/model/sparse.h"
#include "core/numeric/half.h"
#include "core/numeric/packing.h"
#include "core/support/error.h"

namespace ql {
namespace {

template <class Stored, class Convert = std::identity>
void widen_each(std::span<const std::byte> stored, std::span<float> out, Convert convert = {}) {
  for (size_t i = 0; i < out.size(); ++i) {
    Stored value;
    std::memcpy(&value, stored.data() + i * sizeof(Stored), sizeof(Stored));
    out[i] = static_cast<float>(convert(value));
  }
}

/// Element i of a tensor takes the pair number (i / run) % scales.size().
struct Dequantizer {
  std::vector<float> scales;
  std::vector<float> zero_points;
  int64_t run = 1;

  void apply(int64_t first, std::span<float> values) const {
    for (size_t done = 0; done < values.size() && !scales.empty();) {
      const int64_t position = first + static_cast<int64_t>(done);
      const size_t pair = position / run % scales.size();
      const size_t end = std::min<size_t>(values.size(), done + run - position % run);
      const float zero_point = zero_points[zero_points.size() == 1 ? 0 : pair];
      for (; done < end; ++done) values[done] = (values[done] - zero_point) * scales[pair];
    }
  }
};

std::vector<float> block_parameters(const Model& model, TensorRef ref, int64_t count) {
  const Tensor& tensor = model.tensor(ref);
  if (tensor.elements() != count) fail("{} blocks have {} parameters", count, tensor.elements());
  std::vector<float> values(count);
  Bytes stored(storage_bytes(tensor.type, count));
  dense_data(model, ref).read(0, stored);
  widen_to_float(tensor.type, stored, values);
  return values;
}

Dequantizer dequantizer_of(const Model& model, TensorRef ref) {
  const Tensor& tensor = model.tensor(ref);
  if (!tensor.is_quantized()) return {};
  if (const auto problem = quantization_problem(tensor)) {
    fail("{} cannot be dequantized: {}", tensor_label(model.subgraphs[ref.subgraph], ref.tensor),
         *problem);
  }
  const Quantization& parameters = tensor.quantization;
  if (const auto& blocks = parameters.blocks) {
    const int64_t count = tensor.elements() / blocks->block_size;
    return {block_parameters(model, {ref.subgraph, blocks->scales}, count),
            blocks->zero_points.valid()
                ? block_parameters(model, {ref.subgraph, blocks->zero_points}, count)
                : std::vector<float>{0},
            blocks->block_size};
  }
  int64_t run = tensor.elements();
  if (parameters.per_channel()) {
    const int32_t axis = tensor.shape.size() == 1 ? 0 : parameters.axis;
    run = element_count(std::span(tensor.shape).subspan(axis + 1));
  }
  return {parameters.scales,
          {parameters.zero_points.begin(), parameters.zero_points.end()},
          std::max<int64_t>(run, 1)};
}

}  // namespace

void widen_to_float(DataType type, std::span<const std::byte> stored, std::span<float> out) {
  using enum schema::TensorType;
  switch (type) {
    case FLOAT32: return widen_each<float>(stored, out);
    case FLOAT64: return widen_each<double>(stored, out);
    case FLOAT16: return from_float16s(stored.data(), out);
    case BFLOAT16: return widen_each<uint16_t>(stored, out, from_bfloat16);
    case INT8: return widen_each<int8_t>(stored, out);
    case INT16: return widen_each<int16_t>(stored, out);
    case INT32: return widen_each<int32_t>(stored, out);
    case INT64: return widen_each<int64_t>(stored, out);
    case BOOL:
    case UINT8: return widen_each<uint8_t>(stored, out);
    case UINT16: return widen_each<uint16_t>(stored, out);
    case UINT32: return widen_each<uint32_t>(stored, out);
    case UINT64: return widen_each<uint64_t>(stored, out);
    case INT2:
    case INT4:
    case UINT4: {
      std::vector<int8_t> values(out.size());
      unpack_bits(stored, type_bits(type), is_signed_integer(type), values);
      return widen_each<int8_t>(std::as_bytes(std::span(values)), out);
    }
    default: fail("{} values cannot be read as real numbers", type_name(type));
  }
}

Buffer dense_data(const Model& model, TensorRef constant) {
  const Tensor& tensor = model.tensor(constant);
  const Buffer& stored = model.buffers[tensor.buffer];
  return tensor.sparsity ? Buffer(densify(tensor, stored.read_all())) : stored;
}

Buffer real_data(const Model& model, TensorRef constant) {
  const Tensor& tensor = model.tensor(constant);
  const DataType type = tensor.type;
  const int64_t count = tensor.elements();
  Buffer stored = dense_data(model, constant);
  if (type == DataType::FLOAT32 && stored.size() == count * sizeof(float)) return stored;

  return {count * sizeof(float),
          [=, stored = std::move(stored), dequantizer = dequantizer_of(model, constant)](
              uint64_t offset, std::span<std::byte> out) {
            // Start on a multiple of eight elements, which is a whole byte at any width.
            const auto first = static_cast<int64_t>(offset / sizeof(float) / 8 * 8);
            const size_t skipped = offset - first * sizeof(float);
            std::vector<float> values((skipped + out.size() + 3) / sizeof(float));
            Bytes bytes(storage_bytes(type, std::ssize(values)));
            stored.read(storage_bytes(type, first), bytes);
            widen_to_float(type, bytes, values);
            dequantizer.apply(first, values);
            std::memcpy(out.data(), std::as_bytes(std::span(values)).data() + skipped, out.size());
          }};
}

}  // namespace ql
