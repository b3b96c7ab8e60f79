#include "core/runtime/kernels/window.h"

#include <algorithm>
#include <cstring>

namespace ql {

WindowAxis WindowAxis::sliding(int64_t input, int64_t filter, int64_t stride, int64_t dilation,
                               schema::Padding padding) {
  if (filter < 1 || stride < 1 || dilation < 1) {
    fail("its filter size {}, stride {} and dilation {} must be positive", filter, stride,
         dilation);
  }
  const int64_t reach = (filter - 1) * dilation + 1;
  const int64_t room = padding == schema::Padding::SAME ? input : input - reach + 1;
  const int64_t output = std::max<int64_t>(room + stride - 1, 0) / stride;
  const int64_t before = std::max<int64_t>((output - 1) * stride + reach - input, 0) / 2;
  return {input, filter, stride, dilation, before, output};
}

std::pair<int64_t, int64_t> WindowAxis::taps_inside(int64_t position) const {
  const int64_t origin = position * stride - before;
  if (origin >= 0 && origin + (filter - 1) * dilation < input) return {0, filter};
  const int64_t first = std::min(filter, (std::max<int64_t>(-origin, 0) + dilation - 1) / dilation);
  return {first, std::clamp((input - origin + dilation - 1) / dilation, first, filter)};
}

Window::Window(const Shape& input, std::span<const int64_t> filter, const Options& options)
    : batches(input.front()), channels(input.back()), has_depth_(filter.size() == 3) {
  constexpr std::array kStrides{"stride_d", "stride_h", "stride_w"};
  constexpr std::array kDilations{"dilation_d_factor", "dilation_h_factor", "dilation_w_factor"};
  const auto padding = options.choice<schema::Padding>("padding");
  for (size_t i = 0; i < filter.size(); ++i) {
    const size_t axis = i + axes.size() - filter.size();
    const int64_t stride = options.integer(kStrides[axis]);
    const int64_t dilation = options.has(kDilations[axis]) ? options.integer(kDilations[axis]) : 1;
    axes[axis] = WindowAxis::sliding(input[i + 1], filter[i], stride, dilation, padding);
  }
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.filter == 1 && axis.stride == 1 && axis.before == 0 && axis.input == axis.output;
  });
}

Shape Window::output_shape(int64_t output_channels) const {
  std::vector lengths{batches, axes[0].output, axes[1].output, axes[2].output, output_channels};
  if (!has_depth_) lengths.erase(lengths.begin() + 1);
  return to_shape(lengths);
}

template <class T>
void Window::gather(const T* input, int64_t group_channels, T padding, int64_t first, int64_t count,
                    T* rows) const {
  const auto& [deep, high, wide] = axes;
  const int64_t line = wide.filter * group_channels;
  const bool adjacent = wide.dilation == 1 && group_channels == channels;
  int64_t x = first % wide.output;
  int64_t y = first / wide.output % high.output;
  int64_t plane = first / wide.output / high.output;
  // The lines of the input under the filter change only with the output's line.
  std::vector<const T*> lines;
  for (int64_t done = 0; done < count; ++done) {
    if (done == 0 || x == 0) {
      lines.clear();
      for (int64_t tap = 0; tap < deep.filter * high.filter; ++tap) {
        const int64_t z = deep.source(plane % deep.output, tap / high.filter);
        const int64_t row = high.source(y, tap % high.filter);
        const int64_t index = (plane / deep.output * deep.input + z) * high.input + row;
        lines.push_back(z < 0 || row < 0 ? nullptr : input + index * wide.input * channels);
      }
    }
    const bool whole = adjacent && wide.source(x, 0) >= 0 && wide.source(x, wide.filter - 1) >= 0;
    for (const T* from : lines) {
      if (from == nullptr) {
        rows = std::fill_n(rows, line, padding);
      } else if (whole) {
        rows = std::copy_n(from + wide.source(x, 0) * channels, line, rows);
      } else {
        for (int64_t tap = 0; tap < wide.filter; ++tap) {
          const int64_t column = wide.source(x, tap);
          rows = column < 0 ? std::fill_n(rows, group_channels, padding)
                            : std::copy_n(from + column * channels, group_channels, rows);
        }
      }
    }
    if (++x < wide.output) continue;
    x = 0;
    if (++y < high.output) continue;
    y = 0;
    ++plane;
  }
}

template void Window::gather(const float*, int64_t, float, int64_t, int64_t, float*) const;
template void Window::gather(const int16_t*, int64_t, int16_t, int64_t, int64_t, int16_t*) const;

}  // namespace ql
