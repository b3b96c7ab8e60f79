#pragma once

#include <string>
#include <vector>

#include "core/recipe/recipe.h"

namespace ql {

struct AeqExport {
  /// A list of rules that AI Edge Quantizer 0.10 loads.
  std::string json;
  /// What it could not take, a sentence each.
  std::vector<std::string> left_out;
};

AeqExport export_for_aeq(const Recipe& recipe);

}  // namespace ql
