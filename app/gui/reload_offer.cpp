#include "app/gui/reload_offer.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <QToolButton>

#include "core/support/input_file.h"
#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

ReloadOffer::ReloadOffer(Document& document) : document_(document), text_(plain_label()) {
  setObjectName("reload");
  text_->setWordWrap(true);
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(10, 6, 6, 6);
  row->addWidget(text_, 1);
  row->addWidget(push_button(
      "Reload", [this] { reload(); }, true));
  row->addWidget(icon_button("close", "Not now", [this] {
    declined_ = document_.snapshot().model().file;
    hide();
  }));
  hide();
  connect(&looking_, &QTimer::timeout, this, &ReloadOffer::look_at_file);
  connect(&document, &Document::opened, this, &ReloadOffer::look_at_file);
  connect(&document, &Document::failed, this, [this] {
    declined_.reset();
    look_at_file();
  });
  looking_.start(std::chrono::seconds(1));
}

void ReloadOffer::look_at_file() {
  const auto file = document_.is_open() ? document_.snapshot().model().file : nullptr;
  if (!file || file == declined_.lock() || !file->replaced_on_disk()) return hide();
  if (isVisible()) return;
  setStyleSheet("#reload { background: " + blend(theme().warning, theme().surface, 0.16).name() +
                "; }");
  text_->setText(shown(file->path().filename().string()) +
                 " was changed by another program. Reloading keeps the recipe and the data.");
  show();
}

void ReloadOffer::reload() {
  const std::filesystem::path& saved = document_.project_file();
  document_.open({.path = saved.empty() ? document_.snapshot().model().path() : saved,
                  .kept = document_.project(),
                  .unsaved = !document_.undo_stack().isClean()});
}

}  // namespace ql::ui
