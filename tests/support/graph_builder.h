#pragma once

#include <string>
#include <vector>

#include "core/model/model.h"

namespace ql::test {

/// Builds a model of one subgraph in a few lines.
class GraphBuilder {
 public:
  GraphBuilder();

  TensorId input(std::string name, Shape shape, DataType type = DataType::FLOAT32);
  TensorId constant(std::string name, Shape shape, const std::vector<float>& values);
  TensorId constant(std::string name, Shape shape, DataType type, Buffer data);
  TensorId indices(std::string name, Shape shape, const std::vector<int32_t>& values);
  /// A float constant with seeded normal values.
  TensorId weights(std::string name, Shape shape, float deviation = 0.3F);

  /// Adds an op with one float output, which it returns.
  TensorId op(OpCode code, std::vector<TensorId> inputs, std::string name, Shape shape,
              Options options = {});
  /// FULLY_CONNECTED with new weights called `name`/weights and no bias.
  TensorId dense(TensorId x, const std::string& name, int units);
  /// CONCATENATION along the last axis.
  TensorId concatenate(const std::vector<TensorId>& inputs, std::string name);

  Tensor& operator[](TensorId id) { return graph().tensors[id]; }
  Subgraph& graph() { return model_.subgraphs.front(); }

  Model finish(std::vector<TensorId> outputs);

 private:
  TensorId add(Tensor tensor);

  Model model_;
};

}  // namespace ql::test
