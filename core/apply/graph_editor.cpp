#include "core/apply/graph_editor.h"

#include <flatbuffers/flexbuffers.h>
#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace ql {
namespace {

/// Sylvester's construction, scaled to be orthonormal.
Buffer hadamard_matrix(int32_t size) {
  const uint64_t length = size;
  return {length * length * sizeof(float), [length](uint64_t offset, std::span<std::byte> out) {
            const float entry = 1 / std::sqrt(static_cast<float>(length));
            const uint64_t first = offset / sizeof(float);
            std::vector<float> values(out.size() / sizeof(float) + 2);
            const int shift = std::countr_zero(length);
            for (uint64_t i = 0; i < values.size(); ++i) {
              const uint64_t shared_bits = (first + i) >> shift & (first + i) & (length - 1);
              values[i] = std::popcount(shared_bits) % 2 == 0 ? entry : -entry;
            }
            std::memcpy(out.data(),
                        std::as_bytes(std::span(values)).data() + offset % sizeof(float),
                        out.size());
          }};
}

Buffer rotation_options(int32_t size) {
  flexbuffers::Builder options;
  options.Map([&] {
    options.Int("hadamard_size", size);
    options.Vector("random_binary_vector", [&] {
      for (int32_t i = 0; i < size; ++i) options.Int(1);
    });
  });
  options.Finish();
  return Buffer::of(options.GetBuffer());
}

}  // namespace

std::string GraphEditor::new_name(TensorId like, std::string_view suffix) {
  std::string name = fmt::format("{}_{}", graph_.tensors[like].name, suffix);
  const int uses = ++name_uses_[name];
  return uses == 1 ? name : name + std::to_string(uses);
}

TensorId GraphEditor::add_activation(TensorId like, std::string_view suffix) {
  const Tensor& model = graph_.tensors[like];
  return graph_.tensors.add({.name = new_name(like, suffix),
                             .shape = model.shape,
                             .shape_signature = model.shape_signature,
                             .has_rank = model.has_rank,
                             .origin = model.origin});
}

TensorId GraphEditor::add_copy(TensorId of) {
  Tensor copy = graph_.tensors[of];
  copy.name = new_name(of, "copy");
  return graph_.tensors.add(std::move(copy));
}

TensorId GraphEditor::add_constant(TensorId like, std::string_view suffix, DataType type,
                                   Shape shape, BufferId buffer) {
  return graph_.tensors.add({new_name(like, suffix), type, std::move(shape), {}, buffer});
}

void GraphEditor::insert(OpId before, OpCode code, std::vector<TensorId> inputs, TensorId output,
                         Options options) {
  // As an unsigned key, "none" sorts after every op.
  inserted_.emplace(static_cast<uint32_t>(before.value), Op{.code = code,
                                                            .inputs = std::move(inputs),
                                                            .outputs = {output},
                                                            .options = std::move(options)});
}

TensorId GraphEditor::insert_transform(OpId before, TensorId input,
                                       const TransformedForm& transform) {
  // The custom op finds whole rows only in a tensor of two or three dimensions.
  const Shape& shape = graph_.tensors[input].shape;
  if (transform.rotation > 0 && (transform.decomposed || shape.size() < 2 || shape.size() > 3 ||
                                 shape.back() % transform.rotation != 0)) {
    return insert_decomposed_rotation(before, input, transform.rotation);
  }
  const TensorId output = add_activation(input, transform.rotation > 0 ? "rotated" : "scaled");
  graph_.tensors[output].origin = {};
  if (transform.rotation > 0) {
    inserted_.emplace(static_cast<uint32_t>(before.value),
                      Op{.code = OpCode::CUSTOM,
                         .custom_code = "aeq.hadamard_rotation",
                         .inputs = {input},
                         .outputs = {output},
                         .custom_options = rotation_options(transform.rotation)});
  } else {
    const TensorId factors = add_constant(input, "factors", DataType::FLOAT32,
                                          {static_cast<int32_t>(transform.factors.size())},
                                          model_.buffers.add(Buffer::of(transform.factors)));
    insert(before, OpCode::MUL, {input, factors}, output, Options("MulOptions"));
  }
  return output;
}

TensorId GraphEditor::insert_decomposed_rotation(OpId before, TensorId input, int32_t size) {
  const Shape shape = graph_.tensors[input].shape;
  const bool open = std::ranges::count(graph_.tensors[input].shape_signature, -1) > 0;
  const auto shape_constant = [&](const Shape& values) {
    return add_constant(input, "shape", DataType::INT32, {static_cast<int32_t>(values.size())},
                        model_.buffers.add(Buffer::of(values)));
  };
  const auto rows_tensor = [&](std::string_view suffix) {
    return graph_.tensors.add({new_name(input, suffix),
                               DataType::FLOAT32,
                               {static_cast<int32_t>(element_count(shape) / size), size},
                               open ? Shape{-1, size} : Shape()});
  };
  const auto [matrix, is_new] = hadamard_buffers_.try_emplace(size);
  if (is_new) matrix->second = model_.buffers.add(hadamard_matrix(size));

  const TensorId rows = rows_tensor("rows");
  insert(before, OpCode::RESHAPE, {input, shape_constant({-1, size})}, rows);
  const TensorId product = rows_tensor("rotated_rows");
  insert(before, OpCode::FULLY_CONNECTED,
         {rows, add_constant(input, "hadamard", DataType::FLOAT32, {size, size}, matrix->second),
          TensorId()},
         product, Options("FullyConnectedOptions"));
  const TensorId target = open ? add_constant(input, "shape", DataType::INT32,
                                              {static_cast<int32_t>(shape.size())}, BufferId(0))
                               : shape_constant(shape);
  if (open) {
    insert(before, OpCode::SHAPE, {input}, target,
           Options("ShapeOptions").with("out_type", static_cast<int64_t>(DataType::INT32)));
  }
  const TensorId output = add_activation(input, "rotated");
  graph_.tensors[output].origin = {};
  insert(before, OpCode::RESHAPE, {product, target}, output);
  return output;
}

void GraphEditor::finish(const IdVector<OpId, bool>& removed) {
  if (inserted_.empty() && std::count(removed.begin(), removed.end(), true) == 0) return;
  IdVector<OpId, Op> ordered;
  ordered.reserve(graph_.ops.size() + inserted_.size());
  auto next = inserted_.begin();
  for (const OpId id : graph_.ops.ids()) {
    for (; next != inserted_.end() && next->first == static_cast<uint32_t>(id.value); ++next) {
      ordered.add(std::move(next->second));
    }
    if (!removed[id]) ordered.add(std::move(graph_.ops[id]));
  }
  for (; next != inserted_.end(); ++next) ordered.add(std::move(next->second));
  graph_.ops = std::move(ordered);
}

}  // namespace ql
