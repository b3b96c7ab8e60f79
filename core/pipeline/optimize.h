#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/passes/pass.h"

namespace ql {

struct PassOptions {
  /// The type that uint8-to-int8 gives uint8 inputs and outputs; without one they stay uint8.
  std::optional<DataType> io;
  /// The ops that dequantize makes float; all if there are none.
  std::set<OpRef> ops;
};

struct PassTraits {
  /// As typed on the command line.
  std::string_view name;
  std::string_view summary;
  /// It runs when no pass is named: it changes no result, and widens no weights.
  bool by_default;
  Rewritten (*run)(const Model& model, const PassOptions& options);
};

/// In an order in which each uncovers work for the later ones.
std::span<const PassTraits> all_passes();
/// Null if there is no pass of that name.
const PassTraits* find_pass(std::string_view name);

Rewritten uint8_to_int8(const Model& model, const PassOptions& options);

}  // namespace ql
