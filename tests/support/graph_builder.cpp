#include "tests/support/graph_builder.h"

#include <random>

namespace ql::test {

GraphBuilder::GraphBuilder() { model_.subgraphs.add({.name = "main"}); }

TensorId GraphBuilder::add(Tensor tensor) {
  tensor.origin = TensorId(std::ssize(graph().tensors));
  return graph().tensors.add(std::move(tensor));
}

TensorId GraphBuilder::input(std::string name, Shape shape, DataType type) {
  return graph().inputs.emplace_back(add({std::move(name), type, std::move(shape)}));
}

TensorId GraphBuilder::constant(std::string name, Shape shape, DataType type, Buffer data) {
  return add({std::move(name), type, std::move(shape), {}, model_.buffers.add(std::move(data))});
}

TensorId GraphBuilder::constant(std::string name, Shape shape, const std::vector<float>& values) {
  return constant(std::move(name), std::move(shape), DataType::FLOAT32, Buffer::of(values));
}

TensorId GraphBuilder::indices(std::string name, Shape shape, const std::vector<int32_t>& values) {
  return constant(std::move(name), std::move(shape), DataType::INT32, Buffer::of(values));
}

TensorId GraphBuilder::weights(std::string name, Shape shape, float deviation) {
  std::mt19937 random(graph().tensors.size());
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = normal(random);
  return constant(std::move(name), std::move(shape), values);
}

TensorId GraphBuilder::op(OpCode code, std::vector<TensorId> inputs, std::string name, Shape shape,
                          Options options) {
  const TensorId output = add({std::move(name), DataType::FLOAT32, std::move(shape)});
  graph().ops.add({.code = code,
                   .inputs = std::move(inputs),
                   .outputs = {output},
                   .options = std::move(options),
                   .origin = OpId(std::ssize(graph().ops))});
  return output;
}

TensorId GraphBuilder::dense(TensorId x, const std::string& name, int units) {
  const Shape shape = (*this)[x].shape;
  const TensorId matrix = weights(name + "/weights", {units, shape.back()});
  return op(OpCode::FULLY_CONNECTED, {x, matrix, TensorId()}, name, {shape.front(), units},
            Options("FullyConnectedOptions"));
}

TensorId GraphBuilder::concatenate(const std::vector<TensorId>& inputs, std::string name) {
  Shape shape = (*this)[inputs.front()].shape;
  shape.back() = 0;
  for (const TensorId input : inputs) shape.back() += (*this)[input].shape.back();
  const Options options = Options("ConcatenationOptions").with("axis", std::ssize(shape) - 1);
  return op(OpCode::CONCATENATION, inputs, std::move(name), shape, options);
}

Model GraphBuilder::finish(std::vector<TensorId> outputs) {
  graph().outputs = std::move(outputs);
  return model_;
}

}  // namespace ql::test
