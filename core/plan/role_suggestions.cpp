#include "core/plan/role_suggestions.h"

#include <cctype>

#include "core/data/feeds.h"
#include "core/ops/saturation.h"

namespace ql {
namespace {

bool name_has(const EntryPoint::Port& port, std::initializer_list<std::string_view> words) {
  std::string name = port.name + ' ' + port.tensor_name;
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::any_of(
      words, [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// A detector finds nothing almost everywhere, and is far surer of that than of what it finds.
bool looks_like_logits(const TensorStatistics& seen) {
  return !seen.histogram.empty() && seen.histogram.quantile(0.9) < -1 && seen.max > -2 &&
         seen.max < -seen.min && seen.max < 32;
}

void suggest_for(const Model& model, const EntryPoint& entry, const Statistics* statistics,
                 std::vector<OutputRole>& roles) {
  const Subgraph& graph = model.subgraphs[entry.subgraph];
  const auto shape_of = [&](size_t i) -> const Shape& {
    return graph.tensors[graph.outputs[i]].shape;
  };
  std::vector<RoleKind> kinds(entry.outputs.size());
  for (const Feed feed : suggest_feeds(model, entry)) kinds[feed.output] = RoleKind::kState;
  std::vector<size_t> scores;
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (kinds[i] != RoleKind::kRaw || graph.tensors[graph.outputs[i]].type != DataType::FLOAT32)
      continue;
    const TensorStatistics* seen =
        statistics != nullptr ? statistics->find({entry.subgraph, graph.outputs[i]}) : nullptr;
    const bool named =
        shape_of(i).size() > 2 && name_has(entry.outputs[i], {"score", "classif", "conf"});
    const bool logits = seen != nullptr && looks_like_logits(*seen);
    if (logits) kinds[i] = RoleKind::kLogits;
    if (logits || (named && seen != nullptr && seen->min >= 0 && seen->max <= 1))
      scores.push_back(i);
  }
  for (size_t i = 0; i < kinds.size(); ++i) {
    const auto own = std::ranges::find_if(scores, [&](size_t other) {
      const std::optional<BoxLayout> layout = box_layout(shape_of(i), shape_of(other));
      const int64_t places = layout ? layout->outer * layout->inner : 0;
      return places > 1 && element_count(shape_of(i)) >= 4 * places;
    });
    if (kinds[i] != RoleKind::kRaw) {
      roles.push_back({entry.outputs[i].name, kinds[i]});
    } else if (own != scores.end() && std::ranges::count(scores, i) == 0 &&
               graph.tensors[graph.outputs[i]].type == DataType::FLOAT32) {
      roles.push_back({.output = entry.outputs[i].name,
                       .kind = RoleKind::kBoxes,
                       .scores = entry.outputs[*own].name});
    }
  }
}

}  // namespace

std::vector<OutputRole> suggest_roles(const Model& model, const Statistics* statistics) {
  std::vector<OutputRole> roles;
  for (const EntryPoint& entry : entry_points(model)) suggest_for(model, entry, statistics, roles);
  return roles;
}

Range useful_logits(Range observed, float cut) {
  // Detections are also ranked, so high scores stay apart well after their sigmoids do.
  constexpr float kLeastRoom = 4;
  constexpr float kMostAbove = 24;
  return {std::clamp(observed.min, cut + values_told_apart(OpCode::LOGISTIC).min, cut - kLeastRoom),
          std::clamp(observed.max, cut + kLeastRoom, cut + kMostAbove)};
}

}  // namespace ql
