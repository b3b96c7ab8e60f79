#include "core/apply/apply.h"

#include "core/algorithms/quantized_constant.h"
#include "core/apply/graph_editor.h"
#include "core/ops/versions.h"
#include "core/passes/drop_orphans.h"
#include "core/support/error.h"
#include "core/support/parallel.h"

namespace ql {
namespace {

struct StoredConstant {
  QuantizedConstant value;
  BufferId data;
  BufferId block_scales;
};

/// By source and form, so that equal constants share their data wherever they are used.
using StoredConstants = std::map<std::pair<TensorRef, Form>, StoredConstant>;

StoredConstants quantize_constants(const PreparedModel& prepared, const Plan& plan, Model& model,
                                   Progress& progress) {
  StoredConstants constants;
  std::vector<StoredConstants::iterator> work;
  int64_t elements = 0;
  for (const SubgraphId subgraph : plan.subgraphs.ids()) {
    for (const TensorId id : plan.subgraphs[subgraph].tensors.ids()) {
      if (!prepared.is_constant({subgraph, id})) continue;
      for (const Instruction& step : plan.tensor({subgraph, id}).instructions) {
        if (step.transformation != Transformation::kQuantizeTensor) continue;
        const auto [entry, is_new] =
            constants.try_emplace({prepared.source({subgraph, id}), step.form});
        if (!is_new) continue;
        work.push_back(entry);
        elements += model.tensor({subgraph, id}).elements();
      }
    }
  }
  progress.begin("Measuring weights", elements);
  parallel_for(std::ssize(work), 1, [&](int64_t i, int64_t) {
    const auto& [source, form] = work[i]->first;
    work[i]->second.value = quantize_constant(prepared, source, form);
    progress.advance(prepared.model().tensor(source).elements());
  });
  for (const auto& entry : work) {
    StoredConstant& stored = entry->second;
    stored.data = model.buffers.add(stored.value.data);
    if (!stored.value.block_scales.empty())
      stored.block_scales = model.buffers.add(stored.value.block_scales);
  }
  return constants;
}

/// Sets the options that tell a kernel how its operands are quantized.
void set_options(Op& op, const Scheme& scheme) {
  if (op.code == OpCode::FULLY_CONNECTED && op.options.empty())
    op.options = Options("FullyConnectedOptions");
  const auto set = [&](std::string_view field, int64_t value) {
    if (op.options.has(field)) op.options = op.options.with(field, value);
  };
  if (scheme.mode() == Mode::kDynamic) set("asymmetric_quantize_inputs", 1);
  if (scheme.mode() != Mode::kStatic) return;
  set("asymmetric_quantize_inputs", 0);
  if (scheme.activations->bits != 16) return;
  set("pot_scale_int16", 0);
  // Without this, a sum that has no bias is kept in 32 bits.
  set("quantized_bias_type", static_cast<int64_t>(DataType::INT64));
}

class SubgraphWriter {
 public:
  SubgraphWriter(const PreparedModel& prepared, const SubgraphPlan& plan,
                 const StoredConstants& constants, Model& model, SubgraphId id, GraphEditor editor)
      : prepared_(prepared),
        plan_(plan),
        constants_(constants),
        model_(model),
        id_(id),
        editor_(std::move(editor)),
        graph_(editor_.graph()) {}

  void run() {
    for (const TensorId id : plan_.tensors.ids()) {
      for (const Instruction& step : plan_.tensors[id].instructions) carry_out(id, step);
    }
    const std::map<TensorId, TensorId> bypasses = find_bypasses();
    redirect(graph_.outputs, bypasses);
    keep_output_names();
    IdVector<OpId, bool> removed(graph_.ops.size());
    for (const OpId id : graph_.ops.ids()) {
      removed[id] = plan_.ops[id].removed;
      if (!plan_.ops[id].intermediates.empty()) add_intermediates(id);
      if (plan_.ops[id].scheme.integer_compute) set_options(graph_.ops[id], plan_.ops[id].scheme);
    }
    editor_.finish(removed);
    for (Op& op : graph_.ops) {
      redirect(op.inputs, bypasses);
      if (!op.origin.valid() || plan_.ops[op.origin].scheme.integer_compute) {
        op.version = std::max(op.version, version_for_types(graph_, op));
      }
    }
  }

 private:
  TensorId& slot(ConsumerOperand consumer) {
    return consumer.is_graph_output() ? graph_.outputs[consumer.operand]
                                      : graph_.ops[consumer.op].inputs[consumer.operand];
  }

  void set_affine(TensorId id, const Form& form) {
    graph_.tensors[id].type = form.type;
    const AffineForm* affine = form.affine();
    graph_.tensors[id].quantization =
        affine != nullptr ? Quantization::per_tensor(affine->scale, affine->zero_point)
                          : Quantization();
  }

  /// For the result of each bypassed op, the tensor that takes its place.
  std::map<TensorId, TensorId> find_bypasses() {
    std::map<TensorId, TensorId> bypasses;
    for (const OpId id : plan_.ops.ids()) {
      if (!plan_.ops[id].bypassed) continue;
      redirect(graph_.ops[id].inputs, bypasses);
      bypasses[graph_.ops[id].outputs[0]] = graph_.ops[id].inputs[0];
    }
    return bypasses;
  }

  static void redirect(std::vector<TensorId>& tensors, const std::map<TensorId, TensorId>& to) {
    for (TensorId& tensor : tensors) {
      if (const auto found = to.find(tensor); found != to.end()) tensor = found->second;
    }
  }

