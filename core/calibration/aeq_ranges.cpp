#include "core/calibration/aeq_ranges.h"

#include <QRegularExpression>
#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>

#include "core/runtime/conversion.h"

namespace ql {
namespace {

/// Python writes Infinity and NaN, which JSON does not have; they become null.
nlohmann::json parse_python_json(const std::string& text) {
  static const QRegularExpression not_finite(
      R"("(?:[^"\\]++|\\.)*+"(*SKIP)(*FAIL)|-?Infinity|NaN)");
  return nlohmann::json::parse(
      QString::fromStdString(text).replace(not_finite, "null").toStdString(), nullptr, false);
}

/// The span of the numbers in lists of any depth; nothing if one of them is not a finite number.
std::optional<Range> span_of_numbers(const nlohmann::json& nested) {
  std::optional<Range> span;
  for (std::vector pending{&nested}; !pending.empty();) {
    const nlohmann::json& item = *pending.back();
    pending.pop_back();
    if (item.is_array()) {
      for (const nlohmann::json& inner : item) pending.push_back(&inner);
      continue;
    }
    if (!item.is_number() || !std::isfinite(item.get<float>())) return std::nullopt;
    const Range one{item.get<float>(), item.get<float>()};
    span = span.value_or(one).joined(one);
  }
  return span;
}

}  // namespace

Statistics import_aeq_ranges(const Model& model, const std::string& text) {
  const nlohmann::json document = parse_python_json(text);
  const nlohmann::json& ranges =
      document.contains("model_qsvs") ? document["model_qsvs"] : document;
  if (!ranges.is_object()) fail("is neither a statistics file nor AEQ's calibration results");

  std::map<std::string_view, std::vector<TensorRef>> activations;
  for (const SubgraphId subgraph : model.subgraphs.ids()) {
    for (const TensorId id : model.subgraphs[subgraph].tensors.ids()) {
      const Tensor& tensor = model.tensor({subgraph, id});
      std::vector<TensorRef>& named = activations[tensor.name];
      if (holds_reals(tensor) && !model.is_constant(tensor)) named.push_back({subgraph, id});
    }
  }
  Statistics::Contents contents{.moving_averages = true};
  for (const auto& [name, entry] : ranges.items()) {
    const auto named = activations.find(name);
    if (named == activations.end()) {
      fail("has a range for '{}', which is not a tensor of {}", name, model.path().string());
    }
    if (named->second.size() != 1 || !entry.contains("min") || !entry.contains("max")) continue;
    const std::optional<Range> low = span_of_numbers(entry["min"]);
    const std::optional<Range> high = span_of_numbers(entry["max"]);
    if (low && high && low->min <= high->max) {
      contents.tensors[named->second.front()] = {.min = low->min, .max = high->max};
    }
  }
  if (contents.tensors.empty()) fail("has no usable range for any activation");
  return Statistics(std::move(contents));
}

}  // namespace ql
