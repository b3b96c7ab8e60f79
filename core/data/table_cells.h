#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// One line of a table, and one of its cells.

namespace ql {

/// Without the quotes and blanks around each cell, and without empty cells at the end. A run of
/// blanks is one separator if that is a space.
std::vector<std::string> split_cells(std::string_view line, char separator);

/// A number with that decimal mark, where the other mark, a space or an apostrophe may stand
/// between groups of three digits; or TRUE or FALSE. Nothing for all else.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);

}  // namespace ql
