#include "widgets/plots/plot.h"

#include "widgets/common/theme.h"

namespace ql::ui {

Plot::Plot() {
  setBufferDevicePixelRatio(devicePixelRatioF());
  setFocusPolicy(Qt::NoFocus);
  axisRect()->setMinimumMargins({8, 6, 10, 4});
  apply_theme();
}

void Plot::apply_theme() {
  const Theme& colours = theme();
  QFont small = font();
  small.setPixelSize(10);
  setBackground(colours.surface);
  for (const QCPAxisRect* rect : axisRects()) {
    for (QCPAxis* axis : rect->axes()) {
      axis->setBasePen(colours.border);
      axis->setTickPen(colours.border);
      axis->setTickLength(0, 3);
      axis->setSubTicks(false);
      axis->setTickLabelColor(colours.faint_text);
      axis->setTickLabelFont(small);
      axis->setTickLabelPadding(2);
      axis->setLabelColor(colours.faint_text);
      axis->setLabelFont(small);
      axis->setLabelPadding(1);
      axis->setPadding(2);
      axis->grid()->setVisible(false);
    }
  }
  legend->setFont(small);
  legend->setTextColor(colours.text);
  legend->setBorderPen(Qt::NoPen);
  legend->setBrush(with_alpha(colours.surface, 200));
}

QColor with_alpha(QColor colour, int alpha) {
  colour.setAlpha(alpha);
  return colour;
}

}  // namespace ql::ui
