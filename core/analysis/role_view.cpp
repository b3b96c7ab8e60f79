#include "core/analysis/role_view.h"

#include <cmath>

#include "core/ops/saturation.h"

namespace ql {
namespace {

constexpr float kLeastBoxWeight = 0.1F;

float probability_of(float logit) {
  static const float lowest = values_told_apart(OpCode::LOGISTIC).min;
  return 1 / (1 + std::exp(-std::max(logit, lowest)));
}

bool holds_floats(const Value& value) { return value && value.type() == DataType::FLOAT32; }

}  // namespace

RoleView::RoleView(const Model& model, const std::vector<OutputRole>& roles, const Samples& samples)
    : roles_(resolve_roles(model, roles)) {
  for (const Samples::Piece& piece : samples.pieces()) {
    for (const Feed feed : piece.source->feeds)
      roles_.try_emplace({piece.source->subgraph, feed.output}, PortRole{RoleKind::kState});
  }
  std::map<SubgraphId, size_t> idle;
  for (const auto& [port, role] : roles_)
    idle[port.first] += role.kind == RoleKind::kState || role.kind == RoleKind::kIgnored;
  for (const auto& [port, role] : roles_) {
    const bool others_count = idle[port.first] < model.subgraphs[port.first].outputs.size();
    if (role.kind == RoleKind::kIgnored || (role.kind == RoleKind::kState && others_count))
      uncounted_.insert(port);
  }
}

PortRole RoleView::role(SubgraphId subgraph, size_t output) const {
  const auto found = roles_.find({subgraph, output});
  return found == roles_.end() ? PortRole() : found->second;
}

std::vector<float> RoleView::weights(SubgraphId subgraph, size_t boxes,
                                     std::span<const Value> reference) const {
  const size_t position = role(subgraph, boxes).scores;
  const Value& scores = reference[position];
  if (!holds_floats(scores) || !holds_floats(reference[boxes])) return {};
  const std::optional<BoxLayout> layout = box_layout(reference[boxes].shape(), scores.shape());
  if (!layout || scores.size() == 0) return {};
  const auto [outer, inner] = *layout;
  const int64_t classes = scores.size() / (outer * inner);
  const int64_t numbers = reference[boxes].size() / (outer * inner);
  const PortRole scoring = role(subgraph, position);
  std::vector<float> result(reference[boxes].size());
  for (int64_t place = 0; place < outer * inner; ++place) {
    const auto at = [&, inner = inner](int64_t index, int64_t length) {
      return (place / inner * length + index) * inner + place % inner;
    };
    float best = -HUGE_VALF;
    for (int64_t c = 0; c < classes; ++c) best = std::max(best, scores.as<float>()[at(c, classes)]);
    best = scoring.kind == RoleKind::kLogits ? probability_of(best - scoring.cut)
                                             : std::min(best, 1.0F);
    for (int64_t n = 0; n < numbers && best >= kLeastBoxWeight; ++n) result[at(n, numbers)] = best;
  }
  return result;
}

Value RoleView::operator()(SubgraphId subgraph, size_t output, std::span<const Value> reference,
                           const Value& value) const {
  const PortRole own = role(subgraph, output);
  if (!holds_floats(value) || (own.kind != RoleKind::kLogits && own.kind != RoleKind::kBoxes))
    return value;
  Value seen = value.clone();
  const std::span<float> values = seen.writable<float>();
  if (own.kind == RoleKind::kLogits) {
    for (float& each : values) each = probability_of(each - own.cut);
  } else if (const std::vector<float> by = weights(subgraph, output, reference);
             by.size() == values.size()) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = by[i] > 0 ? values[i] * by[i] : 0;
  }
  return seen;
}

}  // namespace ql
