#include "widgets/common/sheet.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>
#include <QScrollBar>

#include "widgets/common/theme.h"
#include "widgets/common/wording.h"

namespace ql::ui {

Prose::Prose(const QString& html, QWidget* parent) : QTextBrowser(parent) {
  setOpenLinks(false);
  setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setFrameShape(QFrame::NoFrame);
  viewport()->setAutoFillBackground(false);
  if (!html.contains("<a ")) setFocusPolicy(Qt::ClickFocus);
  QSizePolicy policy(QSizePolicy::Preferred, QSizePolicy::Preferred);
  policy.setHeightForWidth(true);
  setSizePolicy(policy);
  document()->setDocumentMargin(0);
  document()->setDefaultStyleSheet(
      QString("a { color: %1; text-decoration: none; }").arg(theme().accent.name()));
  setHtml(html);
}

int Prose::heightForWidth(int width) const {
  if (document()->textWidth() == width) return qCeil(document()->size().height());
  const std::unique_ptr<QTextDocument> trial(document()->clone());
  trial->setTextWidth(width);
  return qCeil(trial->size().height());
}

Sheet::Sheet(QWidget* parent) : QScrollArea(parent) {
  setWidgetResizable(true);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setFocusPolicy(Qt::NoFocus);
}

void Sheet::begin(bool same_subject) {
  scroll_ = same_subject ? verticalScrollBar()->value() : 0;
  actions_.clear();
  page_ = new QWidget(this);
  page_->setBackgroundRole(QPalette::Base);
  column_ = page_column_ = new QVBoxLayout(page_);
  column_->setContentsMargins(12, 10, 12, 10);
  column_->setSpacing(7);
}

void Sheet::finish() {
  page_column_->addStretch(1);
  // The old page may hold the very button whose click led here.
  if (QWidget* old = takeWidget()) {
    old->setParent(this);
    old->deleteLater();
  }
  setWidget(page_);
  page_->show();
  verticalScrollBar()->setValue(scroll_);
}

void Sheet::add(QWidget* widget) { column_->addWidget(widget); }

void Sheet::title(const QString& text, const QString& detail) {
  paragraph("<span style='font-size:large; font-weight:600'>" + text.toHtmlEscaped() + "</span>" +
            (detail.isEmpty() ? "" : "<br>" + faint(detail.toHtmlEscaped())));
}

void Sheet::heading(const QString& text) {
  QLabel* label = plain_label(text, true);
  QFont font = label->font();
  font.setBold(true);
  label->setFont(font);
  label->setWordWrap(true);
  column_->addSpacing(5);
  add(label);
}

void Sheet::paragraph(const QString& html) {
  auto* prose = new Prose(
      html.startsWith("<table") ? html : "<div style='line-height:112%'>" + html + "</div>");
  connect(prose, &Prose::anchorClicked, this, [this](const QUrl& url) {
    const size_t index = url.path().toUInt();
    // A copy, since the action may start a new page.
    if (index < actions_.size()) std::function<void()>{actions_[index]}();
  });
  add(prose);
}

void Sheet::hint(const QString& html) { paragraph(faint(html)); }

void Sheet::facts(const Facts& rows) {
  if (rows.empty()) return;
  QString html = "<table width='100%' cellspacing='0' cellpadding='0'>";
  for (const auto& [label, value] : rows) {
    html += "<tr><td width='34%' style='padding:1px 8px 2px 0'>" + faint(label.toHtmlEscaped()) +
            "</td><td width='66%' style='padding:1px 0 2px 0'>" + value + "</td></tr>";
  }
  paragraph(html + "</table>");
}

QPushButton* Sheet::button(const QString& text, std::function<void()> action) {
  auto* button = new QPushButton(without_mnemonic(
      fontMetrics().elidedText(text, Qt::ElideMiddle, std::max(width() - 90, 200))));
  button->setAccessibleName(text);
  button->setToolTip(plain_tooltip(text));
  button->setAutoDefault(false);
  connect(button, &QPushButton::clicked, this, std::move(action));
  column_->addWidget(button, 0, Qt::AlignLeft);
  return button;
}

void Sheet::reason(const Model& model, const Reason& why) {
  if (!why.empty()) paragraph(sentences(model, why));
  for (const RecipeEdit& fix : why.fixes) {
    button("Fix: " + shown(describe(model, fix)), [this, fix] { Q_EMIT edit_requested(fix); });
  }
}

void Sheet::begin_card(const QColor& colour) {
  auto* card = new QFrame;
  card->setObjectName("card");
  card->setStyleSheet(
      QString("#card { border-left: 3px solid %1; background: %2; } Prose { background: %2; }")
          .arg(colour.name(), blend(colour, theme().surface, 0.08).name()));
  page_column_->addWidget(card);
  column_ = new QVBoxLayout(card);
  column_->setContentsMargins(9, 7, 8, 8);
  column_->setSpacing(5);
}

QString Sheet::link(const QString& text, std::function<void()> action) {
  actions_.push_back(std::move(action));
  return QString("<a href='action:%1'>").arg(actions_.size() - 1) + text.toHtmlEscaped() + "</a>";
}

QString Sheet::link(const QString& text, const Phrase::Link& target) {
  if (std::holds_alternative<std::monostate>(target)) return text.toHtmlEscaped();
  return link(text, [this, target] { Q_EMIT link_followed(target); });
}

QString Sheet::sentences(const Model& model, const Reason& why) {
  QString html;
  for (const Phrase& phrase : why.phrases(model)) {
    const bool is_name = std::holds_alternative<TensorRef>(phrase.link);
    html += link(is_name ? brief(phrase.text) : shown(phrase.text), phrase.link);
  }
  return html;
}

QString coloured(const QString& html, const QColor& colour) {
  return "<span style='color:" + colour.name() + "'>" + html + "</span>";
}

QString faint(const QString& html) { return coloured(html, theme().faint_text); }

QLabel* plain_label(const QString& text, bool is_faint) {
  auto* label = new QLabel;
  label->setTextFormat(Qt::PlainText);
  label->setText(text);
  label->setProperty("faint", is_faint);
  return label;
}

}  // namespace ql::ui
