#include "core/runtime/kernels/custom_options.h"

#include <flatbuffers/flexbuffers.h>

#include "core/support/error.h"

namespace ql {

CustomOptions::CustomOptions(const Op& op) {
  const Bytes bytes = op.custom_options.read_all();
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  std::vector<uint8_t> visited;
  if (bytes.size() < 3 || !flexbuffers::VerifyBuffer(data, bytes.size(), &visited) ||
      !flexbuffers::GetRoot(data, bytes.size()).IsMap()) {
    fail("its options are damaged");
  }
  const flexbuffers::Map map = flexbuffers::GetRoot(data, bytes.size()).AsMap();
  for (size_t i = 0; i < map.size(); ++i) {
    const flexbuffers::Reference value = map.Values()[i];
    if (value.IsNumeric() || value.IsBool()) numbers_[map.Keys()[i].AsKey()] = value.AsFloat();
  }
}

float CustomOptions::real(const std::string& name, std::optional<float> fallback) const {
  if (const auto found = numbers_.find(name); found != numbers_.end()) return found->second;
  if (!fallback) fail("its option {} is missing", name);
  return *fallback;
}

int32_t CustomOptions::count(const std::string& name, std::optional<float> fallback) const {
  const float value = real(name, fallback);
  if (!(value >= 0 && value < 0x1p31F)) fail("its option {} is {}", name, value);
  return static_cast<int32_t>(value);
}

}  // namespace ql
