#pragma once

#include <QFrame>
#include <QScrollArea>
#include <QTextBrowser>
#include <functional>
#include <vector>

#include "core/plan/reason.h"

class QBoxLayout;
class QLabel;
class QPushButton;

namespace ql::ui {

/// Rich text as tall as it needs to be. It loads nothing and opens nothing by itself.
class Prose : public QTextBrowser {
  Q_OBJECT

 public:
  explicit Prose(const QString& html, QWidget* parent = nullptr);

  int heightForWidth(int width) const override;
  QSize sizeHint() const override { return {100, heightForWidth(width())}; }
  QSize minimumSizeHint() const override { return {40, 0}; }
  QVariant loadResource(int, const QUrl&) override { return {}; }
};

/// Pairs of a plain label and a rich-text value.
using Facts = std::vector<std::pair<QString, QString>>;

/// A scrolling page of headings, facts, sentences and buttons, written from top to bottom.
class Sheet : public QScrollArea {
  Q_OBJECT

 public:
  explicit Sheet(QWidget* parent = nullptr);

  /// Starts an empty page. It is scrolled to the top unless `same_subject`.
  void begin(bool same_subject);
  /// Shows what was added since begin().
  void finish();

  /// These two take plain text.
  void title(const QString& text, const QString& detail);
  void heading(const QString& text);
  void paragraph(const QString& html);
  void hint(const QString& html);
  void facts(const Facts& rows);
  QPushButton* button(const QString& text, std::function<void()> action);
  /// The sentences with their links, and a button for each fix.
  void reason(const Model& model, const Reason& why);
  void add(QWidget* widget);
  /// What is added between these two is framed, with an edge in `colour`.
  void begin_card(const QColor& colour);
  void end_card() { column_ = page_column_; }

  /// Rich text for use on this page.
  QString link(const QString& text, std::function<void()> action);
  QString link(const QString& text, const Phrase::Link& target);
  QString sentences(const Model& model, const Reason& why);

 Q_SIGNALS:
  void link_followed(const ql::Phrase::Link& target);
  void edit_requested(const ql::RecipeEdit& edit);

 private:
  QWidget* page_ = nullptr;
  QBoxLayout* page_column_ = nullptr;
  QBoxLayout* column_ = nullptr;
  std::vector<std::function<void()>> actions_;
  int scroll_ = 0;
};

/// Rich text in a colour.
QString coloured(const QString& html, const QColor& colour);
QString faint(const QString& html);

/// A label that never reads its text as markup.
QLabel* plain_label(const QString& text = {}, bool is_faint = false);

}  // namespace ql::ui
