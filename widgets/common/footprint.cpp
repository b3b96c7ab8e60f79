#include "widgets/common/footprint.h"

#include "core/support/text.h"
#include "widgets/common/wording.h"

namespace ql::ui {

QString memory_figure(const Model& opened, const Model& model, const ActivationMemory& memory,
                      Sheet* sheet) {
  QString text = escaped(format_bytes(memory.bytes()));
  if (memory.state_bytes > 0)
    text += " with " + escaped(format_bytes(memory.state_bytes)) + " of state";
  const OpRef op = &model == &opened ? memory.op : opened_op(model, memory.op);
  if (!op.op.valid()) return text;
  const bool inserted = &model != &opened && !model.op(memory.op).origin.valid();
  text += ", peak at ";
  if (inserted) text += "the " + escaped(model.op(memory.op).type_name()) + " beside ";
  const QString label = shown(op_label(opened.subgraphs[op.subgraph], op.op), 80);
  return text + (sheet != nullptr ? sheet->link(label, op) : label.toHtmlEscaped());
}

}  // namespace ql::ui
