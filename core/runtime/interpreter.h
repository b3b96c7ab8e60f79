#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/runtime/kernel.h"
#include "core/runtime/program.h"
#include "core/support/progress.h"

namespace ql {

/// An op that could not be run, and so neither could those that depend on it.
struct Obstacle {
  OpRef op;
  /// A sentence that names the op: "FlexErf #12 cannot be run: there is no kernel for it".
  std::string message;
  bool operator==(const Obstacle&) const = default;
};

/// Watches a run, on the thread that does it. Values are as their tensors store them (see
/// to_real), and may be kept.
class Observer {
 public:
  virtual ~Observer() = default;

  /// Each subgraph input and each result, while it is still in the cache: in called subgraphs
  /// and in every iteration of a loop too. Constants, stored or folded, are not shown.
  virtual void tensor(TensorRef /*ref*/, const Value& /*value*/) {}

  /// A real value inside an op, whether or not the op has a tensor for it: at every step of an
  /// LSTM, those that LstmOperands numbers.
  virtual void inner(OpRef /*op*/, int /*index*/, const Value& /*value*/) {}

  /// After an op's results were shown. `operands` has what it read, variables as they were
  /// before, and no value where an operand is constant or left out: what run_op() takes.
  virtual void op(OpRef /*ref*/, std::span<const Value> /*operands*/,
                  std::span<const Value> /*results*/) {}

  /// `op` is the obstacle or depends on it. Return true to go on with all that does not; by
  /// default the run ends with Unsupported.
  virtual bool skip(OpRef /*op*/, const Obstacle& /*obstacle*/) { return false; }
};

/// Runs a program, and holds the state of its variables. It is cheap to make; each thread needs
/// its own. Results do not depend on the number of threads. An Error names the op it is about.
class Interpreter {
 public:
  /// `progress` is only asked whether to stop.
  explicit Interpreter(const Program& program, const Progress* progress = nullptr)
      : program_(program), progress_(progress) {}

  const Program& program() const { return program_; }

  /// The subgraph's outputs as they are stored. Float values for a quantized input are quantized.
  /// An output that the observer chose to skip has no value.
  std::vector<Value> run(SubgraphId subgraph, std::vector<Value> inputs,
                         Observer* observer = nullptr);

  /// Runs one op alone on real values, one for each of its inputs, and returns real results: they
  /// are quantized and dequantized as the op's tensors say. Constant operands are always the
  /// model's own, whatever is given. A variable that is given no value has its current one.
  /// With kStored the results stay quantized.
  std::vector<Value> run_op(OpRef op, std::span<const Value> operands,
                            Program::Form form = Program::kReal);

  State& state() { return state_; }
  /// Puts every variable back to its initial value.
  void reset() { state_ = {}; }

 private:
  friend class Call;
  friend class Program;
  struct Frame;

  std::vector<Value> run_graph(SubgraphId id, std::vector<Value> inputs);
  std::vector<Value> run_nested(SubgraphId id, std::vector<Value> inputs);
  void step(OpRef ref, Frame& frame);
  Value value_of(TensorRef ref, const Frame& frame);
  const Value& variable(TensorRef ref);
  std::vector<Value> execute(OpRef ref, std::span<const Value> operands, bool keep_constants);
  std::vector<Value> fold(OpRef ref) { return execute(ref, {}, false); }
  void observe(TensorRef ref, const Value& value);
  void check_cancelled() const;

  const Program& program_;
  const Progress* progress_;
  Observer* observer_ = nullptr;
  State state_;
  int depth_ = 0;
  int64_t calls_ = 0;
};

/// `values`, one for each output of `subgraph`, dequantized.
std::vector<Value> real_outputs(const Subgraph& subgraph, std::vector<Value> values);

}  // namespace ql
