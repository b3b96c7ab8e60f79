#include "core/plan/form.h"

#include <fmt/format.h>

namespace ql {

Grid grid_of(DataType type) { return Grid::of(type_bits(type), is_signed_integer(type)); }

std::string describe(const Form& form) {
  std::string type = type_name(form.type);
  if (const AffineForm* affine = form.affine()) {
    if (affine->unmeasured.valid()) return type;
    if (affine->zero_point == 0) return fmt::format("{} at scale {:.3g}", type, affine->scale);
    return fmt::format("{} at scale {:.3g}, zero point {}", type, affine->scale,
                       affine->zero_point);
  }
  if (const BiasForm* bias = form.bias()) {
    if (bias->input.unmeasured.valid()) return type + " at the input's scale times the weights'";
    return fmt::format("{} at {:.3g} times the weights' scale", type, bias->input.scale);
  }
  if (const TransformedForm* transformed = form.transformed()) {
    if (transformed->rotation == 0) return type + " scaled by column";
    return fmt::format("{} rotated in groups of {}", type, transformed->rotation);
  }
  const WeightForm* weight = form.weight();
  if (weight == nullptr) return type;
  std::string text = (weight->symmetric ? "" : "asymmetric ") + type;
  switch (weight->granularity) {
    case Granularity::kTensor: text += " per tensor"; break;
    case Granularity::kChannel: text += " per channel"; break;
    case Granularity::kBlock: text += fmt::format(" in blocks of {}", weight->block_size); break;
  }
  if (weight->algorithm != Algorithm::kMinMax) {
    text += fmt::format(" ({})", traits_of(weight->algorithm).title);
  }
  return weight->least_scales.empty() ? text : text + " with widened scales";
}

int64_t bytes_in_form(const Shape& shape, const Form& form) {
  // A float32 scale and an int64 zero point.
  constexpr int64_t kPairBytes = 12;
  const int64_t count = element_count(shape);
  const auto data = static_cast<int64_t>(storage_bytes(form.type, count));
  if (const BiasForm* bias = form.bias()) {
    const auto* weights = std::get_if<WeightForm>(&bias->weight_form);
    return data + (weights != nullptr && weights->axis >= 0 ? count * kPairBytes : 0);
  }
  const WeightForm* weight = form.weight();
  if (weight == nullptr || weight->granularity == Granularity::kTensor) return data;
  return data +
         (weight->axis >= 0 ? shape[weight->axis] * kPairBytes : count / weight->block_size * 2);
}

}  // namespace ql
