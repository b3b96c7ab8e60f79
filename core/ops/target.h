#pragma once

#include <optional>
#include <span>
#include <string_view>

namespace ql {

/// Where the exported model is to run.
enum class Target { kLiteRt, kMicro, kEthosU, kEdgeTpu, kGpu };

struct TargetTraits {
  Target target;
  /// As typed on the command line.
  std::string_view key;
  std::string_view title;
  /// A float op is a fault there, not a cost.
  bool integer_only;
  /// It has 16-bit activations at all.
  bool int16;
  /// Inputs and outputs are integers there unless the user says otherwise.
  bool integer_ports;
};

std::span<const TargetTraits> all_targets();
const TargetTraits& traits_of(Target target);
std::optional<Target> target_named(std::string_view key);

}  // namespace ql
