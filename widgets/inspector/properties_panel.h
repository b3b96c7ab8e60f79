#pragma once

#include "widgets/common/panel.h"

namespace ql::ui {

/// What the file says of the selected op or tensor, or of the whole model, and what the export
/// made of it.
class PropertiesPanel : public Panel {
  Q_OBJECT

 public:
  PropertiesPanel();

 protected:
  void refresh(Changes changes) override;

 private:
  void show_op(OpId id);
  void show_ops();
  void show_tensor(TensorRef ref);
  void show_stored_form(const std::shared_ptr<const Model>& owner, TensorRef ref);
  QString op_link(OpId op);

  Sheet* sheet_;
  /// The export that the model's page last described.
  std::weak_ptr<const Outcome> described_;
  bool described_export_ = false;
};

/// Writes the page about a whole model. `select` takes the ops of a type or scope in `subgraph`.
void describe_model(Sheet& sheet, const Snapshot& snapshot, SubgraphId subgraph,
                    const std::function<void(const Selection&)>& select);

/// For an integer dense or convolution op, writes how its sums are formed and rescaled.
void describe_accumulator(Sheet& sheet, const Subgraph& graph, const Op& op);

}  // namespace ql::ui
