#include "core/data/input_array.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/model/constants.h"
#include "core/runtime/conversion.h"

namespace ql {
namespace {

using Lengths = std::span<const int32_t>;

bool fits_declared(Lengths lengths, Lengths declared) {
  return std::ranges::equal(lengths, declared,
                            [](int32_t have, int32_t want) { return want < 0 || have == want; });
}

Shape without_ones(Lengths lengths) {
  Shape kept(lengths.begin(), lengths.end());
  std::erase(kept, 1);
  return kept;
}

}  // namespace

InputArray::InputArray(Array array, const Tensor& input, const std::string& name)
    : array_(std::move(array)), input_(input) {
  input_.name = name;
  if (array_.type == DataType::STRING)
    fail("{} holds text or Python objects, not numbers", label());
  if (!find_samples()) {
    fail("{} has the shape {}, but the input '{}' takes samples of shape {}", label(),
         format_shape(array_.shape), name, format_shape(input.declared_shape()));
  }
  if (element_count(sample_shape_) == 0 && element_count(input.shape) != 0) count_ = 0;
  const bool complex = array_.type == DataType::COMPLEX64 || input.type == DataType::COMPLEX64;
  const bool other_levels = input.is_quantized() && is_integer(array_.type);
  if (((complex || other_levels) && array_.type != input.type) || type_bits(input.type) == 0) {
    fail("{} holds {}, but the input '{}' takes {}{}", label(), type_name(array_.type), name,
         type_name(input.type), other_levels ? " levels or floating-point values" : "");
  }
}

bool InputArray::fits(const Shape& shape, const Tensor& input) {
  InputArray trial;
  trial.array_.shape = shape;
  trial.input_.shape = input.declared_shape();
  return trial.find_samples();
}

std::string InputArray::label() const {
  return array_.name.empty() ? "its array" : fmt::format("its array '{}'", array_.name);
}

bool InputArray::find_samples() {
  const Lengths shape = array_.shape;
  const Lengths declared = input_.declared_shape();
  const bool batch_of_one = !declared.empty() && (declared[0] == 1 || declared[0] < 0);
  const auto found = [&](int64_t count, Lengths sample, bool add_batch_axis) {
    count_ = count;
    sample_shape_.assign(sample.begin(), sample.end());
    if (add_batch_axis) sample_shape_.insert(sample_shape_.begin(), 1);
    return true;
  };
  if (!shape.empty()) {
    const Lengths rest = shape.subspan(1);
    has_batch_axis_ = fits_declared(rest, declared);
    if (has_batch_axis_) return found(shape[0], rest, false);
    if (batch_of_one && fits_declared(rest, declared.subspan(1)))
      return found(shape[0], rest, true);
    // Axes of length one say nothing about the order of the values.
    if (without_ones(rest) == without_ones(declared)) return found(shape[0], declared, false);
  }
  // A file may also be one sample.
  has_batch_axis_ = fits_declared(shape, declared);
  if (has_batch_axis_) return found(1, shape, false);
  if (batch_of_one && fits_declared(shape, declared.subspan(1))) return found(1, shape, true);
  return without_ones(shape) == without_ones(declared) && found(1, declared, false);
}

Value InputArray::read(int64_t index) const {
  Value stored = array_.read(index * element_count(sample_shape_), sample_shape_);
  if (is_quantized()) return to_real(stored, input_);
  Value value(holds_reals(input_) ? DataType::FLOAT32 : input_.type, sample_shape_);
  if (stored.type() == value.type()) return stored;
  if (value.type() == DataType::FLOAT32) {
    widen_to_float(stored.type(), stored.bytes(), value.writable<float>());
    return value;
  }

  const auto refuse = [&](auto number) {
    fail("{} has {} in sample {}, but the input '{}' takes {}", label(), number, index, input_.name,
         type_name(input_.type));
  };
  std::vector<int64_t> integers;
  if (stored.type() == DataType::FLOAT32) {
    for (const float x : stored.as<float>()) {
      // Beyond 2^24 a float no longer says which integer was meant.
      if (!(std::abs(x) <= 0x1p24F) || x != std::round(x)) refuse(x);
      integers.push_back(static_cast<int64_t>(x));
    }
  } else {
    integers = stored.integers();
  }
  with_type<int32_t, int64_t, int16_t, int8_t, uint8_t, uint16_t, uint32_t, uint64_t, bool>(
      value.type(), [&]<class T>(T) {
        T* out = value.writable<T>().data();
        for (const int64_t x : integers) {
          *out = static_cast<T>(x);
          if (static_cast<int64_t>(*out++) != x) refuse(x);
        }
      });
  return value;
}

}  // namespace ql
