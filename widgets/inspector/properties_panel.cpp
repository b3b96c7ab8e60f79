#include "widgets/inspector/properties_panel.h"

#include "core/layout/scopes.h"
#include "core/support/text.h"
#include "widgets/common/op_facts.h"
#include "widgets/common/sheet.h"
#include "widgets/common/wording.h"
#include "widgets/dialogs/values_dialog.h"
#include "widgets/graph/overlay.h"

namespace ql::ui {
namespace {

constexpr qsizetype kMostLinks = 40;

uint64_t constant_bytes(const PreparedModel& prepared, SubgraphId id,
                        const std::vector<OpId>& ops) {
  const Model& model = prepared.model();
  std::set<BufferId> counted;
  uint64_t bytes = 0;
  for (const OpId op : ops) {
    for (const TensorId input : model.op({id, op}).inputs) {
      if (!input.valid() || !prepared.is_constant({id, input})) continue;
      const BufferId buffer = model.tensor(prepared.stored({id, input})).buffer;
      if (counted.insert(buffer).second) bytes += model.buffers[buffer].size();
    }
  }
  return bytes;
}

Facts work_of(const PreparedModel& prepared, const Selection& selection) {
  const Subgraph& graph = prepared.model().subgraphs[selection.subgraph];
  double products = 0;
  for (const OpId op : selection.ops) products += multiply_accumulates(graph, graph.ops[op]);
  const uint64_t bytes = constant_bytes(prepared, selection.subgraph, selection.ops);
  Facts rows;
  if (products > 0) rows.emplace_back("MACs", large_count(products));
  if (bytes > 0) rows.emplace_back("Constants", escaped(format_bytes(bytes)));
  return rows;
}

}  // namespace

PropertiesPanel::PropertiesPanel() : Panel("Properties"), sheet_(fill_with_sheet()) {}

void PropertiesPanel::refresh(Changes changes) {
  // The model's own page takes a pass over every op, and only another export changes it.
  const Outcome* outcome = snapshot().fresh_outcome();
  const bool same_export = described_export_ == (outcome != nullptr) &&
                           (outcome == nullptr || described_.lock().get() == outcome);
  if (selection().empty() && same_export && !changes.selection && !changes.theme) return;
  described_ = snapshot().outcome;
  described_export_ = outcome != nullptr;
  sheet_->begin(!changes.selection);
  if (selection().tensor.valid()) {
    show_tensor(selection().tensor_ref());
  } else if (selection().ops.size() == 1) {
    show_op(selection().ops.front());
  } else if (!selection().ops.empty()) {
    show_ops();
  } else {
    describe_model(*sheet_, snapshot(), selection().subgraph,
                   std::bind_front(&Panel::selection_requested, this));
  }
  sheet_->finish();
}

QString PropertiesPanel::op_link(OpId op) {
  if (!op.valid()) return "the graph's output";
  return sheet_->link(shown(op_label(subgraph(), op)), OpRef{selection().subgraph, op});
}

void PropertiesPanel::show_op(OpId id) {
  const Op& op = subgraph().ops[id];
  sheet_->title(shown(op_label(subgraph(), id)), brief(layout::op_name(subgraph(), id)));
  Facts rows = work_of(*snapshot().prepared, selection());
  rows.emplace_back("Version", QString::number(op.version));
  for (const SubgraphId called : op.called_subgraphs()) {
    if (!model().subgraphs.contains(called)) continue;
    rows.emplace_back("Runs", sheet_->link(subgraph_title(model(), called),
                                           [=, this] { Q_EMIT selection_requested({called}); }));
  }
  if (!op.custom_options.empty()) {
    rows.emplace_back("Custom options", escaped(format_bytes(op.custom_options.size())));
  }
  for (const Options::Field& field : op.options.describe()) {
    rows.emplace_back(capitalised(shown(field.name).replace('_', ' ').remove(" function")),
                      escaped(field.text));
  }
  sheet_->facts(rows);

  Facts operands;
  const auto add = [&](const QString& role, TensorId tensor) {
    if (!tensor.valid() || std::ssize(operands) >= kMostLinks) return;
    const Tensor& described = subgraph().tensors[tensor];
    operands.emplace_back(
        role,
        sheet_->link(tensor_title(subgraph(), tensor), TensorRef{selection().subgraph, tensor}) +
            "<br>" + faint(shape_text(described) + ' ' + escaped(type_name(described.type))));
  };
  for (int i = 0; i < std::ssize(op.inputs); ++i)
    add(operand_name(subgraph(), id, i), op.inputs[i]);
  for (const TensorId output : op.outputs) add("output", output);
  sheet_->heading("Operands");
  sheet_->facts(operands);

  const Outcome* outcome = snapshot().fresh_outcome();
  const Op* exported = outcome != nullptr ? outcome->op({selection().subgraph, id}) : nullptr;
  if (exported != nullptr) {
    describe_accumulator(*sheet_, outcome->quantized.model.subgraphs[selection().subgraph],
                         *exported);
  } else {
    describe_accumulator(*sheet_, subgraph(), op);
  }
}

void PropertiesPanel::show_ops() {
  sheet_->title(shown(count_of(std::ssize(selection().ops), "op")), {});
  Facts rows = work_of(*snapshot().prepared, selection());
  std::map<std::string, int> counts;
  for (const OpId op : selection().ops) ++counts[subgraph().ops[op].type_name()];
  QStringList types;
  for (const auto& [type, count] : counts) types << QString::number(count) + " × " + escaped(type);
  rows.emplace_back("Types", types.mid(0, kMostLinks).join("<br>"));
  sheet_->facts(rows);
}

void PropertiesPanel::show_tensor(TensorRef ref) {
  const Tensor& tensor = model().tensor(ref);
  const Connectivity& links = snapshot().prepared->connectivity(ref.subgraph);
  sheet_->title(tensor_title(subgraph(), ref.tensor),
                QString(tensor.is_variable ? "variable #%1" : "tensor #%1").arg(ref.tensor.value));
  Facts rows = {{"Shape", shape_text(tensor)}};
  if (!tensor.name.empty() && shown(tensor.name) != tensor_title(subgraph(), ref.tensor))
    rows.emplace_back("Full name", escaped(tensor.name));
  if (links.producer(ref.tensor).valid())
    rows.emplace_back("Written by", op_link(links.producer(ref.tensor)));
  QStringList readers;
  for (const ConsumerOperand& use : links.consumers(ref.tensor)) {
    if (readers.size() < kMostLinks) readers << op_link(use.op);
  }
  if (!readers.isEmpty()) rows.emplace_back("Read by", readers.join("<br>"));
  QStringList sharers;
  for (const SubgraphId id : model().subgraphs.ids()) {
    const Subgraph& graph = model().subgraphs[id];
    for (const TensorId other : graph.tensors.ids()) {
      if (graph.tensors[other].buffer == tensor.buffer && model().is_constant(tensor) &&
          TensorRef{id, other} != ref && sharers.size() < kMostLinks) {
        sharers << sheet_->link(tensor_title(graph, other), TensorRef{id, other});
      }
    }
  }
  if (!sharers.isEmpty()) rows.emplace_back("Shares data with", sharers.join("<br>"));
  sheet_->facts(rows);

  sheet_->heading("In the opened file");
  const bool unpacked = links.producer(ref.tensor).valid() && snapshot().prepared->is_constant(ref);
  show_stored_form(model_at(snapshot(), Stage::kOriginal),
                   unpacked ? snapshot().prepared->stored(ref) : ref);
  const Outcome* outcome = snapshot().fresh_outcome();
  if (const Tensor* exported = outcome != nullptr ? outcome->tensor(ref) : nullptr) {
    sheet_->heading("In the export");
    const TensorId id(exported - outcome->quantized.model.subgraphs[ref.subgraph].tensors.data());
    show_stored_form(model_at(snapshot(), Stage::kExported), {ref.subgraph, id});
  }
}

void PropertiesPanel::show_stored_form(const std::shared_ptr<const Model>& owner, TensorRef ref) {
  const Tensor& tensor = owner->tensor(ref);
  const bool constant = owner->is_constant(tensor);
  const uint64_t bytes = constant ? owner->buffers[tensor.buffer].size()
                                  : storage_bytes(tensor.type, tensor.elements());
  Facts rows = {{"Type", escaped(type_name(tensor.type)) + (tensor.sparsity ? ", sparse" : "")},
                {"Size", escaped(format_bytes(bytes))}};
  if (tensor.is_quantized()) rows.emplace_back("Real value", formula_of(tensor));
  QStringList views;
  if (constant && type_bits(tensor.type) > 0) {
    views << sheet_->link("Values", [=, this] { show_values(owner, ref, this); });
  }
  if (tensor.is_quantized() && (tensor.quantization.per_channel() || tensor.quantization.blocks)) {
    views << sheet_->link("Scales", [=, this] { show_scales(owner, ref, this); });
  }
  if (!views.isEmpty()) rows.emplace_back("Show", views.join(" &nbsp; "));
  sheet_->facts(rows);
}

}  // namespace ql::ui
