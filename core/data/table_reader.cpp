#include "core/data/table_reader.h"

#include <QFile>
#include <QRegularExpression>
#include <QTextStream>
#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "core/data/table_cells.h"
#include "core/support/text.h"

namespace ql {
namespace {

constexpr qsizetype kLongestLine = 64 << 20;
/// How much of a table's start is looked at to learn its form.
constexpr size_t kTellingLines = 100;
constexpr size_t kTellingBytes = 1 << 20;
constexpr size_t kLeastTellingLines = 4;
constexpr size_t kTellingBytesOfLine = 2048;

/// A spreadsheet's "#N/A", "#DIV/0!" and "####" start rows of values.
bool is_remark(std::string_view line) {
  if (!line.starts_with('#')) return false;
  static const QRegularExpression failed_cell(R"(\A#([A-Z][A-Z/0]*+[!?]|N/?[ADV]\b|#++[,;\t|]))");
  return !failed_cell.match(QString::fromUtf8(line.data(), std::min<qsizetype>(line.size(), 64)))
              .hasMatch();
}

bool looks_numeric(const std::string& cell) {
  return parse_number(cell, '.') || parse_number(cell, ',');
}

/// Whether the numbers among the cells count up from 0 or 1, as pandas names columns.
bool counts_columns(const std::vector<std::string>& cells) {
  std::vector<std::string> numbers;
  std::ranges::copy_if(cells, std::back_inserter(numbers), looks_numeric);
  const size_t first = !numbers.empty() && numbers.front() == "1" ? 1 : 0;
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (numbers[i] != std::to_string(first + i)) return false;
  }
  return numbers.size() > 1 || (first == 0 && cells.size() == 2 && cells.front().empty());
}

}  // namespace

/// The lines that are not blank, as UTF-8.
class TableReader::Lines {
 public:
  struct Line {
    int64_t number = 0;
    std::string text;
  };

  explicit Lines(const std::filesystem::path& path) : file_(path) {
    if (!file_.open(QFile::ReadOnly)) fail("cannot be read: {}", file_.errorString().toStdString());
    stream_.setDevice(&file_);
  }

  /// Lines that were read, and will be given again.
  std::deque<Line> ahead;

  bool read_ahead() {
    for (QString text; stream_.readLineInto(&text, kLongestLine);) {
      if (text.size() >= kLongestLine)
        fail("line {} is longer than {}", count_ + 1, format_bytes(kLongestLine));
      if (text.contains(QChar(0)))
        fail("line {} is not text in UTF-8, nor in UTF-16 with a byte-order mark", count_ + 1);
      // Spreadsheets on a Mac can end lines with a carriage return alone.
      const size_t before = ahead.size();
      for (const QStringView part : QStringView(text).tokenize(u'\r')) {
        ++count_;
        if (!part.trimmed().isEmpty()) ahead.push_back({count_, part.toUtf8().toStdString()});
      }
      if (ahead.size() > before) return true;
    }
    if (file_.error() != QFile::NoError)
      fail("cannot be read: {}", file_.errorString().toStdString());
    return false;
  }

  /// The one that gives the most numbers and the least else.
  char best_separator() const {
    std::pair best = {',', std::numeric_limits<int64_t>::min()};
    for (const char separator : {';', '\t', '|', ',', ' '}) {
      int64_t score = 0;
      for (const Line& line : ahead) {
        const auto cells = split_cells(line.text.substr(0, kTellingBytesOfLine), separator);
        const int64_t numbers = std::ranges::count_if(cells, looks_numeric);
        if (numbers > 0 && !is_remark(line.text)) score += numbers + (numbers == std::ssize(cells));
        // A separator that is left in a cell is far less likely than a word in one.
        for (const std::string& cell : cells)
          score -= numbers > 0 && cell.find_first_of(";\t|") != std::string::npos ? 2 : 0;
      }
      if (score > best.second) best = {separator, score};
    }
    return best.first;
  }

 private:
  QFile file_;
  QTextStream stream_;
  int64_t count_ = 0;
};

TableReader::TableReader(const std::filesystem::path& path, const DataForm& form)
    : path_(path), lines_(std::make_unique<Lines>(path)) {
  const std::vector<Row> rows = first_rows();
  const size_t first = find_values(rows, form.header);
  find_decimal_mark(std::span(rows).subspan(first), form.decimal);
  while (lines_->ahead.front().number < rows[first].line) lines_->ahead.pop_front();
}

TableReader::~TableReader() = default;

/// Those that are not empty. A remark is one only if it has no numbers, since it may hold names.
std::vector<TableReader::Row> TableReader::first_rows() {
  std::deque<Lines::Line>& lines = lines_->ahead;
  for (size_t bytes = 0; lines.size() < kTellingLines &&
                         (bytes < kTellingBytes || lines.size() < kLeastTellingLines) &&
                         lines_->read_ahead();) {
    bytes += lines.back().text.size();
  }
  if (lines.empty()) fail("is empty");
  const std::string_view start = lines.front().text;
  const bool stated = start.size() == 5 && equal_ignoring_case(start.substr(0, 4), "sep=");
  separator_ = stated ? start.back() : lines_->best_separator();

  std::vector<Row> rows;
  margin_ = std::numeric_limits<size_t>::max();
  for (const auto& [number, text] : lines) {
    Row row = {number, split_cells(text.substr(is_remark(text) ? 1 : 0), separator_)};
    const bool has_numbers = std::ranges::any_of(row.cells, looks_numeric);
    if (row.cells.empty() || (is_remark(text) && has_numbers)) continue;
    if (has_numbers) {
      const auto filled = std::ranges::find_if_not(row.cells, &std::string::empty);
      margin_ = std::min<size_t>(margin_, filled - row.cells.begin());
    }
    rows.push_back(std::move(row));
  }
  if (margin_ == std::numeric_limits<size_t>::max())
    fail("has no numbers in its first {}", count_of(lines.back().number, "line"));
  for (Row& row : rows)
    row.cells.erase(row.cells.begin(), row.cells.begin() + std::min(margin_, row.cells.size()));
  return rows;
}

