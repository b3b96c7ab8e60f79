// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR.

#include <algorithm>
#include <cmath>

#include "core/runtime/kernel.h"
#include "core/runtime/simd/elementwise.h"

namespace ql {
namespace {

/// Maps the indices of one axis of the output to positions in the input.
struct ResizeAxis {
  int64_t input;
  int64_t output;
  bool align_corners;
  bool half_pixel_centers;

  float scale() const {
    const int64_t ends = align_corners && output > 1 ? 1 : 0;
    return static_cast<float>(input - ends) / static_cast<float>(output - ends);
  }
  float position(int64_t index) const {
    return (static_cast<float>(index) + (half_pixel_centers ? 0.5F : 0)) * scale();
  }
  int64_t inside(float index) const {
    return std::clamp<int64_t>(std::llround(index), 0, input - 1);
  }

  int64_t nearest(int64_t index) const {
    return inside(align_corners ? position(index) : std::floor(position(index)));
  }

  struct Neighbours {
    int64_t low;
    int64_t high;
    float fraction;
  };
  Neighbours neighbours(int64_t index) const {
    const float place = position(index) - (half_pixel_centers ? 0.5F : 0);
    return {inside(std::floor(place)), inside(std::ceil(place)), place - std::floor(place)};
  }
};

struct Resize {
  ResizeAxis high;
  ResizeAxis wide;
  Value out;
};

Resize plan_resize(Call& call, const Value& input) {
  expect_rank(input.shape(), 4, "input");
  const Shape size = to_shape(call.input(1).integers());
  const Shape& shape = input.shape();
  if (size.size() != 2 || element_count(size) == 0 || shape[1] == 0 || shape[2] == 0) {
    fail("it cannot resize {} to {}", format_shape(shape), format_shape(size));
  }
  const bool corners = call.options().flag("align_corners");
  const bool centers = call.options().flag("half_pixel_centers");
  return {{shape[1], size[0], corners, centers},
          {shape[2], size[1], corners, centers},
          Value(input.type(), {shape[0], size[0], size[1], shape[3]})};
}

void resize_nearest(Call& call) {
  const Value& input = call.stored_input(0);
  auto [high, wide, out] = plan_resize(call, input);
  const size_t pixel = input.shape()[3] * input.element_bytes();
  std::vector<int64_t> columns(wide.output);
  for (int64_t x = 0; x < wide.output; ++x) columns[x] = wide.nearest(x);
  std::byte* to = out.writable_bytes().data();
  for (int64_t line = 0; line < input.shape()[0] * high.output; ++line) {
    const int64_t row = line / high.output * high.input + high.nearest(line % high.output);
    for (const int64_t column : columns) {
      to = std::copy_n(input.bytes().data() + (row * wide.input + column) * pixel, pixel, to);
    }
  }
  call.set_output(0, std::move(out));
}

void resize_bilinear(Call& call) {
  const Value& input = call.input(0);
  const float* images = input.as<float>().data();
  auto [high, wide, out] = plan_resize(call, input);
  const int64_t channels = input.shape()[3];
  const int64_t input_line = wide.input * channels;
  std::vector<ResizeAxis::Neighbours> columns(wide.output);
  for (int64_t x = 0; x < wide.output; ++x) columns[x] = wide.neighbours(x);
  std::vector<float> blended(input_line);
  float* to = out.writable<float>().data();
  for (int64_t line = 0; line < input.shape()[0] * high.output; ++line) {
    const float* image = images + line / high.output * high.input * input_line;
    const auto [above, below, down] = high.neighbours(line % high.output);
    simd::interpolate(image + above * input_line, image + below * input_line, down, blended);
    for (const auto& [left, right, across] : columns) {
      simd::interpolate(blended.data() + left * channels, blended.data() + right * channels, across,
                        {to, static_cast<size_t>(channels)});
      to += channels;
    }
  }
  call.set_output(0, std::move(out));
}

}  // namespace

void add_resize_kernels(KernelTable& table) {
  table.add(OpCode::RESIZE_NEAREST_NEIGHBOR, resize_nearest);
  table.add(OpCode::RESIZE_BILINEAR, resize_bilinear);
}

}  // namespace ql
