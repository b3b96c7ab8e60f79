#include "core/analysis/file_shares.h"

#include <algorithm>
#include <utility>

namespace ql {
namespace {

/// A list that is not empty takes a length, its items, and padding to a whole word.
uint64_t list_bytes(size_t count, size_t item_bytes) {
  return count == 0 ? 0 : 4 + (count * item_bytes + 3) / 4 * 4;
}

}  // namespace

std::array<FileShare, 4> file_shares(const Model& model, uint64_t file_bytes) {
  uint64_t weights = 0;
  uint64_t parameters = 0;
  uint64_t names = 0;
  IdVector<BufferId, bool> counted(model.buffers.size());
  const auto data_once = [&](const Tensor& tensor) -> uint64_t {
    if (counted[tensor.buffer]) return 0;
    counted[tensor.buffer] = true;
    return model.buffers[tensor.buffer].size();
  };
  for (const Subgraph& graph : model.subgraphs) {
    for (const Tensor& tensor : graph.tensors) {
      const Quantization& own = tensor.quantization;
      parameters += list_bytes(own.scales.size(), 4) + list_bytes(own.zero_points.size(), 8) +
                    list_bytes(own.min.size(), 4) + list_bytes(own.max.size(), 4);
      if (!tensor.name.empty()) names += list_bytes(tensor.name.size() + 1, 1);
      if (!own.blocks) continue;
      for (const TensorId part : {own.blocks->scales, own.blocks->zero_points}) {
        if (graph.tensors.contains(part)) parameters += data_once(graph.tensors[part]);
      }
    }
    for (const Tensor& tensor : graph.tensors) weights += data_once(tensor);
  }
  // A file may store once what several tensors have, so no share can exceed what is left.
  const auto take = [&](uint64_t bytes) {
    bytes = std::min(bytes, file_bytes);
    file_bytes -= bytes;
    return bytes;
  };
  return {{{"weights", "Weights", take(weights)},
           {"parameters", "Scales and zero points", take(parameters)},
           {"names", "Names", take(names)},
           {"rest", "The rest", file_bytes}}};
}

}  // namespace ql
