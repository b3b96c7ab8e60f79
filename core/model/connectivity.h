#pragma once

#include <span>
#include <vector>

#include "core/model/model.h"

namespace ql {

/// Who writes and who reads each tensor of a subgraph. Built in linear time.
class Connectivity {
 public:
  explicit Connectivity(const Subgraph& subgraph);

  /// None for inputs, constants and variables.
  OpId producer(TensorId tensor) const { return producers_[tensor]; }

  /// Every operand that reads it in op order, then every subgraph output that it is.
  std::span<const ConsumerOperand> consumers(TensorId tensor) const {
    return {consumers_.data() + starts_[tensor.value],
            consumers_.data() + starts_[tensor.value + 1]};
  }

 private:
  IdVector<TensorId, OpId> producers_;
  std::vector<int64_t> starts_;
  std::vector<ConsumerOperand> consumers_;
};

}  // namespace ql
