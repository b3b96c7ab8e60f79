#include "core/data/raw_files.h"

#include "core/data/axis_order.h"
#include "core/support/text.h"

namespace ql {
namespace {

/// Of a whole file, with the samples along the first axis; nothing if they do not come out even.
std::optional<Shape> raw_shape(uint64_t bytes, DataType type, const Tensor& input,
                               const DataForm& form) {
  const uint64_t width = type_bits(type) / 8;
  if (width == 0 || bytes % width != 0) return std::nullopt;
  const auto values = static_cast<int64_t>(bytes / width);
  std::optional<Shape> shape = flat_sample_shape(input, form, values);
  if (!shape) {
    fail("has no shape of its own, and that of the input '{}', {}, is open; save it as .npy",
         input.name, format_shape(input.declared_shape()));
  }
  const int64_t sample = element_count(*shape);
  if (sample == 0 || values % sample != 0) return std::nullopt;
  shape->insert(shape->begin(), to_shape(std::array{values / sample}).front());
  return shape;
}

[[noreturn]] void ask_for_type(const std::filesystem::path& file, uint64_t bytes,
                               const Tensor& input, const DataForm& form) {
  using enum schema::TensorType;
  std::vector<DataType> likely = {input.type};
  if (input.type != FLOAT32) likely.push_back(FLOAT32);
  if (input.type == FLOAT32) likely.insert(likely.end(), {FLOAT64, FLOAT16, INT16, UINT8, INT8});
  if (is_integer(input.type) && !input.is_quantized())
    likely.push_back(input.type == INT64 ? INT32 : INT64);
  std::vector<DataQuestion::Answer> answers;
  for (const DataType type : likely) {
    if (const auto shape = raw_shape(bytes, type, input, form)) {
      answers.push_back(
          {fmt::format("{} of {}", count_of(shape->front(), "sample"), type_name(type)),
           type_name(type)});
    }
  }
  if (answers.empty()) {
    fail("has {} bytes, which is no whole number of samples for the input '{}' of shape {}", bytes,
         input.name, format_shape(input.declared_shape()));
  }
  throw DataQuestion(file, {"does not say what type its values have", "data-type", answers});
}

}  // namespace

std::optional<Shape> flat_sample_shape(const Tensor& input, const DataForm& form, int64_t values) {
  Shape shape = stored_shape(input, form.layout);
  if (shape.size() > 1 && shape.front() < 0) shape.front() = 1;
  const auto is_open = [](int32_t length) { return length < 0; };
  if (std::ranges::count_if(shape, is_open) > 1) return std::nullopt;
  const auto open = std::ranges::find_if(shape, is_open);
  if (open != shape.end()) *open = 1;
  // A shape's signature is not checked when the model is read, and may be anything.
  double fixed = 1;
  for (const int32_t length : shape) fixed *= std::max(length, 1);
  if (fixed > Value::kMostBytes) fail("cannot fill an input of shape {}", format_shape(shape));
  if (open != shape.end())
    *open = to_shape(std::array{values / static_cast<int64_t>(fixed)}).front();
  return shape;
}

Array read_raw(const std::filesystem::path& file, const Tensor& input, const DataForm& form) {
  const Buffer bytes = contents_on_demand(file);
  if (bytes.empty()) fail("is empty");
  const DataType type = form.type.value_or(input.type);
  const std::optional<Shape> shape = raw_shape(bytes.size(), type, input, form);
  const bool is_open =
      std::ranges::count(
          std::span(input.shape_signature).subspan(input.shape_signature.size() > 1 ? 1 : 0), -1) >
      0;
  if (!form.type && (!shape || shape->front() != 1 || is_open))
    ask_for_type(file, bytes.size(), input, form);
  if (!shape) {
    fail("has {} bytes, which is no whole number of {} samples for the input '{}' of shape {}",
         bytes.size(), type_name(type), input.name, format_shape(input.declared_shape()));
  }
  return {.type = type, .shape = *shape, .bytes = bytes};
}

}  // namespace ql
