#pragma once

#include <array>
#include <string_view>

#include "core/recipe/scheme.h"

// The words of the recipe format, shared by its reader and its writer.

namespace ql::keywords {

constexpr std::string_view kFormat = "quantloupe-recipe";
constexpr int kVersion = 1;

/// In the order of NumberKind.
constexpr std::array<std::string_view, 3> kNumberKinds = {"INT", "UINT", "FLOAT"};

struct GranularityWord {
  std::string_view key;
  Granularity granularity;
  int block_size;
};

constexpr std::array<GranularityWord, 6> kGranularities = {{
    {"TENSORWISE", Granularity::kTensor, 0},
    {"CHANNELWISE", Granularity::kChannel, 0},
    {"BLOCKWISE_32", Granularity::kBlock, 32},
    {"BLOCKWISE_64", Granularity::kBlock, 64},
    {"BLOCKWISE_128", Granularity::kBlock, 128},
    {"BLOCKWISE_256", Granularity::kBlock, 256},
}};

}  // namespace ql::keywords
