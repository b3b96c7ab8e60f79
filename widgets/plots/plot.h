#pragma once

#include <QtWidgets>

// QCustomPlot's header uses Qt's lower-case keywords, which are off so that core may use the words.
#define signals Q_SIGNALS
// NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is a declaration
#define foreach(variable, container) for (variable : container)
#include <qcustomplot.h>
#undef foreach
#undef signals

// Only the files of this folder include QCustomPlot, whose header is slow to compile.

namespace ql::ui {

/// A plot in the theme's colours.
class Plot : public QCustomPlot {
 public:
  Plot();

  QSize minimumSizeHint() const override { return {120, 70}; }
  /// Call before adding plottables, since the theme may have changed.
  void apply_theme();
};

QColor with_alpha(QColor colour, int alpha);

}  // namespace ql::ui
