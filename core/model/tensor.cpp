#include "core/model/tensor.h"

#include <fmt/format.h>

namespace ql {

std::optional<std::string> quantization_problem(const Tensor& tensor) {
  const Quantization& parameters = tensor.quantization;
  if (const auto& blocks = parameters.blocks) {
    if (blocks->axes) return "it has multi-axis scales, which are not supported";
    if (!blocks->block_shape.empty() &&
        (blocks->block_shape.back() != blocks->block_size ||
         element_count(blocks->block_shape) != blocks->block_size)) {
      return "it has blocks that span rows, which are not supported";
    }
    if (!blocks->scales.valid()) return "it has blocks without scales";
    if (tensor.shape.empty() || blocks->block_size <= 0 ||
        tensor.shape.back() % blocks->block_size != 0) {
      return fmt::format("its rows do not divide into blocks of {}", blocks->block_size);
    }
    return std::nullopt;
  }
  const size_t count = parameters.scales.size();
  if (count > 0 && parameters.zero_points.size() != count && parameters.zero_points.size() != 1) {
    return fmt::format("it has {} scales but {} zero points", count, parameters.zero_points.size());
  }
  if (count <= 1) return std::nullopt;
  // Old converters left the weights' axis on a depthwise bias; LiteRT's kernels accept that.
  const int32_t axis = tensor.shape.size() == 1 ? 0 : parameters.axis;
  if (axis < 0 || axis >= std::ssize(tensor.shape)) {
    return fmt::format("its scales run along axis {}, which it does not have", axis);
  }
  if (static_cast<size_t>(tensor.shape[axis]) != count) {
    return fmt::format("it has {} scales for an axis of length {}", count, tensor.shape[axis]);
  }
  return std::nullopt;
}

}  // namespace ql
