#include "core/data/axis_order.h"

#include <algorithm>
#include <cstring>

#include "core/data/input_array.h"
#include "core/data/spool.h"

namespace ql {
namespace {

using Layout = DataForm::Layout;

/// A column-major array up to this size is turned for each read; a larger one once, to disk.
constexpr uint64_t kMostRepeatedTurning = uint64_t{2} << 20;
constexpr uint64_t kTurnedAtOnce = uint64_t{16} << 20;

/// Reverses the order of the axes of elements that have `shape` once that is done.
Bytes reversed_axes(std::span<const std::byte> from, std::span<const int32_t> shape, size_t width) {
  Bytes to(from.size());
  std::vector<int64_t> strides;
  for (size_t axis = 1; axis <= shape.size(); ++axis)
    strides.push_back(element_count(shape.subspan(axis)));
  Shape index(shape.size());
  int64_t target = 0;
  for (size_t source = 0; source < from.size(); source += width) {
    std::memcpy(&to[target * width], &from[source], width);
    for (size_t axis = 0; axis < index.size(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape[axis]) break;
      target -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return to;
}

/// Whether an input with four axes looks like one that PyTorch would take.
bool has_channels_first(const Shape& shape) {
  return shape[1] > 0 && shape[1] <= 4 && shape[3] > 4;
}

/// The shape that data in the layout `from` has in the other one.
Shape in_other_layout(Shape shape, Layout from) {
  std::rotate(shape.end() - 3, shape.end() - (from == Layout::kChannelsFirst ? 2 : 1), shape.end());
  return shape;
}

Array in_other_layout(const Array& array, Layout from) {
  const auto image = std::span(array.shape).last(3);
  const int64_t rows = from == Layout::kChannelsFirst ? image[0] : element_count(image.first(2));
  const Shape turned = to_shape(std::array{element_count(image) / rows, rows});
  const uint64_t size = storage_bytes(array.type, element_count(image));
  const auto make = [=](uint64_t index) {
    Bytes stored(size);
    array.bytes.read(index * size, stored);
    return reversed_axes(stored, turned, type_bits(array.type) / 8);
  };
  return {array.name, array.type, in_other_layout(array.shape, from),
          in_pieces(array.bytes.size() / size, size, make), array.big_endian};
}

}  // namespace

Buffer from_column_major(const Array& array) {
  const size_t width = type_bits(array.type) / 8;
  if (array.shape.size() < 2 || array.bytes.empty()) return array.bytes;
  if (array.bytes.size() <= kMostRepeatedTurning) {
    return in_pieces(1, array.bytes.size(), [=](uint64_t) {
      return reversed_axes(array.bytes.read_all(), array.shape, width);
    });
  }
  // Bands of columns are turned one at a time. A row is then one short run in each band.
  const uint64_t rows = array.shape.front();
  const uint64_t row_bytes = array.bytes.size() / rows;
  const uint64_t band_bytes = std::max<uint64_t>(kTurnedAtOnce / rows / width, 1) * width;
  Spool spool;
  for (uint64_t done = 0; done < row_bytes; done += band_bytes) {
    const uint64_t run = std::min(band_bytes, row_bytes - done);
    Bytes band(run * rows);
    array.bytes.read(done * rows, band);
    const Shape turned = {array.shape.front(), static_cast<int32_t>(run / width)};
    spool.append(reversed_axes(band, turned, width));
  }
  return in_pieces(rows, row_bytes,
                   [=, bands = spool.range(0, spool.size()), shape = array.shape](uint64_t index) {
                     Bytes row(row_bytes);
                     for (uint64_t done = 0; done < row_bytes; done += band_bytes) {
                       const uint64_t run = std::min(band_bytes, row_bytes - done);
                       bands.read(done * rows + index * run, std::span(row).subspan(done, run));
                     }
                     return reversed_axes(row, std::span(shape).subspan(1), width);
                   });
}

Array with_channels_of(const Tensor& input, Array array, std::optional<Layout> stated,
                       const std::filesystem::path& file) {
  const Shape& wanted = input.declared_shape();
  if (wanted.size() != 4 || array.shape.size() < 3 || array.bytes.empty()) return array;
  const bool fits = InputArray::fits(array.shape, input);
  const auto fits_from = [&](Layout from) {
    return InputArray::fits(in_other_layout(array.shape, from), input);
  };
  if (stated) {
    const bool alike = has_channels_first(wanted) == (stated == Layout::kChannelsFirst);
    return fits_from(*stated) && !(fits && alike) ? in_other_layout(array, *stated) : array;
  }
  const bool first = fits_from(Layout::kChannelsFirst);
  if (fits || !(first || fits_from(Layout::kChannelsLast))) return array;
  throw DataQuestion(
      file,
      {fmt::format("has the shape {}, which looks {}, but the input '{}' takes {}",
                   format_shape(array.shape),
                   first ? "channels-first (NCHW)" : "channels-last (NHWC)", input.name,
                   format_shape(wanted)),
       "layout",
       {{first ? "Move its channels last" : "Move its channels first", first ? "nchw" : "nhwc"}}});
}

Shape stored_shape(const Tensor& input, std::optional<Layout> stated) {
  const Shape& shape = input.declared_shape();
  if (!stated || shape.size() != 4) return shape;
  const Layout own = has_channels_first(shape) ? Layout::kChannelsFirst : Layout::kChannelsLast;
  return own == stated ? shape : in_other_layout(shape, own);
}

}  // namespace ql
