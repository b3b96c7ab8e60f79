#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace ql::cli {

using Json = nlohmann::ordered_json;

/// Names in a model need not be valid UTF-8; bad bytes become U+FFFD.
inline void print_json(const Json& value) {
  fmt::print("{}\n", value.dump(1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace ql::cli
