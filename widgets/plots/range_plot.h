#pragma once

#include <functional>
#include <optional>

#include "core/calibration/statistics.h"
#include "core/numeric/affine.h"
#include "widgets/plots/plot.h"

namespace ql::ui {

/// A histogram with a quantization range over it, and each channel's range beside it. The wheel
/// zooms in on the values, and a double click shows them all again.
class RangePlot : public Plot {
 public:
  struct Overlay {
    Range range;
    /// The distance between integers; 0 draws no grid.
    float scale = 0;
    bool draggable = false;
  };

  RangePlot();

  /// `values` has a histogram. The zoom stays if `same_tensor`.
  void show_values(const TensorStatistics& values, std::optional<Overlay> overlay,
                   bool same_tensor);
  void move_overlay(const Overlay& overlay);
  void set_logarithmic(bool on);

  /// Called while a handle is dragged, and once more when it is let go.
  std::function<void(Range range, bool finished)> dragged;

 protected:
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void paintEvent(QPaintEvent* event) override;

 private:
  void fill_bars();
  void fill_channels(const TensorStatistics& values);
  /// The end of `dragging_` whose handle is at `x`, if any.
  float Range::*handle_at(double x) const;

  QCPAxisRect* channels_;
  QCPGraph* bars_;
  QCPGraph* channel_highs_;
  QCPGraph* channel_lows_;
  std::vector<Histogram::Bin> bins_;
  QCPRange whole_;
  std::optional<Overlay> overlay_;
  bool logarithmic_ = false;
  float Range::*held_ = nullptr;
  std::optional<Range> dragging_;
  Range grabbed_;
};

}  // namespace ql::ui
