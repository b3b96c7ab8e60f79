#include "core/refine/batch_run.h"

#include "core/refine/layer_shape.h"
#include "core/runtime/conversion.h"
#include "core/support/parallel.h"

namespace ql {

BatchRun::BatchRun(const Model& model, SubgraphId subgraph,
                   const std::vector<std::vector<Value>>& inputs)
    : model_(model), subgraph_(subgraph) {
  const Subgraph& graph = model.subgraphs[subgraph];
  for (const std::vector<Value>& given : inputs) {
    Sample& sample = samples_.emplace_back(Sample{IdVector<TensorId, Value>(graph.tensors.size())});
    for (size_t i = 0; i < given.size(); ++i) {
      const Tensor& tensor = graph.tensors[graph.inputs[i]];
      sample.values[graph.inputs[i]] =
          limited(to_real(to_stored(given[i], tensor), tensor), graph, graph.inputs[i]);
    }
  }
}

void BatchRun::run_until(OpId end, const Progress& progress) {
  if (end <= next_) return;
  const Program program(model_);
  parallel_for(std::ssize(samples_), 1, [&](int64_t index, int64_t) {
    Sample& sample = samples_[index];
    sample.values.resize(model_.subgraphs[subgraph_].tensors.size());
    Interpreter interpreter(program, &progress);
    std::swap(interpreter.state(), sample.state);
    for (OpId id = next_; id < end; ++id.value) {
      progress.check();
      if (!program.is_folded({subgraph_, id})) run_op(interpreter, id, sample);
      for (const TensorId done : program.last_used_by({subgraph_, id})) sample.values[done] = {};
    }
    std::swap(interpreter.state(), sample.state);
  });
  next_ = end;
}

void BatchRun::run_op(Interpreter& interpreter, OpId id, Sample& sample) const {
  const Op& op = model_.op({subgraph_, id});
  std::vector<Value> operands;
  operands.reserve(op.inputs.size());
  for (const TensorId input : op.inputs)
    operands.push_back(input.valid() ? sample.values[input] : Value());
  std::vector<Value> results;
  try {
    results = interpreter.run_op({subgraph_, id}, operands);
  } catch (const FileError&) {
    throw;
  } catch (const Error&) {
    // Saying why is for calibration and the guards.
    return;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (op.outputs[i].valid()) sample.values[op.outputs[i]] = std::move(results[i]);
  }
}

std::vector<std::vector<Value>> BatchRun::finish(const Progress& progress) {
  const Subgraph& graph = model_.subgraphs[subgraph_];
  run_until(OpId(std::ssize(graph.ops)), progress);
  std::vector<std::vector<Value>> outputs(samples_.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    for (const TensorId output : graph.outputs) outputs[i].push_back(samples_[i].values[output]);
  }
  return outputs;
}

std::vector<Value> BatchRun::values(TensorId tensor) const {
  std::vector<Value> all;
  for (const Sample& sample : samples_) {
    if (!sample.values.contains(tensor) || !sample.values[tensor]) return {};
    all.push_back(sample.values[tensor]);
  }
  return all;
}

RunCost run_cost(const Program& program, SubgraphId subgraph) {
  constexpr double kWorkPerElement = 32;
  const Subgraph& graph = program.model().subgraphs[subgraph];
  const auto bytes_of = [&](TensorId id) {
    const bool held = id.valid() && !program.is_constant({subgraph, id});
    return held ? graph.tensors[id].elements() * int64_t{sizeof(float)} : 0;
  };
  RunCost cost;
  int64_t alive = 0;
  for (const TensorId input : graph.inputs) alive += bytes_of(input);
  for (const OpId id : graph.ops.ids()) {
    const Op& op = graph.ops[id];
    // A batch run stops before the last layer, so the outputs are never held.
    cost.peak_bytes = std::max(cost.peak_bytes, alive);
    for (const TensorId output : op.outputs) {
      alive += bytes_of(output);
      cost.work += kWorkPerElement * static_cast<double>(bytes_of(output)) / sizeof(float);
    }
    if (const std::optional<LayerShape> shape = layer_shape(graph, op)) {
      cost.work += static_cast<double>(declared_rows(graph, op, *shape)) *
                   static_cast<double>(shape->channels * shape->depth);
    }
    for (const TensorId done : program.last_used_by({subgraph, id})) alive -= bytes_of(done);
  }
  return cost;
}

}  // namespace ql
