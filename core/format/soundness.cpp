#include "core/format/soundness.h"

#include "core/support/error.h"

namespace ql {
namespace {

/// `owner` gives the text that names who holds the index; it is only called on failure.
template <class Key, class Item, class Owner>
void check_index(const IdVector<Key, Item>& items, Key key, const char* kind, Owner owner) {
  if (!items.contains(key)) {
    fail("{} refers to {} {}, but there are only {}", owner(), kind, key.value, items.size());
  }
}

void check_tensor(const Model& model, const Subgraph& subgraph, TensorId id) {
  const Tensor& tensor = subgraph.tensors[id];
  const auto label = [&] { return tensor_label(subgraph, id); };
  check_index(model.buffers, tensor.buffer, "buffer", label);
  if (const auto& blocks = tensor.quantization.blocks) {
    for (const TensorId part : {blocks->scales, blocks->zero_points}) {
      if (part != TensorId()) check_index(subgraph.tensors, part, "tensor", label);
    }
  }

  if (std::max(tensor.shape.size(), tensor.shape_signature.size()) > kMostDimensions) {
    fail("{} has more than {} dimensions", label(), kMostDimensions);
  }
  double elements = 1;
  for (const int32_t length : tensor.shape) {
    if (length < 0) fail("{} has a dimension of length {}", label(), length);
    elements *= std::max(length, 1);
  }
  if (elements > kMostElements) fail("{} has more than 2^40 elements", label());

  const uint64_t stored = model.buffers[tensor.buffer].size();
  const uint64_t needed = storage_bytes(tensor.type, tensor.elements());
  if (stored != 0 && stored < needed && !tensor.sparsity) {
    fail("{} needs {} bytes, but its buffer has {}", label(), needed, stored);
  }
}

void check_subgraph(const Model& model, const Subgraph& subgraph) {
  for (const TensorId id : subgraph.tensors.ids()) check_tensor(model, subgraph, id);
  for (const OpId id : subgraph.ops.ids()) {
    const Op& op = subgraph.ops[id];
    const auto label = [&] { return op_label(subgraph, id); };
    for (const auto* operands : {&op.inputs, &op.outputs, &op.intermediates}) {
      for (const TensorId tensor : *operands) {
        if (tensor != TensorId()) check_index(subgraph.tensors, tensor, "tensor", label);
      }
    }
    for (const SubgraphId called : op.called_subgraphs()) {
      check_index(model.subgraphs, called, "subgraph", label);
    }
  }
  for (const auto* ports : {&subgraph.inputs, &subgraph.outputs}) {
    for (const TensorId tensor : *ports) {
      check_index(subgraph.tensors, tensor, "tensor", [] { return "an input or output"; });
    }
  }
}

}  // namespace

void check_soundness(const Model& model) {
  if (model.subgraphs.empty()) fail("has no graph in it");
  for (const Subgraph& subgraph : model.subgraphs) check_subgraph(model, subgraph);
  for (const Signature& signature : model.signatures) {
    const auto label = [&] { return fmt::format("the signature '{}'", signature.key); };
    check_index(model.subgraphs, signature.subgraph, "subgraph", label);
    for (const auto* ports : {&signature.inputs, &signature.outputs}) {
      for (const Signature::Port& port : *ports) {
        check_index(model.subgraphs[signature.subgraph].tensors, port.tensor, "tensor", label);
      }
    }
  }
  const auto label = [] { return "the metadata"; };
  for (const Metadata& entry : model.metadata) {
    check_index(model.buffers, entry.buffer, "buffer", label);
  }
  for (const BufferId buffer : model.legacy_metadata_buffers) {
    check_index(model.buffers, buffer, "buffer", label);
  }
}

}  // namespace ql
