#include "core/algorithms/quantized_constant.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/algorithms/by_product.h"
#include "core/algorithms/lazy_map.h"
#include "core/algorithms/weight_scales.h"
#include "core/numeric/half.h"
#include "core/numeric/packing.h"
#include "core/support/error.h"
#include "core/support/input_file.h"

namespace ql {
namespace {

/// Rounds to integers of 8 bits or fewer, packed.
void round_and_pack(std::span<const float> values, int64_t first, Channels channels,
                    const float* scales, const float* zero_points, DataType type, Grid grid,
                    std::byte* out) {
  if (type_bits(type) == 8) {
    return round_channels(values, first, channels, scales, zero_points, grid,
                          reinterpret_cast<int8_t*>(out));
  }
  const auto rounded = std::make_unique_for_overwrite<int8_t[]>(values.size());
  round_channels(values, first, channels, scales, zero_points, grid, rounded.get());
  pack_bits({rounded.get(), values.size()}, type_bits(type),
            {out, storage_bytes(type, std::ssize(values))});
}

Buffer in_packets(Buffer floats, DataType type, int64_t elements, Conversion convert) {
  const uint64_t size = storage_bytes(type, static_cast<int64_t>(floats.size() / sizeof(float)));
  return lazy_map(std::move(floats),
                  {elements, static_cast<int64_t>(storage_bytes(type, elements))}, size,
                  std::move(convert));
}

/// `unit` is a whole number of blocks.
QuantizedConstant quantize_blocks(Buffer floats, int64_t unit, DataType type,
                                  const WeightForm& form) {
  const int64_t block = form.block_size;
  const auto scales_of = [=](int64_t first, std::span<const float> values) {
    std::vector<float> scales(values.size() / block);
    block_scales(values, first, type, form, scales);
    return scales;
  };
  // A file holds the scales right after the integers, whose rounding has just found them.
  const auto found = std::make_shared<ByProduct>(
      lazy_map(floats, {block, 2}, floats.size() / sizeof(float) / block * 2,
               [=](int64_t first, std::span<float> values, std::byte* out) {
                 to_float16s(scales_of(first, values), out);
               }));
  QuantizedConstant result = {{.blocks = BlockScales{.block_size = form.block_size}}};
  result.block_scales = {found->size(), [found](uint64_t offset, std::span<std::byte> out) {
                           found->read(offset, out);
                         }};
  result.data = in_packets(std::move(floats), type, unit,
                           [=](int64_t first, std::span<float> values, std::byte* out) {
                             const std::vector<float> scales = scales_of(first, values);
                             round_and_pack(values, 0, {std::ssize(scales), block}, scales.data(),
                                            nullptr, type, weight_grid(type, true, true), out);
                             Bytes halves(2 * scales.size());
                             to_float16s(scales, halves.data());
                             found->offer(first / block * 2, std::move(halves));
                           });
  return result;
}

QuantizedConstant quantize_weights(const PreparedModel& model, TensorRef ref, DataType type,
                                   const WeightForm& form) {
  if (form.refined) return *form.refined;
  Buffer floats = transformed_weights(model, ref, form);
  // Transforms work on whole rows, so it pays to read no parts of them.
  const int64_t row = form.input == TransformedForm() ? 1 : model.model().tensor(ref).shape.back();
  if (form.granularity == Granularity::kBlock)
    return quantize_blocks(std::move(floats), std::lcm(row, form.block_size), type, form);
  Quantization parameters = weight_parameters(model, ref, type, form);
  std::vector<float> zero_points;
  if (!form.symmetric)
    zero_points.assign(parameters.zero_points.begin(), parameters.zero_points.end());
  Buffer data = in_packets(
      std::move(floats), type, std::lcm(row, 8),
      [type, scales = parameters.scales, zero_points,
       grid = weight_grid(type, form.symmetric, form.algorithm == Algorithm::kWeightRecovery),
       channels = channels_along(model.model().tensor(ref).shape, form.axis)](
          int64_t first, std::span<float> values, std::byte* out) {
        round_and_pack(values, first, channels, scales.data(),
                       zero_points.empty() ? nullptr : zero_points.data(), type, grid, out);
      });
  return {std::move(parameters), std::move(data)};
}

/// std::nearbyint, mostly without its call: from 2^52 on, doubles are a whole step apart.
double nearest_even(double x) {
  return std::abs(x) < 0x1p51 ? (x + 0x1.8p52) - 0x1.8p52 : std::nearbyint(x);
}

template <size_t kBytes>
void round_exactly(std::span<const float> values, int64_t first, DataType type,
                   const Quantization& parameters, std::byte* out) {
  // 2^62 is far beyond any planned bias, and still a double that converts to int64.
  const double top =
      type == DataType::UINT8 ? 255 : std::ldexp(1, std::min<int>(8 * kBytes - 1, 62)) - 1;
  const double bottom = type == DataType::UINT8 ? 0 : -top - 1;
  const size_t step = parameters.per_channel() ? 1 : 0;
  const float* scales = parameters.scales.data() + first * step;
  const auto zero_point = static_cast<double>(parameters.zero_points[0]);
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isnan(values[i])) fail("holds NaN, which cannot be quantized");
    const double steps = nearest_even(values[i] / double{scales[i * step]}) + zero_point;
    const auto integer = static_cast<int64_t>(std::clamp(steps, bottom, top));
    std::memcpy(out + i * kBytes, &integer, kBytes);
  }
}

