#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/model/model.h"
#include "core/runtime/value.h"

// What a kernel is written against. A family of kernels is one file in kernels/ that defines
// `void add_<family>_kernels(KernelTable&)` and is named in kernel_table.cpp.

namespace ql {

class Interpreter;

/// What an interpreter remembers from one run to the next, until it is reset.
struct State {
  /// Variable tensors, as they are stored.
  std::map<TensorRef, Value> variables;
  /// A resource's handle is its position in `resources`; the key is whatever names it.
  std::map<std::string, int32_t> resource_handles;
  std::vector<Value> resources;
  /// A number of an op's own: whether CALL_ONCE has run, how far a random stream is.
  std::map<OpRef, int64_t> counters;
};

/// One execution of one op. A kernel reads its operands, checks their shapes and sets every
/// output; output shapes come from the operands, never from the file. It reports a malformed op
/// with fail() and a sound one that it cannot run with unsupported(), in a clause such as "its
/// axis is out of range": the interpreter names the op.
///
/// A kernel that reads input() and sets floats runs quantized ops too: operands arrive dequantized
/// and results are quantized. One that only moves data reads stored_input(), as LiteRT's do.
class Call {
 public:
  const Model& model() const;
  OpRef ref() const { return ref_; }
  const Op& op() const { return op_; }
  const Options& options() const { return op_.options; }

  int input_count() const { return static_cast<int>(op_.inputs.size()); }
  int output_count() const { return static_cast<int>(op_.outputs.size()); }
  bool has_input(int index) const { return op_.input(index).valid(); }
  /// Whether the operand is the same in every run: stored in the model, or computed from such.
  bool is_constant(int index) const;

  /// All that take an index throw if there is no such operand.
  const Tensor& input_tensor(int index) const;
  const Tensor& output_tensor(int index) const;
  /// The operand, dequantized if it is quantized.
  const Value& input(int index);
  const Value& stored_input(int index);
  /// Its shape now, without loading a constant.
  const Shape& input_shape(int index);

  /// Floats are converted to what the output stores; other values must have its type.
  void set_output(int index, Value value);

  /// What `make` returns: packed weights and the like. It must depend only on options, tensor
  /// parameters and constant operands, because it is made once and shared between threads; a
  /// kernel may have one such thing. Constants that are read only inside `make` are not kept.
  template <class Make>
  const auto& prepared(Make make) {
    using T = decltype(make());
    return *static_cast<const T*>(prepare([&] { return std::make_shared<const T>(make()); }));
  }

  /// Runs another subgraph under the same observer. Values go in and come out as they are stored.
  std::vector<Value> run_subgraph(SubgraphId subgraph, std::vector<Value> inputs);
  /// Throws Cancelled if the job was asked to stop; for loops that may take long.
  void check_cancelled() const;
  State& state();
  /// Gives a new value to the variable tensor that is input `index`, converted like an output.
  void set_variable(int index, Value value);
  /// Shows the observer a real value of `op().intermediates[index]`, if the op has that one.
  void observe_intermediate(int index, const Value& value);

 private:
  friend class Interpreter;
  struct Operand {
    Value stored;
    Value real;
  };

  Call(Interpreter& interpreter, OpRef ref);
  TensorRef input_ref(int index) const;
  const void* prepare(const std::function<std::shared_ptr<const void>()>& make);

  Interpreter& interpreter_;
  OpRef ref_;
  const Op& op_;
  std::vector<Operand> operands_;
  std::vector<Value> outputs_;
  std::shared_ptr<const void> prepared_;
  bool preparing_ = false;
};

struct Kernel {
  enum Purity { kPure, kStateful };

  std::function<void(Call&)> run;
  /// A pure op of constants is evaluated once. Ops that use State must be kStateful.
  Purity purity = kPure;
};

class KernelTable {
 public:
  void add(OpCode code, std::function<void(Call&)> run, Kernel::Purity purity = Kernel::kPure);
  void add_custom(std::string name, std::function<void(Call&)> run);

  /// Null if we have no kernel for it.
  const Kernel* find(const Op& op) const;

 private:
  std::map<OpCode, Kernel> builtin_;
  std::map<std::string, Kernel> custom_;
};

/// Every kernel we have.
const KernelTable& kernel_table();

/// An axis that may count from the end, as an index below `rank`. Throws if it is out of range.
int resolve_axis(int64_t axis, int rank);
/// Throws unless `shape` has that rank; `role` is "input", "weights" or the like.
void expect_rank(const Shape& shape, int rank, const char* role);

}  // namespace ql
