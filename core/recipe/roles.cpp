#include "core/recipe/roles.h"

#include <charconv>
#include <cmath>

#include "core/data/entry_points.h"
#include "core/support/error.h"
#include "core/support/text.h"

namespace ql {
namespace {

const Tensor& output_tensor(const Model& model, const EntryPoint& entry, size_t position) {
  return model.tensor({entry.subgraph, model.subgraphs[entry.subgraph].outputs[position]});
}

/// The named output, or else the only one that lines up with the boxes; logits come first.
size_t find_scores(const Model& model, const EntryPoint& entry, size_t boxes,
                   const std::string& name, const PortRoles& known) {
  const auto lines_up = [&](size_t other) {
    return other != boxes && box_layout(output_tensor(model, entry, boxes).shape,
                                        output_tensor(model, entry, other).shape);
  };
  const std::string& own = entry.outputs[boxes].name;
  if (!name.empty()) {
    const std::optional<size_t> named = port_by_name_or_position(entry.outputs, name);
    if (!named) fail("the boxes '{}' take their scores from '{}', which is no output", own, name);
    if (lines_up(*named)) return *named;
    fail("the boxes '{}' of shape {} cannot take their scores from '{}' of shape {}", own,
         format_shape(output_tensor(model, entry, boxes).shape), name,
         format_shape(output_tensor(model, entry, *named).shape));
  }
  for (const RoleKind kind : {RoleKind::kLogits, RoleKind::kRaw}) {
    std::vector<size_t> found;
    for (size_t i = 0; i < entry.outputs.size(); ++i) {
      const auto role = known.find({entry.subgraph, i});
      if (lines_up(i) && (role == known.end() ? RoleKind::kRaw : role->second.kind) == kind)
        found.push_back(i);
    }
    if (found.size() == 1) return found.front();
    if (!found.empty()) break;
  }
  fail("say which output has the scores of the boxes '{0}', as in {0}=boxes:SCORES", own);
}

void resolve_in(const Model& model, const EntryPoint& entry,
                const std::map<size_t, const OutputRole*>& roles, PortRoles& resolved) {
  for (const auto& [position, role] : roles) {
    const Tensor& tensor = output_tensor(model, entry, position);
    const bool measured = role->kind == RoleKind::kLogits || role->kind == RoleKind::kBoxes;
    if (measured && tensor.type != DataType::FLOAT32 && !tensor.is_quantized()) {
      fail("the output '{}' holds {}, so it cannot be {}", role->output, type_name(tensor.type),
           kRoleNames.at(static_cast<size_t>(role->kind)));
    }
    if (role->kind != RoleKind::kRaw) {
      resolved[{entry.subgraph, position}] = {role->kind,
                                              std::log(role->threshold / (1 - role->threshold))};
    }
  }
  for (const auto& [position, role] : roles) {
    if (role->kind == RoleKind::kBoxes) {
      resolved[{entry.subgraph, position}].scores =
          find_scores(model, entry, position, role->scores, resolved);
    }
  }
  const auto ignored = [](const auto& each) { return each.second->kind == RoleKind::kIgnored; };
  if (!roles.empty() && std::ranges::count_if(roles, ignored) == std::ssize(entry.outputs))
    fail("every output is ignored, which leaves nothing to judge the model by");
}

}  // namespace

OutputRole parse_role(std::string_view text) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos || sign == 0)
    fail("the role '{}' must have the form OUTPUT=ROLE", text);
  const size_t colon = std::min(text.find(':', sign), text.size());
  const std::string_view word = text.substr(sign + 1, colon - sign - 1);
  const auto* known = std::ranges::find_if(
      kRoleNames, [&](std::string_view name) { return equal_ignoring_case(name, word); });
  if (known == kRoleNames.end())
    fail("'{}' is not a role; expected {}", word, fmt::join(kRoleNames, ", "));
  OutputRole role = {std::string(text.substr(0, sign)),
                     static_cast<RoleKind>(known - kRoleNames.begin())};
  if (colon == text.size()) return role;
  const std::string_view detail = text.substr(colon + 1);
  if (role.kind == RoleKind::kBoxes) {
    role.scores = detail;
    return role;
  }
  if (role.kind != RoleKind::kLogits) fail("the role {} takes nothing after a colon", word);
  const auto [end, error] = std::from_chars(detail.begin(), detail.end(), role.threshold);
  if (error != std::errc() || end != detail.end() || !(role.threshold > 0 && role.threshold < 1))
    fail("the threshold '{}' must be a probability between 0 and 1, such as 0.5", detail);
  return role;
}

std::string format_role(const OutputRole& role) {
  std::string text =
      fmt::format("{}={}", role.output, kRoleNames.at(static_cast<size_t>(role.kind)));
  if (role.kind == RoleKind::kLogits && role.threshold != OutputRole().threshold)
    text += fmt::format(":{}", role.threshold);
  if (role.kind == RoleKind::kBoxes && !role.scores.empty()) text += ":" + role.scores;
  return text;
}

PortRoles resolve_roles(const Model& model, const std::vector<OutputRole>& roles) {
  if (roles.empty()) return {};
  const std::vector<EntryPoint> entries = entry_points(model);
  std::vector<std::map<size_t, const OutputRole*>> chosen(entries.size());
  for (const OutputRole& role : roles) {
    bool used = false;
    for (size_t i = 0; i < entries.size(); ++i) {
      if (const auto position = port_by_name_or_position(entries[i].outputs, role.output)) {
        chosen[i][*position] = &role;
        used = true;
      }
    }
    if (!used) {
      fail("a role is given to '{}', but the outputs are {}", role.output,
           entries.empty() ? "none" : quoted_names(entries.front().outputs));
    }
  }
  PortRoles resolved;
  for (size_t i = 0; i < entries.size(); ++i) resolve_in(model, entries[i], chosen[i], resolved);
  return resolved;
}

std::optional<BoxLayout> box_layout(const Shape& boxes, Shape scores) {
  if (scores.size() + 1 == boxes.size()) scores.push_back(1);
  if (boxes.empty() || scores.size() != boxes.size()) return std::nullopt;
  const auto differing = std::ranges::mismatch(boxes, scores).in1 - boxes.begin();
  const auto axis = std::min(differing, std::ssize(boxes) - 1);
  BoxLayout layout = {1, 1};
  for (int i = 0; i < std::ssize(boxes); ++i) {
    if (i == axis) continue;
    if (boxes[i] != scores[i]) return std::nullopt;
    (i < axis ? layout.outer : layout.inner) *= boxes[i];
  }
  return layout;
}

}  // namespace ql
