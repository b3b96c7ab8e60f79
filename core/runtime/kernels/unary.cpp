// Functions of one element, other than activations.

#include <algorithm>
#include <cmath>

#include "core/runtime/kernels/numbers.h"

namespace ql {
namespace {

template <class Function>
auto of_floats(Function function) {
  return [=](Call& call) { call.set_output(0, map_elements<float>(call.input(0), function)); };
}

/// `function` takes both float and int64_t.
template <class Function>
auto of_numbers(Function function) {
  return [=](Call& call) {
    const Value& input = call.input(0);
    if (input.type() == DataType::FLOAT32) return of_floats(function)(call);
    call.set_output(0, converted(map_elements<int64_t>(widened(input), function), input.type()));
  };
}

void exponential(Call& call) {
  Value out(DataType::FLOAT32, call.input_shape(0));
  simd::map(simd::Unary::kExp, call.input(0).as<float>(), out.writable<float>().data());
  call.set_output(0, std::move(out));
}

void fake_quant(Call& call) {
  const Options& options = call.options();
  const int64_t bits = options.integer("num_bits");
  if (bits < 2 || bits > 16) fail("it cannot round to {} bits", bits);
  const auto steps = static_cast<float>((1 << bits) - 1 - options.flag("narrow_range"));
  const float scale = (options.real("max") - options.real("min")) / steps;
  if (!(scale > 0)) fail("its range is empty");
  // The range is shifted so that zero is one of the levels.
  const float zero_point = std::round(std::clamp(-options.real("min") / scale, 0.0F, steps));
  const float low = -zero_point * scale;
  const float high = (steps - zero_point) * scale;
  of_floats([=, inverse = 1 / scale](float x) {
    return std::round((std::clamp(x, low, high) - low) * inverse) * scale + low;
  })(call);
}

void bucketize(Call& call) {
  const std::vector<float> bounds = call.options().reals("boundaries");
  if (!std::ranges::is_sorted(bounds)) fail("its boundaries are not in order");
  const Value input = converted(call.input(0), DataType::FLOAT32);
  call.set_output(
      0, map_elements<float>(input, [&](float x) {
        return static_cast<int32_t>(std::ranges::upper_bound(bounds, x) - bounds.begin());
      }));
}

}  // namespace

void add_unary_kernels(KernelTable& table) {
  const auto negative = []<class T>(T x) { return wrapping_product(x, T{-1}); };
  table.add(OpCode::NEG, of_numbers(negative));
  table.add(OpCode::ABS, of_numbers([=](auto x) { return x < 0 ? negative(x) : x + 0; }));
  table.add(OpCode::SIGN, of_numbers([]<class T>(T x) { return T((x > 0) - (x < 0)); }));
  table.add(OpCode::SQUARE, of_numbers([](auto x) { return wrapping_product(x, x); }));
  table.add(OpCode::SQRT, of_floats([](float x) { return std::sqrt(x); }));
  table.add(OpCode::RSQRT, of_floats([](float x) { return 1 / std::sqrt(x); }));
  table.add(OpCode::EXP, exponential);
  table.add(OpCode::LOG, of_floats([](float x) { return std::log(x); }));
  table.add(OpCode::SIN, of_floats([](float x) { return std::sin(x); }));
  table.add(OpCode::COS, of_floats([](float x) { return std::cos(x); }));
  table.add(OpCode::FLOOR, of_floats([](float x) { return std::floor(x); }));
  table.add(OpCode::CEIL, of_floats([](float x) { return std::ceil(x); }));
  table.add(OpCode::ROUND, of_floats([](float x) { return std::rint(x); }));
  table.add(OpCode::LOGICAL_NOT, [](Call& call) {
    call.set_output(0, map_elements<bool>(call.input(0), [](bool x) { return !x; }));
  });
  table.add(OpCode::FAKE_QUANT, fake_quant);
  table.add(OpCode::BUCKETIZE, bucketize);
}

}  // namespace ql
