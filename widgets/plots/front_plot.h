#pragma once

#include <QWidget>
#include <functional>
#include <optional>
#include <vector>

namespace ql::ui {

class Plot;

/// Size against SNR, with a point for each recipe. A click or the arrow keys choose one.
class FrontPlot : public QWidget {
 public:
  struct Point {
    double bytes = 0;
    /// An infinite one is drawn above all others.
    double snr_db = 0;
    /// Run on the data, and not only estimated.
    bool measured = false;
    QString tooltip;
  };
  struct Limits {
    std::optional<double> bytes;
    std::optional<double> snr_db;
  };

  FrontPlot();

  /// `points` go from the smallest up. `current` gets a ring.
  void show_points(std::vector<Point> points, std::optional<size_t> current, Limits limits);
  /// In this widget's pixels.
  QPoint place_of(size_t point) const;

  std::function<void(size_t point)> chosen;

 protected:
  bool event(QEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  std::optional<size_t> point_near(QPoint pixel) const;
  void draw_limit(QPointF from, QPointF to);

  Plot* plot_;
  /// As drawn: sizes in the axis's unit, and every SNR finite.
  std::vector<Point> points_;
  std::optional<size_t> current_;
};

}  // namespace ql::ui
