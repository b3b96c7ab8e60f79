#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/model/model.h"
#include "core/ops/target.h"

// Checks any model against what a target's runtime demands and assumes. It knows nothing of plans:
// it reads the model as a runtime would. docs/targets.md lists the rules.

namespace ql {

enum class Severity : uint8_t {
  /// The model would not load, would abort, or would compute wrongly.
  kError,
  /// It runs, but not as well as it might: on the CPU instead of the NPU, or without XNNPACK.
  kWarning,
};

struct Finding {
  Severity severity = Severity::kError;
  /// A short, stable name, such as "bias-scale".
  std::string_view rule;
  /// Ids are those of the checked model; its ops' and tensors' `origin` leads to the opened file.
  SubgraphId subgraph;
  /// At least one of these two is valid.
  OpId op;
  TensorId tensor;
  /// A sentence that names the op or tensor. It numbers ops as the opened file does.
  std::string text;

  bool is_error() const { return severity == Severity::kError; }
};

/// Every finding, in graph order. It takes linear time, and reads an op's weights only if their
/// shape and type alone cannot rule out an overflow.
std::vector<Finding> verify(const Model& model, Target target);

}  // namespace ql
