#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/data/data_form.h"

namespace ql {

/// The rows of a table of numbers, as spreadsheets and programs save it: cells between commas,
/// semicolons, tabs, bars or spaces, either decimal mark, and titles, names, remarks and empty
/// rows around them. Its first rows show which. Every Error gives the line.
class TableReader {
 public:
  /// Throws DataQuestion where the first rows can be read in two ways, and `form` does not say.
  TableReader(const std::filesystem::path& path, const DataForm& form);
  ~TableReader();

  size_t columns() const { return columns_; }
  /// One for each column, or none.
  const std::vector<std::string>& names() const { return names_; }

  /// Goes to the first row of values, then to each next one. False at the end.
  bool next_row();
  int64_t line() const { return row_.line; }
  /// Nothing if the cell is no number.
  std::optional<double> number(size_t column) const;
  [[noreturn]] void refuse(size_t column, std::string_view expected) const;

 private:
  struct Row {
    int64_t line = 0;
    std::vector<std::string> cells;
  };
  class Lines;

  std::vector<Row> first_rows();
  size_t find_values(const std::vector<Row>& rows, std::optional<bool> header);
  void find_decimal_mark(std::span<const Row> rows, std::optional<DataForm::Decimal> stated);

  std::filesystem::path path_;
  std::unique_ptr<Lines> lines_;
  char separator_ = ',';
  char decimal_mark_ = '.';
  /// Empty columns to the left of the table.
  size_t margin_ = 0;
  size_t columns_ = 0;
  std::vector<std::string> names_;
  Row row_;
};

}  // namespace ql
