#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/model/buffer.h"
#include "core/runtime/value.h"

// NumPy's .npy and .npz files.

namespace ql {

/// A row-major array whose elements stay in their file until they are read, from any thread.
struct Array {
  /// Empty for the one array of a .npy file.
  std::string name;
  /// STRING, without a shape or bytes, for text, Python objects and all else that is no number.
  DataType type = DataType::FLOAT32;
  Shape shape;
  Buffer bytes;
  bool big_endian = false;

  static Array of(std::string name, const Value& value);

  /// The elements from `first` on that fill `part`. Every floating-point type becomes float32.
  Value read(int64_t first, Shape part) const;
  Value read_all() const { return read(0, shape); }
};

/// The parts, one after another.
Buffer joined(std::vector<Buffer> parts);

/// `count` pieces of `size` bytes, each of which is made whenever some of it is read.
Buffer in_pieces(uint64_t count, uint64_t size, std::function<Bytes(uint64_t index)> make);

/// The file is opened again for each read, so that a set of many files needs few descriptors.
Buffer contents_on_demand(const std::filesystem::path& path);

/// The arrays of a .npy or .npz file, in its order: any numeric type, byte order, memory order
/// and compression. Throws FileError with the cause if it is neither.
std::vector<Array> read_arrays(const std::filesystem::path& path);

/// Writes an uncompressed .npz atomically. The same arrays always give the same bytes.
void write_npz(const std::filesystem::path& path, const std::vector<Array>& arrays);

}  // namespace ql
