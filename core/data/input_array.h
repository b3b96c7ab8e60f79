#pragma once

#include "core/data/arrays.h"
#include "core/model/tensor.h"

namespace ql {

/// An array seen as samples for one input.
class InputArray {
 public:
  /// Throws Error with the cause if its shape or type does not fit `input`, which is called `name`.
  InputArray(Array array, const Tensor& input, const std::string& name);

  /// Whether an array of this shape is one sample for `input`, or several.
  static bool fits(const Shape& shape, const Tensor& input);

  int64_t count() const { return count_; }
  bool has_batch_axis() const { return has_batch_axis_; }
  /// Whether it holds a quantized input's own levels.
  bool is_quantized() const { return input_.is_quantized() && array_.type == input_.type; }

  /// Real numbers if the input holds such; otherwise its own type, which every value must fit.
  Value read(int64_t index) const;

 private:
  InputArray() = default;

  bool find_samples();
  std::string label() const;

  Array array_;
  Tensor input_;
  int64_t count_ = 0;
  Shape sample_shape_;
  bool has_batch_axis_ = false;
};

}  // namespace ql
