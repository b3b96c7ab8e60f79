#pragma once

#include <array>

#include "core/model/options.h"
#include "core/runtime/value.h"

namespace ql {

/// How a filter slides along one axis. The default is an axis that is not there.
struct WindowAxis {
  int64_t input = 1;
  int64_t filter = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  /// The padding in front.
  int64_t before = 0;
  int64_t output = 1;

  /// Throws unless the filter, the stride and the dilation are positive.
  static WindowAxis sliding(int64_t input, int64_t filter, int64_t stride, int64_t dilation,
                            schema::Padding padding);

  /// The index of the input that `tap` reads for an index of the output; -1 in the padding.
  int64_t source(int64_t position, int64_t tap) const {
    const int64_t index = position * stride + tap * dilation - before;
    return index >= 0 && index < input ? index : -1;
  }

  /// The taps [first, last) that lie in the input.
  std::pair<int64_t, int64_t> taps_inside(int64_t position) const;
};

/// A filter over the depth, height and width of a batch of images with their channels last.
struct Window {
  int64_t batches = 1;
  std::array<WindowAxis, 3> axes;
  int64_t channels = 1;

  /// Over an input of rank 4 or 5, with the padding, strides and dilations that `options` have.
  /// `filter` has a length for each axis of space.
  Window(const Shape& input, std::span<const int64_t> filter, const Options& options);

  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }
  int64_t taps() const { return axes[0].filter * axes[1].filter * axes[2].filter; }
  /// Whether each output pixel reads just the input pixel at its own place.
  bool is_pointwise() const;
  Shape output_shape(int64_t output_channels) const;

  /// For `count` output pixels from `first` on, copies `group_channels` of each pixel under the
  /// filter to one row of `rows`. T is float or int16_t.
  template <class T>
  void gather(const T* input, int64_t group_channels, T padding, int64_t first, int64_t count,
              T* rows) const;

 private:
  bool has_depth_ = false;
};

}  // namespace ql
