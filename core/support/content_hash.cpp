#include "core/support/content_hash.h"

#include <fmt/format.h>

#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ql {

std::string content_hash(const InputFile& file) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  std::vector<std::byte> chunk(size_t{1} << 18);
  for (uint64_t offset = 0; offset < file.size(); offset += chunk.size()) {
    const auto piece =
        std::span(chunk).first(std::min<uint64_t>(chunk.size(), file.size() - offset));
    file.read(offset, piece);
    XXH3_128bits_update(&state, piece.data(), piece.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace ql