/// Finds the table's width and names, and returns the position of its first row of values.
size_t TableReader::find_values(const std::vector<Row>& rows, std::optional<bool> header) {
  const auto numbers_in = [](const Row& row) {
    return static_cast<size_t>(std::ranges::count_if(row.cells, looks_numeric));
  };
  std::map<size_t, int> widths;
  for (const Row& row : rows) {
    if (numbers_in(row) > 0 && ++widths[row.cells.size()] >= widths[columns_])
      columns_ = row.cells.size();
  }
  // Where the last column is often empty, its name shows that it is there.
  for (const Row& row : rows) {
    if (numbers_in(row) == 0 && widths[row.cells.size()] > 0)
      columns_ = std::max(columns_, row.cells.size());
  }
  // A title may have a number in it. A row with only numbers is never passed over.
  auto first = std::ranges::find_if(rows, [&](const Row& row) {
    return numbers_in(row) > 0 &&
           (row.cells.size() == columns_ || 2 * numbers_in(row) > row.cells.size());
  });
  // Titles come before names, so the last row of names that is above other rows is the header.
  for (auto row = first; row + 1 < rows.end() && row->cells.size() != columns_; ++row) {
    if (numbers_in(row[1]) == 0 && row[1].cells.size() == columns_ && row + 2 < rows.end()) {
      first = row + 2;
      break;
    }
  }
  // A row of units may stand under the names. Units repeat, and names do not.
  for (auto row = first - std::min<ptrdiff_t>(2, first - rows.begin()); row != first; ++row) {
    if (numbers_in(*row) == 0 && row->cells.size() == columns_ &&
        (names_.empty() || std::set(row->cells.begin(), row->cells.end()).size() == columns_)) {
      names_ = row->cells;
    }
  }
  if (!names_.empty() || first + 1 == rows.end() || first->cells.size() != columns_)
    return first - rows.begin();

  if (!header && counts_columns(first->cells)) {
    header = numbers_in(*first) < numbers_in(first[1]);
    if (!*header && first->cells.front() == "0") {
      throw DataQuestion(path_, {fmt::format("line {} counts 0, 1 and on, so it may name the "
                                             "columns or hold a sample",
                                             first->line),
                                 "header",
                                 {{"It names the columns", "yes"}, {"It is a sample", "no"}}});
    }
  }
  if (header.value_or(false)) names_ = first++->cells;
  return first - rows.begin();
}

void TableReader::find_decimal_mark(std::span<const Row> rows,
                                    std::optional<DataForm::Decimal> stated) {
  if (stated) {
    decimal_mark_ = *stated == DataForm::Decimal::kComma ? ',' : '.';
    return;
  }
  std::string doubt;
  for (const Row& row : rows) {
    for (const std::string& cell : row.cells) {
      if (cell.find_first_of(".,") == std::string::npos) continue;
      const std::optional<double> point = parse_number(cell, '.');
      const std::optional<double> comma = parse_number(cell, ',');
      if (point.has_value() != comma.has_value()) {
        decimal_mark_ = point ? '.' : ',';
        return;
      }
      // Only where commas are decimal marks do points group digits, and cells have semicolons.
      const bool doubtful = separator_ == ';' || cell.find(',') != std::string::npos;
      if (point && comma && doubtful && doubt.empty())
        doubt = fmt::format("line {}: '{}' may be {} or {}", row.line, cell, *point, *comma);
    }
  }
  if (doubt.empty()) return;
  throw DataQuestion(
      path_, {doubt,
              "decimal",
              {{"Decimals follow a point", "point"}, {"Decimals follow a comma", "comma"}}});
}

bool TableReader::next_row() {
  while (!lines_->ahead.empty() || lines_->read_ahead()) {
    const Lines::Line line = std::move(lines_->ahead.front());
    lines_->ahead.pop_front();
    row_ = {line.number, split_cells(line.text, separator_)};
    std::vector<std::string>& cells = row_.cells;
    if (is_remark(line.text) || cells.empty()) continue;
    const auto filled = std::ranges::find_if_not(cells, &std::string::empty) - cells.begin();
    cells.erase(cells.begin(), cells.begin() + std::min<ptrdiff_t>(margin_, filled));
    if (cells == names_) continue;
    if (cells.size() > columns_ || (cells.size() < columns_ && names_.empty())) {
      fail("line {}: expected {}, as in the other rows, not {}", row_.line,
           count_of(static_cast<int64_t>(columns_), "cell"), cells.size());
    }
    cells.resize(columns_);
    return true;
  }
  return false;
}

std::optional<double> TableReader::number(size_t column) const {
  return parse_number(row_.cells[column], decimal_mark_);
}

void TableReader::refuse(size_t column, std::string_view expected) const {
  const std::string& cell = row_.cells[column];
  fail("line {}, column {}: expected {}, not {}", row_.line, column + 1, expected,
       cell.empty() ? "an empty cell" : "'" + cell.substr(0, 60) + "'");
}

}  // namespace ql
