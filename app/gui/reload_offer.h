#pragma once

#include <QFrame>
#include <QTimer>

#include "app/gui/document.h"

class QLabel;

namespace ql::ui {

/// Appears above the graph when another program has changed the open model's file.
class ReloadOffer : public QFrame {
  Q_OBJECT

 public:
  explicit ReloadOffer(Document& document);

 private:
  void look_at_file();
  void reload();

  Document& document_;
  QLabel* text_;
  /// The file is looked at, not watched: a watch ends when a file is replaced, and misses what
  /// another computer writes.
  QTimer looking_;
  /// The opened file whose offer was turned down.
  std::weak_ptr<const InputFile> declined_;
};

}  // namespace ql::ui
