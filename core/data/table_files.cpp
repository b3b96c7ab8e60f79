#include "core/data/table_files.h"

#include <cmath>
#include <cstring>

#include "core/data/input_array.h"
#include "core/data/raw_files.h"
#include "core/data/table_reader.h"
#include "core/runtime/conversion.h"
#include "core/support/text.h"

namespace ql {
namespace {

using Columns = std::vector<size_t>;

/// The columns that one input takes from each row.
struct TablePart {
  Columns columns;
  /// Of one row; nothing if the whole table is a sample.
  std::optional<Shape> shape;
};

std::optional<size_t> label_column_of(const TableReader& table, const DataForm& form) {
  if (form.label_column) {
    if (static_cast<size_t>(*form.label_column) > table.columns())
      fail("has no column {} for labels, only {}", *form.label_column, table.columns());
    return *form.label_column - 1;
  }
  for (size_t column = 0; column < table.names().size(); ++column) {
    const std::string& name = table.names()[column];
    if (equal_ignoring_case(name, "label") || equal_ignoring_case(name, "labels")) return column;
  }
  return std::nullopt;
}

/// "x", "x_3", "x[3]", "x.3" and "X 3" are columns of the input "x".
bool is_column_of(std::string_view name, std::string_view input) {
  return equal_ignoring_case(name.substr(0, input.size()), input) &&
         name.find_first_not_of("0123456789_[]. ", input.size()) == std::string_view::npos;
}

std::optional<Shape> row_shape(const Tensor& input, const DataForm& form, size_t values) {
  const std::optional<Shape> shape = flat_sample_shape(input, form, static_cast<int64_t>(values));
  return shape && std::cmp_equal(element_count(*shape), values) ? shape : std::nullopt;
}

/// Empty unless every input has as many columns with its name as it takes values.
std::vector<TablePart> parts_by_name(const TableReader& table, const Columns& columns,
                                     std::span<const Tensor> inputs, const DataForm& form) {
  if (table.names().empty()) return {};
  std::vector<TablePart> parts(inputs.size());
  for (const size_t column : columns) {
    std::optional<size_t> longest;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (is_column_of(table.names()[column], inputs[i].name) &&
          (!longest || inputs[i].name.size() > inputs[*longest].name.size())) {
        longest = i;
      }
    }
    if (longest) parts[*longest].columns.push_back(column);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    parts[i].shape = row_shape(inputs[i], form, parts[i].columns.size());
    if (!parts[i].shape || parts[i].columns.empty()) return {};
  }
  return parts;
}

[[noreturn]] void refuse_width(const std::filesystem::path& file, const TableReader& table,
                               size_t columns, int64_t needed, const DataForm& form) {
  const std::string mismatch =
      fmt::format("has {} of values, but the model takes {} a sample",
                  count_of(static_cast<int64_t>(columns), "column"), needed);
  if (std::cmp_less(columns, needed)) throw Error(mismatch);
  if (columns == table.columns() && std::cmp_equal(columns, needed + 1)) {
    throw DataQuestion(file, {mismatch,
                              "label-column",
                              {{"The first column holds labels", "1"},
                               {"The last column holds labels", std::to_string(columns)}}});
  }
  const size_t last = table.columns() - needed + (form.label_column ? 0 : 1);
  throw DataQuestion(
      file, {mismatch,
             "first-column",
             {{"Take the first columns", "1"}, {"Take the last columns", std::to_string(last)}}});
}

std::vector<TablePart> parts_of_table(const std::filesystem::path& file, const TableReader& table,
                                      std::span<const Tensor> inputs, const DataForm& form) {
  // pandas gives its index a column without a name.
  const bool has_index = !table.names().empty() && table.names().front().empty();
  const std::optional<size_t> labels = label_column_of(table, form);
  Columns columns;
  for (size_t i = form.first_column.value_or(has_index ? 2 : 1) - 1; i < table.columns(); ++i) {
    if (i != labels) columns.push_back(i);
  }
  if (columns.empty()) fail("has no column left for values");
  std::vector<TablePart> parts = parts_by_name(table, columns, inputs, form);
  if (!parts.empty()) return parts;

  if (inputs.size() == 1) {
    const Shape& shape = inputs.front().declared_shape();
    const auto row = row_shape(inputs.front(), form, columns.size());
    const auto inner = std::find_if(shape.rbegin(), shape.rend(), [](int32_t n) { return n != 1; });
    const bool is_matrix = inner != shape.rend() && !labels &&
                           (columns.size() == 1 || std::cmp_equal(*inner, columns.size()));
    const bool rows_are_open =
        shape.size() > 2 && std::count(shape.begin() + 1, shape.end(), -1) > 0;
    if (is_matrix && (!row || rows_are_open)) return {{columns}};
    if (row) return {{columns, row}};
  }
  int64_t needed = 0;
  for (const Tensor& input : inputs) {
    const std::optional<Shape> shape = flat_sample_shape(input, form, 0);
    if (!shape || element_count(*shape) == 0) {
      fail("has {} columns, which do not fit the input '{}' of shape {}", columns.size(),
           input.name, format_shape(input.declared_shape()));
    }
    const auto first = std::min<size_t>(needed, columns.size());
    needed += element_count(*shape);
    const auto last = std::min<size_t>(needed, columns.size());
    parts.push_back({{columns.begin() + first, columns.begin() + last}, shape});
  }
  if (std::cmp_less(columns.size(), needed) ||
      (std::cmp_greater(columns.size(), needed) && !form.first_column)) {
    refuse_width(file, table, columns.size(), needed, form);
  }
  return parts;
}

bool is_whole(double value) { return std::abs(value) <= 0x1p53 && value == std::round(value); }

/// Appends one cell in the type that `input` is given in.
void store_cell(const TableReader& table, size_t column, DataType type, Bytes& row) {
  const std::optional<double> value = table.number(column);
  if (!value) table.refuse(column, "a number");
  const auto append = [&](auto stored) {
    const auto bytes = std::as_bytes(std::span(&stored, 1));
    row.insert(row.end(), bytes.begin(), bytes.end());
  };
  if (type == DataType::FLOAT32) {
    if (std::isfinite(*value) && std::abs(*value) > std::numeric_limits<float>::max())
      table.refuse(column, "a number that float32 can hold");
    return append(static_cast<float>(*value));
  }
  if (!is_whole(*value)) table.refuse(column, "a whole number");
  with_type<int64_t, int32_t, int16_t, int8_t, uint64_t, uint32_t, uint16_t, uint8_t, bool>(
      type, [&]<class T>(T) {
        const auto stored = static_cast<T>(static_cast<int64_t>(*value));
        if (static_cast<double>(stored) != *value)
          table.refuse(column, fmt::format("a number that {} can hold", type_name(type)));
        append(stored);
      });
}

DataType type_in_table(const Tensor& input, const DataForm& form) {
  const bool as_levels = input.is_quantized() && form.type == input.type;
  return holds_reals(input) && !as_levels ? DataType::FLOAT32 : held_type(input.type);
}

}  // namespace

