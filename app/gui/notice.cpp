#include "app/gui/notice.h"

#include <QBoxLayout>
#include <QLabel>
#include <QToolButton>

#include "widgets/common/controls.h"
#include "widgets/common/sheet.h"
#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

Notice::Notice() : text_(plain_label()) {
  setObjectName("notice");
  text_->setWordWrap(true);
  text_->setTextInteractionFlags(Qt::TextSelectableByMouse);
  text_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  auto* sign = new QLabel;
  sign->setPixmap(icon("error", theme().danger).pixmap({18, 18}, devicePixelRatioF()));
  auto* row = new QHBoxLayout(this);
  row->setContentsMargins(10, 6, 6, 6);
  row->addWidget(sign);
  row->addWidget(text_, 1);
  row->addWidget(icon_button("close", "Dismiss", [this] { hide(); }));
  hide();
}

void Notice::show_refusal(const QString& cause) {
  setStyleSheet("#notice { background: " + blend(theme().danger, theme().surface, 0.13).name() +
                "; }");
  text_->setText(capitalised(cause) + '.');
  show();
}

QString Notice::text() const { return text_->text(); }

}  // namespace ql::ui
