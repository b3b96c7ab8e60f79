#include "core/passes/constant_slices.h"

#include <cstring>

namespace ql {
namespace {

/// `data` is rows of `length` elements. The result has `columns` of each of `rows`.
Buffer sliced_rows(Buffer data, size_t element, int64_t length, Kept rows,
                   std::vector<int64_t> columns) {
  const uint64_t row_bytes = columns.size() * element;
  const uint64_t size = rows.size() * row_bytes;
  return {size, [=, data = std::move(data), rows = std::move(rows), columns = std::move(columns)](
                    uint64_t offset, std::span<std::byte> out) {
            Bytes whole(length * element);
            Bytes cut(row_bytes);
            while (!out.empty()) {
              data.read(rows[offset / row_bytes] * whole.size(), whole);
              for (size_t i = 0; i < columns.size(); ++i)
                std::memcpy(&cut[i * element], &whole[columns[i] * element], element);
              const size_t count = std::min(out.size(), row_bytes - offset % row_bytes);
              std::memcpy(out.data(), &cut[offset % row_bytes], count);
              out = out.subspan(count);
              offset += count;
            }
          }};
}

void shorten_axis(Tensor& tensor, size_t axis, const Kept& kept) {
  Quantization& parameters = tensor.quantization;
  const auto select = [&]<class T>(std::vector<T>& values) {
    if (std::ssize(values) != tensor.shape[axis]) return;
    for (size_t i = 0; i < kept.size(); ++i) values[i] = values[kept[i]];
    values.resize(kept.size());
  };
  if (tensor.shape.size() == 1 || std::cmp_equal(parameters.axis, axis)) {
    select(parameters.scales);
    select(parameters.zero_points);
    select(parameters.min);
    select(parameters.max);
  }
  tensor.shape[axis] = static_cast<int32_t>(kept.size());
  tensor.shape_signature.clear();
}

}  // namespace

TensorRef sliceable_constant(Rewrite& rewrite, TensorRef operand) {
  if (!operand.tensor.valid()) return {};
  TensorRef stored = operand;
  if (const auto unpacking = rewrite.producer(operand, OpCode::DEQUANTIZE)) {
    stored = unpacking->input;
    if (rewrite.links(operand.subgraph).consumers(operand.tensor).size() != 1 ||
        rewrite[stored].shape != rewrite[operand].shape) {
      return {};
    }
  }
  const Tensor& tensor = rewrite[stored];
  const bool plain = rewrite.is_constant(stored) && !tensor.sparsity &&
                     !tensor.quantization.blocks && !tensor.quantization.custom &&
                     type_bits(tensor.type) >= 8 && tensor.elements() > 0 &&
                     !(tensor.is_quantized() && quantization_problem(tensor));
  return plain ? stored : TensorRef();
}

TensorRef ConstantSlicer::own(OpRef op, int operand) {
  TensorRef ref = {op.subgraph, rewrite_[op].inputs[operand]};
  if (owned_.contains(ref)) return ref;
  if (++departed_[ref] < rewrite_.links(op.subgraph).consumers(ref.tensor).size()) {
    ref.tensor = rewrite_.model().subgraphs[op.subgraph].tensors.add(rewrite_[ref]);
    rewrite_[op].inputs[operand] = ref.tensor;
  }
  owned_.insert(ref);
  return ref;
}

void ConstantSlicer::slice(OpRef op, int operand, const Kept* first, const Kept& last) {
  const TensorRef read = {op.subgraph, rewrite_[op].inputs[operand]};
  const Shape shape = rewrite_[read].shape;
  if (std::ssize(last) == shape.back() && (first == nullptr || std::ssize(*first) == shape[0]))
    return;
  const auto unpacking = rewrite_.producer(read, OpCode::DEQUANTIZE);
  const TensorRef stored = unpacking ? own(unpacking->op, 0) : own(op, operand);

  const Kept rows = first != nullptr ? *first : Kept{0};
  std::vector<int32_t> how = rows;
  how.push_back(first != nullptr ? -1 : -2);
  how.insert(how.end(), last.begin(), last.end());
  Tensor& tensor = rewrite_[stored];
  tensor.buffer = rewrite_.derive(stored, how, [&] {
    const int64_t length = tensor.elements() / (first != nullptr ? shape[0] : 1);
    std::vector<int64_t> columns;
    for (int64_t start = 0; start < length; start += shape.back()) {
      for (const int32_t column : last) columns.push_back(start + column);
    }
    return sliced_rows(rewrite_.model().buffers[tensor.buffer], type_bits(tensor.type) / 8, length,
                       rows, std::move(columns));
  });
  if (first != nullptr) shorten_axis(tensor, 0, *first);
  shorten_axis(tensor, shape.size() - 1, last);
  if (!unpacking) return;
  rewrite_[read].shape = tensor.shape;
  rewrite_[read].shape_signature.clear();
}

void ConstantSlicer::replace(OpRef op, int operand, Buffer data) {
  rewrite_[own(op, operand)].buffer = rewrite_.model().buffers.add(std::move(data));
}

}  // namespace ql