std::vector<Array> read_table(const std::filesystem::path& file, std::span<const Tensor> inputs,
                              const DataForm& form, Spool& spool) {
  TableReader table(file, form);
  const std::vector<TablePart> parts = parts_of_table(file, table, inputs, form);
  const std::optional<size_t> label_column = label_column_of(table, form);
  std::vector<int64_t> labels;
  // Whole numbers for a quantized input may be its levels.
  const Tensor* doubtful = nullptr;
  for (const Tensor& input : inputs) {
    if (input.is_quantized() && !form.type) doubtful = &input;
  }

  const uint64_t start = spool.size();
  int64_t rows = 0;
  Bytes waiting;
  for (; table.next_row(); ++rows) {
    for (size_t i = 0; i < parts.size(); ++i) {
      for (const size_t column : parts[i].columns) {
        store_cell(table, column, type_in_table(inputs[i], form), waiting);
        if (doubtful == &inputs[i] && !is_whole(table.number(column).value_or(0)))
          doubtful = nullptr;
      }
    }
    if (waiting.size() > 1 << 20) spool.append(std::exchange(waiting, {}));
    // Names of classes say nothing of their numbers.
    const std::optional<double> label = label_column ? table.number(*label_column) : std::nullopt;
    if (label && is_whole(*label)) labels.push_back(static_cast<int64_t>(*label));
  }
  spool.append(waiting);
  if (rows == 0) fail("has no samples in it");
  if (doubtful != nullptr) {
    throw DataQuestion(file,
                       {fmt::format("has only whole numbers for the quantized input '{}', which "
                                    "may be real values or its levels",
                                    doubtful->name),
                        "data-type",
                        {{"They are real values", "float32"},
                         {"They are its levels", type_name(held_type(doubtful->type))}}});
  }

  const Buffer stored = spool.range(start, spool.size() - start);
  const uint64_t row_bytes = stored.size() / rows;
  std::vector<Array> arrays;
  uint64_t offset = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const DataType type = type_in_table(inputs[i], form);
    Shape shape = parts[i].shape.value_or(Shape{static_cast<int32_t>(parts[i].columns.size())});
    const uint64_t size = storage_bytes(type, element_count(shape));
    shape.insert(shape.begin(), to_shape(std::array{rows}).front());
    if (!parts[i].shape && shape.back() == 1 && !InputArray::fits(shape, inputs[i]))
      shape.pop_back();
    const auto part_of_row = [=](uint64_t row) {
      Bytes part(size);
      stored.read(row * row_bytes + offset, part);
      return part;
    };
    arrays.push_back({inputs[i].name, type, shape,
                      size == row_bytes ? stored : in_pieces(rows, size, part_of_row)});
    offset += size;
  }
  if (std::ssize(labels) == rows)
    arrays.push_back(
        {"labels", DataType::INT64, {arrays.front().shape.front()}, Buffer::of(labels)});
  return arrays;
}

}  // namespace ql
