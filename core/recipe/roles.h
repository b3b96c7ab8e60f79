#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/model/model.h"

// What the application does with an output, which says which of its errors matter.

namespace ql {

enum class RoleKind : uint8_t {
  /// Every value matters alike.
  kRaw,
  /// Each value goes through a sigmoid, and is a detection if it passes a threshold.
  kLogits,
  /// Values matter as far as their score in another output is a detection.
  kBoxes,
  /// It matters only through what it does to the other outputs later.
  kState,
  kIgnored,
};

/// In the order of RoleKind.
constexpr std::array<std::string_view, 5> kRoleNames = {"raw", "logits", "boxes", "state",
                                                        "ignored"};

struct OutputRole {
  /// A name in a signature, a tensor's name or a position.
  std::string output;
  RoleKind kind = RoleKind::kRaw;
  /// For logits: the probability from which one is a detection.
  float threshold = 0.5F;
  /// For boxes: the output with their scores. Empty if just one can be meant.
  std::string scores;

  bool operator==(const OutputRole&) const = default;
};

/// "OUTPUT=ROLE", "OUTPUT=logits:THRESHOLD" or "OUTPUT=boxes:SCORES". Throws Error for other text.
OutputRole parse_role(std::string_view text);
std::string format_role(const OutputRole& role);

/// A role, found in a model.
struct PortRole {
  RoleKind kind = RoleKind::kRaw;
  /// For logits: the threshold as a logit.
  float cut = 0;
  /// For boxes: the position of their scores among the outputs.
  size_t scores = 0;
};

/// By subgraph and position, for the outputs that are not raw.
using PortRoles = std::map<std::pair<SubgraphId, size_t>, PortRole>;

/// A later role for the same output wins. Throws Error for a role that does not fit the model.
PortRoles resolve_roles(const Model& model, const std::vector<OutputRole>& roles);

/// How boxes and their scores line up: both are [outer][their own length][inner].
struct BoxLayout {
  int64_t outer = 0;
  int64_t inner = 0;
};

/// Nothing unless the shapes differ along one axis at most.
std::optional<BoxLayout> box_layout(const Shape& boxes, Shape scores);

}  // namespace ql
