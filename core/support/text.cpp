#include "core/support/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>

namespace ql {

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, amount < 100 ? 1 : 0, kUnits[unit]);
}

std::string count_of(int64_t count, std::string_view singular, std::string_view plural) {
  if (count == 1) return fmt::format("1 {}", singular);
  return plural.empty() ? fmt::format("{} {}s", count, singular)
                        : fmt::format("{} {}", count, plural);
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char character : text) {
    if (character < 0x20 || character == 0x7f) {
      result += fmt::format("\\x{:02x}", character);
    } else {
      result += static_cast<char>(character);
    }
  }
  return result;
}

}  // namespace ql
