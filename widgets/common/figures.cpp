#include "widgets/common/figures.h"

#include "core/support/input_file.h"
#include "core/support/text.h"
#include "widgets/common/wording.h"

namespace ql::ui {
namespace {

constexpr qsizetype kMostPortsListed = 6;

QString ports_text(const Subgraph& graph, const std::vector<TensorId>& ports) {
  QStringList lines;
  for (const TensorId id : ports) {
    if (!id.valid() || lines.size() == kMostPortsListed) continue;
    const Tensor& tensor = graph.tensors[id];
    lines << tensor_title(graph, id).toHtmlEscaped() + ": " + escaped(type_name(tensor.type)) +
                 ' ' + faint(formula_of(tensor));
  }
  if (std::ssize(ports) > lines.size())
    lines << QString("and %1 more").arg(ports.size() - lines.size());
  return lines.join("<br>");
}

int64_t opened_bytes(const Snapshot& snapshot) {
  return static_cast<int64_t>(snapshot.model().file ? snapshot.model().file->size() : 0);
}

}  // namespace

int64_t planned_bytes(const Snapshot& snapshot) {
  const int64_t change = snapshot.assessment ? snapshot.assessment->summary.file_bytes : 0;
  return std::max<int64_t>(opened_bytes(snapshot) + snapshot.pass_bytes + change, 0);
}

QString size_figure(const Snapshot& snapshot) {
  const QString text = shown(format_bytes(opened_bytes(snapshot)));
  if (const Outcome* outcome = snapshot.fresh_outcome())
    return text + " → " + shown(format_bytes(outcome->bytes));
  const int64_t planned = planned_bytes(snapshot);
  return planned == opened_bytes(snapshot) ? text
                                           : text + " → about " + shown(format_bytes(planned));
}

QStringList plan_figures(const PlanSummary& summary) {
  QStringList ops;
  if (summary.static_ops > 0) ops << QString("%1 integer").arg(summary.static_ops);
  if (summary.weight_ops > 0) ops << QString("%1 with narrow weights").arg(summary.weight_ops);
  if (ops.isEmpty() && summary.float_ops == 0) return {"nothing to quantize"};
  ops << QString("%1 float").arg(summary.float_ops);
  return {"ops: " + ops.join(", "), shown(count_of(summary.requantizes, "requantize")),
          shown(count_of(summary.copies, "copy", "copies"))};
}

QStringList quality_figures(const Comparison& comparison) {
  const auto percent = [](double share) { return QString::number(100 * share, 'f', 1) + '%'; };
  QStringList figures = {"output SNR " + decibels(comparison.worst_output_snr_db())};
  if (comparison.top1 && comparison.reference_top1) {
    figures << "top-1 " + percent(*comparison.reference_top1) + " → " + percent(*comparison.top1);
  } else if (comparison.agreement) {
    figures << "same top class " + percent(*comparison.agreement);
  }
  return figures;
}

Facts outcome_facts(const Snapshot& snapshot) {
  const Quantized& quantized = snapshot.outcome->quantized;
  const Subgraph& main = quantized.model.subgraphs.front();
  Facts facts = {{"Size", size_figure(snapshot)},
                 {"Plan", plan_figures(summarise(quantized.plan)).join("; ").remove("ops: ")}};
  if (snapshot.comparison) {
    facts.emplace_back("On " + shown(count_of(snapshot.comparison->samples, "sample")),
                       quality_figures(*snapshot.comparison).join("; "));
  }
  facts.emplace_back("Inputs", ports_text(main, main.inputs));
  facts.emplace_back("Outputs", ports_text(main, main.outputs));
  return facts;
}

}  // namespace ql::ui
