#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace ql {

class InputFile;

using Bytes = std::vector<std::byte>;

/// Immutable bytes that are fetched or computed only when read. Copies are cheap.
class Buffer {
 public:
  /// Fills `out` with the bytes from `offset` on. Called from any thread, for any range.
  using Reader = std::function<void(uint64_t offset, std::span<std::byte> out)>;

  Buffer() = default;
  Buffer(uint64_t size, Reader reader);
  explicit Buffer(Bytes bytes);
  Buffer(std::shared_ptr<const InputFile> file, uint64_t offset, uint64_t size);

  template <class T>
  static Buffer of(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return Buffer(Bytes(bytes.begin(), bytes.end()));
  }

  uint64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void read(uint64_t offset, std::span<std::byte> out) const;

  template <class T = std::byte>
  std::vector<T> read_all() const {
    std::vector<T> values(size_ / sizeof(T));
    read(0, std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  uint64_t size_ = 0;
  std::shared_ptr<const Reader> reader_;
};

}  // namespace ql
