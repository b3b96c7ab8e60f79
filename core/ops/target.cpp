#include "core/ops/target.h"

#include <array>

#include "core/support/text.h"

namespace ql {
namespace {

constexpr std::array<TargetTraits, 5> kTargets = {{
    {Target::kLiteRt, "litert", "LiteRT", false, true, false},
    {Target::kMicro, "micro", "LiteRT Micro", false, true, true},
    {Target::kEthosU, "ethos-u", "Ethos-U", true, true, true},
    {Target::kEdgeTpu, "edgetpu", "Edge TPU", true, false, true},
    {Target::kGpu, "gpu", "LiteRT GPU", false, false, false},
}};

}  // namespace

std::span<const TargetTraits> all_targets() { return kTargets; }

const TargetTraits& traits_of(Target target) { return kTargets.at(static_cast<size_t>(target)); }

std::optional<Target> target_named(std::string_view key) {
  for (const TargetTraits& traits : kTargets) {
    if (equal_ignoring_case(traits.key, key)) return traits.target;
  }
  return std::nullopt;
}

}  // namespace ql
