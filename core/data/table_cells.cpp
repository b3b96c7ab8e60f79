#include "core/data/table_cells.h"

#include <QRegularExpression>
#include <charconv>

#include "core/support/text.h"

namespace ql {
namespace {

constexpr size_t kLongestNumber = 400;

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  while (true) {
    const size_t before = text.size();
    if (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
    if (text.ends_with(' ') || text.ends_with('\t')) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
    if (text.size() == before) return text;
  }
}

std::optional<double> plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

QRegularExpression written_number(const char* decimal_mark, const char* other_mark) {
  return QRegularExpression(
      QString(R"(\A([-+\x{2212}]?)([1-9]\d{0,2}(?:[%2'\x{2019} \x{a0}\x{202f}]\d{3})++|\d*+))"
              R"((?:%1(\d*+))?([eE][-+]?\d++)?\z)")
          .arg(decimal_mark, other_mark));
}

}  // namespace

std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells;
  std::string cell;
  bool quoted = false;
  const auto end_cell = [&] {
    const std::string_view text = without_blanks(cell);
    if (separator != ' ' || !text.empty()) cells.emplace_back(text);
    cell.clear();
  };
  for (size_t i = 0; i < line.size(); ++i) {
    if (quoted && line.substr(i).starts_with("\"\"")) {
      cell += line[i++];
    } else if (line[i] == '"' && (quoted || without_blanks(cell).empty())) {
      quoted = !quoted;
    } else if (!quoted && (line[i] == separator || (separator == ' ' && line[i] == '\t'))) {
      end_cell();
    } else if (!cell.empty() || line[i] != ' ') {
      cell += line[i];
    }
  }
  end_cell();
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (cell.empty() || cell.size() > kLongestNumber) return std::nullopt;
  if (decimal_mark == '.' || cell.find('.') == std::string_view::npos) {
    if (const auto value = plain_number(cell)) return value;
  }
  if (equal_ignoring_case(cell, "true")) return 1;
  if (equal_ignoring_case(cell, "false")) return 0;
  static const QRegularExpression with_point = written_number("\\.", ",");
  static const QRegularExpression with_comma = written_number(",", ".");
  const QRegularExpressionMatch match =
      (decimal_mark == '.' ? with_point : with_comma)
          .match(QString::fromUtf8(cell.data(), std::ssize(cell)));
  if (!match.hasMatch()) return std::nullopt;
  std::string plain = match.capturedLength(1) == 0 || match.capturedView(1) == u"+" ? "" : "-";
  for (const QChar character : match.capturedView(2)) {
    if (character.isDigit()) plain += character.toLatin1();
  }
  return plain_number(plain + '.' + (match.captured(3) + match.captured(4)).toStdString());
}

}  // namespace ql
