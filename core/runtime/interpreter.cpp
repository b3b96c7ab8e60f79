#include "core/runtime/interpreter.h"

#include <algorithm>
#include <map>

#include "core/runtime/conversion.h"

namespace ql {
namespace {

constexpr int kDeepestCall = 64;
/// About a million iterations of a loop, which runs a condition and a body each time.
constexpr int64_t kMostCalls = 1 << 21;

/// Sets a variable for the length of a scope.
template <class T>
class ScopedValue {
 public:
  ScopedValue(T& variable, T value) : variable_(variable), old_(std::exchange(variable, value)) {}
  ~ScopedValue() { variable_ = old_; }
  ScopedValue(const ScopedValue&) = delete;
  ScopedValue& operator=(const ScopedValue&) = delete;

 private:
  T& variable_;
  T old_;
};

std::string cannot_run(const Model& model, OpRef ref, std::string_view cause) {
  const std::string place =
      ref.subgraph.value == 0 ? "" : fmt::format(" of subgraph {}", ref.subgraph.value);
  return fmt::format("{}{} cannot be run: {}", op_label(model.subgraphs[ref.subgraph], ref.op),
                     place, cause);
}

}  // namespace

/// One execution of one subgraph.
struct Interpreter::Frame {
  IdVector<TensorId, Value> values;
  std::map<TensorId, Obstacle> blocked;
};

std::vector<Value> Interpreter::run(SubgraphId subgraph, std::vector<Value> inputs,
                                    Observer* observer) {
  const ScopedValue watching(observer_, observer);
  calls_ = 0;
  return run_graph(subgraph, std::move(inputs));
}

std::vector<Value> Interpreter::run_nested(SubgraphId id, std::vector<Value> inputs) {
  if (depth_ >= kDeepestCall) fail("subgraphs call each other more than {} deep", kDeepestCall);
  if (++calls_ > kMostCalls) fail("subgraphs have run {} times without an end", kMostCalls);
  const ScopedValue deeper(depth_, depth_ + 1);
  return run_graph(id, std::move(inputs));
}

std::vector<Value> Interpreter::run_graph(SubgraphId id, std::vector<Value> inputs) {
  if (!program_.model().subgraphs.contains(id)) fail("there is no subgraph {}", id.value);
  const Subgraph& subgraph = program_.model().subgraphs[id];
  if (inputs.size() != subgraph.inputs.size()) {
    fail("subgraph {} takes {} inputs, not {}", id.value, subgraph.inputs.size(), inputs.size());
  }
  check_cancelled();
  Frame frame{IdVector<TensorId, Value>(subgraph.tensors.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorId input = subgraph.inputs[i];
    if (!inputs[i]) fail("the input {} has no value", tensor_label(subgraph, input));
    frame.values[input] =
        limited(to_stored(std::move(inputs[i]), subgraph.tensors[input]), subgraph, input);
    observe({id, input}, frame.values[input]);
  }
  for (const OpId op : subgraph.ops.ids()) {
    if (!program_.is_folded({id, op})) step({id, op}, frame);
    for (const TensorId done : program_.last_used_by({id, op})) frame.values[done] = {};
  }

  std::vector<Value> outputs;
  for (const TensorId output : subgraph.outputs) {
    if (const auto blocked = frame.blocked.find(output); blocked != frame.blocked.end()) {
      if (depth_ > 0) throw Unsupported(blocked->second.message);
      outputs.emplace_back();
    } else if (program_.is_constant({id, output})) {
      outputs.push_back(program_.constant({id, output}, Program::kStored));
    } else {
      outputs.push_back(value_of({id, output}, frame));
    }
  }
  return outputs;
}

void Interpreter::step(OpRef ref, Frame& frame) {
  check_cancelled();
  const Op& op = program_.model().op(ref);
  const auto skip = [&](const Obstacle& obstacle) {
    if (observer_ == nullptr || !observer_->skip(ref, obstacle)) {
      throw Unsupported(obstacle.message);
    }
    for (const TensorId output : op.outputs) {
      if (output.valid()) frame.blocked.emplace(output, obstacle);
    }
  };
  for (const TensorId input : op.inputs) {
    if (const auto blocked = frame.blocked.find(input); blocked != frame.blocked.end()) {
      return skip(blocked->second);
    }
  }

  std::vector<Value> operands(op.inputs.size());
  std::vector<Value> results;
  try {
    for (size_t i = 0; i < operands.size(); ++i) {
      const TensorRef input{ref.subgraph, op.inputs[i]};
      if (input.tensor.valid() && !program_.is_constant(input)) {
        operands[i] = value_of(input, frame);
      }
    }
    results = execute(ref, operands, true);
  } catch (const Unsupported& error) {
    return skip({ref, error.what()});
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (!op.outputs[i].valid()) continue;
    frame.values[op.outputs[i]] = results[i];
    observe({ref.subgraph, op.outputs[i]}, results[i]);
  }
  if (observer_ != nullptr) observer_->op(ref, operands, results);
}

Value Interpreter::value_of(TensorRef ref, const Frame& frame) {
  if (const Value& value = frame.values[ref.tensor]) return value;
  const Tensor& tensor = program_.model().tensor(ref);
  if (tensor.is_variable) return variable(ref);
  const std::string label = tensor_label(program_.model().subgraphs[ref.subgraph], ref.tensor);
  if (tensor.external_buffer != 0) unsupported("the values of {} are in another file", label);
  fail("{} is read before any op has written it", label);
}

const Value& Interpreter::variable(TensorRef ref) {
  Value& value = state_.variables[ref];
  if (!value) {
    const Tensor& tensor = program_.model().tensor(ref);
    value = stored_zeros(tensor, tensor.shape);
    observe(ref, value);
  }
  return value;
}

std::vector<Value> Interpreter::execute(OpRef ref, std::span<const Value> operands,
                                        bool keep_constants) {
  Call call(*this, ref);
  call.preparing_ = !keep_constants;
  for (size_t i = 0; i < operands.size(); ++i) call.operands_[i].stored = operands[i];
  try {
    const Kernel* kernel = program_.kernel(ref);
    if (kernel == nullptr) unsupported("there is no kernel for it");
    kernel->run(call);
    for (int i = 0; i < call.output_count(); ++i) {
      if (call.op().outputs[i].valid() && !call.outputs_[i]) fail("it has too many outputs");
    }
  } catch (const FileError&) {
    throw;
  } catch (const Unsupported& error) {
    throw Unsupported(cannot_run(program_.model(), ref, error.what()));
  } catch (const Error& error) {
    throw Error(cannot_run(program_.model(), ref, error.what()));
  }
  const Subgraph& graph = program_.model().subgraphs[ref.subgraph];
  for (int i = 0; i < call.output_count() && !graph.limits.empty(); ++i)
    call.outputs_[i] = limited(std::move(call.outputs_[i]), graph, call.op().outputs[i]);
  return std::move(call.outputs_);
}

std::vector<Value> Interpreter::run_op(OpRef op, std::span<const Value> operands,
                                       Program::Form form) {
  const ScopedValue<Observer*> unwatched(observer_, nullptr);
  const ScopedValue<int64_t> counted(calls_, 0);
  const Subgraph& subgraph = program_.model().subgraphs[op.subgraph];
  const std::vector<TensorId>& inputs = subgraph.ops[op.op].inputs;
  std::vector<Value> stored(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorRef input{op.subgraph, inputs[i]};
    if (!input.tensor.valid() || program_.is_constant(input)) continue;
    if (i < operands.size() && operands[i]) {
      stored[i] = to_stored(operands[i], subgraph.tensors[input.tensor]);
    } else if (subgraph.tensors[input.tensor].is_variable) {
      stored[i] = variable(input);
    } else {
      throw Error(cannot_run(program_.model(), op, fmt::format("its input {} has no value", i)));
    }
  }
  std::vector<Value> results = execute(op, stored, true);
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorId output = subgraph.ops[op.op].outputs[i];
    if (output.valid() && form == Program::kReal)
      results[i] = to_real(results[i], subgraph.tensors[output]);
  }
  return results;
}

void Interpreter::observe(TensorRef ref, const Value& value) {
  if (observer_ != nullptr) observer_->tensor(ref, value);
}

void Interpreter::check_cancelled() const {
  if (progress_ != nullptr) progress_->check();
}

std::vector<Value> real_outputs(const Subgraph& subgraph, std::vector<Value> values) {
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = to_real(values[i], subgraph.tensors[subgraph.outputs[i]]);
  }
  return values;
}

}  // namespace ql
