#pragma once

#include <set>
#include <span>

#include "core/data/samples.h"
#include "core/recipe/roles.h"

namespace ql {

/// Shows outputs as the application uses them, so that a difference there is one that matters.
class RoleView {
 public:
  /// All outputs are raw.
  RoleView() = default;
  /// An output that `samples` feed back is state, unless it has another role.
  RoleView(const Model& model, const std::vector<OutputRole>& roles, const Samples& samples);

  const PortRoles& roles() const { return roles_; }
  PortRole role(SubgraphId subgraph, size_t output) const;
  bool has_detections(SubgraphId subgraph) const {
    return std::ranges::any_of(roles_, [&](const auto& each) {
      return each.first.first == subgraph &&
             (each.second.kind == RoleKind::kLogits || each.second.kind == RoleKind::kBoxes);
    });
  }
  /// False for an ignored output, and for state as long as another output counts.
  bool counts(SubgraphId subgraph, size_t output) const {
    return !uncounted_.contains({subgraph, output});
  }

  /// Logits become probabilities, with the threshold at a half. Boxes are multiplied by their
  /// weights(). `reference` has all the real outputs of the float model.
  Value operator()(SubgraphId subgraph, size_t output, std::span<const Value> reference,
                   const Value& value) const;

  /// For each value of a box: the best of its scores in the float model, or 0 if that is far from a
  /// detection. Empty if boxes and scores do not line up.
  std::vector<float> weights(SubgraphId subgraph, size_t boxes,
                             std::span<const Value> reference) const;

 private:
  PortRoles roles_;
  std::set<std::pair<SubgraphId, size_t>> uncounted_;
};

}  // namespace ql
