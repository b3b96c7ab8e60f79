#include "widgets/inspector/instructions_panel.h"

#include "core/recipe/operations.h"
#include "widgets/common/op_facts.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"
#include "widgets/inspector/existing_quantize.h"

namespace ql::ui {
namespace {

/// A tensor may have thousands of readers, and nobody reads that many rows.
constexpr size_t kMostEntries = 30;
constexpr size_t kMostReadersNamed = 4;

template <class Item>
std::span<const Item> first_entries(const std::vector<Item>& items) {
  return std::span(items).first(std::min(items.size(), kMostEntries));
}

QString step_title(const Instruction& step) {
  if (step.transformation == Transformation::kNoQuantize) return "Left as it is";
  if (step.transformation == Transformation::kQuantizeTensor) {
    return "Stored as " + shown(type_name(step.form.type));
  }
  return capitalised(shown(step_name(step)));
}

/// What lies between a tensor and one reader.
QString route_to(const TensorPlan& plan, ConsumerOperand consumer) {
  QStringList steps;
  for (const Instruction& step : plan.instructions) {
    if (!step_name(step).empty() && std::ranges::count(step.consumers, consumer) > 0) {
      steps << shown(step_name(step));
    }
  }
  return steps.isEmpty() ? faint("directly")
                         : coloured("by " + steps.join(", then "), theme().warning);
}

}  // namespace

InstructionsPanel::InstructionsPanel() : Panel("Instructions"), sheet_(fill_with_sheet()) {}

void InstructionsPanel::refresh(Changes changes) {
  if (!changes.plan && !changes.selection) return;
  sheet_->begin(!changes.selection);
  if (!snapshot().assessment) {
    sheet_->hint(snapshot().missing_plan().toHtmlEscaped());
  } else if (selection().tensor.valid()) {
    show_tensor(selection().tensor_ref());
  } else if (selection().ops.size() == 1) {
    show_operands(selection().ops.front());
  } else {
    sheet_->hint(
        "Click a line or a constant's row on the graph to see what will happen to that "
        "tensor and why. The Conversions list has every requantize and copy.");
  }
  sheet_->finish();
}

QString InstructionsPanel::reader_link(ConsumerOperand consumer) {
  const QString op = sheet_->link(shown(site_label(subgraph(), consumer.op)),
                                  OpRef{selection().subgraph, consumer.op});
  if (consumer.is_graph_output()) return op + ' ' + QString::number(consumer.operand);
  return op + ' ' + operand_name(subgraph(), consumer.op, consumer.operand);
}

void InstructionsPanel::show_tensor(TensorRef ref) {
  const Plan& whole = snapshot().assessment->plan;
  const TensorPlan& plan = whole.tensor(ref);
  const Tensor& tensor = model().tensor(ref);
  sheet_->title(
      tensor_title(subgraph(), ref.tensor),
      shape_text(tensor) + "  ·  " +
          shown(plan.produced.unchanged() ? type_name(tensor.type) : describe(plan.produced)));
  for (const Instruction& step : first_entries(plan.instructions)) {
    if (!step_name(step).empty()) show_step(step, false);
  }
  show_existing_quantize(ref.tensor);
  for (const Reason& note : plan.notes) {
    sheet_->begin_card(theme().warning);
    sheet_->reason(model(), note);
    sheet_->end_card();
  }
  show_readers(plan);

  const auto adds_nothing = [](const Instruction& step) { return step_name(step).empty(); };
  if (std::ranges::any_of(plan.instructions, adds_nothing)) sheet_->heading("Its own form");
  for (const Instruction& step : first_entries(plan.instructions)) {
    if (adds_nothing(step)) show_step(step, false);
  }
  if (!plan.eliminated.empty()) sheet_->heading("Steps optimised away");
  for (const Instruction& step : first_entries(plan.eliminated)) show_step(step, true);
  if (whole.provisional) sheet_->hint("This plan is provisional: scales come with data.");
}

void InstructionsPanel::show_readers(const TensorPlan& plan) {
  const TensorRef ref = selection().tensor_ref();
  const Connectivity& links = snapshot().prepared->connectivity(ref.subgraph);
  const OpId producer = links.producer(ref.tensor);
  QString html = snapshot().prepared->is_constant(ref) ? "A constant"
                 : producer.valid()
                     ? "Written by " + sheet_->link(shown(op_label(subgraph(), producer)),
                                                    OpRef{ref.subgraph, producer})
                 : model().tensor(ref).is_variable ? "A variable"
                                                   : "An input";
  const auto readers = links.consumers(ref.tensor);
  for (size_t i = 0; i < std::min(readers.size(), kMostEntries); ++i) {
    html += "<p style='margin:4px 0 0 10px'>→ " + reader_link(readers[i]);
    if (i < plan.demands.size() && !plan.demands[i].form.unchanged()) {
      html += "<br>" + faint("asks for " + escaped(describe(plan.demands[i].form)) + "; gets it ");
    } else {
      html +=
          "<br>" + faint("asks for " + escaped(type_name(model().tensor(ref).type)) + "; gets it ");
    }
    html += route_to(plan, readers[i]) + "</p>";
  }
  sheet_->heading("Producer and consumers");
  sheet_->paragraph(html);
  if (readers.size() > kMostEntries) {
    sheet_->hint(QString("and %1 more").arg(readers.size() - kMostEntries));
  }
}

void InstructionsPanel::show_step(const Instruction& step, bool eliminated) {
  const bool costly = !eliminated && (step.requantizes || step.copies());
  const bool adds = !eliminated && !step_name(step).empty();
  QStringList readers;
  for (const ConsumerOperand& consumer : step.consumers) {
    if (readers.size() == kMostReadersNamed) {
      readers << QString("%1 more").arg(step.consumers.size() - kMostReadersNamed);
      break;
    }
    readers << reader_link(consumer);
  }
  sheet_->begin_card(costly ? theme().warning : adds ? theme().accent : theme().line);
  sheet_->paragraph(
      "<table width='100%' cellspacing='0'><tr><td>" +
      (eliminated ? "<s>" + step_title(step) + "</s>" : "<b>" + step_title(step) + "</b>") +
      "</td><td align='right'><small>" + faint(escaped(name_of(step.transformation))) +
      "</small></td></tr><tr><td colspan='2'>" +
      (readers.isEmpty() ? "" : "for " + readers.join(", ")) + "</td></tr></table>");
  sheet_->reason(model(), step.reason);
  sheet_->end_card();
}

void InstructionsPanel::show_existing_quantize(TensorId tensor) {
  const Connectivity& links = snapshot().prepared->connectivity(selection().subgraph);
  std::vector<OpId> neighbours = {links.producer(tensor)};
  for (const ConsumerOperand& use : links.consumers(tensor)) neighbours.push_back(use.op);
  for (const OpId op : first_entries(neighbours)) {
    if (!op.valid()) continue;
    const Reason why = explain_existing_quantize(*snapshot().prepared, {selection().subgraph, op});
    if (why.empty()) continue;
    sheet_->begin_card(theme().accent);
    sheet_->reason(model(), why);
    sheet_->end_card();
  }
}

void InstructionsPanel::show_operands(OpId id) {
  const Op& op = subgraph().ops[id];
  const SubgraphId graph = selection().subgraph;
  sheet_->title(shown(op_label(subgraph(), id)), {});
  sheet_->reason(model(), explain_existing_quantize(*snapshot().prepared, {graph, id}));
  Facts rows;
  const auto tensor_link = [&](TensorId tensor) {
    return sheet_->link(tensor_title(subgraph(), tensor), TensorRef{graph, tensor});
  };
  for (int operand = 0; operand < std::ssize(first_entries(op.inputs)); ++operand) {
    const TensorId input = op.inputs[operand];
    if (!input.valid()) continue;
    rows.emplace_back(
        operand_name(subgraph(), id, operand),
        tensor_link(input) + "<br>" +
            route_to(snapshot().assessment->plan.tensor({graph, input}), {id, operand}));
  }
  for (const TensorId output : first_entries(op.outputs)) {
    if (output.valid()) rows.emplace_back("output", tensor_link(output));
  }
  sheet_->facts(rows);
  sheet_->hint("Instructions belong to tensors. Choose one to see its steps.");
}

}  // namespace ql::ui
