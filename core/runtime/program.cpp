#include "core/runtime/program.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "core/runtime/conversion.h"
#include "core/runtime/interpreter.h"
#include "core/runtime/kernel.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// Folding recurses, so a longer chain of constant ops simply runs with every sample.
constexpr int kDeepestFold = 32;
/// Preparing so little takes less time than being put to sleep and woken.
constexpr uint64_t kNotWorthWaitingBytes = 16 << 10;
constexpr uint64_t kMostLiveBytes = uint64_t{64} << 30;

/// Refuses a graph whose shapes say that it cannot be run, before it fills the memory.
void check_live_bytes(const Model& model, const Subgraph& graph,
                      const IdVector<TensorId, OpId>& last_user) {
  IdVector<OpId, uint64_t> freed(graph.ops.size());
  uint64_t live = 0;
  for (const OpId op : graph.ops.ids()) {
    for (const TensorId output : graph.ops[op].outputs) {
      if (!output.valid()) continue;
      const uint64_t bytes =
          storage_bytes(graph.tensors[output].type, graph.tensors[output].elements());
      if (last_user[output].valid()) freed[last_user[output]] += bytes;
      if ((live += bytes) <= kMostLiveBytes) continue;
      about_file(model.path(), [&] {
        fail("its activations would take {} at once, at {}; the limit is {}", format_bytes(live),
             op_label(graph, op), format_bytes(kMostLiveBytes));
      });
    }
    live -= freed[op];
  }
}

}  // namespace

/// Only a constant has one.
struct Program::TensorSlot {
  /// How many ops stand between it and stored constants.
  int fold_depth = 0;
  OpId folded_by;
  std::mutex mutex;
  std::array<Value, 2> forms;
  std::optional<Shape> shape;
};

struct Program::OpSlot {
  const Kernel* kernel = nullptr;
  bool folded = false;
  /// Where its stretch of Graph::last_used ends, and that of the next op starts.
  int32_t last_used_end = 0;
  std::mutex mutex;
  std::shared_ptr<const void> prepared;
};

struct Program::Graph {
  /// Null for a tensor that is not constant.
  IdVector<TensorId, std::unique_ptr<TensorSlot>> tensors;
  std::unique_ptr<OpSlot[]> ops;
  std::vector<TensorId> last_used;
};

Program::Program(const Model& model) : model_(model) {
  for (const SubgraphId id : model.subgraphs.ids()) {
    const Subgraph& subgraph = model.subgraphs[id];
    Graph& graph = graphs_.emplace_back();
    graph.tensors.resize(subgraph.tensors.size());
    graph.ops = std::make_unique<OpSlot[]>(subgraph.ops.size());
    analyse(id);
  }
}

Program::~Program() = default;

void Program::analyse(SubgraphId id) {
  const Subgraph& subgraph = model_.subgraphs[id];
  Graph& graph = graphs_[id.value];
  IdVector<TensorId, int> writers(subgraph.tensors.size());
  IdVector<TensorId, OpId> last_user(subgraph.tensors.size());
  for (const TensorId input : subgraph.inputs) ++writers[input];
  for (const OpId op : subgraph.ops.ids()) {
    for (const TensorId input : subgraph.ops[op].inputs) {
      if (input.valid()) last_user[input] = op;
    }
    for (const TensorId output : subgraph.ops[op].outputs) {
      if (!output.valid()) continue;
      ++writers[output];
      last_user[output] = op;
    }
  }
  for (const TensorId output : subgraph.outputs) last_user[output] = OpId();
  check_live_bytes(model_, subgraph, last_user);

  for (const TensorId each : subgraph.tensors.ids()) {
    const Tensor& tensor = subgraph.tensors[each];
    // A constant without elements, such as a scalar's shape, has an empty buffer.
    const bool stored =
        model_.is_constant(tensor) || (tensor.elements() == 0 && !tensor.is_variable);
    if (stored && writers[each] == 0) graph.tensors[each] = std::make_unique<TensorSlot>();
  }

  for (const OpId each : subgraph.ops.ids()) {
    const Op& op = subgraph.ops[each];
    OpSlot& entry = slot(OpRef{id, each});
    for (const std::vector<TensorId>* tensors : {&op.inputs, &op.outputs}) {
      for (const TensorId tensor : *tensors) {
        if (!tensor.valid() || last_user[tensor] != each) continue;
        graph.last_used.push_back(tensor);
        last_user[tensor] = OpId();
      }
    }
    entry.last_used_end = static_cast<int32_t>(graph.last_used.size());
    entry.kernel = kernel_table().find(op);
    if (entry.kernel == nullptr || entry.kernel->purity != Kernel::kPure) continue;
    int depth = 0;
    const auto constant_input = [&](TensorId input) {
      if (input.valid() && !is_constant({id, input})) return false;
      const int own = input.valid() ? slot({id, input}).fold_depth : 0;
      depth = std::max(depth, own + 1);
      return own < kDeepestFold;
    };
    const auto own_output = [&](TensorId output) { return output.valid() && writers[output] == 1; };
    entry.folded = !op.inputs.empty() && std::ranges::all_of(op.inputs, constant_input) &&
                   std::ranges::all_of(op.outputs, own_output) && op.called_subgraphs().empty();
    if (!entry.folded) continue;
    for (const TensorId output : op.outputs) {
      graph.tensors[output] = std::make_unique<TensorSlot>();
      slot({id, output}).fold_depth = depth;
      slot({id, output}).folded_by = each;
    }
  }
}

