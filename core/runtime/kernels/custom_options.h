#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/model/model.h"

namespace ql {

/// The numbers and flags in a custom op's FlexBuffers map.
class CustomOptions {
 public:
  /// Throws if the op has no such map.
  explicit CustomOptions(const Op& op);

  /// These throw if it is missing and has no fallback.
  float real(const std::string& name, std::optional<float> fallback = {}) const;
  /// Also throws unless it is a count: not negative, and within 31 bits.
  int32_t count(const std::string& name, std::optional<float> fallback = {}) const;

 private:
  std::map<std::string, float> numbers_;
};

}  // namespace ql
