// The Fourier and Hadamard transforms, and the parts of complex numbers.

#include <bit>
#include <numbers>

#include "core/numeric/weight_kernels.h"
#include "core/runtime/kernels/custom_options.h"
#include "core/runtime/kernels/numbers.h"
#include "core/runtime/kernels/view.h"

namespace ql {
namespace {

/// Cooley and Tukey's radix-2 transform, in Stockham's arrangement, which needs no bit reversal.
class Fourier {
 public:
  explicit Fourier(int64_t length) : values_(length), scratch_(length) {
    for (int64_t i = 0; i < length / 2; ++i) {
      roots_.push_back(std::polar(1.0, -2 * std::numbers::pi * double(i) / double(length)));
    }
  }

  /// Transforms a line of elements that are `stride` apart.
  void apply(std::complex<float>* line, int64_t stride) {
    const int64_t half = std::ssize(roots_);
    for (int64_t i = 0; i < std::ssize(values_); ++i) values_[i] = line[i * stride];
    for (int64_t run = 1; run <= half; run *= 2) {
      for (int64_t i = 0; i < half; ++i) {
        const int64_t group = i & -run;
        scratch_[i + group] = values_[i] + values_[i + half];
        scratch_[i + group + run] = (values_[i] - values_[i + half]) * roots_[group];
      }
      values_.swap(scratch_);
    }
    for (int64_t i = 0; i < std::ssize(values_); ++i) {
      line[i * stride] = std::complex<float>(values_[i]);
    }
  }

 private:
  std::vector<std::complex<double>> values_;
  std::vector<std::complex<double>> scratch_;
  std::vector<std::complex<double>> roots_;
};

void transform_axis(Value& value, int axis) {
  const AxisSplit split(value.shape(), axis);
  Fourier fourier(split.length);
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    fourier.apply(&value.writable<std::complex<float>>()[split.position(line, 0)], split.inner);
  }
}

void real_fourier_2d(Call& call) {
  constexpr int32_t kLongest = 1 << 24;
  const Value& input = call.input(0);
  if (input.rank() < 2) fail("its input must have at least 2 dimensions");
  const Shape lengths = to_shape(integers_input(call, 1, 2));
  const int rows = input.rank() - 2;
  const int columns = rows + 1;
  // The input is cut off, or padded with zeros.
  Shape shape = input.shape();
  View source(shape);
  for (const int axis : {rows, columns}) {
    shape[axis] = lengths[axis - rows];
    if (!std::has_single_bit<uint32_t>(shape[axis]) || shape[axis] > kLongest) {
      fail("its length {} is not a power of two up to {}", shape[axis], kLongest);
    }
    source.narrow(axis, 0, std::min(shape[axis], source.shape[axis]));
  }
  Value spectrum = Value::zeros(DataType::COMPLEX64, shape);
  copy_view(
      converted(input, DataType::COMPLEX64), source, spectrum,
      View(shape).narrow(rows, 0, source.shape[rows]).narrow(columns, 0, source.shape[columns]));
  transform_axis(spectrum, columns);
  spectrum = collect(spectrum, View(shape).narrow(columns, 0, shape[columns] / 2 + 1));
  transform_axis(spectrum, rows);
  call.set_output(0, std::move(spectrum));
}

auto of_complex(float (*part)(std::complex<float>)) {
  return [part](Call& call) {
    call.set_output(0, map_elements<std::complex<float>>(call.input(0), part));
  };
}

/// The op carries a vector of random signs too, which LiteRT does not apply.
void hadamard_rotation(Call& call) {
  const int32_t size =
      call.prepared([&] { return CustomOptions(call.op()).count("hadamard_size"); });
  Value out = call.input(0).clone();
  if (!std::has_single_bit<uint32_t>(size) || out.rank() == 0 || out.shape().back() % size != 0) {
    fail("it cannot rotate groups of {} in the shape {}", size, format_shape(out.shape()));
  }
  hadamard_rotate(out.writable<float>(), size);
  call.set_output(0, std::move(out));
}

}  // namespace

void add_spectral_kernels(KernelTable& table) {
  table.add(OpCode::RFFT2D, real_fourier_2d);
  table.add(OpCode::REAL, of_complex([](std::complex<float> z) { return z.real(); }));
  table.add(OpCode::IMAG, of_complex([](std::complex<float> z) { return z.imag(); }));
  table.add(OpCode::COMPLEX_ABS, of_complex([](std::complex<float> z) { return std::abs(z); }));
  table.add_custom("aeq.hadamard_rotation", hadamard_rotation);
}

}  // namespace ql