Program::TensorSlot& Program::slot(TensorRef tensor) const {
  return *graphs_[tensor.subgraph.value].tensors[tensor.tensor];
}

Program::OpSlot& Program::slot(OpRef op) const {
  return graphs_[op.subgraph.value].ops[op.op.value];
}

const Kernel* Program::kernel(OpRef op) const { return slot(op).kernel; }

bool Program::is_folded(OpRef op) const { return slot(op).folded; }

bool Program::is_constant(TensorRef tensor) const {
  return graphs_[tensor.subgraph.value].tensors[tensor.tensor] != nullptr;
}

std::span<const TensorId> Program::last_used_by(OpRef op) const {
  const Graph& graph = graphs_[op.subgraph.value];
  const int32_t begin = op.op.value == 0 ? 0 : graph.ops[op.op.value - 1].last_used_end;
  return std::span(graph.last_used).subspan(begin, slot(op).last_used_end - begin);
}

bool Program::reserve(uint64_t bytes) const {
  if (cached_bytes_.fetch_add(bytes) + bytes <= kMostCachedBytes) return true;
  cached_bytes_ -= bytes;
  return false;
}

Value Program::evaluate(TensorRef tensor, Form form) const {
  const OpRef folded_by{tensor.subgraph, slot(tensor).folded_by};
  if (!folded_by.op.valid()) {
    return form == kReal ? load_real(model_, tensor) : load_stored(model_, tensor);
  }
  const std::vector<TensorId>& outputs = model_.op(folded_by).outputs;
  const Value stored = Interpreter(*this).fold(
      folded_by)[std::ranges::find(outputs, tensor.tensor) - outputs.begin()];
  return form == kReal ? to_real(stored, model_.tensor(tensor)) : stored;
}

Value Program::constant(TensorRef tensor, Form form, bool keep) const {
  if (!model_.tensor(tensor).is_quantized()) form = kStored;
  TensorSlot& entry = slot(tensor);
  std::unique_lock lock(entry.mutex);
  if (entry.forms[form]) return entry.forms[form];
  if (!keep && entry.fold_depth == 0) {
    lock.unlock();
    return evaluate(tensor, form);
  }
  Value value = evaluate(tensor, form);
  if (!entry.shape) entry.shape = value.shape();
  // What the middle of a chain yields is kept, or a chain that forks and joins would be
  // evaluated once for each of its paths.
  if ((keep || entry.fold_depth > 2) && reserve(value.bytes().size())) entry.forms[form] = value;
  return value;
}

const Shape& Program::constant_shape(TensorRef tensor) const {
  TensorSlot& entry = slot(tensor);
  if (entry.fold_depth == 0) return model_.tensor(tensor).shape;
  const std::lock_guard lock(entry.mutex);
  if (!entry.shape) {
    const Op& op = model_.op({tensor.subgraph, entry.folded_by});
    const bool decodes =
        (op.code == OpCode::DEQUANTIZE || op.code == OpCode::DENSIFY) && op.input(0).valid();
    entry.shape = decodes ? constant_shape({tensor.subgraph, op.input(0)})
                          : evaluate(tensor, kStored).shape();
  }
  return *entry.shape;
}

std::shared_ptr<const void> Program::prepared(
    OpRef op, const std::function<std::shared_ptr<const void>()>& make) const {
  OpSlot& entry = slot(op);
  std::unique_lock lock(entry.mutex);
  if (entry.prepared) return entry.prepared;
  uint64_t bytes = 0;
  for (const TensorId input : model_.op(op).inputs) {
    if (input.valid() && is_constant({op.subgraph, input})) {
      bytes += model_.tensor({op.subgraph, input}).elements() * sizeof(float);
    }
  }
  if (bytes <= kNotWorthWaitingBytes) lock.unlock();
  std::shared_ptr<const void> made = make();
  if (!lock) lock.lock();
  if (!entry.prepared && reserve(bytes)) entry.prepared = made;
  return made;
}

}  // namespace ql
