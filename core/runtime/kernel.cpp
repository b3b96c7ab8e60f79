#include "core/runtime/kernel.h"

#include "core/runtime/conversion.h"
#include "core/runtime/interpreter.h"

namespace ql {

Call::Call(Interpreter& interpreter, OpRef ref)
    : interpreter_(interpreter),
      ref_(ref),
      op_(model().op(ref)),
      operands_(op_.inputs.size()),
      outputs_(op_.outputs.size()) {}

const Model& Call::model() const { return interpreter_.program().model(); }

TensorRef Call::input_ref(int index) const {
  if (!has_input(index)) fail("its input {} is missing", index);
  return {ref_.subgraph, op_.inputs[index]};
}

bool Call::is_constant(int index) const {
  return interpreter_.program().is_constant(input_ref(index));
}

const Tensor& Call::input_tensor(int index) const { return model().tensor(input_ref(index)); }

const Tensor& Call::output_tensor(int index) const {
  if (index < 0 || index >= output_count() || !op_.outputs[index].valid()) {
    fail("its output {} is missing", index);
  }
  return model().tensor({ref_.subgraph, op_.outputs[index]});
}

const Value& Call::stored_input(int index) {
  const TensorRef ref = input_ref(index);
  Value& stored = operands_[index].stored;
  if (!stored) stored = interpreter_.program().constant(ref, Program::kStored, !preparing_);
  return stored;
}

const Value& Call::input(int index) {
  const Tensor& tensor = input_tensor(index);
  if (!tensor.is_quantized()) return stored_input(index);
  Value& real = operands_[index].real;
  if (!real) {
    real = is_constant(index)
               ? interpreter_.program().constant(input_ref(index), Program::kReal, !preparing_)
               : to_real(stored_input(index), tensor);
  }
  return real;
}

const Shape& Call::input_shape(int index) {
  if (is_constant(index)) return interpreter_.program().constant_shape(input_ref(index));
  return stored_input(index).shape();
}

void Call::set_output(int index, Value value) {
  const Tensor& tensor = output_tensor(index);
  outputs_[index] = to_stored(std::move(value), tensor);
}

const void* Call::prepare(const std::function<std::shared_ptr<const void>()>& make) {
  if (!prepared_) {
    prepared_ = interpreter_.program().prepared(ref_, [&] {
      preparing_ = true;
      std::shared_ptr<const void> made = make();
      preparing_ = false;
      return made;
    });
  }
  return prepared_.get();
}

std::vector<Value> Call::run_subgraph(SubgraphId subgraph, std::vector<Value> inputs) {
  return interpreter_.run_nested(subgraph, std::move(inputs));
}

void Call::check_cancelled() const { interpreter_.check_cancelled(); }

State& Call::state() { return interpreter_.state(); }

void Call::set_variable(int index, Value value) {
  const TensorRef ref = input_ref(index);
  const Tensor& tensor = model().tensor(ref);
  if (!tensor.is_variable) fail("its input {} is not a variable", index);
  interpreter_.observe(ref, state().variables[ref] = to_stored(std::move(value), tensor));
}

void Call::observe_intermediate(int index, const Value& value) {
  if (interpreter_.observer_ != nullptr) interpreter_.observer_->inner(ref_, index, value);
  if (index < std::ssize(op_.intermediates) && op_.intermediates[index].valid()) {
    interpreter_.observe({ref_.subgraph, op_.intermediates[index]}, value);
  }
}

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("its axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void expect_rank(const Shape& shape, int rank, const char* role) {
  if (std::ssize(shape) != rank) {
    fail("its {} must have {} dimensions, not the shape {}", role, rank, format_shape(shape));
  }
}

}  // namespace ql
