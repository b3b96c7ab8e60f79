#pragma once

#include <QColor>
#include <QList>
#include <QWidget>
#include <functional>

namespace ql::ui {

class Plot;

/// Lines of numbers over their positions. A value that is not finite leaves a gap.
class SeriesPlot : public QWidget {
 public:
  struct Series {
    QString name;
    QColor colour;
    QList<double> values;
    /// Each value's position; 0, 1, 2 and so on when empty.
    QList<double> positions;
  };

  explicit SeriesPlot(const QString& unit = {});

  /// The second series is dashed, so that colour is not the only signal.
  void show_series(const std::vector<Series>& all);
  /// A vertical line; none for a negative position.
  void mark(double position);

  std::function<void(double position)> clicked;

 private:
  Plot* plot_;
};

}  // namespace ql::ui
