#include "core/data/npy.h"

#include <QRegularExpression>
#include <algorithm>
#include <array>
#include <cstring>

#include "core/data/axis_order.h"
#include "core/model/constants.h"

namespace ql {
namespace {

struct NumpyType {
  std::string_view code;
  DataType type;
};

constexpr std::array<NumpyType, 13> kNumpyTypes{{{"f4", DataType::FLOAT32},
                                                 {"f2", DataType::FLOAT16},
                                                 {"f8", DataType::FLOAT64},
                                                 {"i1", DataType::INT8},
                                                 {"i2", DataType::INT16},
                                                 {"i4", DataType::INT32},
                                                 {"i8", DataType::INT64},
                                                 {"u1", DataType::UINT8},
                                                 {"u2", DataType::UINT16},
                                                 {"u4", DataType::UINT32},
                                                 {"u8", DataType::UINT64},
                                                 {"b1", DataType::BOOL},
                                                 {"c8", DataType::COMPLEX64}}};

std::string read_text(const Buffer& contents, uint64_t offset, uint64_t size) {
  if (offset + size > contents.size()) fail("is cut short");
  std::string text(size, '\0');
  contents.read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

QString header_field(const QString& header, const char* name, const char* pattern) {
  const QRegularExpression field(QString(R"(['"]%1['"]\s*:\s*%2)").arg(name, pattern));
  const QRegularExpressionMatch match = field.match(header);
  if (!match.hasMatch()) fail("is not a plain array: its header has no usable '{}'", name);
  return match.captured(1);
}

Shape parse_shape(const QString& tuple) {
  constexpr int kMostAxes = 32;
  constexpr double kMostValues = 0x1p48;
  std::vector<int64_t> lengths;
  double values = 1;
  for (const QString& item :
       QString(tuple).remove(' ').remove('L').split(',', Qt::SkipEmptyParts)) {
    bool parsed = false;
    lengths.push_back(item.toLongLong(&parsed));
    values *= static_cast<double>(std::max<int64_t>(lengths.back(), 1));
    if (!parsed || values > kMostValues || lengths.size() > kMostAxes) fail("has an absurd shape");
  }
  return to_shape(lengths);
}

}  // namespace

Array decode_npy(const Buffer& contents) {
  constexpr uint32_t kLongestHeader = 1 << 16;
  const std::string start = read_text(contents, 0, 12);
  if (!start.starts_with(kNpyMagic)) fail("is not a NumPy array");
  // Version 1 has two bytes for the header's length; later ones have four.
  const size_t length_bytes = start[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &start[8], length_bytes);
  if (length > kLongestHeader) fail("has an absurd header");
  const QString header = QString::fromLatin1(read_text(contents, 8 + length_bytes, length).c_str());

  const std::string code = header_field(header, "descr", R"(['"]([<>|=][^'"]+)['"])").toStdString();
  const auto* known =
      std::ranges::find(kNumpyTypes, std::string_view(code).substr(1), &NumpyType::code);
  if (known == kNumpyTypes.end()) return {.type = DataType::STRING};
  Array array{.type = known->type,
              .shape = parse_shape(header_field(header, "shape", R"(\(([^)]*)\))")),
              .big_endian = code[0] == '>'};
  const uint64_t first = 8 + length_bytes + length;
  const uint64_t size = storage_bytes(array.type, element_count(array.shape));
  if (size > contents.size() - first) {
    fail("is cut short: a {} array needs {} bytes, and {} are there", format_shape(array.shape),
         size, contents.size() - first);
  }
  array.bytes = Buffer(size, [contents, first](uint64_t offset, std::span<std::byte> out) {
    contents.read(first + offset, out);
  });
  if (header_field(header, "fortran_order", "(True|False)") == "True") {
    array.bytes = from_column_major(array);
  }
  return array;
}

Buffer encode_npy(const Array& array) {
  const auto* known = std::ranges::find(kNumpyTypes, array.type, &NumpyType::type);
  if (known == kNumpyTypes.end()) fail("{} values cannot be saved", type_name(array.type));
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 array.big_endian ? '>' : '<', known->code,
                                 fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  // With the ten bytes before it and its newline, the header ends on a multiple of 64.
  text.append(63 - (text.size() + 10) % 64, ' ').push_back('\n');
  const std::string header =
      fmt::format("{}\x01{}{}{}{}", kNpyMagic, '\0', static_cast<char>(text.size()),
                  static_cast<char>(text.size() >> 8), text);
  return joined({Buffer::of(std::vector(header.begin(), header.end())), array.bytes});
}

Array Array::of(std::string name, const Value& value) {
  return {std::move(name), value.type(), value.shape(),
          Buffer(Bytes(value.bytes().begin(), value.bytes().end()))};
}

Value Array::read(int64_t first, Shape part) const {
  Value value(type, std::move(part));
  if (value.size() == 0) return value;
  Bytes other_width(value.type() == type ? 0 : storage_bytes(type, value.size()));
  const std::span<std::byte> stored = other_width.empty() ? value.writable_bytes() : other_width;
  bytes.read(storage_bytes(type, first), stored);
  const size_t word = type == DataType::COMPLEX64 ? sizeof(float) : type_bits(type) / 8;
  for (size_t i = 0; big_endian && i < stored.size(); i += word) {
    std::ranges::reverse(stored.subspan(i, word));
  }
  if (type == DataType::BOOL) {
    for (std::byte& flag : stored) flag = std::byte{flag != std::byte{0}};
  }
  if (!other_width.empty()) widen_to_float(type, stored, value.writable<float>());
  return value;
}

}  // namespace ql
