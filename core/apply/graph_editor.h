#pragma once

#include <map>
#include <string_view>

#include "core/model/model.h"
#include "core/plan/form.h"

namespace ql {

/// Adds tensors and ops to a subgraph. Op ids keep their meaning until finish().
class GraphEditor {
 public:
  GraphEditor(Model& model, SubgraphId id, std::map<int32_t, BufferId>& hadamard_buffers)
      : model_(model), graph_(model.subgraphs[id]), hadamard_buffers_(hadamard_buffers) {}

  Subgraph& graph() { return graph_; }

  /// A float activation with the shape and origin of `like`, named after it.
  TensorId add_activation(TensorId like, std::string_view suffix);
  /// A copy of a tensor that shares its buffer.
  TensorId add_copy(TensorId of);
  TensorId add_constant(TensorId like, std::string_view suffix, DataType type, Shape shape,
                        BufferId buffer);

  /// The op will run just before `before`, after those inserted there earlier; last of all if
  /// `before` is none.
  void insert(OpId before, OpCode code, std::vector<TensorId> inputs, TensorId output,
              Options options = {});

  /// Inserts the ops that compute `transform` of `input`, and returns their result.
  TensorId insert_transform(OpId before, TensorId input, const TransformedForm& transform);

  /// Puts the inserted ops in their places and leaves out the `removed` ones.
  void finish(const IdVector<OpId, bool>& removed);

 private:
  std::string new_name(TensorId like, std::string_view suffix);
  TensorId insert_decomposed_rotation(OpId before, TensorId input, int32_t size);

  Model& model_;
  Subgraph& graph_;
  /// One matrix per size serves the whole model.
  std::map<int32_t, BufferId>& hadamard_buffers_;
  std::multimap<uint32_t, Op> inserted_;
  std::map<std::string, int> name_uses_;
};

}  // namespace ql
