#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ql {

/// "512 B", "93.2 KiB", "1.5 GiB".
std::string format_bytes(uint64_t bytes);

/// "1 copy", "2 copies". Without `plural`, an "s" is added.
std::string count_of(int64_t count, std::string_view singular, std::string_view plural = {});

bool equal_ignoring_case(std::string_view a, std::string_view b);

/// Text from a user's file with its control characters escaped, so that a terminal only shows it.
std::string printable(std::string_view text);

}  // namespace ql
