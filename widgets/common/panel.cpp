#include "widgets/common/panel.h"

#include <QBoxLayout>
#include <QEvent>

#include "widgets/common/sheet.h"

namespace ql::ui {

Panel::Panel(const QString& title) {
  setWindowTitle(title);
  setAccessibleName(title);
  setBackgroundRole(QPalette::Base);
  setAutoFillBackground(true);
}

void Panel::present(const Snapshot& snapshot, const Selection& selection) {
  pending_.model |= snapshot.prepared != snapshot_.prepared;
  pending_.snapshot |= snapshot != snapshot_;
  pending_.plan |= pending_.model || snapshot.assessment != snapshot_.assessment ||
                   snapshot.recipe_fault != snapshot_.recipe_fault;
  pending_.selection |= pending_.model || selection != selection_;
  snapshot_ = snapshot;
  selection_ = selection;
  if (isVisible()) catch_up();
}

void Panel::catch_up() {
  if (snapshot_.prepared && (pending_.snapshot || pending_.selection)) {
    refresh(std::exchange(pending_, {}));
  }
}

void Panel::showEvent(QShowEvent*) { catch_up(); }

void Panel::changeEvent(QEvent* event) {
  if (event->type() != QEvent::PaletteChange) return;
  // Not at once: Qt is in the middle of restyling the widgets that a refresh replaces.
  pending_.snapshot = pending_.plan = pending_.theme = true;
  QMetaObject::invokeMethod(
      this, [this] { present(snapshot_, selection_); }, Qt::QueuedConnection);
}

QString Panel::with_count(size_t count) const {
  return count == 0 ? windowTitle() : QString("%1 (%2)").arg(windowTitle()).arg(count);
}

Sheet* Panel::fill_with_sheet() {
  auto* sheet = new Sheet;
  auto* column = new QVBoxLayout(this);
  column->setContentsMargins({});
  column->addWidget(sheet);
  connect(sheet, &Sheet::link_followed, this, &Panel::link_followed);
  connect(sheet, &Sheet::edit_requested, this, &Panel::edit_requested);
  return sheet;
}

}  // namespace ql::ui