/// For biases and constant data, in double precision: one scale, or one per element.
QuantizedConstant quantize_exactly(Buffer floats, DataType type, Quantization parameters) {
  constexpr std::array kByWidth = {round_exactly<1>, round_exactly<2>, round_exactly<4>,
                                   round_exactly<8>};
  const auto round = kByWidth.at(std::countr_zero(storage_bytes(type, 1)));
  Buffer data = in_packets(std::move(floats), type, 1,
                           [=](int64_t first, std::span<float> values, std::byte* out) {
                             round(values, first, type, parameters, out);
                           });
  return {std::move(parameters), std::move(data)};
}

Quantization bias_parameters(const PreparedModel& model, const Tensor& bias, const BiasForm& form) {
  std::vector<float> scales;
  if (const auto* weights = std::get_if<WeightForm>(&form.weight_form)) {
    scales = weight_parameters(model, form.weights, form.weight_type, *weights).scales;
  } else if (const auto* affine = std::get_if<AffineForm>(&form.weight_form)) {
    scales = {affine->scale};
  } else {
    scales = model.model().tensor(form.weights).quantization.scales;
  }
  for (float& scale : scales) scale *= form.input.scale;
  const int32_t axis = scales.size() > 1 ? static_cast<int32_t>(bias.shape.size()) - 1 : 0;
  return {scales, std::vector<int64_t>(scales.size()), axis};
}

Buffer to_float16_data(Buffer floats) {
  return in_packets(std::move(floats), DataType::FLOAT16, 1,
                    [](int64_t, std::span<float> values, std::byte* out) {
                      for (const float value : values) {
                        if (std::abs(value) >= 65520 && std::isfinite(value))
                          fail("holds {}, which is too large for float16", value);
                      }
                      to_float16s(values, out);
                    });
}

Buffer with_offsets(const Buffer& floats, const std::vector<float>& offsets) {
  if (offsets.empty()) return floats;
  std::vector<float> values = floats.read_all<float>();
  std::ranges::transform(values, offsets, values.begin(), std::plus());
  return Buffer::of(values);
}

QuantizedConstant quantize_unlabelled(const PreparedModel& model, TensorRef ref, const Form& form) {
  if (const WeightForm* weights = form.weight())
    return quantize_weights(model, ref, form.type, *weights);
  if (const BiasForm* bias = form.bias()) {
    return quantize_exactly(with_offsets(model.values(ref), bias->offsets), form.type,
                            bias_parameters(model, model.model().tensor(ref), *bias));
  }
  if (const AffineForm* affine = form.affine()) {
    return quantize_exactly(model.values(ref), form.type,
                            Quantization::per_tensor(affine->scale, affine->zero_point));
  }
  if (const auto* unpacked = std::get_if<UnpackedForm>(&form.detail))
    return {{}, with_offsets(model.values(ref), unpacked->offsets)};
  return {{},
          form.type == DataType::FLOAT16 ? to_float16_data(model.values(ref)) : model.values(ref)};
}

/// Runs `work`, and makes its errors sentences about the tensor `label` of `file`, if there is one.
template <class Work>
auto about_tensor(const InputFile* file, const std::string& label, Work work) {
  try {
    return work();
  } catch (const FileError&) {
    throw;
  } catch (const Error& error) {
    if (file == nullptr) fail("{} {}", label, error.what());
    throw FileError(file->path(), fmt::format("{} {}", label, error.what()));
  }
}

}  // namespace

QuantizedConstant quantize_constant(const PreparedModel& model, TensorRef constant,
                                    const Form& form) {
  const std::shared_ptr<const InputFile>& file = model.model().file;
  std::string label = tensor_label(model.model().subgraphs[constant.subgraph], constant.tensor);
  if (form.bias() != nullptr) label += ", or the weight that goes with it,";
  QuantizedConstant result =
      about_tensor(file.get(), label, [&] { return quantize_unlabelled(model, constant, form); });
  for (Buffer* buffer : {&result.data, &result.block_scales}) {
    if (buffer->empty()) continue;
    *buffer = {buffer->size(), [=, inner = *buffer](uint64_t offset, std::span<std::byte> out) {
                 about_tensor(file.get(), label, [&] { inner.read(offset, out); });
               }};
  }
  return result;
}

}  // namespace ql