  void add_intermediates(OpId id) {
    std::vector<TensorId> tensors;
    for (const Form& form : plan_.ops[id].intermediates) {
      const std::string name = fmt::format("op{}_intermediate{}", id.value, tensors.size());
      set_affine(tensors.emplace_back(graph_.tensors.add({.name = name, .shape = {0}})), form);
    }
    graph_.ops[id].intermediates = std::move(tensors);
  }

  void store_constant(TensorId original, TensorId id, const Form& form) {
    const StoredConstant& stored = constants_.at({prepared_.source({id_, original}), form});
    Quantization parameters = stored.value.parameters;
    if (parameters.blocks) {
      Shape shape = graph_.tensors[id].shape;
      shape.back() /= parameters.blocks->block_size;
      parameters.blocks->scales =
          editor_.add_constant(id, "scales", DataType::FLOAT16, shape, stored.block_scales);
    }
    Tensor& tensor = graph_.tensors[id];
    tensor.type = form.type;
    tensor.quantization = std::move(parameters);
    tensor.buffer = stored.data;
    tensor.sparsity.reset();
  }

  void carry_out(TensorId original, const Instruction& step) {
    const TensorId current = step.consumers.empty() ? original : slot(step.consumers.front());
    const OpId before = step.consumers.empty() ? OpId() : step.consumers.front().op;
    TensorId result = current;
    switch (step.transformation) {
      case Transformation::kNoQuantize:
      // Each form has its own buffer already.
      case Transformation::kDuplicateBuffer: break;
      case Transformation::kDuplicateTensor: result = editor_.add_copy(current); break;
      case Transformation::kQuantizeTensor:
        if (prepared_.is_constant({id_, original})) {
          store_constant(original, current, step.form);
        } else {
          set_affine(current, step.form);
        }
        break;
      case Transformation::kAddQuantize:
        result = editor_.add_activation(current, step.requantizes ? "requantized" : "quantized");
        set_affine(result, step.form);
        editor_.insert(before, OpCode::QUANTIZE, {current}, result);
        break;
      case Transformation::kAddDequantize:
        result = editor_.add_activation(current, "dequantized");
        editor_.insert(before, OpCode::DEQUANTIZE, {current}, result);
        break;
      default: result = transform(original, current, before, step);
    }
    for (const ConsumerOperand consumer : step.consumers) slot(consumer) = result;
  }

  /// A rotation is its own inverse, so the same ops also undo one that the producer made.
  TensorId transform(TensorId original, TensorId current, OpId before, const Instruction& step) {
    if (const TransformedForm* wanted = step.form.transformed())
      return editor_.insert_transform(before, current, *wanted);
    const TensorId restored =
        editor_.insert_transform(before, current, *plan_.tensors[original].produced.transformed());
    std::swap(graph_.tensors[restored].origin, graph_.tensors[current].origin);
    return restored;
  }

  /// An application finds an output by name, so the name moves to the tensor that is now the
  /// output.
  void keep_output_names() {
    const Subgraph& opened = prepared_.model().subgraphs[id_];
    std::map<TensorId, TensorId> moved;
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const TensorId was = opened.outputs[i];
      const TensorId is = graph_.outputs[i];
      if (was == is || !moved.emplace(was, is).second) continue;
      graph_.tensors[is].name = opened.tensors[was].name;
      if (std::ranges::count(opened.inputs, was) > 0) continue;
      graph_.tensors[was].name += "_" + type_name(graph_.tensors[was].type);
    }
    for (Signature& signature : model_.signatures) {
      for (Signature::Port& port : signature.outputs) {
        if (signature.subgraph == id_ && moved.contains(port.tensor))
          port.tensor = moved[port.tensor];
      }
    }
  }

  const PreparedModel& prepared_;
  const SubgraphPlan& plan_;
  const StoredConstants& constants_;
  Model& model_;
  SubgraphId id_;
  GraphEditor editor_;
  Subgraph& graph_;
};

bool changes_tensors(const Plan& plan) {
  return std::ranges::any_of(plan.subgraphs, [](const SubgraphPlan& subgraph) {
    return std::ranges::any_of(subgraph.tensors, [](const TensorPlan& tensor) {
      return std::ranges::any_of(tensor.instructions, [](const Instruction& step) {
        return step.transformation != Transformation::kNoQuantize;
      });
    });
  });
}

}  // namespace

Model apply_plan(const PreparedModel& opened, const Plan& plan, Progress& progress) {
  if (plan.provisional) fail("a plan without ranges cannot be applied");
  const PreparedModel& model = refined_model(opened, plan.refinement.get());
  Model result = model.model();
  for (Subgraph& graph : result.subgraphs) graph.limits.clear();
  if (!changes_tensors(plan)) return result;

  const StoredConstants constants = quantize_constants(model, plan, result, progress);
  std::map<int32_t, BufferId> hadamard_buffers;
  for (const SubgraphId id : plan.subgraphs.ids()) {
    SubgraphWriter(model, plan.subgraphs[id], constants, result, id,
                   GraphEditor(result, id, hadamard_buffers))
        .run();
  }
  if (plan.refinement) {
    for (const auto& [ref, factors] : plan.refinement->channel_factors)
      result.subgraphs[ref.subgraph].tensors[ref.tensor].name += kEqualisedSuffix;
  }
  drop_orphans(result, model.model());
  return result;
}

}  // namespace ql
